"""Turns the rows of a table or a manifest into utterances."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from segtrain.annotation.tracks import channel_numbers, channel_speaker
from segtrain.audio.reading import duration_of
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import inner_id, last_part
from segtrain.base.read_report import SPEAKERS, TRANSCRIPTS, ReadReport
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import parse_number, read_text
from segtrain.corpus.layouts.speakers import speaker_from_name, speaker_of
from segtrain.corpus.listing import Listing

_NO_VALUE = ("", "null", "none")
_ROUNDING_SECONDS = 0.1  # Also covers the padding of compressed audio.
_WHOLE_SECOND_ROUNDING = 0.5


class Row(NamedTuple):
    """A row of a table or a manifest."""

    place: str
    """Its file and line."""
    cells: Mapping[str, str]
    """By role."""


class RowReader:
    """Turns the rows of one file in the listing into utterances."""

    def __init__(self, name: str, listing: Listing, settings: CorpusSettings, report: ReadReport) -> None:
        self._name = name
        self._folder = (listing.root / name).parent
        self._listing = listing
        self._settings = settings
        self._report = report

    def read(self, rows: Sequence[Row | Skipped]) -> Iterator[Utterance | Skipped]:
        self._report.used_files.add(self._name)
        self._report.note(TRANSCRIPTS, self._name)
        good_rows = [row for row in rows if isinstance(row, Row)]
        channels = channel_numbers(row.cells.get("channel", "") for row in good_rows)
        channels_by_audio = defaultdict(set)
        for _place, cells in good_rows:
            if channel := channels.get(cells.get("channel", "")):
                channels_by_audio[cells.get("audio")].add(channel)

        for row in rows:
            if isinstance(row, Skipped):
                yield row
                continue
            label = row.cells.get("channel", "")
            if label and label not in channels:
                self._report.note("not read as channels", repr(label))
            shares_audio = len(channels_by_audio.get(row.cells.get("audio"), ())) > 1
            try:
                yield self._utterance(row, channels.get(label), shares_audio)
            except SegtrainError as error:
                yield Skipped(last_part(row.place), str(error))

    def _utterance(self, row: Row, channel: int | None, shares_audio: bool) -> Utterance:
        """It `shares_audio` with rows of another channel, from which its id and speaker must then set it apart."""
        written = row.cells.get("audio")
        if not written or "\0" in written:
            raise SegtrainError(f"{row.place}: it names no audio file; fill that in")
        audio = self._listing.locate(written, self._folder)
        recording = self._listing.id_of(audio)
        side = channel_speaker(channel) if channel and shares_audio else ""
        named_speaker = row.cells.get("speaker", "")
        speaker = self._speaker(named_speaker, side, recording, audio)
        parent = Utterance(recording, recording, audio, self._text(row), speaker, channel=channel)

        own_id = row.cells.get("id", "")
        extent = self._extent(row, audio)
        if extent is None and not side:
            if own_id and own_id != recording:
                self._report.note("ids not used, as a whole recording goes by its path", repr(own_id))
            return parent
        start, end = extent or (0, None)
        return replace(parent, id=own_id or inner_id(recording, named_speaker or side, start), start=start, end=end)

    def _speaker(self, named_speaker: str, side: str, recording: str, audio: Path) -> str:
        if named_speaker:
            self._report.note(SPEAKERS, "their column")
            return named_speaker
        if side:
            self._report.note(SPEAKERS, "channels")
            return f"{speaker_from_name(audio, self._settings, self._report)} {side}".strip()
        return speaker_of(recording, audio, self._settings, self._report)

    def _text(self, row: Row) -> str:
        """In NeMo's order of preference."""
        if row.cells.get("text") or not row.cells.get("text_file"):
            return row.cells.get("text", row.cells.get("normalised_text", ""))
        written = row.cells["text_file"]
        path = self._listing.locate_text(written, self._folder)
        if path is None:
            raise SegtrainError(f"{row.place}: its text file {written!r} does not exist; correct the path")
        self._report.used_files.add(self._listing.name_of(path))
        return read_text(path, limits.TRANSCRIPT_BYTES, self._settings.encoding)

    def _extent(self, row: Row, audio: Path) -> tuple[float, float | None] | None:
        """None for the whole recording. An end of None is the end of the recording."""
        start = _seconds_in(row, "start")
        end = _seconds_in(row, "end")
        if end is not None:
            return start or 0, end
        if start is None:
            return self._opening(row, audio)
        duration = _seconds_in(row, "duration")
        # NeMo reads to the end unless the duration is positive.
        return start, start + duration if duration and duration > 0 else None

    def _opening(self, row: Row, audio: Path) -> tuple[float, float] | None:
        """A duration alone selects the start of a recording, unless it merely states the recording's length."""
        try:
            duration = _seconds_in(row, "duration")
        except SegtrainError:
            self._report.note("not read as durations", repr(row.cells["duration"]))
            return None
        if not duration or duration < 0:
            return None
        try:
            missing_seconds = duration_of(audio) - duration
        except SegtrainError:  # It is reported where the samples are read.
            return None
        if missing_seconds <= (_WHOLE_SECOND_ROUNDING if duration.is_integer() else _ROUNDING_SECONDS):
            return None
        self._report.note("read only as far as their duration", audio.name)
        return 0, duration


def _seconds_in(row: Row, role: str) -> float | None:
    """Also as minutes:seconds or hours:minutes:seconds."""
    field = row.cells.get(role, "")
    if field.lower() in _NO_VALUE:
        return None
    parts = reversed(field.split(":", 2))
    unit_seconds = (1, 60, 3600)
    return sum(parse_number(part, row.place) * unit for part, unit in zip(parts, unit_seconds))
