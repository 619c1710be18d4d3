"""Trained models as Python programs see them."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Alignment, Sound
from segtrain.learning.recognizer import RECOGNIZER
from segtrain.learning.recognizer.decoding import Decoder
from segtrain.learning.tasks import task_of
from segtrain.learning.training.devices import choose_device
from segtrain.stages.choices import Choices
from segtrain.stages.listening import Heard, aligning_reader
from segtrain.stages.loading import apply_choices, decoder_for, open_model, require_aligning, require_task
from segtrain.storage.corpora import tokens_of, transcript_problem
from segtrain.storage.files import read_text

Audio = str | os.PathLike[str] | NDArray[Any] | torch.Tensor


class LoadedModel:
    """Audio is a file's path, or samples as [samples] or [samples, channels] with their `sample_rate`."""

    def __init__(self, run: Path, device: torch.device, pretrained: str | os.PathLike[str] | None = None) -> None:
        self._run = run
        self._model = open_model(run)
        self._model.network.to(device)
        if pretrained is not None:
            choices = Choices.of(options={"features.pretrained": os.fspath(pretrained)})
            apply_choices(self._model, run, choices, device)
        self._reader = aligning_reader(self._model, None, Progress())
        self._decoder: Decoder | None = None

    @property
    def task(self) -> str:
        return self._model.settings.task

    def align(self, audio: Audio, text: str | Path, sample_rate: int | None = None) -> Alignment:
        """One word for each token of the text, with times in seconds."""
        require_aligning(self._model, self._run)
        if isinstance(text, Path):
            text = read_text(text, limits.TRANSCRIPT_BYTES, None)
        if problem := transcript_problem(text):
            raise SegtrainError(f"the audio cannot be aligned: {problem}")
        (frames, spectrum), sound = self._listen(audio, sample_rate)
        task = task_of(self._model.settings)
        return task.align(self._model, frames, tokens_of(text), start=0, seconds=sound.seconds, spectrum=spectrum)

    def transcribe(self, audio: Audio, sample_rate: int | None = None) -> str:
        if self._decoder is None:
            self._decoder = decoder_for(require_task(self._model, RECOGNIZER, self._run))
        (frames, _), _ = self._listen(audio, sample_rate)
        return self._decoder.transcribe(frames)

    def _listen(self, audio: Audio, sample_rate: int | None) -> tuple[Heard, Sound]:
        heard, sound = self._read(audio, sample_rate)
        if sound.warning:
            warnings.warn(sound.warning, stacklevel=3)
        return heard, sound

    def _read(self, audio: Audio, sample_rate: int | None) -> tuple[Heard, Sound]:
        if isinstance(audio, str | os.PathLike):
            return self._reader.read(Path(audio))
        if sample_rate is None:
            raise SegtrainError("samples do not say how fast they run; give their sample_rate")
        if isinstance(audio, torch.Tensor):
            audio = audio.float().numpy(force=True)
        return self._reader.convert(np.asarray(audio, np.float32), sample_rate)


def load_model(
    run: str | os.PathLike[str], device: str | None = None, pretrained: str | os.PathLike[str] | None = None
) -> LoadedModel:
    """Opens the folder that `segtrain train` wrote. The device is CUDA where present, unless one is named.

    `pretrained` is where the model's pretrained encoder lies now, if it has moved.
    """
    return LoadedModel(Path(run), choose_device(device), pretrained)
