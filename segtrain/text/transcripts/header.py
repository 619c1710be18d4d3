"""The lines around a transcript that are not said. What may be speech stays."""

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


class _Line:
    """How a line near the top is written. A field such as `Date: 3 May` is judged by what follows its key.

    A caption is no sentence, and has mostly capitalised words, as names, dates and titles do.
    """

    def __init__(self, text: str) -> None:
        field = openings_of(text).get("colon")
        self.key, value = (field.name, field.rest) if field and not field.name.islower() else ("", text)
        first, words = text.split()[0], value.split()
        is_long = len(words) > _MOST_TITLE_WORDS or scripts.is_unspaced(value[_MOST_UNSPACED_CHARACTERS:])
        self.is_sentence = is_long or ends_sentence(value)
        self.is_caption = not self.is_sentence and 2 * sum(word[0].islower() for word in words) < max(len(words), 1)
        self.is_name = self.is_caption and value != value.lower() and len(words) > 1  # More than `Hello`.
        self.is_remark = not first.strip("#") or first[0] + first[-1] == "#:"
        word = text.replace(":", " ").lstrip(" \t-*_[").partition(" ")[0].rstrip("*_,")
        self.has_keyword = word[:1] + word[1:].lower() in _KEYWORDS and not any(map(str.isdigit, self.key))
        is_dated = any(map(str.isdigit, value))
        self.is_unlike_turn = self.is_caption and (is_dated or not self.key or self.key.startswith("Interview"))


def without_header(rows: list[Row], name: str, speakers: Sequence[str] | None, report: ReadReport) -> list[Row]:
    """The header stands above the first turn, and is no speech: fields, the titles above them, and remarks."""
    labels, _ = labels_of(rows, speakers)
    counts = Counter(label.key for label in labels.values())
    turns = {at for at, label in labels.items() if counts[label.key] > 1 or label.form != "colon"}
    top: list[_Line] = []
    for at, line in enumerate(_Line(row.text) for row in rows[:-1][:_MOST_LINES]):
        is_turn = at in turns and not (line.key and line.is_name)  # `Interviewer: Ana Ruiz` may only say who that is.
        if is_turn or sum(not (above.key or above.is_remark) for above in top) > _MOST_TITLES:
            break
        top.append(line)

    # A keyword settles a field. A title such as `Interview 7` must also stand above turns or a blank line.
    known = set()
    for at, line in enumerate(top):
        if line.has_keyword and (line.key or (line.is_caption and (labels or not rows[at + 1].continues))):
            known.add(at)
    end = max(known, default=-1) + 1
    # In any language, a paragraph that ends with a field describes the recording if one of its lines is no turn.
    telling = known | {at for at, line in enumerate(top) if line.is_unlike_turn} - turns
    for start, stop in itertools.pairwise(at for at, row in enumerate(rows[: len(top) + 1]) if not row.continues):
        if stop - start > 1 and top[stop - 1].key and telling.intersection(range(start, stop)):
            end = max(end, stop)

    # Down to there, all goes that cannot be speech. So do titles above the first label, and leading remarks.
    first_label = min((at for at in labels if at >= end), default=end)
    header = known | {at for at, line in enumerate(top[:end]) if line.is_caption or not (line.key or line.is_sentence)}
    header |= {at for at, line in enumerate(top[:first_label]) if line.is_name}
    for at, line in enumerate(top):
        if line.is_remark and header.issuperset(range(at)):
            header.add(at)
    unsure = {*range(first_label), *(at for at, line in enumerate(top) if turns and line.key and line.is_caption)}
    report.note(TOPIC, *(repr(rows[at].text.strip()) for at in sorted(header)))
    if doubted := [repr(text) for at in sorted(unsure - header) if not is_event(text := rows[at].text.strip())]:
        remedy = "give the header's number of lines, or 0, with --set corpus.header_lines=N"
        report.guess(Path(name), "some of its first lines were read as speech, but may be a header", remedy, doubted)
    return [row for at, row in enumerate(rows) if at not in header]


def front_matter_length(lines: list[str]) -> int:
    """The number of lines of a Markdown file's metadata, between two `---`."""
    has_it = lines[0] == "---" and "---" in lines[2:_MOST_LINES] and lines[1].partition(" ")[0].endswith(":")
    return lines.index("---", 2) + 1 if has_it else 0


def may_end_with_footer(rows: Sequence[Row]) -> bool:
    """A service signs with its address. Below sentences with labels, a last paragraph that is neither is odd too."""
    if len(rows) <= 1:
        return False
    *_, above, last = rows
    is_set_apart = last.speaker == above.speaker != "" and not last.continues and last.start is None
    is_unlike_turns = ends_sentence(above.text) and not ends_sentence(last.text) and not is_event(last.text.strip())
    return "://" in last.text or (is_set_apart and is_unlike_turns)
