"""Tells how many lines at the top of a plain transcript are not said."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from segtrain.core import scripts
from segtrain.storage.typed import labels

RULER = re.compile(r"\s*[-=*_#~]{3,}\s*")

_REMARK = re.compile(r"\s*(#+ |# ?\w+:)")
_LISTS = {"participants", "speakers"}
_KEYS = {
    *_LISTS,
    *("audio", "date", "duration", "file", "file name", "filename", "interview", "interview date", "language"),
    *("length", "location", "notes", "place", "project", "recorded", "recorded by", "recording"),
    *("session", "setting", "title", "topic", "transcribed by", "transcriber", "transcript", "venue"),
}
_TITLE = re.compile(r"\W*(interview|recorded|recording|session|tape|transcri\w+)\b", re.IGNORECASE)
_SENTENCE_ENDS = tuple(".?!…。？！")
_MOST_LINES = 200
_MOST_TITLE_LINES = 3
_MOST_LINES_BEFORE_TURNS = 10
_MOST_TITLE_WORDS = 14
_MOST_VALUE_WORDS = 6
_MOST_HEADING_WORDS = 3
_CHARACTERS_A_WORD = 2  # In a script without spaces.


def length_of(lines: list[str], chosen_speakers: Sequence[str] | None) -> int:
    """Titles and `Key: value` lines, and any titles before the first speaker's line."""
    length = _through_metadata(lines) or _through_lone_title(lines)
    speakers = labels.speakers_among(lines[length:], chosen_speakers)
    before_turns = list(itertools.takewhile(lambda line: not labels.split_off(line, speakers), lines[length:]))
    if speakers and sum(map(bool, map(str.strip, before_turns))) <= _MOST_LINES_BEFORE_TURNS:
        length += len(list(itertools.takewhile(_is_short if length else _may_be_title, before_turns)))
    return length if any(map(str.strip, lines[length:])) else 0


def may_be_said(line: str) -> bool:
    """Of a header's line: whether only its place shows it to be one."""
    is_marked = labels.key_of(line) or _REMARK.match(line) or _TITLE.match(line) or any(map(str.isdigit, line))
    return not is_marked and _word_count(line) > _MOST_HEADING_WORDS


def _through_metadata(lines: list[str]) -> int:
    keys = list(map(labels.key_of, lines))
    counts = Counter(keys)
    length = 0
    title_count = 0
    is_in_list = False
    is_below_sentence = False
    for number, (line, key) in enumerate(zip(lines[:_MOST_LINES], keys)):
        if not line.strip():
            is_in_list = False
            continue
        is_known_key = key in _KEYS and counts[key] == 1 and not line.lstrip()[0].islower()
        is_listed = is_in_list and _may_be_title(line) and _has_break_soon(lines, number)
        # Below sentences, a ruler or a remark may just as well divide the speech.
        is_divider = not is_below_sentence and (RULER.fullmatch(line) or _REMARK.match(line))
        if is_known_key or is_listed or is_divider or _is_field(number, lines, keys, counts):
            is_below_sentence = False
            length = number + 1
            title_count = 0
            is_in_list = is_listed or (key in _LISTS and not labels.value_of(line))
        elif key and counts[key] > 1 and not _is_a_name(line):
            break
        elif _is_short(line) and title_count < _MOST_TITLE_LINES:
            title_count += 1
            is_below_sentence |= not length and not _may_be_title(line)
        else:
            break
    # In the same block, "Interviewer: Ana Ruiz" says who speaks under that label.
    block = list(itertools.takewhile(str.strip, lines[length:]))
    return length + len(block) if length and all(map(_is_a_name, block)) else length


def _through_lone_title(lines: list[str]) -> int:
    """Such as `Interview 7`, above a blank line."""
    first, second, *_ = [*lines, "", ""]
    is_title = _TITLE.match(first) and not first.lstrip()[0].islower() and _may_be_title(first)
    return 1 if is_title and not second.strip() else 0


def _is_break(line: str) -> bool:
    return not line.strip() or bool(RULER.fullmatch(line))


def _has_break_soon(lines: list[str], number: int) -> bool:
    """With more text below it."""
    return any(map(_is_break, lines[number : min(number + _MOST_LINES_BEFORE_TURNS, len(lines) - 1)]))


def _is_field(number: int, lines: list[str], keys: list[str | None], counts: Counter[str | None]) -> bool:
    """In any language: a key that occurs once, with a short value, above a blank line or speakers who take turns."""
    if not keys[number] or counts[keys[number]] > 1 or lines[number].lstrip()[0].islower():
        return False
    value = labels.value_of(lines[number])
    if not 0 < _word_count(value) <= _MOST_VALUE_WORDS or value.endswith(_SENTENCE_ENDS):
        return False
    stop = number + 1
    while stop < min(len(lines), _MOST_LINES) and keys[stop] and counts[keys[stop]] == 1:
        stop += 1
    if not any(map(str.strip, lines[stop:])):
        return False
    is_below_text = number > 0 and bool(lines[number - 1].strip())
    has_neighbour = stop > number + 1 or (is_below_text and bool(keys[number - 1]))
    if _is_break(lines[stop]):
        return has_neighbour or is_below_text
    return has_neighbour and bool(keys[stop])


def _word_count(text: str) -> float:
    chunks = text.split()
    return sum(len(chunk) / _CHARACTERS_A_WORD if scripts.is_unspaced(chunk) else 1 for chunk in chunks)


def _is_short(line: str) -> bool:
    return _word_count(line) <= _MOST_TITLE_WORDS


def _may_be_title(line: str) -> bool:
    """A sentence is said, unless it is about the recording or ends with its date."""
    text = line.rstrip().rstrip("\"”’'»")
    is_sentence = text.endswith(_SENTENCE_ENDS) and not _TITLE.match(text) and not text[-2:-1].isdigit()
    return not is_sentence and _is_short(text)


def _is_a_name(line: str) -> bool:
    """Whether a name follows its label."""
    value = labels.value_of(line)
    is_capitalised = bool(value) and not any(word[0].islower() for word in value.split())
    return is_capitalised and _word_count(value) <= _MOST_VALUE_WORDS and not value.endswith((*_SENTENCE_ENDS, ","))
