"""Reads a transcript, as people type it, into the lines that are said.

The reader of its format (subtitles.py, chat.py, tables.py or plain.py) turns the text into rows, with their speakers
and times, and leaves out what is plainly not said. tokenising.py then divides each row into tokens. What was left out
goes into the read report, under the file's `name`.

Text that may be speech is kept, with no warning. If it is not said, the aligner finds that from the audio.
"""

import html
import itertools
import math
import re
from dataclasses import replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import inner_id
from segtrain.base.read_report import SPEAKERS, ReadReport
from segtrain.base.records import Line, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import read_text
from segtrain.text.transcripts import chat, overlaps, plain, subtitles, tables
from segtrain.text.transcripts.rows import Row
from segtrain.text.transcripts.speakers import with_speakers
from segtrain.text.transcripts.tokenising import tokenised

TIMED_SUFFIXES = (".srt", ".vtt", ".cha")
TABLE_SUFFIXES = (".tsv", ".csv")

_UNREADABLE_FORMATS = {
    (".doc", ".docx", ".odt", ".rtf", ".pages"): "a word processor's file; save it as plain text (.txt, UTF-8)",
    (".pdf",): "a PDF file; copy its text into a .txt file",
    (".xls", ".xlsx", ".ods"): "a spreadsheet; save it as tab-separated text (.tsv)",
    (".trs", ".exb", ".flextext"): "another annotation program's file; import it into ELAN, and save it as .eaf",
    (".ass", ".ssa", ".sbv", ".sub", ".ttml"): "in a format of subtitles that is not read; convert it to .srt",
    (".html", ".htm", ".xml", ".json"): "a file of markup or data; save what is said as plain text (.txt) or as .srt",
}
_MARKUP = re.compile(r"\s*(\{\\rtf|<\?xml|<!doctype|<html)", re.IGNORECASE)
_TOOLBOX = re.compile(r"^\\(_sh|ref|tx) ", re.MULTILINE)
_CHARACTER_NUMBER = re.compile(r"&#\d{2,6};")  # Text from a web page has `&#8212;` for a dash.
_UNNAMED = "unnamed"
_OUT_OF_ORDER_SECONDS = 5


def why_unreadable(name: str) -> str | None:
    """Says what a file is and how to convert it, if its name shows a format that is not read."""
    return next((why for suffixes, why in _UNREADABLE_FORMATS.items() if name.lower().endswith(suffixes)), None)


def read_transcript(path: Path, encoding: str | None) -> str:
    """Reads a transcript's text, and refuses the formats that would be misread as plain text."""
    if problem := why_unreadable(path.name):
        raise SegtrainError(f"{path}: it is {problem}")
    text = read_text(path, limits.TRANSCRIPT_BYTES, encoding)
    if _MARKUP.match(text):
        raise SegtrainError(f"{path}: it holds RTF, XML or HTML; save what is said as plain text")
    if _TOOLBOX.search(text):
        raise SegtrainError(f"{path}: it is a Toolbox file; import it into ELAN, and save it as .eaf")
    return text


def lines_of(text: str, name: str, settings: CorpusSettings, report: ReadReport) -> list[Line]:
    """Reads a transcript's text as the lines of one utterance."""
    return tokenised(_with_ends(_rows_of(text, name, settings, report)), settings, report)


def utterances_of(recording: Utterance, name: str, settings: CorpusSettings, report: ReadReport) -> list[Utterance]:
    """Reads the transcript in `recording.text`, and gives one utterance, or several where timed turns overlap."""
    rows, interjections = overlaps.without_interjections(_rows_of(recording.text, name, settings, report))
    passages = [overlaps.Passage(rows)] if recording.words else overlaps.passages_of(rows)
    if len(passages) > 1:
        report.note("overlapping turns, each aligned within its times", Path(name).name)
    utterances = []
    for passage in passages + interjections:
        start = passage.start
        end = None if passage.end == math.inf else passage.end
        utterance = recording
        if (start, end) != (0, None):
            utterance = replace(recording, id=inner_id(recording.id, passage.speaker, start), start=start, end=end)
        utterances.append(_with_rows(utterance, _counted_from(start, _with_ends(passage.rows)), settings, report))
    return utterances


def with_tokens(utterance: Utterance, settings: CorpusSettings, report: ReadReport) -> Utterance:
    """Divides the text of a table's cell or a tier's interval into tokens. Such text has no labels or header."""
    if utterance.lines:
        return utterance
    return _with_rows(utterance, [Row(utterance.text)], settings, report)


def _with_rows(utterance: Utterance, rows: list[Row], settings: CorpusSettings, report: ReadReport) -> Utterance:
    lines = tokenised(rows, settings, report)
    text = " ".join(token for row in rows for token in row.words)
    speakers = {line.speaker for line in lines}
    speaker = speakers.pop() if len(speakers) == 1 else ""
    text_is_enough = len(lines) <= 1 and text.split() == [token for line in lines for token in line.tokens]
    return replace(
        utterance, text=text, speaker=speaker or utterance.speaker, lines=() if text_is_enough else tuple(lines)
    )


def _rows_of(text: str, name: str, settings: CorpusSettings, report: ReadReport) -> list[Row]:
    """Reads the rows in the format that the content shows, since Audacity's labels and FAVE's tables are .txt too."""
    if subtitles.fits(text):
        rows = subtitles.parse(text, name, settings, report)
    elif chat.fits(text):
        rows = chat.parse(text, report)
    elif table := tables.parse(text, name, settings, report):
        rows = with_speakers([row for row in table if row.words], settings, report)
    else:
        rows = plain.parse(text, settings, report)
    if not settings.verbatim:
        rows = [replace(row, text=_CHARACTER_NUMBER.sub(lambda code: html.unescape(code[0]), row.text)) for row in rows]
    rows = [row for row in rows if row.words]
    if any(row.start is not None for row in rows):
        report.note("times, taken as hints", Path(name).name)
    if any(row.speaker for row in rows):
        report.note(SPEAKERS, "transcripts")
        rows = [replace(row, speaker=row.speaker or _UNNAMED) for row in rows]
    return _in_order(rows, name, report, may_sort=not chat.fits(text))


def _in_order(rows: list[Row], name: str, report: ReadReport, may_sort: bool) -> list[Row]:
    """Sorts rows whose times jump far back, as in a table by speaker. Small steps back are only inexact times."""
    starts = [row.start for row in rows if row.start is not None]
    jumps = [later for earlier, later in itertools.pairwise(starts) if later < earlier - _OUT_OF_ORDER_SECONDS]
    if jumps and may_sort and len(starts) == len(rows):
        return sorted(rows, key=lambda row: row.start or 0)
    if jumps:
        cause = "its times run backwards, and its lines were kept in their order"
        report.guess(Path(name), cause, "correct the times or the order", [f"to {jumps[0]:g} s"])
    return rows


def _with_ends(rows: list[Row]) -> list[Row]:
    """Lets a row that has only a start last until the next row starts."""
    ended = []
    for row, later in itertools.zip_longest(rows, rows[1:], fillvalue=Row("")):
        is_point = row.start is not None and row.end is None and later.start is not None and row.start <= later.start
        ended.append(replace(row, end=later.start) if is_point else row)
    return ended


def _counted_from(start: float, rows: list[Row]) -> list[Row]:
    """Makes the rows' times count from their utterance's start, as a line's do."""

    def shifted(time: float | None) -> float | None:
        return None if time is None else round(time - start, 6)

    return [replace(row, start=shifted(row.start), end=shifted(row.end)) for row in rows] if start else rows
