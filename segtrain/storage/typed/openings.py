"""The ways in which a line's first words are set off from the rest. Any of them may be a speaker's label.

`Ana - I said: go` has two: `Ana` before a dash, and `Ana - I said` before a colon.
Which of them is a label, if any, only the whole file can tell.
"""

import functools
import re
import unicodedata
from typing import NamedTuple

from segtrain.core import scripts
from segtrain.storage.typed.stamps import ANY_STAMP, SURE_STAMP

# Besides these, any punctuation or symbol is a mark.
COLON = ":"
STAMP = "time stamp"
BRACKET = "bracket"
WIDE_SPACE = "wide space"
LINE_END = "end of the line"
SPACES = ("space after one word", "space after two words")
TIME_OF_DAY = "time of day"
LENGTH_MARK = "colon inside a word"
NO_MARK = ","
"""Too many lines begin like `Well, I went` or `At 10:30 we left`."""

# These patterns see a line's shape, in which "w" is a letter of any script, "0" a digit, and "T" a part of a time.
_LEAD = re.compile(r"(?:[^w0]|0+(?:[-./]0+)+(?=[ \t]))*")  # With any date or decimal time.
_WORD = re.compile(r"[w0]+(?:[-'._@/][w0]+)*(?: 0{1,2}(?![w0]))?")
_AFTER_NAME = re.compile(
    r"""(?P<aside> [ ]? \( [^()T]{1,60} \) )?
    (?P<gap> (?: [ \t*_T)] | [,|–—-] (?=[ ]*T) )* )
    (?P<sign> : [*_)]* | [^w0T \t("]+ (?![w0]) | [^w0T \t("'] (?<![ \t].) | (?=") )?""",
    re.VERBOSE,
)
_INSIDE_NAMES = ".,-|/&"
_MOST_WORDS = 5
_MOST_UNSPACED_CHARACTERS = 12
_SEARCHED_CHARACTERS = 150


class Opening(NamedTuple):
    name: str
    mark: str
    """What sets it off."""
    aside: str
    """What follows the name in parentheses."""
    length: int
    """How many of the line's characters it takes."""
    rest: str

    @property
    def key(self) -> str:
        return key_of(self.name)

    @property
    def stands_alone(self) -> bool:
        return not self.rest.strip()

    @property
    def quotes(self) -> bool:
        """Whether a quotation follows, as in a tale's `She said: "Go."`."""
        return shape_of(self.rest.lstrip()[:1]) == '"'


def key_of(name: str) -> str:
    """The name without differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def shape_of(text: str) -> str:
    return "".join(map(_shape_of_character, text))


@functools.cache
def _shape_of_character(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "LM" or character in "\u200c\u200d":
        return "w"
    if category[0] == "N":
        return "0"
    if character in "'’":
        return "'"
    if category in ("Pi", "Pf") or character in '"„「『':
        return '"'
    if category == "Ps" or character == "<":
        return "("
    if category == "Pe" or character == ">":
        return ")"
    return " " if category == "Cf" else unicodedata.normalize("NFKC", character)[0]


def openings_of(line: str) -> dict[str, Opening]:
    """By its mark, the shortest opening that has it."""
    shape = shape_of(line[:_SEARCHED_CHARACTERS])
    for stamp in ANY_STAMP.finditer(line, 0, _SEARCHED_CHARACTERS):
        shape = shape[: stamp.start()] + "T" * len(stamp[0]) + shape[stamp.end() :]
    lead = _match(_LEAD, shape, 0)
    is_in_brackets = lead[0].count("(") > lead[0].count(")")

    openings: dict[str, Opening] = {}
    for count, word in enumerate(_WORD.finditer(shape, lead.end()), 1):
        name = " ".join(line[lead.end() : word.end()].split())
        if count > _MOST_WORDS or (scripts.is_unspaced(name) and len(name) > _MOST_UNSPACED_CHARACTERS):
            break
        after = _match(_AFTER_NAME, shape, word.end())
        mark = _mark_of(after, line)
        is_inside_name = mark in (" ", *_INSIDE_NAMES) and shape[after.end() : after.end() + 1] not in '("'
        if mark == " ":
            mark = SPACES[count - 1] if count <= len(SPACES) else NO_MARK
        if not is_in_brackets or ")" in after["gap"] + (after["sign"] or ""):
            aside = line[slice(*after.span("aside"))].strip()
            openings.setdefault(mark, Opening(name, mark, aside, after.end(), rest=line[after.end() :]))
        if not is_inside_name:
            break
    return openings


def _match(pattern: re.Pattern[str], shape: str, position: int) -> re.Match[str]:
    match = pattern.match(shape, position)
    assert match is not None  # Every part of the pattern is optional.
    return match


def _mark_of(after: re.Match[str], line: str) -> str:
    """Of all that stands between the name and the rest, the part that is least usual in speech."""
    gap = after["gap"]
    sign = after["sign"]
    following = line[after.end() : after.end() + 1]
    is_last = not line[after.end() :].strip()
    is_wide = "\t" in gap or "  " in gap
    if sign and sign[0] == COLON:
        return LENGTH_MARK if sign == COLON == line[after.end() - 1] and following.islower() else COLON
    if "T" in gap:
        is_sure = is_last or is_wide or ")" in gap or SURE_STAMP.search(line, *after.span("gap"))
        return STAMP if is_sure else NO_MARK if following.islower() else TIME_OF_DAY
    if ")" in gap:
        return BRACKET
    if is_last and not sign:
        return LINE_END
    if is_wide:
        return WIDE_SPACE
    if sign:
        return sign[0]
    return " " if gap else shape_of(following)
