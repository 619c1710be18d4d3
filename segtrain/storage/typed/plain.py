"""A transcript of plain lines, whose header, time stamps, line numbers and speakers' labels are not said."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from segtrain.base.settings import CorpusSettings
from segtrain.storage.account import NO_EFFECT, Account
from segtrain.storage.typed import labels
from segtrain.storage.typed.labels import STAMP
from segtrain.storage.typed.rows import Row

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,:-]\d{1,3})?"
_RANGE = rf"{_CLOCK}(?: ?(?:-+>?|–) ?{_CLOCK})?"
_SURE_STAMP = re.compile(rf"[\[(<{{#] ?{_RANGE} ?[\])>}}#]|(?<!\S)(?=\d\d?:\d\d:\d\d){_RANGE}(?!\S)")
# "10:30" may be said, so it is a stamp only where lines begin with one, or beside a lone label.
_LEADING_STAMP = re.compile(rf"^\s*{_RANGE}(?!\S)")
_STAMP_AFTER_NAME = re.compile(rf"^(\s*\S+(?: \S+){{0,2}})(?:  +|\t){_CLOCK}\s*$")
_LINE_NUMBER = re.compile(r"\s*\(?(\d{1,5})[.):]?\s")
_FEWEST_FOR_A_HABIT = 3
_NEARLY_ALL = 0.8

_RULER = re.compile(r"\s*[-=*_#~]{3,}\s*")
_REMARK = re.compile(r"\s*(#+ |# ?\w+:)")
_HEADER_KEYS = {
    *("audio", "date", "duration", "file", "file name", "filename", "interview", "interview date", "language"),
    *("length", "location", "notes", "participants", "place", "project", "recorded", "recorded by", "recording"),
    *("session", "setting", "speakers", "title", "topic", "transcribed by", "transcriber", "transcript", "venue"),
}
_MOST_TITLE_LINES = 3
_MOST_LINES_BEFORE_TURNS = 10
_MOST_TITLE_WORDS = 14
_MOST_VALUE_WORDS = 6


def parse(text: str, settings: CorpusSettings, account: Account) -> list[Row]:
    lines = text.replace("\ufeff", "").split("\n")
    if settings.verbatim or settings.one_word:
        header_length = settings.header_lines or 0
        rows = list(map(Row, lines[header_length:]))
    else:
        marked = _without_numbers(_with_stamps_marked(lines, account), account)
        header_length = _header_length(marked, settings) if settings.header_lines is None else settings.header_lines
        rows = with_speakers(
            [Row(line) for line in marked[header_length:] if not _RULER.fullmatch(line)], settings, account
        )
    header = [line.strip() for line in lines[:header_length] if line.strip() and not _RULER.fullmatch(line)]
    account.note("header, not speech (corpus.header_lines sets its length)", *header)
    return [replace(row, text=row.text.replace(STAMP, " ")) if STAMP in row.text else row for row in rows]


def with_speakers(rows: Sequence[Row], settings: CorpusSettings, account: Account) -> list[Row]:
    """A line without a label goes on with the speaker before it."""
    speakers = {} if settings.verbatim else labels.speakers_among([row.text for row in rows], settings.speakers)
    spoken = []
    found: dict[str, None] = {}
    speaker = ""
    for row in rows:
        if labelled := labels.split_off(row.text, speakers):
            speaker, said = labelled
            found[speaker] = None
            row = replace(row, text=said)
        speaker = row.speaker or speaker
        spoken.append(replace(row, speaker=speaker) if speaker else row)
    account.note("speakers' labels (corpus.speakers lists them, or [] none)", *found)
    if settings.speakers and found:
        account.note(NO_EFFECT, *(f"the speaker {name}" for name in settings.speakers if name not in found))
    return spoken


def _with_stamps_marked(lines: list[str], account: Account) -> list[str]:
    def marked(match: re.Match[str]) -> str:
        account.note("time stamps, left out (corpus.verbatim=true keeps them)", match[0].strip())
        return STAMP

    def after_name(match: re.Match[str]) -> str:
        return match[1] + marked(match)

    if not any(":" in line for line in lines):
        return lines
    lines = [_STAMP_AFTER_NAME.sub(after_name, _SURE_STAMP.sub(marked, line)) for line in lines]
    is_habit = sum(1 for line in lines if _LEADING_STAMP.match(line)) >= _FEWEST_FOR_A_HABIT
    is_alone = [len(lines) > 2 and bool(_LEADING_STAMP.fullmatch(line.rstrip())) for line in lines]
    return [_LEADING_STAMP.sub(marked, line) if is_habit or alone else line for line, alone in zip(lines, is_alone)]


def _without_numbers(lines: list[str], account: Account) -> list[str]:
    matches = list(map(_LINE_NUMBER.match, lines))
    numbers = [int(match[1]) for match in matches if match]
    counting_on = 1 + sum(later == earlier + 1 for earlier, later in itertools.pairwise(numbers))
    if counting_on < max(_FEWEST_FOR_A_HABIT, _NEARLY_ALL * len(numbers), sum(map(bool, map(str.strip, lines))) / 2):
        return lines
    account.note("line numbers, left out (corpus.verbatim=true keeps them)", f"{numbers[0]} to {numbers[-1]}")
    return [line[match.end() :] if match else line for line, match in zip(lines, matches)]


def _header_length(lines: list[str], settings: CorpusSettings) -> int:
    """Titles and `Key: value` lines at the top, and any short lines before the first speaker's."""
    length = _through_metadata(lines)
    speakers = labels.speakers_among(lines[length:], settings.speakers)
    before_turns = list(itertools.takewhile(lambda line: not labels.split_off(line, speakers), lines[length:]))
    titles = [line for line in before_turns if line.strip()]
    if speakers and len(titles) <= _MOST_LINES_BEFORE_TURNS and all(map(_is_short, titles)):
        length += len(before_turns)
    return length if any(map(str.strip, lines[length:])) else 0


