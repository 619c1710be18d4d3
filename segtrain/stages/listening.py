"""Frames for the stages that run a model on audio, without storing them."""

from collections.abc import Callable
from typing import TypeVar

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.core.arrays import Frames
from segtrain.core.audio import AudioReader, FrameReader
from segtrain.core.pretrained.files import locate, require_same
from segtrain.learning.model import Model

_Result = TypeVar("_Result")


def frame_reader(model: Model, channel: int | None, progress: Progress, threads: int = 1) -> AudioReader[Frames]:
    """Gives the frames that the model takes. A pretrained encoder is loaded here, and computes on that many threads."""
    projection = model.projection
    if projection is None:
        return FrameReader(model.front_end, channel)
    name = model.settings.features.pretrained or projection.encoder.name
    files = locate(name, progress, projection.encoder)
    require_same(files.spec, projection.encoder)

    from segtrain.core.pretrained.analysis import ProjectedAnalysis  # These import transformers.
    from segtrain.core.pretrained.encoder import Encoder

    encoder = Encoder(files, [projection.layer], model.device, threads)
    return AudioReader(ProjectedAnalysis(model.front_end, encoder, projection, progress), channel)


def listen(
    reader: AudioReader[Frames],
    utterance: Utterance,
    progress: Progress,
    use: Callable[[Utterance, Frames, Sound], _Result],
) -> _Result | Skipped:
    """Audio that cannot be read is skipped."""
    try:
        frames, sound = reader.read(utterance.audio, utterance.start, utterance.end, utterance.channel)
    except SegtrainError as error:
        return Skipped(utterance.id, str(error))
    if sound.warning:
        progress.warn(sound.warning)
    return use(utterance, frames, sound)
