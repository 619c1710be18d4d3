"""Timed turns that overlap. The lines of one utterance follow each other, so these become utterances of their own."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from segtrain.text.transcripts.rows import Row

_ASIDE_ENDS_EARLIER_SECONDS = 2  # By more than the times may be off.
_ASIDE_MARGIN_SECONDS = 0.25
_LEAST_OVERLAP_SECONDS = 0.25  # Transcribers leave about this much around a turn.


class Passage(NamedTuple):
    """Rows that are aligned together, and their stretch of the recording."""

    rows: list[Row]
    start: float
    end: float | None
    speaker: str = ""
    """If it is one turn."""


@dataclass
class _Turn:
    """A timed row, with the rows after it that have the same times or none."""

    rows: list[Row]
    start: float
    end: float
    overlaps: bool = False


def without_asides(rows: Sequence[Row]) -> tuple[list[Row], list[Passage]]:
    """An aside lies well inside another speaker's turn, which goes on as if it were not there."""
    in_turn: list[Row] = []
    asides = []
    for row in rows:
        if in_turn and row.start is not None and row.end is not None and _lies_within(row, in_turn[-1]):
            start = round(max(0, row.start - _ASIDE_MARGIN_SECONDS), 3)
            end = round(row.end + _ASIDE_MARGIN_SECONDS, 3)
            asides.append(Passage([Row(row.text, row.speaker)], start, end, row.speaker))
        else:
            in_turn.append(row)
    return in_turn, asides


def _lies_within(row: Row, turn: Row) -> bool:
    if row.start is None or row.end is None or turn.start is None or turn.end is None:
        return False
    return row.speaker != turn.speaker and turn.start <= row.start < row.end <= turn.end - _ASIDE_ENDS_EARLIER_SECONDS


def passages_of(rows: list[Row]) -> list[Passage]:
    """A turn that overlaps another speaker's is cut out at its times, as a TextGrid's interval is.

    The turns between two of those stay together, and their times stay hints.
    """
    turns = _turns_of(rows)
    if not turns:
        return [Passage(rows, 0, None)]
    latest = turns[0]
    for turn in turns[1:]:
        shared_seconds = min(latest.end, turn.end) - max(latest.start, turn.start)
        if shared_seconds > _LEAST_OVERLAP_SECONDS and turn.rows[0].speaker != latest.rows[-1].speaker:
            latest.overlaps = turn.overlaps = True
        latest = max(turn, latest, key=lambda one: one.end)

    runs = [list(run) for _, run in itertools.groupby(turns, lambda turn: turn.overlaps)]
    passages = []
    for before, run, after in zip([None, *runs], runs, [*runs[1:], None]):
        if run[0].overlaps:
            passages += [Passage(turn.rows, turn.start, turn.end, turn.rows[0].speaker) for turn in run]
            continue
        start = min(run[0].start, max(turn.end for turn in before)) if before else 0
        end = max(after[0].start, *(turn.end for turn in run)) if after else None
        passages.append(Passage([row for turn in run for row in turn.rows], start, end))
    return passages


def _turns_of(rows: Sequence[Row]) -> list[_Turn]:
    turns: list[_Turn] = []
    untimed: list[Row] = []
    for row in rows:
        if row.start is None or row.end is None:
            untimed.append(row)
            continue
        if not turns or (row.start, row.end) != (turns[-1].start, turns[-1].end):
            # Rows without times are said in the pause before this one.
            start = min(row.start, turns[-1].end if turns else 0) if untimed else row.start
            turns.append(_Turn([], start, row.end))
        turns[-1].rows += [*untimed, row]
        untimed = []
    if turns and untimed:
        turns.append(_Turn(untimed, turns[-1].end, turns[-1].end))
    return turns
