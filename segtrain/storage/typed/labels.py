"""Speakers' labels: what recurs at the start of a file's turns, whatever it looks like.

The openings of all lines are grouped by their mark. The more usual a mark is in speech, the more turns must have it.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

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

_NUMBERED = re.compile(r"(\D+[ _-]|speaker|spk)\d{1,2}")
_LENGTHENED = re.compile(r"[^\s\d]:")
_SOME = 0.2
_HALF = 0.5
_MOST = 2 / 3
_NEARLY_ALL = 0.8
_FEWEST_TURNS = 4  # For a habit, where the words might be said.
_FEWEST_MONOLOGUE_LINES = 3
_SHORTEST_LONE_NAME = 3
_LENGTHENED_WORDS = 0.03  # With more colons than this among the words, they are length marks.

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
        labelled = [(form, form.labels() if chosen is None else form.of(self._speakers)) for form in forms]
        labelled.sort(key=lambda pair: (len(pair[1]), pair[0].is_clear), reverse=True)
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
        unsure = [form.unsure(is_used=bool(taken) and form.mark == self._marks[0]) for form in forms]
        self.unsure = [one.name for found in unsure for number, one in found.items() if number not in self.by_row]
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

    def is_code(self, name: str) -> bool:
        """Such as `INT`, `S1` or `speaker 1`, which no sentence begins with."""
        return bool(_NUMBERED.fullmatch(name)) or (name.isupper() and not self._has_only_capitals)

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
        self._speech = speech
        self._counts = Counter(opening.key for opening in found.values())
        self._found = {number: one for number, one in found.items() if self._has_speech(number, found)}
        self._all_found = found
        self._starts = self._turn_starts()
        category = unicodedata.category(mark) if len(mark) == 1 else ""
        is_numbered = mark == BRACKET and all(_NUMBERED.fullmatch(opening.name) for opening in found.values())
        self.is_clear = mark in (COLON, STAMP, WIDE_SPACE) or category.startswith("S") or is_numbered
        """Whether speech seldom has this mark after its first words."""
        self._needs_code = mark in SPACES or (category == "Po" and mark != COLON)

    def _has_speech(self, number: int, found: Found) -> bool:
        """A label that has its line to itself stands above text, and not above another such label."""
        if not found[number].stands_alone:
            return True
        below = found.get(number + 1)
        if below is None or not below.stands_alone:
            return number + 1 < len(self._speech.rows)
        return self._counts[below.key] == 1 < self._counts[found[number].key]

    def _turn_starts(self) -> set[int]:
        """The paragraphs' first lines if the form keeps to those, or else all lines that are not indented."""
        rows = self._speech.rows
        keeps_to_paragraphs = sum(not rows[number].continues for number in self._found) > len(self._found) / 2
        starts = {
            number
            for number, row in enumerate(rows)
            if not row.continues or not (keeps_to_paragraphs or row.text[0].isspace()) or self._is_indented(number)
        }
        return starts - {number + 1 for number, opening in self._found.items() if opening.stands_alone}

    def _is_indented(self, number: int) -> bool:
        return number in self._found and self._speech.rows[number].text[0].isspace()

    def _share(self, numbers: Collection[int]) -> float:
        """Of the turns. One line alone shows no habit."""
        return len(self._starts.intersection(numbers)) / len(self._starts) if len(numbers) > 1 else 0

    def of(self, speakers: Collection[str]) -> Found:
        return {number: opening for number, opening in self._all_found.items() if opening.key in speakers}

    def labels(self) -> Found:
        names = {number: opening for number, opening in self._found.items() if self._may_be_name(opening)}
        speakers = self._recurring(names) if self._is_habit(names) else {}
        codes = {number: opening for number, opening in names.items() if self._is_long_code(opening.name)}
        if self.is_clear and speakers:
            speakers |= {number: opening for number, opening in names.items() if self._speech.is_code(opening.name)}
        elif self.is_clear and self._share(names) >= _SOME:
            speakers |= codes
        if self._share(names) >= _NEARLY_ALL and (speakers or self.is_clear):
            speakers |= {number: one for number, one in names.items() if self._may_speak_once(number, speakers)}
        if self._is_habit_in_any_case(bool(speakers)):
            speakers |= self._recurring(self._found)
        if self.mark in (COLON, STAMP) and 0 in names and (0 in codes or self._opens_monologue(names[0])):
            speakers[0] = names[0]
        return self.of({opening.key for opening in speakers.values()})

    def _may_be_name(self, opening: Opening) -> bool:
        name = opening.name
        if self._needs_code:  # `Yes.` is a sentence, and `I` a word.
            return self._speech.is_code(name) and (len(name) > 1 or self.mark not in SPACES)
        if name.isdigit():
            return self._counts[opening.key] > 1
        *before, last = name.split()
        if before and self._counts[key_of(last)] > self._counts[opening.key]:  # Such as `Yes. Ana:`.
            return False
        is_lengthened = opening.key in self._speech.lengthened
        return (is_capitalised(name) or bool(_NUMBERED.fullmatch(name))) and not is_lengthened

    def _is_long_code(self, name: str) -> bool:
        return len(name) > 1 and self._speech.is_code(name)

    def _recurring(self, found: Found) -> Found:
        return {number: opening for number, opening in found.items() if self._counts[opening.key] > 1}

    def _is_habit(self, names: Found) -> bool:
        recurring = {number: opening for number, opening in self._recurring(names).items() if not opening.quotes}
        first = {0: names[0]} if 0 in names and recurring and self.is_clear else {}
        takes_turns = len({opening.key for opening in (recurring | first).values()}) > 1
        are_codes = all(self._speech.is_code(opening.name) for opening in recurring.values())
        share = self._share(recurring)
        if self.is_clear:  # Turns may be long, and so few lines have a label.
            is_form_of_labels = len(recurring) > len(self._found) / 2 and not self._speech.lengthened
            return share >= _HALF or (is_form_of_labels and takes_turns) or (are_codes and bool(recurring))
        is_unspoken = self.mark not in SPACES and (are_codes or self.mark == BRACKET)
        if takes_turns and len(recurring) >= _FEWEST_TURNS:
            return share >= (_SOME if is_unspoken else _MOST)
        return self.mark in (BRACKET, LINE_END) and share >= _MOST and self._share(names) == 1

    def _may_speak_once(self, number: int, speakers: Found) -> bool:
        """Not `Remember:` if that is a word of the speech, nor `I told Maria:`."""
        name = self._found[number].name
        is_word = bool(speakers) and " " not in name and self._speech.is_word(name)
        return number in self._starts and not is_word and not any(map(str.islower, name.split()[1:-1]))

    def _is_habit_in_any_case(self, has_speakers: bool) -> bool:
        """Names in lower case need nearly every turn. `He said:` and `She said:` end alike, and are not two."""
        recurring = self._recurring(self._found)
        if not (self.is_clear or self.mark == BRACKET) or (self.mark == COLON and self._speech.has_colons):
            return False
        takes_turns = len({opening.key.split()[-1] for opening in recurring.values()}) > 1
        is_sure = has_speakers or takes_turns or self.mark == STAMP
        return is_sure and len(recurring) >= _FEWEST_TURNS and self._share(recurring) >= _NEARLY_ALL

    def _opens_monologue(self, opening: Opening) -> bool:
        is_name = opening.name.istitle() and len(opening.name) >= _SHORTEST_LONE_NAME
        is_long = len(self._speech.rows) >= _FEWEST_MONOLOGUE_LINES and not self._speech.has_colons
        return is_name and (is_long or self.mark == STAMP)

    def unsure(self, is_used: bool) -> Found:
        """Those that recur in most turns. In the form that labels have, also any name at the start of a turn."""
        if self._speech.lengthened:
            return {}
        recurring = self._recurring(self._found)
        if self.mark in SPACES:  # A second sentence begins after the name.
            recurring = {
                number: one for number, one in recurring.items() if one.name.istitle() and one.rest[:1].isupper()
            }
        if not is_used:
            return recurring if len(recurring) >= _FEWEST_TURNS and self._share(recurring) >= _MOST else {}
        at_starts = {number: opening for number, opening in self._found.items() if number in self._starts}
        return {
            number: opening
            for number, opening in at_starts.items()
            if self._may_be_name(opening)
            and not (self._speech.is_word(opening.name) and self._speech.rows[number].text.startswith(opening.name))
        }
