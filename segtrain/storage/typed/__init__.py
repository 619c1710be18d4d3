"""Transcripts as people type them: from a text in any of the formats to the lines that are said."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Line, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.account import SPEAKERS, Account
from segtrain.storage.files import read_text
from segtrain.storage.tracks import inner_id
from segtrain.storage.typed import chat, plain, subtitles, turns
from segtrain.storage.typed.rows import Row
from segtrain.storage.typed.tokens import tokenised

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
_UNNAMED = "unnamed"
_OUT_OF_ORDER_SECONDS = 5
_ASIDE_ENDS_EARLIER_SECONDS = 2  # By more than the times may be off.
_ASIDE_MARGIN_SECONDS = 0.25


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


def lines_of(text: str, name: str, settings: CorpusSettings, account: Account) -> list[Line]:
    return tokenised(_rows_of(text, name, settings, account), settings, account)


def utterances_of(whole: Utterance, name: str, settings: CorpusSettings, account: Account) -> list[Utterance]:
    """`whole` spans the recording, and has its transcript as typed. It comes first, with what is said.

    What someone says during another's timed turn becomes an utterance of its own, since lines follow each other.
    """
    rows, asides = _without_asides(_rows_of(whole.text, name, settings, account))
    utterances = [_with_rows(whole, rows, settings, account)]
    for aside in asides:
        assert aside.start is not None and aside.end is not None
        start = round(max(0, aside.start - _ASIDE_MARGIN_SECONDS), 3)
        inner = replace(whole, id=inner_id(whole.id, aside.speaker, start), start=start)
        inner = replace(inner, end=round(aside.end + _ASIDE_MARGIN_SECONDS, 3))
        utterances.append(_with_rows(inner, [Row(aside.text, aside.speaker)], settings, account))
    return utterances


def with_tokens(utterance: Utterance, settings: CorpusSettings, account: Account) -> Utterance:
    """For the text of a table's cell or a tier's interval, which has no labels or header."""
    if utterance.lines:
        return utterance
    return _with_rows(utterance, [Row(utterance.text)], settings, account)


def _with_rows(utterance: Utterance, rows: list[Row], settings: CorpusSettings, account: Account) -> Utterance:
    lines = tokenised(rows, settings, account)
    text = " ".join(token for row in rows for token in row.chunks)
    speakers = {line.speaker for line in lines}
    speaker = speakers.pop() if len(speakers) == 1 else ""
    says_it_all = len(lines) <= 1 and text.split() == [token for line in lines for token in line.tokens]
    return replace(
        utterance, text=text, speaker=speaker or utterance.speaker, lines=() if says_it_all else tuple(lines)
    )


def _rows_of(text: str, name: str, settings: CorpusSettings, account: Account) -> list[Row]:
    """The format goes by the content, since Audacity's labels and FAVE's tables are .txt files too."""
    if subtitles.fits(text):
        rows = plain.with_speakers(subtitles.parse(text, name), settings, account)
    elif chat.fits(text):
        rows = chat.parse(text, account)
    elif table := turns.parse(text, name, settings, account):
        rows = table if any(row.speaker for row in table) else plain.with_speakers(table, settings, account)
    else:
        rows = plain.parse(text, name, settings, account)
    rows = [row for row in rows if row.chunks]
    if any(row.start is not None for row in rows):
        account.note("times, taken as hints", Path(name).name)
    if any(row.speaker for row in rows):
        account.note(SPEAKERS, "transcripts")
        rows = [replace(row, speaker=row.speaker or _UNNAMED) for row in rows]
    return _in_order(rows)


def _in_order(rows: list[Row]) -> list[Row]:
    """A table may list one speaker after another. Else the file's order counts, as times may be off."""
    starts = [row.start for row in rows if row.start is not None]
    jumps_back = any(later < earlier - _OUT_OF_ORDER_SECONDS for earlier, later in itertools.pairwise(starts))
    return sorted(rows, key=lambda row: row.start or 0) if jumps_back and len(starts) == len(rows) else rows


def _without_asides(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    in_turn: list[Row] = []
    asides = []
    for row in rows:
        if in_turn and _lies_within(row, in_turn[-1]):
            asides.append(row)
        else:
            in_turn.append(row)
    return in_turn, asides


def _lies_within(row: Row, turn: Row) -> bool:
    if row.start is None or row.end is None or turn.start is None or turn.end is None:
        return False
    return row.speaker != turn.speaker and turn.start <= row.start < row.end <= turn.end - _ASIDE_ENDS_EARLIER_SECONDS
