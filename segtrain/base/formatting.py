"""Formats counts, lists of names and durations for messages and reports."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

TWO_HOURS = 7200


class Fact(NamedTuple):
    """One row of a table of figures."""

    name: str
    value: object


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 word" or "1,200 words"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def one_of(names: Iterable[str]) -> str:
    """Lists alternatives, as in "a, b or c"."""
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def first_few(names: Sequence[str], most: int = 5) -> str:
    """Lists names briefly, as in "a, b, c and 12 more"."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def duration(seconds: float) -> str:
    """A length of time in the unit that suits it."""
    if 0 < seconds < 1:
        return f"{seconds:.1f} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < TWO_HOURS:
        return f"{seconds / 60:.1f} minutes"
    return f"{seconds / 3600:.1f} hours"
