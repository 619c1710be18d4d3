"""Finds and checks an encoder's files, in a folder or on the hub. Only JSON and safetensors are ever read."""

import importlib.util
import json
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.core.pretrained.spec import SAMPLE_RATE, EncoderSpec

WHISPER = "whisper"
WAV2VEC2_FAMILY = ("wav2vec2", "hubert", "wavlm")  # XLS-R and MMS are of the first type.
FETCH_AGAIN = "download or copy the model again"

_CONFIG = "config.json"
_PREPROCESSOR = "preprocessor_config.json"
_WEIGHTS = "model.safetensors"
_WEIGHTS_INDEX = "model.safetensors.index.json"
_WHISPER_HOP = 320  # No configuration states it: 10 ms log-mel frames, and a convolution with a stride of 2.
_ABOUT_THE_COPY = ("_name_or_path", "transformers_version")
_READ_BYTES = 2**20

_FindFile = Callable[[str], Path | None]


@dataclass(frozen=True)
class EncoderFiles:
    spec: EncoderSpec
    config: dict[str, Any]
    weights: list[Path]
    normalises: bool
    """Whether it takes samples with zero mean and unit variance."""


def locate(name: str, progress: Progress, known: EncoderSpec | None = None) -> EncoderFiles:
    """`name` is an absolute path or a name on the hub. If it is that of `known`, so is the revision."""
    if importlib.util.find_spec("transformers") is None:
        raise SegtrainError(f"{name}: a pretrained encoder needs an extra; pip install 'segtrain[pretrained]'")
    hub = None
    if Path(name).is_absolute():
        if known and known.name == name and not Path(name).exists():
            cause = "the pretrained encoder that was in this folder has gone"
            raise SegtrainError(f"{name}: {cause}; give its new place with --pretrained, or pretrained= in Python")
        find = _in_folder(Path(name))
    else:
        from segtrain.core.pretrained.hub import HubModel

        hub = HubModel(name, known.revision if known and known.name == name else None, progress)
        find = hub.file

    config = _checked_config(name, find)  # Before the weights, so that a wrong model is not downloaded.
    normalises = config["model_type"] != WHISPER and _normalises(find)
    try:
        depth, width, hop, first_centre = _shape(config)
    except (LookupError, TypeError, ValueError) as error:
        raise SegtrainError(f"{name}: its {_CONFIG} does not describe an encoder; {FETCH_AGAIN}") from error
    weights = _weight_files(name, find)
    checksum = _checksum(config, normalises, weights)
    spec = EncoderSpec(name, hub.revision if hub else None, checksum, depth, width, hop, first_centre)
    return EncoderFiles(spec, config, weights, normalises)


def require_same(found: EncoderSpec, trained_with: EncoderSpec) -> None:
    if found.checksum != trained_with.checksum:
        cause = f"its files differ from those that the model was trained with ({trained_with})"
        raise SegtrainError(f"{found.name}: {cause}; give --pretrained a folder with those, or train a new model")


def _in_folder(folder: Path) -> _FindFile:
    if not folder.is_dir():
        cause = "it is a file, not a model's folder" if folder.exists() else "there is no such folder"
        raise SegtrainError(f"{folder}: {cause}; give --pretrained the encoder's folder, or its name on the hub")
    return lambda file_name: folder / file_name if (folder / file_name).is_file() else None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise SegtrainError(f"{path}: it is not a JSON object; {FETCH_AGAIN}")
    return fields


def _checked_config(name: str, find: _FindFile) -> dict[str, Any]:
    path = find(_CONFIG)
    if path is None:
        raise SegtrainError(f"{name}: it has no {_CONFIG}; give a model in the format that transformers saves")
    config = _read_json(path)
    remedy = "choose a Whisper, wav2vec2, XLS-R, HuBERT or WavLM model, such as openai/whisper-base"
    if "auto_map" in config:
        raise SegtrainError(f"{name}: it asks to run its own code (auto_map), which segtrain never does; {remedy}")
    if config.get("model_type") not in (WHISPER, *WAV2VEC2_FAMILY):
        raise SegtrainError(f"{name}: its type {config.get('model_type')!r} is not supported; {remedy}")
    return config


def _normalises(find: _FindFile) -> bool:
    path = find(_PREPROCESSOR)
    fields = _read_json(path) if path else {}
    if fields.get("sampling_rate", SAMPLE_RATE) != SAMPLE_RATE:
        raise SegtrainError(f"{path}: the model takes {fields['sampling_rate']} Hz; choose one for {SAMPLE_RATE} Hz")
    return bool(fields.get("do_normalize", True))


def _shape(config: dict[str, Any]) -> tuple[int, int, int, float]:
    """The depth, the width, the hop and the first frame's centre."""
    if config["model_type"] == WHISPER:
        depth, width = config["encoder_layers"], config["d_model"]
        hop = _WHISPER_HOP
        first_centre = 0.0
    else:
        depth, width = config["num_hidden_layers"], config["hidden_size"]
        strides = config["conv_stride"]
        hop = math.prod(strides)
        reaches = [(kernel - 1) * math.prod(strides[:number]) for number, kernel in enumerate(config["conv_kernel"])]
        receptive_field = 1 + sum(reaches)
        first_centre = receptive_field / 2
    if not all(isinstance(size, int) and size > 0 for size in (depth, width, hop)):
        raise ValueError("sizes must be positive integers")
    return depth, width, hop, first_centre


def _weight_files(name: str, find: _FindFile) -> list[Path]:
    if single := find(_WEIGHTS):
        return [single]
    index = find(_WEIGHTS_INDEX)
    if index is None:
        cause = f"it has no {_WEIGHTS}, and pickled weights such as pytorch_model.bin can run code, so are not read"
        raise SegtrainError(f"{name}: {cause}; choose a copy in safetensors, or convert it with save_pretrained")
    weight_map = _read_json(index).get("weight_map")
    file_names = sorted(set(map(str, weight_map.values()))) if isinstance(weight_map, dict) else []
    parts = [find(part) if Path(part).name == part else None for part in file_names]
    if not parts or None in parts:
        raise SegtrainError(f"{name}: some of the files that {_WEIGHTS_INDEX} lists are missing; {FETCH_AGAIN}")
    return [part for part in parts if part]


def _checksum(config: dict[str, Any], normalises: bool, weights: list[Path]) -> str:
    essential = {key: value for key, value in config.items() if key not in _ABOUT_THE_COPY}
    checksum = zlib.crc32(json.dumps([essential, normalises], sort_keys=True).encode())
    size = 0
    for path in weights:
        with path.open("rb") as file:
            while piece := file.read(_READ_BYTES):
                checksum = zlib.crc32(piece, checksum)
                size += len(piece)
    return f"{checksum:08x}-{size}"
