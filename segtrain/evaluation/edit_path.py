"""Aligns two timed sequences by edit distance, and lets time choose among the places where a label fits.

Plain edit distance fails with a partial reference, since `the` matches anywhere at the same cost. Pairing each span
with the nearest would hide the very errors that are to be measured. So a run of consecutive pairs pays for its offset
in time once, and then only for changes in that offset. A phrase thus stays together however late it was timed, and a
lone word goes to its nearest occurrence.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

Pair = tuple[int, int]
"""A position in the reference, and one in the hypothesis."""

# A pair gains the edits that it saves over a deletion and an insertion. Skipping is then free, which suits a band.
_MATCH_GAIN = 2.0
_SUBSTITUTION_GAIN = 1.0
_RUN_COST = 0.3  # Less than an edit, so an unbroken phrase wins a tie, but never beats a matching label.
_OFFSET_COST = 0.5  # Times log(1 + seconds): one edit at 6 s, and four at an hour.
_DRIFT_COST = 1.0  # Times the same. A run breaks at a change of 0.35 s, which is about an untimed word.

MOST_CELLS = 20_000_000
_NARROWEST_BAND = 200

# Each cell keeps these flags for the traceback.
_ENDS_IN_PAIR = 1
_SKIPS_REFERENCE = 2
_CONTINUES_RUN = 4


class Timed(NamedTuple):
    """One side's words or units, as arrays."""

    labels: NDArray[np.int64]
    """Equal labels have equal numbers."""
    times: NDArray[np.float64]
    """In seconds, and never falling."""


class _Path(NamedTuple):
    gain: float
    pairs: list[Pair]


def edit_path(reference: Timed, hypothesis: Timed, most_cells: int) -> list[Pair]:
    """Finds the matches and substitutions, in order. It searches a band of about `most_cells` cells, a byte each."""
    rows = len(reference.labels)
    columns = len(hypothesis.labels)
    if not rows or not columns:
        return []
    width = min(columns, max(_NARROWEST_BAND, most_cells // rows))
    # A partial reference is found by its times, and a hypothesis that is minutes off by its labels.
    guides = [np.searchsorted(hypothesis.times, reference.times)]
    if width < columns:
        guides.append(_levenshtein_guide(reference, hypothesis))
    paths = []
    for guide in guides:
        band_starts = np.clip(guide - width // 2, 0, columns - width)
        paths.append(_best_in_band(reference, hypothesis, band_starts.tolist(), width))
    return max(paths, key=lambda path: path.gain).pairs


def _levenshtein_guide(reference: Timed, hypothesis: Timed) -> NDArray[np.int64]:
    """Gives, for each reference position, the hypothesis's position on a shortest edit script."""
    guide = np.zeros(len(reference.labels), dtype=np.int64)
    for block in Levenshtein.opcodes(reference.labels.tolist(), hypothesis.labels.tolist()):
        positions = block.dest_start + np.arange(block.src_end - block.src_start)
        guide[block.src_start : block.src_end] = np.minimum(positions, block.dest_end)
    return guide


def _best_in_band(reference: Timed, hypothesis: Timed, band_starts: list[int], width: int) -> _Path:
    """Finds the best path on which each reference position pairs within `width` positions of its band's start."""
    flags = np.zeros((len(band_starts), width), dtype=np.uint8)
    # Entry k of these is about the hypothesis up to the band's k-th span, so entry 0 is about all before the band.
    best = np.zeros(width + 1)
    ending_in_pair = np.full(width + 1, -np.inf)
    last_offsets = np.zeros(width + 1)
    last_start = 0
    for row, start in enumerate(band_starts):
        step = start - last_start
        last_start = start
        best = _shifted(best, step, fill=best[-1])
        ending_in_pair = _shifted(ending_in_pair, step, fill=-np.inf)
        last_offsets = _shifted(last_offsets, step, fill=0)

        band = slice(start, start + width)
        offsets = hypothesis.times[band] - reference.times[row]
        opening = best[:-1] - _RUN_COST - _OFFSET_COST * _log_size(offsets)
        continuing = ending_in_pair[:-1] - _DRIFT_COST * _log_size(offsets - last_offsets[:-1])
        gains = np.where(hypothesis.labels[band] == reference.labels[row], _MATCH_GAIN, _SUBSTITUTION_GAIN)
        paired = np.maximum(opening, continuing) + gains
        row_best = np.maximum(best[1:], np.maximum.accumulate(paired))

        flags[row] = (
            _ENDS_IN_PAIR * (row_best == paired)
            + _SKIPS_REFERENCE * (row_best == best[1:])
            + _CONTINUES_RUN * (continuing >= opening)
        )
        best[1:] = row_best
        ending_in_pair[0] = -np.inf
        ending_in_pair[1:] = paired
        last_offsets[1:] = offsets
    return _Path(float(best[-1]), _trace_back(flags, band_starts))


def _log_size(seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log1p(np.abs(seconds))


def _shifted(values: NDArray[np.float64], step: int, fill: float) -> NDArray[np.float64]:
    """Renumbers a row's values for a band that starts `step` positions later."""
    kept = values[step:]
    shifted = np.full_like(values, fill)
    shifted[: len(kept)] = kept
    return shifted


def _trace_back(flags: NDArray[np.uint8], band_starts: list[int]) -> list[Pair]:
    width = flags.shape[1]
    pairs = []
    column = band_starts[-1] + width - 1
    is_in_run = False
    for row in reversed(range(len(band_starts))):
        start = band_starts[row]
        column = min(column, start + width - 1)
        if column < start:
            continue
        if not is_in_run:
            while not flags[row, column - start] & (_ENDS_IN_PAIR | _SKIPS_REFERENCE):
                column -= 1
            if not flags[row, column - start] & _ENDS_IN_PAIR:
                continue
        pairs.append((row, column))
        is_in_run = bool(flags[row, column - start] & _CONTINUES_RUN)
        column -= 1
    return pairs[::-1]
