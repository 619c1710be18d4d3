"""Finds and checks an encoder's files, in a folder or on the hub. Only JSON and safetensors are ever read."""

import importlib.util
import json
import math
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from segtrain.acoustic.pretrained.spec import SAMPLE_RATE, EncoderSpec
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.shell import shell_command

WHISPER = "whisper"
WAV2VEC2_FAMILY = ("wav2vec2", "hubert", "wavlm")  # XLS-R and MMS are of the first type.
FETCH_AGAIN = "download or copy the model again"
CONFIG = "config.json"

_EXTRACTOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")  # transformers 5 may write either.
_WEIGHTS = "model.safetensors"
_WEIGHTS_INDEX = "model.safetensors.index.json"
_WHISPER_HOP = 320  # No configuration states it: 10 ms log-mel frames, and a convolution with a stride of 2.
_ABOUT_THE_COPY = ("_name_or_path", "transformers_version")
_READ_BYTES = 2**20
_MODEL_OPTION = "--model"


class _Source(Protocol):
    """A model's folder, or `HubModel`."""

    revision: str | None

    def files(self, *file_names: str, optional: bool = False) -> list[Path]: ...


class _Folder:
    revision: str | None = None

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            cause = "it is a file, not a model's folder" if path.exists() else "there is no such folder"
            raise SegtrainError(f"{path}: {cause}; give --pretrained the encoder's folder, or its name on the hub")
        self._path = path

    def files(self, *file_names: str, optional: bool = False) -> list[Path]:
        return [self._path / name for name in file_names if (self._path / name).is_file()]


@dataclass(frozen=True)
class EncoderFiles:
    """All that is needed to load an encoder."""

    spec: EncoderSpec
    config: dict[str, Any]
    weights: list[Path]
    normalises: bool
    """Whether the encoder takes samples with zero mean and unit variance."""


def locate(
    name: str, progress: Progress, known: EncoderSpec | None = None, to_transcribe: bool = False
) -> EncoderFiles:
    """Finds an encoder by its folder's absolute path or its name on the hub, and downloads what is missing.

    If `known` has that name, its revision is taken. A model `to_transcribe` with is a Whisper with its tokenizer.
    """
    option, kind = (_MODEL_OPTION, "Whisper") if to_transcribe else ("--pretrained", "a pretrained encoder")
    if importlib.util.find_spec("transformers") is None:
        raise SegtrainError(f'{name}: {kind} needs an extra; pip install "segtrain[pretrained]"')
    source: _Source
    if known and known.name == name and known.revision is None and not Path(name).exists():
        cause = "the pretrained encoder that was in this folder has gone"
        raise SegtrainError(f"{name}: {cause}; give its new place with --pretrained, or pretrained= in Python")
    if Path(name).is_absolute():
        source = _Folder(Path(name))
    else:
        from segtrain.acoustic.pretrained.hub import HubModel

        source = HubModel(name, known.revision if known and known.name == name else None, progress, option)

    config = _checked_config(name, source)  # Before the weights, so that a wrong model is not downloaded.
    if to_transcribe:
        _fetch_tokenizer(name, config, source)
    try:
        depth, width, hop, first_centre = _shape(config)
    except (LookupError, TypeError, ValueError) as error:
        raise SegtrainError(f"{name}: its {CONFIG} does not describe an encoder; {FETCH_AGAIN}") from error
    weights = _weight_files(name, source, option)
    normalises = config["model_type"] != WHISPER and _normalises(name, source)
    checksum = _checksum(config, normalises, weights)
    spec = EncoderSpec(name, source.revision, checksum, depth, width, hop, first_centre)
    return EncoderFiles(spec, config, weights, normalises)


def require_same(found: EncoderSpec, trained_with: EncoderSpec) -> None:
    """Refuses an encoder that is not the one that a model was trained with."""
    if found.checksum != trained_with.checksum:
        cause = f"its files differ from those that the model was trained with ({trained_with})"
        raise SegtrainError(f"{found.name}: {cause}; give --pretrained a folder with those, or train a new model")


def as_in_training(files: EncoderFiles, trained_with: EncoderSpec) -> EncoderFiles:
    """The encoder as a model has heard it. Earlier releases overlooked `do_normalize` in processor_config.json."""
    if files.spec.checksum != trained_with.checksum:
        normalises = not files.normalises
        spec = replace(files.spec, checksum=_checksum(files.config, normalises, files.weights))
        files = replace(files, spec=spec, normalises=normalises)
    require_same(files.spec, trained_with)
    return files


