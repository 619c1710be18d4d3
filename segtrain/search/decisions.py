"""A person's decisions on hits: their table, which a spreadsheet may have saved, and the hits that they belong to."""

import bisect
import csv
import functools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Hit
from segtrain.base.storage.files import as_text_cell, csv_line
from segtrain.search.sources import Source

DECISIONS = "decisions.csv"
CONFIRMED = "confirmed"
REJECTED = "rejected"
UNDECIDED = ""

_COLUMNS = (*Hit._fields, "channel", "decision")
_SEPARATORS = ",;\t"
_SAME_HIT_OVERLAP = 0.5  # Of the longer one.


class ListedHit(NamedTuple):
    """A row of hits.csv or decisions.csv."""

    query: str
    recording: str
    start: float
    end: float
    score: float
    channel: int | None = None
    decision: str = UNDECIDED
    notes: tuple[str, ...] = ()
    """The cells of the columns that the user has added."""

    @property
    def place(self) -> tuple[str, int, float]:
        return self.recording, self.channel or 0, (self.start + self.end) / 2

    def is_same_as(self, other: "ListedHit") -> bool:
        """Whether both mean the same sound. Another model or encoder finds a word with slightly other edges."""
        if (self.recording, self.channel) != (other.recording, other.channel):
            return False
        shared = min(self.end, other.end) - max(self.start, other.start)
        return shared > _SAME_HIT_OVERLAP * max(self.end - self.start, other.end - other.start)


class Decisions(NamedTuple):
    hits: list[ListedHit]
    users_columns: list[str]


def read_hits(path: Path, sources: Mapping[str, Source]) -> Iterator[ListedHit]:
    """The rows of hits.csv, one at a time, since there may be millions. Further columns are the user's own affair."""
    with _opened(path) as (header, rows):
        yield from map(_RowParser(header, Hit._fields, sources).hit, rows)


def read_decisions(path: Path, sources: Mapping[str, Source]) -> Decisions:
    if not path.exists():
        return Decisions([], [])
    with _opened(path) as (header, rows):
        parser = _RowParser(header, (*Hit._fields, "decision"), sources)
        users = [number for number in range(len(header)) if number not in map(parser.columns.get, _COLUMNS)]
        hits = []
        for cells in rows:
            hit = parser.hit(cells)
            decision = cells[parser.columns["decision"]].strip().lower()
            if decision not in (CONFIRMED, REJECTED, UNDECIDED):
                raise ValueError(f"its decision is {decision[:40]!r}; write {CONFIRMED}, {REJECTED} or nothing")
            notes = *(cells[number] for number in users), *cells[len(header) :]
            hits.append(hit._replace(decision=decision, notes=notes))
    return Decisions(hits, [header[number] for number in users])


def format_header(users_columns: Sequence[str]) -> str:
    return csv_line([*_COLUMNS, *users_columns])


def format_rows(hits: Iterable[ListedHit]) -> str:
    """The rows of those hits that have a decision or a note."""
    return "".join(csv_line([*hit[: len(_COLUMNS)], *hit.notes]) for hit in hits if hit.decision or any(hit.notes))


def with_decisions(found: Sequence[ListedHit], decided: Sequence[ListedHit]) -> list[ListedHit]:
    """One query's hits with their decisions, and then the decided hits that the latest search did not find.

    A decided hit keeps the times that were heard, and takes its rank and score from the latest search.
    """
    in_order = sorted(decided, key=lambda hit: hit.place)
    places = [hit.place for hit in in_order]
    unclaimed = set(range(len(in_order)))
    listed = []
    for hit in found:
        recording, channel, _ = hit.place
        inside = range(*(bisect.bisect(places, (recording, channel, time)) for time in (hit.start, hit.end)))
        same = next((number for number in inside if number in unclaimed and hit.is_same_as(in_order[number])), None)
        if same is None:
            listed.append(hit)
        else:
            unclaimed.remove(same)
            listed.append(in_order[same]._replace(score=hit.score))
    return listed + best_first(in_order[number] for number in sorted(unclaimed))


def best_first(hits: Iterable[ListedHit]) -> list[ListedHit]:
    return sorted(hits, key=lambda hit: -hit.score)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[list[str], Iterator[list[str]]]]:
    """Gives a table's header, and the rows that hold something. A ValueError in the block is told with its line."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            separator = max(_SEPARATORS, key=file.readline().count)
            file.seek(0)
            reader = csv.reader(file, delimiter=separator, strict=True)
            yield next(reader, []), (cells for cells in reader if "".join(cells).strip())
    except OSError as error:
        raise SegtrainError(f"{path}: {error.strerror}; check the path and its permissions") from error
    except UnicodeError as error:
        raise SegtrainError(f"{path}: it is not UTF-8 text; save it as CSV in UTF-8") from error
    except csv.Error as error:
        raise SegtrainError(f"{path}:{reader.line_num}: {error}; look for a stray quotation mark") from error
    except ValueError as error:
        raise SegtrainError(f"{path}:{reader.line_num}: {error}") from error


class _RowParser:
    """Reads hits from the rows below a header, whose columns may stand in any order."""

    def __init__(self, header: list[str], required: Sequence[str], sources: Mapping[str, Source]) -> None:
        self.columns = {name.strip().lower(): number for number, name in reversed(list(enumerate(header)))}
        if missing := [name for name in required if name not in self.columns]:
            raise ValueError(f"it has no column {missing[0]}; its header must name {', '.join(required)}")
        self._width = len(header)
        self._cells_of_hit = operator.itemgetter(*(self.columns[name] for name in Hit._fields))
        self._as_typed = functools.cache(_as_typed)  # So that the hits of a query share one string.
        self._recordings = _spreadsheet_spellings(sources)
        self._sole_channels = {name: one.turns[0].channel for name, one in sources.items() if len(one.channels) == 1}

    def hit(self, cells: list[str]) -> ListedHit:
        """A row that ends early is filled up with empty cells."""
        if len(cells) < self._width:
            cells += [""] * (self._width - len(cells))
        query, recording, start, end, score = self._cells_of_hit(cells)
        try:
            start, end = float(start.replace(",", ".")), float(end.replace(",", "."))
            score = float(score.replace(",", ".") or 0)
        except ValueError as error:
            raise ValueError("its start, end and score must be numbers; correct them") from error
        if not (query.strip() and recording and 0 <= start < end and math.isfinite(end + score)):
            raise ValueError("a hit needs a query, a recording, a start before its end, and a score; correct it")
        recording = self._recordings.get(recording) or self._as_typed(recording)
        channel = self._sole_channels.get(recording)
        if "channel" in self.columns and (typed := cells[self.columns["channel"]].strip()):
            channel = int(typed) if typed.isdecimal() else 0
            if not channel:
                raise ValueError(f"its channel is {typed[:40]!r}; write a number from 1, or nothing")
        return ListedHit(self._as_typed(query), recording, start, end, score, channel)


def _as_typed(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return cell[1:] if cell.startswith("'") and as_text_cell(cell[1:]) == cell else cell


def _spreadsheet_spellings(recordings: Iterable[str]) -> dict[str, str]:
    """Each recording by its name, and also as a spreadsheet saves it, which makes 7 of 007."""
    meant = defaultdict(list)
    for name in recordings:
        meant[str(int(name)) if name.isdecimal() else name].append(name)
    unambiguous = {spelling: names[0] for spelling, names in meant.items() if len(names) == 1}
    return unambiguous | {name: name for names in meant.values() for name in names}
