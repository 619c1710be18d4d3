"""What the report of a run shows."""

from pathlib import Path
from typing import Any

from segtrain.alignments import layout
from segtrain.alignments.reader import is_alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import Fact, duration
from segtrain.base.settings import Settings
from segtrain.base.statistics import EpochFigures
from segtrain.base.storage.tensors import load_arrays
from segtrain.corpus.dataset import StoredDataset, is_dataset
from segtrain.review.reports import media
from segtrain.review.reports.run_verdict import verdict_on
from segtrain.training import runs

_CURVE_TITLES = {
    "loss": "training loss",
    "validation_cer": "validation CER (%)",
    "validation_wer": "validation WER (%)",
    "validation_word_accuracy": "validation word accuracy (%)",
    "validation_average_precision": "validation average precision",
}
_MOST_POINTS = 2_000


def content(folder: Path, record: runs.RunRecord) -> dict[str, Any]:
    """Gathers the values for the template run.html."""
    summary = record.summary
    history = summary.history if summary else _history_so_far(folder)
    kept_epoch = summary.best["epoch"] if summary else None
    charts = {}
    for name, title in _CURVE_TITLES.items():
        if history and name in history[-1]:
            charts[title] = _curve(history, name, kept_epoch)
    dataset = _place_of_dataset(folder, Path(record.dataset))
    return {
        "verdict": verdict_on(folder, record, dataset or "DATASET"),
        "facts": _facts(record, history, dataset or f"no longer at {record.dataset}"),
        "charts": charts,
        "sections": _by_section(record.settings),
        "aligned": is_alignment(folder / layout.WITHIN_RUN),
    }


def _place_of_dataset(run: Path, recorded: Path) -> str | None:
    """Finds the run's dataset. One beside the run gets a relative path, since the two are moved together."""
    beside = run.resolve().parent / recorded.name
    fingerprint = _fingerprint(beside)
    if fingerprint and _fingerprint(recorded) in (None, fingerprint):
        return f"../{recorded.name}"
    return str(recorded) if is_dataset(recorded) else None


def _fingerprint(dataset: Path) -> str | None:
    try:
        return StoredDataset(dataset).manifest.fingerprint
    except SegtrainError:
        return None


def _history_so_far(folder: Path) -> list[EpochFigures]:
    if not (folder / runs.CHECKPOINT).is_file():
        return []
    _, notes = load_arrays(folder / runs.CHECKPOINT, runs.RESTORE_OR_RETRAIN)
    history: list[EpochFigures] = notes["history"]
    return history


def _facts(record: runs.RunRecord, history: list[EpochFigures], dataset: str) -> list[Fact]:
    summary = record.summary
    facts = [
        Fact("task", record.settings.task),
        Fact("dataset", dataset),
        Fact("state", "finished" if summary else "not finished; train --resume goes on"),
    ]
    if summary and summary.phases:
        facts.append(Fact("earlier phases", ", ".join(summary.phases)))
    if history:
        facts.append(Fact("training", f"{len(history)} epochs in {duration(history[-1]['seconds'])}"))
    if summary:
        facts.append(Fact("device", summary.device))
        facts.append(Fact("examples", f"{summary.facts['examples']:,}"))
        facts.append(Fact("kept", f"epoch {summary.best['epoch']}"))
        facts += [Fact(_CURVE_TITLES[name], value) for name, value in summary.best.items() if name in _CURVE_TITLES]
    return facts


def _by_section(settings: Settings) -> dict[str, list[Fact]]:
    sections: dict[str, list[Fact]] = {}
    for key, value in settings.flat().items():
        section, _, name = key.partition(".")
        if name:
            shown = "none" if value in (None, "", []) else value
            sections.setdefault(section, []).append(Fact(name, shown))
    return sections


def _curve(history: list[EpochFigures], name: str, kept_epoch: float | None) -> str:
    points = history[:: 1 + len(history) // _MOST_POINTS]
    epochs = [figures["epoch"] for figures in points]
    values = [figures[name] for figures in points]
    figure, axes = media.new_chart("epoch", _CURVE_TITLES[name])
    axes.plot(epochs, values, color=media.INK, marker=".")
    axes.locator_params(axis="x", integer=True)
    if kept_epoch:
        axes.axvline(kept_epoch, color=media.ACCENT, linestyle="--", linewidth=1, label="kept")
        axes.legend(frameon=False)
    return media.chart_url(figure)