def _read_json(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise SegtrainError(f"{path}: it is not a JSON object; {FETCH_AGAIN}")
    return fields


def _checked_config(name: str, source: _Source) -> dict[str, Any]:
    paths = source.files(CONFIG)
    if not paths:
        raise SegtrainError(f"{name}: it has no {CONFIG}; give a model in the format that transformers saves")
    config = _read_json(paths[0])
    remedy = "choose a Whisper, wav2vec2, XLS-R, HuBERT or WavLM model, such as openai/whisper-base"
    if "auto_map" in config:
        raise SegtrainError(f"{name}: it asks to run its own code (auto_map), which segtrain never does; {remedy}")
    if config.get("model_type") not in (WHISPER, *WAV2VEC2_FAMILY):
        raise SegtrainError(f"{name}: its type {config.get('model_type')!r} is not supported; {remedy}")
    return config


def _fetch_tokenizer(name: str, config: dict[str, Any], source: _Source) -> None:
    """Brings the files that transformers needs beside the weights to write text."""
    if config["model_type"] != WHISPER:
        remedy = "choose one such as openai/whisper-base, or train on this one with --pretrained"
        raise SegtrainError(f"{name}: a {config['model_type']} model is no Whisper; {remedy}")
    file_names = ["generation_config.json", "tokenizer_config.json"]
    if not source.files("tokenizer.json"):
        file_names += ["vocab.json", "merges.txt", "added_tokens.json"]
    for file_name in file_names:
        source.files(file_name)


def _normalises(name: str, source: _Source) -> bool:
    """Whether the encoder takes normalised samples. transformers knows which file says so, and the default."""
    from transformers import Wav2Vec2FeatureExtractor

    extractor = Wav2Vec2FeatureExtractor()
    paths = source.files(*_EXTRACTOR_CONFIGS, optional=True)
    for path in paths:
        _read_json(path)  # The library's error for a damaged file is the same as for one without these settings.
    try:
        if paths:
            extractor = Wav2Vec2FeatureExtractor.from_pretrained(paths[0].parent, local_files_only=True)
    except OSError:
        pass  # The files hold only other settings.
    except (AttributeError, TypeError, ValueError) as error:
        raise SegtrainError(f"{name}: its feature extractor's settings cannot be read; {FETCH_AGAIN}") from error
    if extractor.sampling_rate != SAMPLE_RATE:
        raise SegtrainError(f"{name}: the model takes {extractor.sampling_rate} Hz; choose one for {SAMPLE_RATE} Hz")
    return bool(extractor.do_normalize)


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


def _weight_files(name: str, source: _Source, option: str) -> list[Path]:
    paths = source.files(_WEIGHTS, _WEIGHTS_INDEX)
    if not paths:
        cause = f"it has no {_WEIGHTS}, and pickled weights such as pytorch_model.bin can run code, so are not read"
        remedy = f"if you trust them, make a copy in safetensors, and give that to {option}"
        raise SegtrainError(f"{name}: {cause}; {remedy}: {_conversion(name, source, is_whole=option == _MODEL_OPTION)}")
    if paths[0].name == _WEIGHTS:
        return paths[:1]
    weight_map = _read_json(paths[0]).get("weight_map")
    file_names = sorted(set(map(str, weight_map.values()))) if isinstance(weight_map, dict) else []
    shards = [path for shard in file_names if Path(shard).name == shard for path in source.files(shard)]
    if not shards or len(shards) < len(file_names):
        raise SegtrainError(f"{name}: some of the files that {_WEIGHTS_INDEX} lists are missing; {FETCH_AGAIN}")
    return shards


def _conversion(name: str, source: _Source, is_whole: bool) -> str:
    """A command that saves the model in a new folder, in safetensors and with its feature extractor's settings."""
    classes = ["AutoModelForSpeechSeq2Seq", "AutoTokenizer"] if is_whole else ["AutoModel"]
    if source.files(*_EXTRACTOR_CONFIGS, optional=True):
        classes.append("AutoFeatureExtractor")
    steps = [f"t.{one}.from_pretrained(old).save_pretrained(new)" for one in classes]
    program = "; ".join(["import sys, transformers as t", "old, new = sys.argv[1:]", *steps])
    return shell_command("python", "-c", program, name, f"{Path(name).name}-safetensors")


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
