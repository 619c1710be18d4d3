"""Finds the ends of sentences and clauses among timed words, in any script and without lists of abbreviations.

>>> words = [Span(label, at, at + 0.9) for at, label in enumerate("Dr. Ray left. We stayed.".split())]
>>> sentences_of(words)
[slice(0, 3, None), slice(3, 5, None)]
"""

import enum
import itertools
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

from anyascii import anyascii

from segtrain.base.records import Span
from segtrain.text.scripts import OPENING_CATEGORIES
from segtrain.text.tokens import fold, is_event

# Unicode's names tell the marks of all scripts, as in ETHIOPIC FULL STOP or ARABIC COMMA.
_SENTENCE_MARKS = ("FULL STOP", "QUESTION MARK", "EXCLAMATION MARK", "DANDA", "SHAD", "SIGN SECTION", "SIGN KHAN")
_CLAUSE_MARKS = ("COMMA", "COLON", "DASH", "ELLIPSIS", "LITTLE SECTION")
_QUOTES_AND_BRACKETS = ("Pe", "Pf", "Pi")  # What opens a quotation in one language closes it in another.
_LONGEST_TITLE = 4
_LONGEST_SHORT_FORM = 2

_PAUSE_SECONDS = 0.15
_LONG_PAUSE_SECONDS = 0.5
_PAUSE_BEFORE_CAPITAL_SECONDS = 1  # A speaker may hesitate for less before a name.
_LONGEST_PAUSE_SECONDS = 2  # Inside a sentence.
_MOST_SECONDS_A_MARK = 30  # Of speech. A text with fewer full stops does not mark its sentences.


class Ending(enum.Enum):
    """What a word's final punctuation makes of it."""

    ABBREVIATION = enum.auto()
    NONE = enum.auto()
    CLAUSE = enum.auto()
    SENTENCE = enum.auto()


_ENDING_SCORES = {Ending.ABBREVIATION: -1.0, Ending.NONE: 0.0, Ending.CLAUSE: 0.5, Ending.SENTENCE: 1.0}
_PAUSE_SCORE_A_SECOND = 2.0


def break_score(ending: Ending, pause: float, share: float) -> float:
    """How well a sentence that is too long divides after a word, with that share of it before the break."""
    return 2 * min(share, 1 - share) + _PAUSE_SCORE_A_SECOND * pause + _ENDING_SCORES[ending]


def sentences_of(words: Sequence[Span], line_starts: Collection[int] = ()) -> list[slice]:
    """Divides one speaker's timed words into sentences, by their punctuation and the pauses between them.

    `line_starts` has the indices of the words that the writer put on a new line, unless that line only wrapped.
    """
    groups = with_punctuation(words)
    attached = [as_one_word(words[group]) for group in groups]
    endings = endings_of(attached)
    speech_seconds = sum(word.end - word.start for word in attached)
    is_punctuated = speech_seconds <= _MOST_SECONDS_A_MARK * sum(_has_sentence_mark(word.label) for word in attached)
    uses_capitals = _capitalises_sentences(attached)
    in_lower_case = {_letters(word.label) for word in attached if _initial(word.label).islower()}

    def least_pause(ending: Ending, following: Span, starts_line: bool) -> float:
        """The pause that ends a sentence there, as after a heading, which has no full stop."""
        if ending is Ending.SENTENCE:
            return 0
        if ending is Ending.ABBREVIATION:
            return _LONGEST_PAUSE_SECONDS
        if not is_punctuated:
            return _PAUSE_SECONDS if starts_line else _LONG_PAUSE_SECONDS
        initial = _initial(following.label)
        if ending is Ending.CLAUSE or (uses_capitals and initial.islower()):
            return _LONGEST_PAUSE_SECONDS
        if starts_line:
            return _PAUSE_SECONDS
        if initial.isupper() and _letters(following.label).lower() in in_lower_case:  # So it is no name.
            return _LONG_PAUSE_SECONDS
        return _LONGEST_PAUSE_SECONDS if initial.islower() else _PAUSE_BEFORE_CAPITAL_SECONDS

    starts = [0]
    for ending, pause, following, group in zip(endings, pauses_between(attached), attached[1:], groups[1:]):
        if pause >= least_pause(ending, following, group.start in line_starts):
            starts.append(group.start)
    return list(itertools.starmap(slice, itertools.pairwise([*starts, len(words)]))) if words else []


def with_punctuation(tokens: Sequence[Span]) -> list[slice]:
    """Groups each word with its bare punctuation: a lone `!` after it, or a lone `«` before it."""
    starts = []
    opening = None
    follows_sentence = False
    for number, token in enumerate(tokens):
        if not _is_punctuation(token.label):
            starts.append(number if opening is None else opening)
            opening = None
        elif opening is None and _opens(token.label.strip(), follows_sentence):
            opening = number
        if _without_closing(token.label):
            follows_sentence = _has_sentence_mark(token.label)
    return list(itertools.starmap(slice, itertools.pairwise([0, *starts[1:], len(tokens)]))) if starts else []