def _through_metadata(lines: list[str]) -> int:
    keys = list(map(labels.key_of, lines))
    counts = Counter(keys)
    length = 0
    title_count = 0
    for number, (line, key) in enumerate(zip(lines, keys)):
        if not line.strip():
            continue
        is_known_key = key in _HEADER_KEYS and counts[key] == 1 and not line.lstrip()[0].islower()
        if is_known_key or _RULER.fullmatch(line) or _REMARK.match(line) or _is_field(number, lines, keys, counts):
            length = number + 1
            title_count = 0
        elif key and counts[key] > 1 and not _is_a_name(line):
            break
        elif _is_short(line) and title_count < _MOST_TITLE_LINES:
            title_count += 1
        else:
            break
    # In the same block, "Interviewer: Ana Ruiz" says who speaks under that label.
    block = list(itertools.takewhile(str.strip, lines[length:]))
    return length + len(block) if length and all(map(_is_a_name, block)) else length


def _is_field(number: int, lines: list[str], keys: list[str | None], counts: Counter[str | None]) -> bool:
    """In any language: a key that occurs once, with a short value, above a blank line or speakers who take turns."""
    if not keys[number] or counts[keys[number]] > 1 or lines[number].lstrip()[0].islower():
        return False
    value = labels.value_of(lines[number])
    if not 0 < len(value.split()) <= _MOST_VALUE_WORDS or value.endswith((".", "?", "!")):
        return False
    stop = number + 1
    while stop < len(lines) and keys[stop] and counts[keys[stop]] == 1:
        stop += 1
    if not any(map(str.strip, lines[stop:])):
        return False
    has_neighbour = stop > number + 1 or (number > 0 and bool(keys[number - 1]))
    ends_block = not lines[stop].strip() or bool(_RULER.fullmatch(lines[stop]))
    return has_neighbour and (ends_block or bool(keys[stop]))


def _is_short(line: str) -> bool:
    return len(line.split()) <= _MOST_TITLE_WORDS


def _is_a_name(line: str) -> bool:
    """Whether a name follows its label."""
    words = labels.value_of(line).split()
    is_capitalised = bool(words) and not any(word[0].islower() for word in words)
    return is_capitalised and len(words) <= _MOST_VALUE_WORDS and not words[-1].endswith((".", "?", "!", ","))
