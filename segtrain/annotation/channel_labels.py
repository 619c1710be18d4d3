"""The ways in which CTM files, Kaldi's files and tables name a channel."""

from collections.abc import Iterable

_NAMED = {"a": 1, "b": 2, "l": 1, "r": 2, "left": 1, "right": 2}
_MOST_DIGITS = 2


def channel_numbers(labels: Iterable[str], first: int = 1) -> dict[str, int]:
    """Each label's channel, from 1. Numbers count from `first`, or from 0 if one of them is 0.

    Labels that name no channel are left out.
    """
    distinct = set(labels)
    numbers = {}
    for label in distinct:
        digits = label.removesuffix(".0")  # As pandas writes a column that has empty cells.
        if digits.isdecimal() and len(digits) <= _MOST_DIGITS:
            numbers[label] = int(digits)
    if 0 in numbers.values():
        first = 0
    channels = {label: number - first + 1 for label, number in numbers.items()}
    return channels | {label: _NAMED[label.lower()] for label in distinct if label.lower() in _NAMED}
