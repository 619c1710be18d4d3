"""Transcripts as people type them: from a text in any of the formats to the lines that are said."""

import html
import itertools
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import inner_id
from segtrain.base.read_report import SPEAKERS, ReadReport
from segtrain.base.records import Line, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import read_text
from segtrain.text.tokens import is_event
from segtrain.text.transcripts import chat, header, overlaps, plain, subtitles, tables
from segtrain.text.transcripts.rows import Row
from segtrain.text.transcripts.speakers import with_speakers
from segtrain.text.transcripts.tokenising import tokenised

TIMED_SUFFIXES = (".srt", ".vtt", ".cha")
TABLE_SUFFIXES = (".tsv", ".csv")

_WAYS_OUT = {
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
_ENCLOSED_WORD = re.compile(r"(?<!\S)[(#*]([^\W\d_]{2,})[)#*](?![\w*])")
_HEADING = re.compile(r"#+ +\w")
_FEWEST_FOR_A_HABIT = 3
_UNNAMED = "unnamed"
_OUT_OF_ORDER_SECONDS = 5


def why_unreadable(name: str) -> str | None:
    """What the file is by its name, and the way out, if transcripts of that format are not read."""
    return next((way_out for suffixes, way_out in _WAYS_OUT.items() if name.lower().endswith(suffixes)), None)


def read_transcript(path: Path, encoding: str | None) -> str:
    if way_out := why_unreadable(path.name):
        raise SegtrainError(f"{path}: it is {way_out}")
    text = read_text(path, limits.TRANSCRIPT_BYTES, encoding)
    if _MARKUP.match(text):
        raise SegtrainError(f"{path}: it holds RTF, XML or HTML; save what is said as plain text")
    if _TOOLBOX.search(text):
        raise SegtrainError(f"{path}: it is a Toolbox file; import it into ELAN, and save it as .eaf")
    return text


def lines_of(text: str, name: str, settings: CorpusSettings, report: ReadReport) -> list[Line]:
    return tokenised(_with_ends(_rows_of(text, name, settings, report)), settings, report)


def utterances_of(whole: Utterance, name: str, settings: CorpusSettings, report: ReadReport) -> list[Utterance]:
    """`whole` spans the recording, and has its transcript as typed. It stays whole unless timed turns overlap."""
    rows, asides = overlaps.without_asides(_rows_of(whole.text, name, settings, report))
    passages = [overlaps.Passage(rows, 0, None)] if whole.words else overlaps.passages_of(rows)
    if len(passages) > 1:
        report.note("overlapping turns, each aligned within its times", Path(name).name)
    utterances = []
    for rows, start, end, speaker in passages + asides:
        utterance = whole
        if (start, end) != (0, None):
            utterance = replace(whole, id=inner_id(whole.id, speaker, start), start=start, end=end)
        utterances.append(_with_rows(utterance, _from(start, _with_ends(rows)), settings, report))
    return utterances


def with_tokens(utterance: Utterance, settings: CorpusSettings, report: ReadReport) -> Utterance:
    """For the text of a table's cell or a tier's interval, which has no labels or header."""
    if utterance.lines:
        return utterance
    return _with_rows(utterance, [Row(utterance.text)], settings, report)


def _with_rows(utterance: Utterance, rows: list[Row], settings: CorpusSettings, report: ReadReport) -> Utterance:
    lines = tokenised(rows, settings, report)
    text = " ".join(token for row in rows for token in row.words)
    speakers = {line.speaker for line in lines}
    speaker = speakers.pop() if len(speakers) == 1 else ""
    says_it_all = len(lines) <= 1 and text.split() == [token for line in lines for token in line.tokens]
    return replace(
        utterance, text=text, speaker=speaker or utterance.speaker, lines=() if says_it_all else tuple(lines)
    )


def _rows_of(text: str, name: str, settings: CorpusSettings, report: ReadReport) -> list[Row]:
    """The format goes by the content, since Audacity's labels and FAVE's tables are .txt files too."""
    if subtitles.fits(text):
        rows = subtitles.parse(text, name, settings, report)
    elif chat.fits(text):
        rows = chat.parse(text, report)
    elif table := tables.parse(text, name, settings, report):
        rows = with_speakers([row for row in table if row.words], name, settings, report)
    else:
        rows = plain.parse(text, name, settings, report)
    if not settings.verbatim:
        rows = [replace(row, text=_CHARACTER_NUMBER.sub(lambda code: html.unescape(code[0]), row.text)) for row in rows]
        _doubt_comments(rows, name, report)
    rows = [row for row in rows if row.words]
    if any(row.start is not None for row in rows):
        report.note("times, taken as hints", Path(name).name)
    if any(row.speaker for row in rows):
        report.note(SPEAKERS, "transcripts")
        rows = [replace(row, speaker=row.speaker or _UNNAMED) for row in rows]
    if not settings.verbatim and header.may_end_with_footer(rows):
        cause = "its last line was read as speech, but may be a footer"
        report.guess(Path(name), cause, "if it is not said, remove it", [repr(rows[-1].text.strip())])
    return _in_order(rows, name, report, may_sort=not chat.fits(text))


def _doubt_comments(rows: list[Row], name: str, report: ReadReport) -> None:
    """A word that recurs and is always enclosed, as `(lacht)` is, is likely a transcriber's. So is a `# heading`."""
    text = " ".join(row.text for row in rows)
    enclosed = Counter(match[0] for match in _ENCLOSED_WORD.finditer(text) if not is_event(match[0]))
    recurring = [word for word, count in enclosed.items() if count >= _FEWEST_FOR_A_HABIT]
    said = set(re.findall(r"\w+", _ENCLOSED_WORD.sub(" ", text))) if recurring else set()
    headings = [row.text.strip() for row in rows if row.start is None and _HEADING.match(row.text)]
    if unsure := [word for word in recurring if word[1:-1] not in said] + headings:
        cause = "some words were read as speech, but may be comments"
        report.guess(Path(name), cause, "if they are not said, put them in square brackets", map(repr, unsure))


def _in_order(rows: list[Row], name: str, report: ReadReport, may_sort: bool) -> list[Row]:
    """A table may list one speaker after another. Else the file's order counts, as times may be off."""
    starts = [row.start for row in rows if row.start is not None]
    jumps = [later for earlier, later in itertools.pairwise(starts) if later < earlier - _OUT_OF_ORDER_SECONDS]
    if jumps and may_sort and len(starts) == len(rows):
        return sorted(rows, key=lambda row: row.start or 0)
    if jumps:
        cause = "its times run backwards, and its lines were kept in their order"
        report.guess(Path(name), cause, "correct the times or the order", [f"to {jumps[0]:g} s"])
    return rows


def _with_ends(rows: list[Row]) -> list[Row]:
    """A row with only a start lasts until the next one's."""
    ended = []
    for row, later in itertools.zip_longest(rows, rows[1:], fillvalue=Row("")):
        is_point = row.start is not None and row.end is None and later.start is not None and row.start <= later.start
        ended.append(replace(row, end=later.start) if is_point else row)
    return ended


def _from(start: float, rows: list[Row]) -> list[Row]:
    """A line's times count from its utterance's start."""

    def shifted(time: float | None) -> float | None:
        return None if time is None else round(time - start, 6)

    return [replace(row, start=shifted(row.start), end=shifted(row.end)) for row in rows] if start else rows
