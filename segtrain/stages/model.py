"""Opens a stored model, for the stages and for Python programs."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Alignment, Sound
from segtrain.base.settings import CorpusSettings, Task
from segtrain.core.audio import FrameReader
from segtrain.core.features import Frames
from segtrain.core.text import Speller, is_phone
from segtrain.learning import aligning
from segtrain.learning.decoding import Decoder
from segtrain.learning.devices import choose_device
from segtrain.learning.model import Model
from segtrain.storage import runs
from segtrain.storage.corpora import tokens_of, transcript_problem
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.files import damaged, read_text
from segtrain.storage.formats.arpa import read_arpa
from segtrain.storage.formats.lexicon import read_lexicon
from segtrain.storage.settings import Choices

Audio = str | os.PathLike[str] | NDArray[Any] | torch.Tensor

_JOBS = {"aligner": "align", "recognizer": "transcribe", "words": "embed"}
_FIXED_BY_TRAINING = ("features", "model", "aligner.states", "text.units")
_SEGMENTS_AT_ONCE = 512


def open_model(run: Path) -> Model:
    path = runs.find_model(run)
    try:
        return Model.restored(*runs.load_arrays(path))
    except (ValueError, LookupError, RuntimeError) as error:
        raise damaged(path, "train it again") from error


def require_task(model: Model, task: Task, run: Path) -> None:
    has = model.settings.task
    if has != task:
        raise SegtrainError(
            f"{run}: this {has} model can {_JOBS[has]}, but cannot {_JOBS[task]}; train one that can with -c {task}"
        )


def require_same_frames(model: Model, run: Path, dataset: StoredDataset) -> None:
    cut = ("segments.max_frames", "segments.resample_to", "segments.method") * (model.settings.task == "words")
    if differences := dataset.settings.differences(model.settings, "features", *cut):
        remedy = f"run segtrain prep again with -c {runs.find_model(run).with_name('settings.yaml')}"
        raise SegtrainError(f"{dataset.path}: its settings differ from the model's ({differences}); {remedy}")


def model_for(task: Task, run: Path, choices: Choices, device: torch.device) -> Model:
    """With the user's choices applied. How the training corpus was read says nothing about this one."""
    model = open_model(run)
    require_task(model, task, run)
    trained = model.settings
    settings = choices.resolve(trained.model_copy(update={"corpus": CorpusSettings()}))
    if differences := settings.differences(trained, "task", *_FIXED_BY_TRAINING):
        raise SegtrainError(f"{run}: the model was trained with other settings ({differences}); leave these out")
    lexicon = model.speller.lexicon if settings.text.lexicon else None
    if settings.text.lexicon and "text.lexicon" in choices.entries:
        if not any(map(is_phone, model.alphabet.units)):
            raise SegtrainError(f"{run}: the model knows letters and no phones; train it with the lexicon first")
        lexicon = read_lexicon(settings.text.lexicon, settings.corpus.encoding)
    model.network.to(device)
    return replace(model, settings=settings, speller=Speller(settings.text, lexicon))


def decoder_for(model: Model) -> Decoder:
    settings = model.settings.decode
    return Decoder(model, settings, read_arpa(settings.arpa, model.settings.corpus.encoding) if settings.arpa else None)


def embed_segments(model: Model, segments: Frames) -> NDArray[np.float32]:
    vectors = np.empty((len(segments), model.settings.model.embedding), np.float32)
    for first in range(0, len(segments), _SEGMENTS_AT_ONCE):
        vectors[first : first + _SEGMENTS_AT_ONCE] = model.encode_segments(segments[first : first + _SEGMENTS_AT_ONCE])[
            1
        ]
    return vectors


class LoadedModel:
    """Audio is a file's path, or samples as [samples] or [samples, channels] with their `sample_rate`."""

    def __init__(self, run: Path, device: torch.device) -> None:
        self._run, self._model = run, open_model(run)
        self._model.network.to(device)
        self._reader = FrameReader(self._model.settings.features)
        self._decoder: Decoder | None = None

    @property
    def task(self) -> str:
        return self._model.settings.task

    def align(self, audio: Audio, text: str | Path, sample_rate: int | None = None) -> Alignment:
        """One word for each token of the text, with times in seconds."""
        require_task(self._model, "aligner", self._run)
        text = read_text(text, limits.TRANSCRIPT_BYTES, None) if isinstance(text, Path) else text
        if problem := transcript_problem(text):
            raise SegtrainError(f"the audio cannot be aligned: {problem}")
        frames, sound = self._frames(audio, sample_rate)
        return aligning.align(self._model, frames, tokens_of(text), 0, sound.seconds)

    def transcribe(self, audio: Audio, sample_rate: int | None = None) -> str:
        require_task(self._model, "recognizer", self._run)
        self._decoder = self._decoder or decoder_for(self._model)
        return self._decoder.transcribe(self._frames(audio, sample_rate)[0])

    def _frames(self, audio: Audio, sample_rate: int | None) -> tuple[Frames, Sound]:
        if isinstance(audio, str | os.PathLike):
            return self._reader.read(Path(audio))
        if sample_rate is None:
            raise SegtrainError("samples do not say how fast they run; give their sample_rate")
        samples = audio.float().numpy(force=True) if isinstance(audio, torch.Tensor) else np.asarray(audio, np.float32)
        return self._reader.convert(samples, sample_rate)


def load_model(run: str | os.PathLike[str], device: str | None = None) -> LoadedModel:
    """Opens the folder that `segtrain train` wrote. The device is CUDA where present, unless one is named."""
    return LoadedModel(Path(run), choose_device(device))
