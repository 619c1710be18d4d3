"""Time stamps in running text."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from segtrain.storage.account import Account
from segtrain.storage.typed.rows import Row

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,:-]\d{1,3})?(?: [AP]M\b)?"
_TO = "(?: ?(?:-+>?|–) ?|,)"
_BARE = rf"{_CLOCK}(?:{_TO}{_CLOCK})?"
_SECONDS = rf"\d+\.\d+s?{_TO}\d+\.\d+s?"
_SURE = rf"\\?[\[(<{{#] ?(?:{_BARE}|{_SECONDS}) ?\\?[\])>}}#]|(?<!\S)(?=\d\d?:\d\d:\d\d){_BARE}(?![^\s\])])"

SURE_STAMP = re.compile(_SURE)
"""In brackets, or with hours, minutes and seconds."""
ANY_STAMP = re.compile(rf"{_SURE}|(?<!\w){_BARE}(?!\w)")
"""Also `10:30`, which may be said."""

_LEADING = re.compile(rf"\s*(?:{ANY_STAMP.pattern}):?(?!\S)")
_TOPIC = "time stamps, left out (corpus.verbatim=true keeps them)"
_FEWEST_ALONE = 2
_FEWEST_LEADING = 3
_SOME_ROWS = 0.2


def without_stamps(rows: Sequence[Row], account: Account) -> list[Row]:
    """A bare `10:30` is a stamp only in a place where the file has them as a habit: alone, or ahead of the text."""
    leading = {number: match for number, row in enumerate(rows) if (match := _LEADING.match(row.text))}
    alone = {number for number, match in leading.items() if not match.string[match.end() :].strip()}
    ahead = leading.keys() - alone
    stamped = {number for number, match in leading.items() if SURE_STAMP.search(match[0])}
    if len(alone) >= _FEWEST_ALONE:
        stamped |= alone
    if len(ahead) >= max(_FEWEST_LEADING, _SOME_ROWS * sum(not row.continues for row in rows)) and _ascend(leading):
        stamped |= ahead

    cleared = []
    for number, row in enumerate(rows):
        start = leading[number].end() if number in stamped else 0
        stamps = [row.text[:start].strip(), *SURE_STAMP.findall(row.text, start)]
        account.note(_TOPIC, *filter(None, stamps))
        cleared.append(replace(row, text=SURE_STAMP.sub(" ", row.text[start:])) if any(stamps) else row)
    return cleared


def _ascend(stamps: dict[int, re.Match[str]]) -> bool:
    """Mostly, since a new tape begins at zero."""
    fields = [list(map(int, re.findall(r"\d+", match[0]))) for match in stamps.values()]
    falls = sum(later < earlier for earlier, later in itertools.pairwise(fields))
    return falls <= _SOME_ROWS * len(fields)
