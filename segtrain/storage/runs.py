"""A run's folder: its record, its checkpoint and its model. Weights are safetensors, with a checksum."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import Settings
from segtrain.storage.files import csv_line, damage_in, damaged, parse_manifest
from segtrain.storage.folder import OutputFolder

FORMAT = 1
MANIFEST, MODEL, CHECKPOINT = "run.json", "model.safetensors", "checkpoint.safetensors"
METRICS, ALIGNED, TENSORBOARD = "metrics.csv", "aligned", "tensorboard"

_REMEDY = "restore it from a copy, or train again with --overwrite"

Arrays = dict[str, NDArray[Any]]


@dataclass
class RunRecord:
    settings: Settings
    dataset: str
    fingerprint: str
    """Of the data that it learns from."""
    init: str | None = None
    summary: dict[str, Any] | None = None
    """Only a finished run has one."""

    def save(self, folder: OutputFolder) -> None:
        record = vars(self) | {"settings": self.settings.model_dump(mode="json")}
        folder.write(MANIFEST, json.dumps({"format": FORMAT} | record, indent=1) + "\n")


def read_record(run: Path) -> RunRecord | None:
    path = run / MANIFEST
    if not path.is_file():
        return None
    record = parse_manifest(path.read_bytes(), path, FORMAT, _REMEDY)
    with damage_in(path, _REMEDY):
        settings = Settings.model_validate(record["settings"])
        return RunRecord(settings, record["dataset"], record["fingerprint"], record["init"], record["summary"])


def save_metrics(folder: OutputFolder, history: list[dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for row in history for name in row))
    lines = (csv_line(row.get(name) for name in names) for row in history)
    folder.write(METRICS, csv_line(names) + "".join(lines), durable=False)


def save_arrays(folder: OutputFolder, name: str, arrays: Arrays, notes: dict[str, Any]) -> None:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise SegtrainError(
            f"{folder.path}: the weights are no longer finite, and are not saved; lower train.learning_rate"
        )
    text = json.dumps(notes)
    record = json.dumps({"format": FORMAT, "checksum": _checksum(arrays, text), "notes": text})
    folder.write(name, safetensors.numpy.save(arrays, {"segtrain": record}))


def load_arrays(path: Path, remedy: str = _REMEDY) -> tuple[Arrays, dict[str, Any]]:
    with damage_in(path, remedy):
        try:
            with safetensors.safe_open(path, "np") as file:
                record = parse_manifest(file.metadata()["segtrain"], path, FORMAT, remedy)
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise damaged(path, remedy) from error
        if record["checksum"] != _checksum(arrays, record["notes"]):
            raise damaged(path, remedy)
        return arrays, json.loads(record["notes"])


def find_model(run: Path) -> Path:
    """In a run, in the folder of `segtrain run`, or the file itself."""
    for folder in (run, run / "run"):
        record = read_record(folder)
        if (folder / MODEL).is_file():
            return folder / MODEL
        if record and record.summary:
            raise damaged(folder / MODEL, _REMEDY)
        if record:
            raise SegtrainError(f"{folder}: its training has not finished; continue it with segtrain train --resume")
    if run.is_file():
        return run
    cause = "it holds no model" if run.exists() else "there is no such folder"
    raise SegtrainError(f"{run}: {cause}; give the folder that segtrain train wrote")


def _checksum(arrays: Arrays, text: str) -> int:
    checksum = zlib.crc32(text.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(name.encode() + arrays[name].tobytes(), checksum)
    return checksum
