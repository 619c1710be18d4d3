"""Finds a line's openings: the names at its start that might be a speaker's label.

An opening is a name of up to five words and a mark that sets it off, as in `Ana: text` or `[Ana] text`. This module
looks at one line alone. speakers.py then decides, from the whole file, which openings are labels.

So that one set of patterns serves every script, the patterns match the line's shape, in which each character is
replaced by a symbol for its kind. The shape of `[Ana] 10:30 Да?` is `(Aaa) TTTTT Aa!`.
"""

import functools
import re
import unicodedata
from typing import NamedTuple, cast

from segtrain.text import scripts
from segtrain.text.tokens import fold, is_event

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,:-]\d{1,3})?(?: [AP]M\b)?"
_TO = "(?: ?(?:-+>?|–) ?|,)"
TIME = rf"{_CLOCK}(?:{_TO}{_CLOCK})?"
_IN_BRACKETS = rf"\\?[\[(<{{#] ?(?:{TIME}|\d+\.\d+s?{_TO}\d+\.\d+s?) ?\\?[\])>}}#]"
STAMP = re.compile(rf"{_IN_BRACKETS}|(?<!\S)(?=\d\d?:\d\d:\d\d){TIME}(?![^\s\])])")
"""A time that is surely not said: one in brackets, or with hours, minutes and seconds. A bare `10:30` may be said."""

# A character's symbol is looked up by the character, and then by its Unicode category. Any other stands for itself.
_SYMBOLS = {mark: mark for mark in ".,:;\"'"}
_SYMBOLS |= {"<": "(", ">": ")", "「": '"', "’": "'", "@": "'", "*": "_", "/": "|", "&": "|", "•": "|", "\0": "T"}
_SYMBOLS_BY_CATEGORY = {
    "Ll": "a",  # A letter in lower case.
    "L": "A",  # Any other letter.
    "M": "A",  # An accent or a vowel sign.
    "N": "0",
    "Ps": "(",
    "Pe": ")",
    "Pi": '"',
    "Pf": '"',
    "Po": "!",  # Other punctuation.
    "Cf": "|",  # An invisible separator.
}

_BEFORE_NAME = re.compile(r"(?:[^aA0]|0+(?:[-.|]0+)+(?=\s))*")  # Brackets, bullets, times and dates.
_NAME_WORD = re.compile(r"(?:[.,]? (?:[-|] )?)?[aA0]+(?:[-'._|][aA0]+)*")
# Each mark's form, points and pattern. The rarer a mark is in speech, the more points. The first that matches counts.
_MARKS = (
    ("colon", -1, r":(?=a)"),  # Ka:ta, EU:n
    ("colon", 1, r':(?=")'),  # 他说：“好”
    ("colon", 2, r"[\sT_)]*:+(?!\|)[_)]*"),  # Ana: text
    ("gap", 1, r"  (?=[^\sT])"),  # Two spaces, which are often a slip.
    ("gap", 2, r"[ _),|–—-]*(?:\t|  |T+(?!T| a))[\sT)]*"),  # A tab, more spaces, or a time.
    ("line end", 1, r"[ _]*$"),
    ("dash", 1, r'_*(?: ?[-–—;)]+|(?="))'),  # Ana - text, [Ana] text
    ("symbol", 2, r"""_* ?[^aA0T\s.,:!'"(_]+"""),  # Ana | text
    ("full stop", 0, r"\._*(?=\s+\S)"),
    ("space after {}", 0, r"_* (?:T+ )?"),  # By the name's number of words: `Ana Reed left` has two such openings.
)
# Group 1 is a parenthetical such as `(she/her)`. Each mark has one of the later groups.
_AFTER_NAME = re.compile(r"( ?\([^()T\t]{1,60}\))?(?:" + "|".join(f"({mark})" for *_, mark in _MARKS) + ")")
_MOST_WORDS = 5
_MOST_UNSPACED_CHARACTERS = 12
_SEARCHED_CHARACTERS = 150


class Opening(NamedTuple):
    name: str
    key: str  # The name without differences of case and Unicode form.
    form: str  # The kind of its mark.
    points: int  # For its mark, and one more if the name is enclosed, as in `[Ana]` or `**Ana**`.
    parenthetical: str  # As in `Ana (laughs):`.
    length: int  # In characters, up to the end of the mark.
    rest: str  # The text after the mark.


def openings_of(text: str, position: int = 0) -> dict[str, Opening]:
    """Finds the shortest opening of each form that begins at `position`.

    `Ana - I said: go` has the name `Ana` in the form "dash", and the name `Ana - I said` in the form "colon".
    """
    line = text[position : position + _SEARCHED_CHARACTERS]
    shape = _shape_of(line)
    start = end = len(_BEFORE_NAME.findall(shape)[0])
    is_enclosed = shape[:start].endswith(("(", "_"))
    openings: dict[str, Opening] = {}
    for word_count in range(1, _MOST_WORDS + 1):
        if not (word := _NAME_WORD.match(shape, end)):
            break
        end = word.end()
        name = " ".join(line[start:end].split())
        mark = _AFTER_NAME.match(shape, end)
        if mark is None or shape.count("(", 0, mark.end()) > shape.count(")", 0, mark.end()):
            continue
        is_noise = mark[0] == ")" and word_count == 1 and is_event(f"({name})")
        if is_noise or scripts.is_unspaced(name[_MOST_UNSPACED_CHARACTERS:]):
            continue
        form, points, _ = _MARKS[cast(int, mark.lastindex) - 2]
        form = form.format(word_count)
        parenthetical = line[mark.start(1) : mark.end(1)].strip()
        rest = line[mark.end() :].strip()
        openings.setdefault(
            form, Opening(name, fold(name), form, points + is_enclosed, parenthetical, mark.end(), rest)
        )
    return openings


def _shape_of(line: str) -> str:
    """Replaces each character by its symbol, each character of a stamp by a tab, and of any other time by `T`."""
    masked = STAMP.sub(lambda stamp: "\t" * len(stamp[0]), line)
    masked = re.sub(rf"\b{TIME}\b", lambda time: "\0" * len(time[0]), masked)
    return "".join(map(_symbol_of, masked))


@functools.cache
def _symbol_of(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character)
    category = unicodedata.category(character)
    return _SYMBOLS.get(plain) or _SYMBOLS_BY_CATEGORY.get(category) or _SYMBOLS_BY_CATEGORY.get(category[0], plain[0])
