"""A path through a whole recording and its whole text, in time and memory that follow their length.

The states stand in one row: before each word a pause and a garbage state, and then one for each letter. The forward
pass sums over paths, since with weak scores the single best one goes astray. It does so in a band of states that
follows the likeliest, and keeps only the first row of each block of frames. The way back computes each block again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.parameters import PathParameters
from segtrain.base.arrays import Integers, Mask, Scores
from segtrain.compiled.kernel import kernel, part
from segtrain.corpus.frame_spans import FrameSpans

PAUSE_COLUMN = 0
GARBAGE_COLUMN = 1
FIRST_LETTER_COLUMN = 2

_IMPOSSIBLE = np.float32(-1e9)
_REACH = 3  # The longest arc leads from a word's last letter, past the gap's two states, to the next word.
_BLOCK_FRAMES = 256
_SUM_RANGE = np.float32(3.5)  # A parabola over this range is within 0.06 of log(1 + exp(-difference)).
_SUM_CURVE = np.float32(np.log(2) / _SUM_RANGE**2)


class TextHmm(NamedTuple):
    """The row of states for a whole text, or for a band of it. Each array has an entry for each state."""

    columns: NDArray[np.uint32]
    from_one_before: Scores
    from_two_before: Scores
    from_three_before: Scores
    opens: NDArray[np.int32]
    closes: NDArray[np.int32]
    unsaid_costs: Scores
    """Of reaching a garbage state from the one before it."""

    def band(self, first_state: int, width: int) -> "TextHmm":
        return TextHmm._make(values[first_state : first_state + width] for values in self)

    @property
    def garbage_states(self) -> Integers:
        return np.flatnonzero(self.columns == GARBAGE_COLUMN)

    def word_spans(self, path: Integers) -> FrameSpans:
        """The frames of each word. A word that the path passes over is not found."""
        garbage_states = self.garbage_states
        frames = np.flatnonzero(self.columns[path] >= FIRST_LETTER_COLUMN)
        word_of_frame = np.searchsorted(garbage_states, path[frames]) - 1
        return FrameSpans.of_frames(frames, word_of_frame, len(garbage_states) - 1)


def text_hmm(words: Sequence[Sequence[int]], starts_line: Mask, windows: FrameSpans, costs: PathParameters) -> TextHmm:
    """Each word lists its letters' columns of the scores. One whose window is not found may stand anywhere."""
    gap = [PAUSE_COLUMN, GARBAGE_COLUMN]
    columns = np.array([column for word in [*words, []] for column in [*gap, *word]], np.uint32)
    garbage_states = np.flatnonzero(columns == GARBAGE_COLUMN)
    is_between_lines = np.r_[starts_line, True]
    first_letters = garbage_states[:-1] + 1
    is_letter = columns >= FIRST_LETTER_COLUMN

    from_one, from_two, from_three = np.full((_REACH, len(columns)), _IMPOSSIBLE)
    from_one[is_letter] = 0
    from_one[garbage_states[1:] - 1] = -costs.pause * ~is_between_lines[1:]
    from_one[garbage_states] = -np.where(is_between_lines, costs.garbage_between_lines, costs.garbage)
    from_two[is_letter & np.roll(is_letter, 1) & np.roll(is_letter, 2)] = -costs.skipped_letter
    from_two[first_letters] = 0
    from_three[first_letters[1:]] = 0

    lengths = np.array(list(map(len, words)))
    opens = np.zeros(len(columns), np.int32)
    closes = np.full(len(columns), np.iinfo(np.int32).max, np.int32)
    has_window = np.flatnonzero(is_letter)[np.repeat(windows.is_found, lengths)]
    opens[has_window] = np.repeat(windows.starts, lengths * windows.is_found)
    closes[has_window] = np.repeat(windows.stops, lengths * windows.is_found)
    unsaid_costs = np.zeros(len(columns), np.float32)
    unsaid_costs[garbage_states[1:]] = costs.unsaid_letter * lengths
    return TextHmm(columns, from_one, from_two, from_three, opens, closes, unsaid_costs)


