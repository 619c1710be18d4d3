"""Speakers' labels: what recurs at the start of a file's turns, whatever it looks like.

The openings of all lines are grouped by their mark. The more usual a mark is in speech, the more turns must have it.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from segtrain.core.text import is_event
from segtrain.storage.typed.openings import (
    BRACKET,
    COLON,
    LENGTH_MARK,
    LINE_END,
    NO_MARK,
    SPACES,
    STAMP,
    WIDE_SPACE,
    Opening,
    key_of,
    openings_of,
)
from segtrain.storage.typed.rows import Row

_NUMBERED_NAME = re.compile(r"(\D+[ _-]|speaker|spk)\d{1,2}")
_LENGTHENED = re.compile(r"[^\s\d]:")
_LENGTHENED_WORDS = 0.03  # With more colons than this among the words, they are length marks.
_FEWEST_MONOLOGUE_LINES = 3
_SHORTEST_LONE_NAME = 3
_FEWEST_UNSURE = 4

# How a name is written, from the least like speech: `speaker 1`, `INT`, `Ana Reed`, and anything else.
_LOOKS = _NUMBERED, _CAPITALS, _CAPITALISED, _ANY_WORDS = range(4)

# Shares of a file's turns.
_ANY, _SOME, _MANY, _MOST, _NEARLY_ALL, _NEVER = 0, 0.2, 0.4, 2 / 3, 0.8, math.inf


class _Needs(NamedTuple):
    """For each look of the names, the share of turns that they must open."""

    taking_turns: tuple[float, ...]
    alone: tuple[float, ...]
    """If only one name recurs."""


_SELDOM_SAID = _Needs(taking_turns=(_ANY, _ANY, _ANY, _NEARLY_ALL), alone=(_ANY, _ANY, _MANY, _NEVER))
_LIKE_COMMENT = _Needs(taking_turns=(_ANY, _SOME, _SOME, _NEARLY_ALL), alone=(_MANY, _MOST, _MOST, _NEVER))
_LIKE_HEADING = _Needs(taking_turns=(_SOME, _SOME, _MOST, _NEVER), alone=(_MOST, _MOST, _MOST, _NEVER))
_LIKE_PAUSE = _Needs(taking_turns=(_SOME, _SOME, _MOST, _NEVER), alone=4 * (_NEVER,))
_LIKE_SENTENCE = _Needs(taking_turns=(_SOME, _SOME, _NEVER, _NEVER), alone=4 * (_NEVER,))
_LIKE_WORD = _Needs(taking_turns=(_MOST, _MOST, _NEVER, _NEVER), alone=4 * (_NEVER,))
_NEEDS_BY_MARK = {
    **dict.fromkeys((COLON, STAMP, WIDE_SPACE, "Sm", "So"), _SELDOM_SAID),
    BRACKET: _LIKE_COMMENT,
    LINE_END: _LIKE_HEADING,
    "Po": _LIKE_SENTENCE,
    **dict.fromkeys(SPACES, _LIKE_WORD),
}
"""By the mark, or else by its Unicode category. Any other is like a pause, as a dash is."""

Found = dict[int, Opening]
"""Openings by the number of their row."""


class Labels:
    """Those of one file, whose rows are not blank. The user's choice of speakers, if there is one, holds."""

    def __init__(self, rows: Sequence[Row], chosen: Sequence[str] | None) -> None:
        openings = [openings_of(row.text) for row in rows]
        by_mark: dict[str, Found] = defaultdict(dict)
        for number, of_row in enumerate(openings):
            for mark, opening in of_row.items():
                if mark != BRACKET or not _is_noise(opening.name):
                    by_mark[mark][number] = opening
        by_mark.pop(NO_MARK, None)
        self.speech = Speech(rows, by_mark.get(COLON, {}))
        forms = [_Form(mark, found, self.speech) for mark, found in by_mark.items()]

        self._speakers = {key_of(name.rstrip(":：")): name for name in chosen or ()}
        self._marks = [COLON, LENGTH_MARK, STAMP, WIDE_SPACE]
        labelled = [(form, form.labels() if chosen is None else form.labels_of(self._speakers)) for form in forms]
        labelled.sort(key=lambda pair: (len(pair[1]), pair[0].needs is _SELDOM_SAID), reverse=True)
        taken: Found = {}
        for form, found in labelled:
            # The same lines often have a second form: `DR. RUIZ:` also begins with `DR.`.
            is_new = len(found.keys() - taken.keys()) > len(found) / 2
            if is_new and (chosen is None or not taken):
                self._marks.insert(len(self._marks) if taken else 0, form.mark)
                taken |= found
                for opening in found.values():
                    self._speakers.setdefault(opening.key, opening.name)

        self.by_row = {number: label for number, of_row in enumerate(openings) if (label := self.among(of_row))}
        """Each with the name as its speaker's first label has it."""
        doubted = [form.unlabelled_habit(self.by_row) for form in forms]
        doubted += [form.names_at_starts() for form in forms if taken and form.mark == self._marks[0]]
        self.unsure = [one.name for found in doubted for number, one in found.items() if number not in self.by_row]
        """Openings that stay speech, though they are much like labels."""

    def among(self, openings: dict[str, Opening]) -> Opening | None:
        """The one that names a speaker. A word in lower case is not a capitalised name."""
        for opening in (openings[mark] for mark in self._marks if mark in openings):
            speaker = self._speakers.get(opening.key)
            if speaker and (speaker.islower() or not opening.name.islower()):
                return opening._replace(name=speaker)
        return None


