"""The last steps for the edges, in seconds: pauses, landmarks, the user's habits, and the user's own edges."""

import numpy as np

from segtrain.aligner import landmarks
from segtrain.aligner.boundaries import close_gaps
from segtrain.aligner.habits import Habits, outer_edges
from segtrain.aligner.parameters import Edges, Landmarks
from segtrain.aligner.spans import Timeline
from segtrain.aligner.timing import Timing
from segtrain.audio.fine_spectrum import FineSpectrum
from segtrain.base.arrays import Floats
from segtrain.corpus.frame_spans import CorrectedSpans, FrameSpans


def word_times(
    timing: Timing, timeline: Timeline, corrected: FrameSpans, spectrum: FineSpectrum | None, habits: Habits | None
) -> list[Floats]:
    """For each word, the times before its units and after its last, from the audio's start."""
    is_held = np.array([word.is_corrected for word in timing.words])
    has_corrected_pause = is_held[1:] & is_held[:-1] & (corrected.starts[1:] > corrected.stops[:-1])
    shortest_pauses = np.where(has_corrected_pause, timeline.clock.frame_seconds, Edges.SHORTEST_PAUSE_SECONDS)
    times = [timeline.seconds_in(word.edges) for word in timing.words]
    close_gaps(times, shortest_pauses)
    if spectrum:
        times = landmarks.snap(times, spectrum, timeline.seconds, moves_words=~is_held)
        close_gaps(times, shortest_pauses)
    if spectrum and habits:
        spellings = [word.spelling for word in timing.words]
        usual = habits.placed(times, spellings, spectrum, timeline.seconds)
        times = _with_outer_edges(times, usual)
        close_gaps(times, shortest_pauses)
    if isinstance(corrected, CorrectedSpans):
        times = _with_outer_edges(times, _around(corrected.seconds.clip(0, timeline.seconds), outer_edges(times)))
    return times


def _around(fixed: Floats, found: Floats) -> Floats:
    """Both are [words, 2]. The edges that are NaN in `fixed` are those that were found, as far as there is room."""
    is_fixed = ~np.isnan(fixed.ravel())
    reserved = Landmarks.SHORTEST_UNIT_SECONDS * ((np.arange(found.size) + 1) // 2)
    # With the least length of each word taken off, the edges only have to be in order.
    slack = np.where(is_fixed, fixed.ravel(), found.ravel()) - reserved
    lowest = np.maximum.accumulate(np.where(is_fixed, slack, 0))
    highest = np.minimum.accumulate(np.where(is_fixed, slack, np.inf)[::-1])[::-1]
    edges = np.where(is_fixed, fixed.ravel(), slack.clip(lowest, highest) + reserved)
    # A free edge stays joined to a fixed one of the next word, or the one before.
    ends, starts = edges[1:-1:2], edges[2::2]
    is_joined = (found[:-1, 1] == found[1:, 0]) & (starts - ends < Edges.SHORTEST_PAUSE_SECONDS)
    ends_are_fixed, starts_are_fixed = is_fixed[1:-1:2], is_fixed[2::2]
    starts[:] = np.where(is_joined & ~starts_are_fixed, ends, starts)
    ends[:] = np.where(is_joined & ~ends_are_fixed, starts, ends)
    next_fixed = np.minimum.accumulate(np.where(is_fixed, edges, np.inf)[::-1])[::-1]
    return np.maximum.accumulate(np.minimum(edges, next_fixed)).reshape(-1, 2)


def _with_outer_edges(times: list[Floats], outer: Floats) -> list[Floats]:
    """The inner edges stay where the word still has room for them, and are pushed along where it has not."""
    moved = []
    for word, (start, end) in zip(times, outer.tolist()):
        unit_count = len(word) - 1
        reserved = np.arange(unit_count + 1) * min(Landmarks.SHORTEST_UNIT_SECONDS, (end - start) / unit_count)
        edges = word.clip(start + reserved, end - reserved[::-1])
        edges[0] = start
        edges[-1] = end
        moved.append(edges)
    return moved
