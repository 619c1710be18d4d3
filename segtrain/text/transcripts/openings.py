"""What may stand ahead of a line's speech: a time stamp, and a name with a mark that sets it off."""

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
"""In brackets, or with hours, minutes and seconds. Any other time may be said, as `10:30` is."""

# These patterns see a line's shape, which is alike in every script: "a" is a letter in lower case, "A" any other,
# "0" a digit, "(" any opening bracket, "_" emphasis and "!" punctuation. A stamp is tabs, and any other time is "T".
_SHAPES = {"Ll": "a", "L": "A", "M": "A", "N": "0", "Ps": "(", "Pe": ")", "Pi": '"', "Pf": '"', "Po": "!", "Cf": "|"}
_OWN_SHAPES = dict(zip(".,:;<>\"「'’@*/&•\0", ".,:;()\"\"'''_|||T"))
_LEAD = re.compile(r"(?:[^aA0]|0+(?:[-.|]0+)+(?=\s))*")  # With any date or decimal time.
_WORD = re.compile(r"(?:[.,]? (?:[-|] )?)?[aA0]+(?:[-'._|][aA0]+)*")
# Each mark with its form, and with more points the rarer it is in speech. The first that fits counts.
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
    ("space after {}", 0, r"_* (?:T+ )?"),
)
_ASIDE_AND_MARK = re.compile(r"( ?\([^()T\t]{1,60}\))?(?:" + "|".join(f"({mark})" for *_, mark in _MARKS) + ")")
_MOST_WORDS = 5
_MOST_UNSPACED_CHARACTERS = 12
_SEARCHED_CHARACTERS = 150


class Opening(NamedTuple):
    name: str
    key: str  # The name without differences of case and Unicode form.
    form: str
    points: int  # For its mark, and one more if the name is enclosed, as in `[Ana]` or `**Ana**`.
    aside: str  # What follows the name in parentheses.
    length: int
    rest: str


def openings_of(text: str, position: int = 0) -> dict[str, Opening]:
    """By their form. `Ana - I said: go` has `Ana` before a dash, and `Ana - I said` before a colon."""
    line = text[position : position + _SEARCHED_CHARACTERS]
    masked = STAMP.sub(lambda stamp: "\t" * len(stamp[0]), line)
    shape = "".join(map(_shape_of, re.sub(rf"\b{TIME}\b", lambda time: "\0" * len(time[0]), masked)))
    start = end = len(_LEAD.findall(shape)[0])
    openings: dict[str, Opening] = {}
    for word_count in range(1, _MOST_WORDS + 1):
        if not (word := _WORD.match(shape, end)):
            break
        end = word.end()
        name = " ".join(line[start:end].split())
        mark = _ASIDE_AND_MARK.match(shape, end)
        if mark is None or shape.count("(", 0, mark.end()) > shape.count(")", 0, mark.end()):
            continue
        is_noise = (mark[0], word_count) == (")", 1) and is_event(f"({name})")
        if not is_noise and not scripts.is_unspaced(name[_MOST_UNSPACED_CHARACTERS:]):
            form, points, _ = _MARKS[cast(int, mark.lastindex) - 2]  # The first group is the aside.
            points += shape[:start].endswith(("(", "_"))
            aside, rest = line[slice(*mark.span(1))].strip(), line[mark.end() :].strip()
            form = form.format(word_count)  # `Ana Reed left` has two openings before a space.
            openings.setdefault(form, Opening(name, fold(name), form, points, aside, mark.end(), rest))
    return openings


@functools.cache
def _shape_of(character: str) -> str:
    plain, category = unicodedata.normalize("NFKC", character), unicodedata.category(character)
    return _OWN_SHAPES.get(plain) or _SHAPES.get(category) or _SHAPES.get(category[0], plain[0])
