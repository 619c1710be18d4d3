"""Frames for the stages that run a model on audio, without storing them."""

from collections.abc import Callable
from typing import TypeVar

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.core.arrays import Frames
from segtrain.core.audio import FrameReader

_Result = TypeVar("_Result")


def listen(
    reader: FrameReader, utterance: Utterance, progress: Progress, use: Callable[[Utterance, Frames, Sound], _Result]
) -> _Result | Skipped:
    """Audio that cannot be read is skipped."""
    try:
        frames, sound = reader.read(utterance.audio, utterance.start, utterance.end, utterance.channel)
    except SegtrainError as error:
        return Skipped(utterance.id, str(error))
    if sound.warning:
        progress.warn(sound.warning)
    return use(utterance, frames, sound)
