"""Reads a transcript of plain lines, and leaves out its header, time stamps, line numbers and speakers' labels.

A line that may be speech is kept, and so is a footer.
"""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from segtrain.base.read_report import ReadReport
from segtrain.base.settings import CorpusSettings
from segtrain.text import scripts
from segtrain.text.transcripts.label_patterns import STAMP, TIME, openings_of
from segtrain.text.transcripts.rows import FEWEST_FOR_A_PATTERN, Row, between_spaces, ends_sentence
from segtrain.text.transcripts.speakers import SOME_TURNS, labels_of, share_of_turns, with_speakers

_LINE_NUMBER = re.compile(r"\s*\(?(\d{1,5})[.):]?\s")
_LEADING_TIME = re.compile(rf"\s*(?:{STAMP.pattern}|{TIME}):?(?!\S)\s*")
_NEARLY_ALL = 0.8

_HEADER_TOPIC = "header, not speech (corpus.header_lines sets its length)"
_KEYWORDS = {
    *("Audio", "Date", "Duration", "File", "Filename", "Interview", "Language", "Length", "Location", "Notes"),
    *("Participants", "Place", "Project", "Recorded", "Recording", "Session", "Setting", "Speakers", "Tape", "Title"),
    *("Topic", "Transcribed", "Transcriber", "Transcript", "Transcription", "Venue"),
}
_MOST_HEADER_LINES = 200
_MOST_TITLES = 5
_MOST_TITLE_WORDS = 14
_MOST_UNSPACED_CHARACTERS = 8


def parse(text: str, settings: CorpusSettings, report: ReadReport) -> list[Row]:
    lines = text.replace("\ufeff", "").split("\n")
    is_taken_as_typed = settings.verbatim or settings.one_word
    header_length = settings.header_lines
    if header_length is None:
        header_length = 0 if is_taken_as_typed else _front_matter_length(lines)
    report.note(_HEADER_TOPIC, *(repr(row.text.strip()) for row in _rows(lines[:header_length])))
    if is_taken_as_typed:
        return list(map(Row, lines[header_length:]))
    rows = _rows(_without_line_numbers(lines[header_length:], report))
    if settings.header_lines is None:
        rows = _without_header(rows, settings.speakers, report)
    return _without_stamps(with_speakers(rows, settings, report), report)


def _rows(lines: Sequence[str]) -> list[Row]:
    """Makes a row of each line that is not blank or a ruler. A time right below a name joins that name's row."""
    has_text = [bool("".join(between_spaces(line)).strip("-=*_#~")) for line in lines]
    rows: list[Row] = []
    for line, has_own, continues in zip(lines, has_text, [False, *has_text]):
        if continues and _LEADING_TIME.fullmatch(line) and not rows[-1].continues and rows[-1].text.istitle():
            rows[-1] = Row(f"{rows[-1].text} {line}")
        elif has_own:
            rows.append(Row(line, continues=continues))
    return rows


def _without_line_numbers(lines: list[str], report: ReadReport) -> list[str]:
    matches = list(map(_LINE_NUMBER.match, lines))
    numbers = [int(match[1]) for match in matches if match]
    consecutive_count = 1 + sum(later == earlier + 1 for earlier, later in itertools.pairwise(numbers))
    filled_count = sum(1 for line in lines if line.strip())
    if consecutive_count < max(FEWEST_FOR_A_PATTERN, _NEARLY_ALL * len(numbers), filled_count / 2):
        return lines
    report.note("line numbers, left out (corpus.verbatim=true keeps them)", f"{numbers[0]} to {numbers[-1]}")
    return [line[match.end() :] if match else line for line, match in zip(lines, matches)]


def _without_stamps(rows: Sequence[Row], report: ReadReport) -> list[Row]:
    """Removes time stamps. A bare `10:30` is one only if such times recur, on lines of their own or ahead of turns."""
    leading = {at: time[0] for at, row in enumerate(rows) if (time := _LEADING_TIME.match(row.text))}
    alone = {at for at in leading if leading[at] == rows[at].text}
    ahead = leading.keys() - alone
    opens_turns = len(ahead) >= FEWEST_FOR_A_PATTERN and share_of_turns(ahead, rows)[0] >= SOME_TURNS
    cleared = []
    for at, row in enumerate(rows):
        is_stamp = len(alone) > 1 if at in alone else opens_turns
        said = row.text.removeprefix(leading.get(at, "")) if is_stamp else row.text
        stamps = filter(None, [row.text.removesuffix(said).strip(), *STAMP.findall(said)])
        report.note("time stamps, left out (corpus.verbatim=true keeps them)", *stamps)
        cleared.append(replace(row, text=STAMP.sub(" ", said)))
    return cleared