def find_path(scores: Scores, hmm: TextHmm, costs: PathParameters) -> Integers:
    """Decodes the scores [time, columns] into the state on each frame."""
    width = min(len(hmm.columns), costs.band_states)
    scores = np.ascontiguousarray(scores)
    trellis = np.full((_BLOCK_FRAMES + 1, _REACH + width), _IMPOSSIBLE)

    def fill(start: int, first_state: int, sums: Scores) -> Scores:
        """`sums` has the log scores of all paths into each of the band's states, before the block at `start`."""
        block = scores[start : start + _BLOCK_FRAMES]
        trellis[0, _REACH:] = sums
        band = hmm.band(first_state, width)
        _forward(block, start, *band, band.garbage_states, costs.outside_window, np.empty_like(sums), trellis)
        return trellis[: len(block) + 1]

    blocks = []
    first_state = 0
    sums = np.r_[np.float32(0), np.full(width - 1, _IMPOSSIBLE)]
    for start in range(0, len(scores), _BLOCK_FRAMES):
        # The band moves forward until the likeliest state is in its middle. Both halves are needed: a lost path waits
        # in a garbage state, but runs ahead where sentences repeat.
        shift = int(np.clip(sums.argmax() - width // 2, 0, len(hmm.columns) - width - first_state))
        first_state += shift
        blocks.append((start, first_state, np.r_[sums[shift:] - sums.max(), np.full(shift, _IMPOSSIBLE)]))
        sums = fill(*blocks[-1])[-1, _REACH:]

    path = np.empty(len(scores), np.int64)
    state = first_state + _last_state(sums, hmm.band(first_state, width))
    for start, first_state, sums in reversed(blocks):
        filled = fill(start, first_state, sums)
        block = path[start : start + _BLOCK_FRAMES]
        band = hmm.band(first_state, width)
        arcs = band.from_one_before, band.from_two_before, band.from_three_before, band.unsaid_costs
        state = first_state + _trace_back(filled, band.columns, *arcs, band.garbage_states, state - first_state, block)
        block += first_state
    return path


def _last_state(sums: Scores, band: TextHmm) -> int:
    """A path may end in any gap or just before it, and pays for the words that are left."""
    gaps = band.garbage_states
    left_costs = band.unsaid_costs[gaps].sum() - band.unsaid_costs[gaps].cumsum()
    candidates = np.maximum(0, gaps[:, None] - np.arange(_REACH))
    totals = sums[candidates] - left_costs[:, None]
    return int(candidates.flat[totals.argmax()])


@part
def _log_add(first: np.float32, second: np.float32) -> np.float32:
    closeness = max(np.float32(0), _SUM_RANGE - abs(first - second))
    return max(first, second) + _SUM_CURVE * closeness * closeness


@kernel
def _forward(
    scores: Scores,
    first_frame: int,
    columns: NDArray[np.uint32],
    from_one: Scores,
    from_two: Scores,
    from_three: Scores,
    opens: NDArray[np.int32],
    closes: NDArray[np.int32],
    unsaid_costs: Scores,
    gaps: Integers,
    outside: float,
    emitted: Scores,
    trellis: Scores,
) -> None:
    """Fills row t + 1 of the trellis for each frame t. The first `_REACH` places of a row stay impossible."""
    penalty = np.float32(outside)
    for time in range(len(scores)):
        frame = scores[time]
        for state in range(len(columns)):
            emitted[state] = frame[columns[state]]
        old = trellis[time]
        new = trellis[time + 1, _REACH:]
        now = np.int32(first_frame + time)
        for state in range(len(columns)):
            near = _log_add(old[state + 3], old[state + 2] + from_one[state])
            far = max(old[state + 1] + from_two[state], old[state] + from_three[state])
            is_outside = (now < opens[state]) | (now >= closes[state])
            new[state] = _log_add(near, far) + emitted[state] - penalty * np.float32(is_outside)
        passing = _IMPOSSIBLE
        for gap in gaps:
            passing = max(passing - unsaid_costs[gap], new[gap])
            new[gap] = passing


@kernel
def _trace_back(
    trellis: Scores,
    columns: NDArray[np.uint32],
    from_one: Scores,
    from_two: Scores,
    from_three: Scores,
    unsaid_costs: Scores,
    gaps: Integers,
    state: int,
    path: Integers,
) -> int:
    """Fills the block's path from its last state, by the likeliest arc into each. Returns the state before it."""
    gap = len(gaps) - 1
    for time in range(len(path) - 1, -1, -1):
        old = trellis[time]
        new = trellis[time + 1, _REACH:]
        if columns[state] == GARBAGE_COLUMN:
            while gaps[gap] > state:
                gap -= 1
            while gap and new[gaps[gap - 1]] - unsaid_costs[gaps[gap]] >= new[gaps[gap]]:
                gap -= 1
            state = gaps[gap]
        path[time] = state
        arrivals = (
            old[state + 3],
            old[state + 2] + from_one[state],
            old[state + 1] + from_two[state],
            old[state] + from_three[state],
        )
        step = 0
        for candidate in range(1, min(_REACH, state) + 1):
            if arrivals[candidate] > arrivals[step]:
                step = candidate
        state -= step
    return state


def random_text_scores(scores: Scores, shares: Scores) -> Scores:
    """[time]: what each frame adds to the sum over all paths through any text, in which columns have these shares."""
    added = np.empty(len(scores), np.float32)
    _sum_random_paths(np.exp(scores, order="C"), shares, shares.copy(), added)
    return np.log(added)


@kernel
def _sum_random_paths(ratios: Scores, shares: Scores, occupancies: Scores, totals: Scores) -> None:
    scale = np.float32(1)
    for time in range(len(ratios)):
        total = np.float32(0)
        for column in range(len(shares)):
            occupancies[column] = (scale * occupancies[column] + shares[column]) * ratios[time, column]
            total += occupancies[column]
        totals[time] = total
        scale = np.float32(1 / total)
