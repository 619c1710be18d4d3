"""Named arrays with notes, as a safetensors file with a format version and a checksum."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from segtrain.base.arrays import NamedArrays
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.files import damage_in, damaged
from segtrain.base.storage.folder import OutputFolder
from segtrain.base.storage.manifests import parse_versioned, require_known_settings, to_json

FORMAT = 2

_METADATA_KEY = "segtrain"


def save_arrays(folder: OutputFolder, name: str, arrays: NamedArrays, notes: dict[str, Any]) -> None:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise SegtrainError(
            f"{folder.path}: the weights are no longer finite, and are not saved; lower train.learning_rate"
        )
    text = to_json(notes)
    header = to_json({"format": FORMAT, "checksum": _checksum(arrays, text), "notes": text})
    folder.write(name, safetensors.numpy.save(arrays, {_METADATA_KEY: header}))


def load_arrays(path: Path, remedy: str) -> tuple[NamedArrays, dict[str, Any]]:
    """Reads the arrays and the notes that `save_arrays` wrote. If they are damaged, the error names the `remedy`."""
    with damage_in(path, remedy, safetensors.SafetensorError), safetensors.safe_open(path, "np") as file:
        header = parse_versioned(file.metadata()[_METADATA_KEY], path, FORMAT, remedy)
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
        if header["checksum"] != _checksum(arrays, header["notes"]):
            raise damaged(path, remedy)
        notes = json.loads(header["notes"])
    require_known_settings(notes, path)
    return arrays, notes


def _checksum(arrays: NamedArrays, text: str) -> int:
    checksum = zlib.crc32(text.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(name.encode() + arrays[name].tobytes(), checksum)
    return checksum