def as_one_word(group: Sequence[Span]) -> Span:
    """Joins a group that `with_punctuation` gave. The word keeps its own times."""
    word = next(token for token in group if not _is_punctuation(token.label))
    return replace(word, label="".join(token.label for token in group)) if len(group) > 1 else word


def _is_punctuation(label: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in label.strip())


def _opens(marks: str, follows_sentence: bool) -> bool:
    """Whether bare punctuation belongs to the next word. A dash after a sentence begins a line of dialogue."""
    category = unicodedata.category(marks[-1]) if marks else ""
    return category in OPENING_CATEGORIES or marks in ("¿", "¡") or (category == "Pd" and follows_sentence)


def pauses_between(words: Sequence[Span]) -> list[float]:
    """The silence between each word and the next. A word without a sound has the whole pause on both of its sides."""
    pauses = [max(0.0, following.start - word.end) for word, following in itertools.pairwise(words)]
    sounded = [number for number, word in enumerate(words) if not word.is_soundless]
    for before, after in itertools.pairwise(sounded):
        if after > before + 1:
            pauses[before:after] = [max(0.0, words[after].start - words[before].end)] * (after - before)
    return [round(pause, 6) for pause in pauses]


def endings_of(words: Sequence[Span]) -> list[Ending]:
    """Says for each word whether it ends a sentence or a clause. The last word always ends a sentence."""
    uses_capitals = _capitalises_sentences(words)
    vocabulary = {fold(word.label.strip()) for word in words}
    endings = [
        _ending(word.label, pause, _initial(following.label), uses_capitals, vocabulary)
        for word, following, pause in zip(words, words[1:], pauses_between(words))
    ]
    return [*endings, Ending.SENTENCE] if words else []


def _ending(label: str, pause: float, next_initial: str, uses_capitals: bool, vocabulary: Collection[str]) -> Ending:
    """Judges a word's last mark. A short word with a full stop is abbreviated if it runs on and never occurs bare."""
    label = _without_closing(label.strip())
    lower_case_follows = uses_capitals and next_initial.islower()
    if label.endswith("..") or any(name in _name_of_last_mark(label) for name in _CLAUSE_MARKS):
        return Ending.CLAUSE
    if label.endswith(".") and pause < _LONG_PAUSE_SECONDS:
        stem = label[:-1]
        is_before_its_number = stem.istitle() and next_initial.isdigit()  # As in No. 7.
        may_be_short_form = is_before_its_number or (pause < _PAUSE_SECONDS and fold(stem) not in vocabulary)
        if (
            (lower_case_follows and pause < _PAUSE_SECONDS)
            or _is_surely_abbreviated(stem)
            or (may_be_short_form and _is_short(stem))
        ):
            return Ending.ABBREVIATION
    if _has_sentence_mark(label):
        return Ending.CLAUSE if lower_case_follows else Ending.SENTENCE
    return Ending.NONE


def _capitalises_sentences(words: Sequence[Span]) -> bool:
    """Whether a small letter shows that a sentence goes on. Some transcribers give capitals to names alone."""
    after_marks = (following for word, following in itertools.pairwise(words) if _has_sentence_mark(word.label))
    initials = [_initial(word.label) for word in (*words[:1], *after_marks)]
    capitals = sum(map(str.isupper, initials))
    return capitals > 0 and 2 * capitals >= sum(map(str.islower, initials))


def _initial(label: str) -> str:
    """A word's first letter or digit. An event such as `[laughs]` has none that says anything of its sentence."""
    return "" if is_event(label.strip()) else next(filter(str.isalnum, label), "")


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label))


def _has_sentence_mark(label: str) -> bool:
    mark = _name_of_last_mark(_without_closing(label))
    return any(name in mark for name in _SENTENCE_MARKS)


def _name_of_last_mark(label: str) -> str:
    return unicodedata.name(label[-1], "") if label and _is_punctuation(label[-1]) else ""


def _without_closing(label: str) -> str:
    while label and (label[-1] in "\"' " or unicodedata.category(label[-1]) in _QUOTES_AND_BRACKETS):
        label = label[:-1]
    return label


def _is_surely_abbreviated(stem: str) -> bool:
    """Whether it is like `J`, `Mrs`, `bzw` or `U.S`. Scripts without case are exempt, as they may omit vowels."""
    letters = "".join(filter(str.isalpha, stem))
    if letters.lower() == letters.upper() or stem[:1].isdigit():
        return False
    is_initial = len(letters) == 1 and letters.isupper()
    return is_initial or "." in stem or set(anyascii(letters).lower()).isdisjoint("aeiouy")


def _is_short(stem: str) -> bool:
    """Whether it is as short as `Prof`, `ул`, `डॉ` or the ordinal `3`."""
    latin = "".join(filter(str.isalnum, anyascii(stem)))
    return 0 < len(latin) <= (_LONGEST_TITLE if stem.istitle() else _LONGEST_SHORT_FORM)
