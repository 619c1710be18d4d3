"""Separates timed turns that overlap into utterances of their own, since the lines of one utterance cannot overlap."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from segtrain.text.transcripts.rows import Row

_OUTLASTING_SECONDS = 2  # A turn goes on this long after an interjection, which is more than its times may be off.
_INTERJECTION_MARGIN_SECONDS = 0.25
_LEAST_OVERLAP_SECONDS = 0.25  # Transcribers leave about this much around a turn.


@dataclass
class Passage:
    """Rows that are aligned together, and their stretch of the recording."""

    rows: list[Row]
    start: float = 0
    end: float = math.inf
    speaker: str = ""
    """Given only if the passage is a single turn that overlaps another."""


def without_interjections(rows: Sequence[Row]) -> tuple[list[Row], list[Passage]]:
    """Takes out the rows that lie well inside another speaker's turn, in a passage for each remark."""
    in_turn: list[Row] = []
    interjections: dict[tuple[float, float, str], list[Row]] = {}  # A cue may have several rows.
    for row in rows:
        if in_turn and row.start is not None and row.end is not None and _lies_within(row, in_turn[-1]):
            start = round(max(0, row.start - _INTERJECTION_MARGIN_SECONDS), 3)
            end = round(row.end + _INTERJECTION_MARGIN_SECONDS, 3)
            interjections.setdefault((start, end, row.speaker), []).append(Row(row.text, row.speaker))
        else:
            in_turn.append(row)
    return in_turn, [Passage(said, start, end, speaker) for (start, end, speaker), said in interjections.items()]


def _lies_within(row: Row, turn: Row) -> bool:
    if row.start is None or row.end is None or turn.start is None or turn.end is None:
        return False
    return row.speaker != turn.speaker and turn.start <= row.start < row.end <= turn.end - _OUTLASTING_SECONDS


def passages_of(rows: list[Row]) -> list[Passage]:
    """Cuts out each turn that overlaps another speaker's at its times, as if it were a TextGrid's interval.

    The turns between two such turns stay together in one passage, and their times stay hints.
    """
    turns = _turns_of(rows)
    if not turns:
        return [Passage(rows)]
    latest = turns[0]
    for turn in turns[1:]:
        shared_seconds = min(latest.end, turn.end) - max(latest.start, turn.start)
        if shared_seconds > _LEAST_OVERLAP_SECONDS and turn.rows[0].speaker != latest.rows[-1].speaker:
            latest.speaker, turn.speaker = latest.rows[0].speaker, turn.rows[0].speaker
        latest = max(turn, latest, key=lambda one: one.end)

    runs = [list(run) for _, run in itertools.groupby(turns, lambda turn: bool(turn.speaker))]
    passages = []
    for before, run, after in zip([None, *runs], runs, [*runs[1:], None]):
        if run[0].speaker:
            passages += run
            continue
        start = min(run[0].start, max(turn.end for turn in before)) if before else 0
        end = max(after[0].start, *(turn.end for turn in run)) if after else math.inf
        passages.append(Passage([row for turn in run for row in turn.rows], start, end))
    return passages


def _turns_of(rows: Sequence[Row]) -> list[Passage]:
    """Groups each timed row with the untimed rows before it, and the rows after it that have the same times."""
    turns: list[Passage] = []
    untimed: list[Row] = []
    for row in rows:
        if row.start is None or row.end is None:
            untimed.append(row)
            continue
        if not turns or (row.start, row.end) != (turns[-1].start, turns[-1].end):
            # Rows without times are said in the pause before this one.
            start = min(row.start, turns[-1].end if turns else 0) if untimed else row.start
            turns.append(Passage([], start, row.end))
        turns[-1].rows += [*untimed, row]
        untimed = []
    if turns and untimed:
        turns.append(Passage(untimed, turns[-1].end, turns[-1].end))
    return turns
