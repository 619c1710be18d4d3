"""Recognises a transcript's header and footer, which are not said. A line that may be speech is kept."""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from segtrain.base.read_report import ReadReport
from segtrain.text import scripts
from segtrain.text.tokens import is_event
from segtrain.text.transcripts.labels import labels_of
from segtrain.text.transcripts.openings import openings_of
from segtrain.text.transcripts.rows import Row, ends_sentence

TOPIC = "header, not speech (corpus.header_lines sets its length)"
_KEYWORDS = {
    *("Audio", "Date", "Duration", "File", "Filename", "Interview", "Language", "Length", "Location", "Notes"),
    *("Participants", "Place", "Project", "Recorded", "Recording", "Session", "Setting", "Speakers", "Tape", "Title"),
    *("Topic", "Transcribed", "Transcriber", "Transcript", "Transcription", "Venue"),
}
_MOST_LINES = 200
_MOST_TITLES = 5
_MOST_TITLE_WORDS = 14
_MOST_UNSPACED_CHARACTERS = 8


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


def without_header(rows: list[Row], name: str, speakers: Sequence[str] | None, report: ReadReport) -> list[Row]:
    """Drops the fields, titles and remarks above the first turn, and warns of lines that only may be such."""
    labels, _ = labels_of(rows, speakers)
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

    # The header is every line above `end` that cannot be speech, the names above the first label, and leading remarks.
    first_label = min((at for at in labels if at >= end), default=end)
    header = proven | {at for at, line in enumerate(top[:end]) if line.is_caption or not (line.key or line.is_sentence)}
    header |= {at for at, line in enumerate(top[:first_label]) if line.is_name}
    for at, line in enumerate(top):
        if line.is_remark and header.issuperset(range(at)):
            header.add(at)
    report.note(TOPIC, *(repr(rows[at].text.strip()) for at in sorted(header)))

    unsure = {*range(first_label), *(at for at, line in enumerate(top) if turns and line.key and line.is_caption)}
    if doubted := [repr(text) for at in sorted(unsure - header) if not is_event(text := rows[at].text.strip())]:
        remedy = "give the header's number of lines, or 0, with --set corpus.header_lines=N"
        report.guess(Path(name), "some of its first lines were read as speech, but may be a header", remedy, doubted)
    return [row for at, row in enumerate(rows) if at not in header]


def _lines_above_turns(rows: list[Row], turns: set[int]) -> list[_TopLine]:
    """Collects the lines that could be a header: those above the first turn, until too many are running text."""
    top: list[_TopLine] = []
    for at, row in enumerate(rows[:-1][:_MOST_LINES]):
        line = _TopLine(row.text)
        is_turn = at in turns and not (line.key and line.is_name)  # `Interviewer: Ana Ruiz` may only say who that is.
        if is_turn or sum(not (above.key or above.is_remark) for above in top) > _MOST_TITLES:
            break
        top.append(line)
    return top


def front_matter_length(lines: list[str]) -> int:
    """Counts the lines of a Markdown file's metadata, which stands between two `---`."""
    has_it = lines[0] == "---" and "---" in lines[2:_MOST_LINES] and lines[1].partition(" ")[0].endswith(":")
    return lines.index("---", 2) + 1 if has_it else 0


def may_end_with_footer(rows: Sequence[Row]) -> bool:
    """Whether the last row holds a web address, or is a paragraph that looks unlike the labelled turns above it."""
    if len(rows) <= 1:
        return False
    *_, above, last = rows
    is_set_apart = last.speaker == above.speaker != "" and not last.continues and last.start is None
    is_unlike_turns = ends_sentence(above.text) and not ends_sentence(last.text) and not is_event(last.text.strip())
    return "://" in last.text or (is_set_apart and is_unlike_turns)