class _TopLine:
    """The signs that a line near the top belongs to a header.

    A field is a line such as `Date: 3 May`. Its `key` is what stands before the colon, and only its value is judged.
    A caption is no sentence, and has mostly capitalised words, as names, dates and titles do.
    """

    def __init__(self, text: str) -> None:
        field = openings_of(text).get("colon")
        self.key, value = (field.name, field.rest) if field and not field.name.islower() else ("", text)
        words = value.split()
        is_long = len(words) > _MOST_TITLE_WORDS or scripts.is_unspaced(value[_MOST_UNSPACED_CHARACTERS:])
        self.is_sentence = is_long or ends_sentence(value)
        self.is_caption = not self.is_sentence and 2 * sum(word[0].islower() for word in words) < max(len(words), 1)
        self.is_name = self.is_caption and value != value.lower() and len(words) > 1  # `Hello` alone may be said.
        first = text.split()[0]
        self.is_remark = not first.strip("#") or first[0] + first[-1] == "#:"  # `# checked` or `#Date:`
        keyword = text.replace(":", " ").lstrip(" \t-*_[").partition(" ")[0].rstrip("*_,")
        self.has_keyword = keyword[:1] + keyword[1:].lower() in _KEYWORDS and not any(map(str.isdigit, self.key))
        is_dated = any(map(str.isdigit, value))
        self.is_unlike_turn = self.is_caption and (is_dated or not self.key or self.key.startswith("Interview"))


def _without_header(rows: list[Row], speakers: Sequence[str] | None, report: ReadReport) -> list[Row]:
    """Drops the fields, titles and remarks above the first turn. A field that stayed would become a speaker."""
    labels = labels_of(rows, speakers)
    counts = Counter(label.key for label in labels.values())
    turns = {at for at, label in labels.items() if counts[label.key] > 1 or label.form != "colon"}
    top = _lines_above_turns(rows, turns)

    # A keyword proves a field. A title with a keyword, such as `Interview 7`, must stand above turns or a blank line.
    proven = set()
    for at, line in enumerate(top):
        if line.has_keyword and (line.key or (line.is_caption and (labels or not rows[at + 1].continues))):
            proven.add(at)
    end = max(proven, default=-1) + 1
    # Keywords are English. In any language, a paragraph is a header if it ends with a field and has a line that is
    # unlike a turn.
    unlike_turns = proven | {at for at, line in enumerate(top) if line.is_unlike_turn} - turns
    for start, stop in itertools.pairwise(at for at, row in enumerate(rows[: len(top) + 1]) if not row.continues):
        if stop - start > 1 and top[stop - 1].key and unlike_turns.intersection(range(start, stop)):
            end = max(end, stop)

    # The header is every line above `end` that cannot be speech, and the leading remarks.
    header = proven | {at for at, line in enumerate(top[:end]) if line.is_caption or not (line.key or line.is_sentence)}
    for at, line in enumerate(top):
        if line.is_remark and header.issuperset(range(at)):
            header.add(at)
    report.note(_HEADER_TOPIC, *(repr(rows[at].text.strip()) for at in sorted(header)))
    return [row for at, row in enumerate(rows) if at not in header]


def _lines_above_turns(rows: list[Row], turns: set[int]) -> list[_TopLine]:
    """Collects the lines that could be a header: those above the first turn, until too many are running text."""
    top: list[_TopLine] = []
    for at, row in enumerate(rows[:-1][:_MOST_HEADER_LINES]):
        line = _TopLine(row.text)
        is_turn = at in turns and not (line.key and line.is_name)  # `Interviewer: Ana Ruiz` may only say who that is.
        if is_turn or sum(not (above.key or above.is_remark) for above in top) > _MOST_TITLES:
            break
        top.append(line)
    return top


def _front_matter_length(lines: list[str]) -> int:
    """Counts the lines of a Markdown file's metadata, which stands between two `---`."""
    has_it = lines[0] == "---" and "---" in lines[2:_MOST_HEADER_LINES] and lines[1].partition(" ")[0].endswith(":")
    return lines.index("---", 2) + 1 if has_it else 0