class Speech:
    """What the file's text shows about the way in which it is written."""

    def __init__(self, rows: Sequence[Row], before_colons: Found) -> None:
        self.rows = rows
        counts = Counter(opening.key for opening in before_colons.values())
        texts = [row.text for row in rows]
        for number, opening in before_colons.items():
            if counts[opening.key] > 1 or is_capitalised(opening.name):
                texts[number] = opening.rest
        said = " ".join(texts)
        self._has_only_capitals = said.isupper()
        self._words = set(filter(str.islower, re.findall(r"\w+", said)))

        by_row = [[word for word in text.split() if word.islower() and _LENGTHENED.search(word)] for text in texts]
        self.has_colons = sum(map(len, by_row)) > _LENGTHENED_WORDS * len(said.split())
        is_habit = self.has_colons and sum(map(bool, by_row)) > 1
        self.lengthened = {key_of(word.rstrip(":")) for words in by_row for word in words if is_habit}
        """The words that have length marks, such as `ka:`."""

    def look_of(self, name: str) -> int:
        if _NUMBERED_NAME.fullmatch(name):
            return _NUMBERED
        if name.isupper() and not self._has_only_capitals:
            return _CAPITALS
        return _CAPITALISED if is_capitalised(name) else _ANY_WORDS

    def is_code(self, name: str) -> bool:
        """Such as `INT`, `S1` or `speaker 1`, which no sentence begins with."""
        return len(name) > 1 and self.look_of(name) <= _CAPITALS

    def is_word(self, name: str) -> bool:
        """Whether it is also said, in lower case."""
        return name.split()[-1].lower() in self._words


def is_capitalised(name: str) -> bool:
    """Also true in a script without capitals."""
    words = name.split()
    return not words[0][0].islower() and not words[-1][0].islower()


def _is_noise(name: str) -> bool:
    """Such as the `laughs` of `[laughs]`."""
    return " " not in name and is_event(f"({name})")


