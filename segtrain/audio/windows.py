"""Overlapping windows, in which a long recording is heard as if it were many utterances."""

from typing import NamedTuple

from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames
from segtrain.base.clock import Clock

STEP_SECONDS = 20
MARGIN_SECONDS = 2


class Window(NamedTuple):
    """The frames that a network hears at once, and those among them whose results are kept."""

    heard: slice
    own: slice
    """Without the margins. The windows' own spans tile the recording."""

    @property
    def own_part(self) -> slice:
        """The window's own frames, counted from the first that is heard."""
        return slice(self.own.start - self.heard.start, self.own.stop - self.heard.start)


def windows(frame_count: int, clock: Clock, step_seconds: float = STEP_SECONDS) -> list[Window]:
    """Divides a recording into windows.

    The last takes what is left, from half a step to one and a half. So an utterance is a single window.
    """
    step = clock.frames_in(step_seconds)
    margin = clock.frames_in(MARGIN_SECONDS)
    count = max(1, round(frame_count / step))
    starts = [number * step for number in range(count)]
    stops = [*starts[1:], frame_count]
    return [
        Window(heard=slice(max(0, start - margin), min(frame_count, stop + margin)), own=slice(start, stop))
        for start, stop in zip(starts, stops)
    ]


def heard_in(window: Window, frames: Frames, front_end: FrontEnd) -> Frames:
    """From all of a recording's frames to the window's, normalised by themselves."""
    return frames if window.heard == window.own else front_end.renormalised(frames[window.heard])
