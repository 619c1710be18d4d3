"""A run's folder: its record, its metrics, and the state of its earlier phases."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from segtrain.acoustic.model_file import MODEL, RESTORE_OR_RETRAIN
from segtrain.alignments.layout import RUN_WITHIN_RESULTS
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import Settings
from segtrain.base.statistics import AlignmentCounts, EpochFigures
from segtrain.base.storage.files import csv_line, damage_in, damaged
from segtrain.base.storage.folder import OutputFolder, finish_interrupted
from segtrain.base.storage.manifests import fields_of, from_fields, read_fields, to_manifest, trained_settings

FORMAT = 2
MANIFEST = "run.json"
NEXT_MANIFEST = "next-run.json"
"""Of an unfinished run that will replace the finished one in its folder."""
CHECKPOINT = "checkpoint.safetensors"
PHASE = "phase-{}.safetensors"
METRICS = "metrics.csv"
TENSORBOARD = "tensorboard"


@dataclass
class RunSummary:
    """How a finished training went."""

    facts: dict[str, Any]
    """What the task's objective noted. Their keys are stored next to the others."""
    best: EpochFigures
    history: list[EpochFigures]
    device: str
    phases: list[str] = field(default_factory=list)
    """Those before the main training."""
    aligned: AlignmentCounts | None = None


@dataclass
class RunRecord:
    """What `run.json` holds: what a run learns from and with which settings, and once finished its summary."""

    settings: Settings
    dataset: str
    fingerprint: str
    """Of the data that it learns from."""
    init: str | None = None
    summary: RunSummary | None = None
    """Only a finished run has one."""
    inputs: dict[str, str] | None = None
    """A digest of each other thing that it learns from, by name. Format version 1 has none."""

    def save(self, folder: OutputFolder, name: str = MANIFEST) -> None:
        fields = {"format": FORMAT} | fields_of(self)
        if self.summary:
            summary = fields_of(self.summary)
            facts = summary.pop("facts")
            fields["summary"] = facts | summary
        folder.write(name, to_manifest(fields, indent=1))


def latest_record(run: Path) -> RunRecord | None:
    """The record of the unfinished run in a folder, or else that of the finished one."""
    return read_record(run, NEXT_MANIFEST) or read_record(run)


def read_record(run: Path, name: str = MANIFEST) -> RunRecord | None:
    finish_interrupted(run)
    path = run / name
    if not path.is_file():
        return None
    fields = read_fields(path, FORMAT, RESTORE_OR_RETRAIN)
    with damage_in(path, RESTORE_OR_RETRAIN):
        return record_of(fields)


def record_of(fields: dict[str, Any]) -> RunRecord:
    """Builds a run's record from its stored fields, of any release."""
    if summary := fields["summary"]:
        facts = {key: summary[key] for key in summary if key not in RunSummary.__dataclass_fields__}
        summary = summary | {"facts": facts}
    return from_fields(RunRecord, fields | {"settings": trained_settings(fields["settings"]), "summary": summary})


def phase_files(run: Path) -> list[Path]:
    return sorted(run.glob(PHASE.format("*")))


def phase_names(run: Path) -> list[str]:
    return [path.stem.removeprefix("phase-") for path in phase_files(run)]


def save_metrics(folder: OutputFolder, history: list[EpochFigures]) -> None:
    names = list(dict.fromkeys(name for figures in history for name in figures)) or ["epoch"]
    lines = [csv_line(names)]
    for figures in history:
        lines.append(csv_line(map(figures.get, names)))
    folder.write(METRICS, "".join(lines), durable=False)


def find_model(run: Path) -> Path:
    """Finds the model's file, given a run, the folder of `segtrain run`, or the file itself."""
    for folder in (run, run / RUN_WITHIN_RESULTS):
        record = read_record(folder)
        if (folder / MODEL).is_file():
            return folder / MODEL
        if record and record.summary:
            raise damaged(folder / MODEL, RESTORE_OR_RETRAIN)
        if record:
            raise SegtrainError(f"{folder}: its training has not finished; continue it with segtrain train --resume")
    if run.is_file():
        return run
    cause = "it holds no model" if run.exists() else "there is no such folder"
    raise SegtrainError(f"{run}: {cause}; give the folder that segtrain train wrote")


def settings_beside(model: Path) -> Settings | None:
    """The settings of the run in which a model's file lies, if it still lies in one."""
    with suppress(SegtrainError):
        if record := read_record(model.parent):
            return record.settings
    return None