class _Form:
    """The openings of a file that have one mark."""

    def __init__(self, mark: str, found: Found, speech: Speech) -> None:
        self.mark = mark
        self.needs = _NEEDS_BY_MARK.get(mark) or _NEEDS_BY_MARK.get(unicodedata.category(mark[0]), _LIKE_PAUSE)
        self._found = found
        self._speech = speech
        self._counts = Counter(opening.key for opening in found.values())
        self._looks = {number: speech.look_of(found[number].name) for number in found if self._may_be_label(number)}
        self._starts = self._turn_starts()

    def _may_be_label(self, number: int) -> bool:
        """Not `I` or `A` before a space, `Ka:` in a text that has `ka:`, or `Yes. Ana:`, which ends with a label."""
        opening = self._found[number]
        is_word = opening.key in self._speech.lengthened or (self.mark in SPACES and len(opening.name) == 1)
        ends_with_label = self._counts[opening.key.split()[-1]] > self._counts[opening.key]
        return not is_word and not ends_with_label and (not opening.stands_alone or self._stands_above_text(number))

    def _stands_above_text(self, number: int) -> bool:
        """Unlike an entry in a list of words, or a refrain, with which the text also ends."""
        last = self._found.get(len(self._speech.rows) - 1)
        if last and self.mark == LINE_END and self._counts[last.key] > 1:
            return False
        below = self._found.get(number + 1)
        if below and below.stands_alone:
            return self._counts[below.key] == 1 < self._counts[self._found[number].key]
        return self._found[number] is not last

    def _turn_starts(self) -> set[int]:
        """The paragraphs' first lines if the form keeps to those, or else all lines that are not indented."""
        rows = self._speech.rows
        starts = {number for number, row in enumerate(rows) if not row.continues}
        if len(starts & self._looks.keys()) <= len(self._looks) / 2:
            starts |= self._looks.keys() | {number for number, row in enumerate(rows) if not row.text[0].isspace()}
        return starts - {number + 1 for number in self._looks if self._found[number].stands_alone}

    def _share(self, numbers: Collection[int]) -> float:
        """Of the turns. One line alone shows no habit."""
        return len(self._starts.intersection(numbers)) / len(self._starts) if len(numbers) > 1 else 0

    def _up_to(self, look: int) -> set[int]:
        return {number for number, own in self._looks.items() if own <= look}

    def _recurring(self, look: int) -> set[int]:
        """A tale's `She said: "Go."` recurs too, so what stands before a quotation does not count."""
        found = self._found
        return {
            number for number in self._up_to(look) if self._counts[found[number].key] > 1 and not found[number].quotes
        }

    def _of(self, speakers: Collection[str]) -> Found:
        return {number: opening for number, opening in self._found.items() if opening.key in speakers}

    def labels_of(self, chosen: Collection[str]) -> Found:
        """A mark that is usual in speech must still be a habit, since a line may begin `Ana went`."""
        found = self._of(chosen)
        return found if self.needs in (_SELDOM_SAID, _LIKE_COMMENT) or self._share(found) >= _SOME else {}

    def labels(self) -> Found:
        """Those of the names that recur, of names that stand among them once, and of one that opens the text."""
        numbers: set[int] = set()
        for look in filter(self._is_habit, _LOOKS):
            numbers |= self._recurring(look)
        is_habit = bool(numbers)
        for look, least_share in ((_NUMBERED, _SOME), (_CAPITALS, _SOME), (_CAPITALISED, _NEARLY_ALL)):
            share = (
                1 if is_habit and self.needs is _SELDOM_SAID and look <= _CAPITALS else self._share(self._up_to(look))
            )
            if share >= least_share and (is_habit or self.needs.taking_turns[look] == _ANY):
                numbers.update(number for number in self._up_to(look) if self._may_speak_once(number, is_habit))
        if self._opens_monologue():
            numbers.add(0)
        return self._of({self._found[number].key for number in numbers})

    def _is_habit(self, look: int) -> bool:
        recurring = self._recurring(look)
        share = self._share(recurring)
        # Where few lines have the mark, it must be kept for labels. A vowel's length has it in any place.
        is_kept_for_labels = len(recurring) > len(self._found) / 2 and not self._speech.lengthened
        if look > _CAPITALS and not is_kept_for_labels and share < _MANY:
            return False
        if look == _ANY_WORDS and self.mark == COLON and self._speech.has_colons:
            return False
        # `He said:` and `She said:` end alike, and are not two names.
        takes_turns = len({self._found[number].key.split()[-1] for number in recurring}) > 1
        return share >= (self.needs.taking_turns if takes_turns else self.needs.alone)[look]

    def _may_speak_once(self, number: int, is_habit: bool) -> bool:
        """Not `Remember:` if that is a word of the speech, `I told Maria:`, or `1:`."""
        name = self._found[number].name
        is_word = is_habit and self._looks[number] > _CAPITALS and " " not in name and self._speech.is_word(name)
        is_phrase = any(map(str.islower, name.split()[1:-1]))
        return number in self._starts and not (is_word or is_phrase or name.isdigit())

    def _opens_monologue(self) -> bool:
        if self.mark not in (COLON, STAMP) or 0 not in self._looks:
            return False
        name = self._found[0].name
        is_long = len(self._speech.rows) >= _FEWEST_MONOLOGUE_LINES and not self._speech.has_colons
        is_name = name.istitle() and len(name) >= _SHORTEST_LONE_NAME
        return self._speech.is_code(name) or (is_name and (is_long or self.mark == STAMP))

    def names_at_starts(self) -> Found:
        """Not a word of the speech, unless something such as `**` marks it."""
        names = {}
        for number in sorted(self._up_to(_CAPITALISED) & self._starts):
            opening = self._found[number]
            if not (self._speech.is_word(opening.name) and self._speech.rows[number].text.startswith(opening.name)):
                names[number] = opening
        return names

    def unlabelled_habit(self, labelled: Collection[int]) -> Found:
        """Those that recur in most turns, and yet are no labels. After a plain space, a sentence must begin."""
        recurring = {}
        for number in sorted(self._looks.keys() - set(labelled)):
            opening = self._found[number]
            is_set_off = self.mark not in SPACES or (opening.name.istitle() and opening.rest[:1].isupper())
            if is_set_off and self._counts[opening.key] > 1:
                recurring[number] = opening
        is_habit = len(recurring) >= _FEWEST_UNSURE and self._share(recurring) >= _MOST
        return recurring if is_habit and not self._speech.lengthened else {}
