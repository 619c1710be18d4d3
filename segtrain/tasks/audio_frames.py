"""Reads audio into the frames that a model takes, for the commands that store no frames."""

import functools
from collections.abc import Callable, Iterator
from typing import TypeVar

from segtrain.acoustic.model import Model
from segtrain.acoustic.pretrained.files import as_in_training, locate
from segtrain.acoustic.pretrained.projection import Projection
from segtrain.audio.fine_spectrum import FineSpectrum, with_fine_spectrum
from segtrain.audio.frontends.base import FrontEnd
from segtrain.audio.reading.reader import AudioReader, front_end_frames
from segtrain.base.arrays import Frames, Samples
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.tasks.registry import task_of

_Analysed = TypeVar("_Analysed")
_Result = TypeVar("_Result")

FrameAnalysis = Callable[[Iterator[Samples], int], Frames]
Heard = tuple[Frames, FineSpectrum | None]
"""What aligning takes."""


def frame_reader(model: Model, channel: int | None, progress: Progress, threads: int = 1) -> AudioReader[Frames]:
    """A reader of the frames that the model takes. A pretrained encoder is loaded here, with that many threads."""
    return AudioReader(_frame_analysis(model, progress, threads), channel)


def aligning_reader(model: Model, channel: int | None, progress: Progress, threads: int = 1) -> AudioReader[Heard]:
    """As `frame_reader`, and with the fine spectrum if the model's edges move to landmarks."""
    analyse = _frame_analysis(model, progress, threads)
    if uses_landmarks(model):
        return AudioReader(functools.partial(with_fine_spectrum, analyse), channel)
    return AudioReader(lambda blocks, rate: (analyse(blocks, rate), None), channel)


def uses_landmarks(model: Model) -> bool:
    return model.settings.aligner.landmarks and task_of(model.settings).uses("aligner.landmarks")


def _frame_analysis(model: Model, progress: Progress, threads: int) -> FrameAnalysis:
    name = model.settings.features.pretrained
    return frame_analysis(model.front_end, model.projection, name, model.device, progress, threads)


def frame_analysis(
    front_end: FrontEnd,
    projection: Projection | None,
    encoder_name: str | None,
    device: str,
    progress: Progress,
    threads: int,
) -> FrameAnalysis:
    """The function from samples to frames, with a pretrained encoder's columns if there is a `projection`.

    `encoder_name` is where the projection's encoder lies now.
    """
    if projection is None:
        return functools.partial(front_end_frames, front_end)
    files = locate(encoder_name or projection.encoder.name, progress, projection.encoder)
    files = as_in_training(files, projection.encoder)

    import torch

    from segtrain.acoustic.pretrained.encoder import Encoder  # It imports transformers.

    encoder = Encoder(files, [projection.layer], torch.device(device), threads)
    return functools.partial(encoder.projected_frames, front_end, projection, progress)


def listen(
    reader: AudioReader[_Analysed],
    utterance: Utterance,
    progress: Progress,
    use: Callable[[Utterance, _Analysed, Sound], _Result],
) -> _Result | Skipped:
    """Reads an utterance's audio, and hands the result to `use`. Audio that cannot be read is skipped."""
    try:
        analysed, sound = reader.read(utterance.audio, utterance.start, utterance.end, utterance.channel)
    except SegtrainError as error:
        return Skipped(utterance.id, str(error))
    if sound.warning:
        progress.warn(sound.warning)
    return use(utterance, analysed, sound)
