"""Turns the rows of a table or a manifest into utterances."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from segtrain.annotation.tracks import channel_numbers, channel_speaker
from segtrain.audio.reading.reader import duration_of
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import inner_id
from segtrain.base.read_report import SPEAKERS, TRANSCRIPTS, ReadReport
from segtrain.base.records import Utterance
from segtrain.base.storage.files import parse_number, read_text
from segtrain.corpus.layouts.files import CorpusFiles
from segtrain.corpus.layouts.speakers import speaker_from_name, speaker_of

_NO_VALUE = ("", "null", "none")
_ROUNDING_SECONDS = 0.1  # Also covers the padding of compressed audio.
_WHOLE_SECOND_ROUNDING = 0.5

Cells = dict[str, str]
"""A row's cells, by the roles of their columns."""


def read_rows(name: str, rows: Mapping[str, Cells | str], files: CorpusFiles) -> Iterator[Utterance]:
    """Reads the rows of the file `name`. For each place, `path:line`, they give the cells or else what is wrong."""
    path = files.root / name
    files.report.used_files.add(name)
    files.report.note(TRANSCRIPTS, name)
    good_rows = [cells for cells in rows.values() if not isinstance(cells, str)]
    channels = channel_numbers(cells.get("channel", "") for cells in good_rows)
    channels_by_audio = defaultdict(set)
    for row in good_rows:
        if channel := channels.get(row.get("channel", "")):
            channels_by_audio[row.get("audio")].add(channel)

    for place, cells in rows.items():
        with files.skipping(name + place.removeprefix(str(path))):
            if isinstance(cells, str):
                raise SegtrainError(f"{place}: {cells}")
            label = cells.get("channel", "")
            if label and label not in channels:
                files.report.note("not read as channels", repr(label))
            shares_audio = len(channels_by_audio.get(cells.get("audio"), ())) > 1
            yield _utterance(cells, place, channels.get(label), shares_audio, path.parent, files)


def _utterance(
    cells: Cells, place: str, channel: int | None, shares_audio: bool, folder: Path, files: CorpusFiles
) -> Utterance:
    """It `shares_audio` with rows of another channel, from which its id and speaker must then set it apart."""
    written = cells.get("audio")
    if not written or "\0" in written:
        raise SegtrainError(f"{place}: it names no audio file; fill that in")
    audio = files.locate(written, folder)
    recording = files.id_of(audio)
    side = channel_speaker(channel) if channel and shares_audio else ""
    is_clip = _is_cut_clip(cells, place, audio)
    if speaker := cells.get("speaker"):
        files.report.note(SPEAKERS, "their column")
    elif is_clip:  # Its folder names no speaker.
        speaker = speaker_from_name(audio, files.settings, files.report)
    elif side:
        files.report.note(SPEAKERS, "channels")
        speaker = f"{speaker_from_name(audio, files.settings, files.report)} {side}".strip()
    else:
        speaker = speaker_of(recording, audio, files.settings, files.report)
    text, language = _text(cells, place, folder, files), cells.get("language", "")
    parent = Utterance(recording, recording, audio, text, speaker, channel=channel, language=language)

    own_id = cells.get("id")
    extent = None if is_clip else _extent(cells, place, audio, files.report)
    if extent is None and not side:
        if own_id and own_id != recording:
            files.report.note("ids not used, as a whole recording goes by its path", repr(own_id))
        return parent
    start, end = extent or (0, None)
    return replace(parent, id=own_id or inner_id(recording, cells.get("speaker") or side, start), start=start, end=end)


def _is_cut_clip(cells: Cells, place: str, audio: Path) -> bool:
    """Whether the row's times tell where its audio was cut from another recording, as those of a training set do."""
    if cells.get("source", cells["audio"]) == cells["audio"]:
        return False
    start, end = _seconds(cells.get("start", ""), place), _seconds(cells.get("end", ""), place)
    if start is None or end is None:
        return False
    with suppress(SegtrainError):  # It is reported where the samples are read.
        return abs(duration_of(audio) - (end - start)) <= _ROUNDING_SECONDS
    return False


def _text(cells: Cells, place: str, folder: Path, files: CorpusFiles) -> str:
    """In NeMo's order of preference."""
    if cells.get("text") or not cells.get("text_file"):
        return cells.get("text", cells.get("normalised_text", ""))
    path = files.locate_text(cells["text_file"], folder)
    if path is None:
        raise SegtrainError(f"{place}: its text file {cells['text_file']!r} does not exist; correct the path")
    files.report.used_files.add(files.name_of(path))
    return read_text(path, limits.TRANSCRIPT_BYTES, files.settings.encoding)


def _extent(cells: Cells, place: str, audio: Path, report: ReadReport) -> tuple[float, float | None] | None:
    """None for the whole recording. An end of None is the end of the recording."""
    start = _seconds(cells.get("start", ""), place)
    end = _seconds(cells.get("end", ""), place)
    if end is not None:
        return start or 0, end
    if start is None:
        return _opening(cells.get("duration", ""), audio, report)
    duration = _seconds(cells.get("duration", ""), place)
    # NeMo reads to the end unless the duration is positive.
    return start, start + duration if duration and duration > 0 else None


def _opening(cell: str, audio: Path, report: ReadReport) -> tuple[float, float] | None:
    """A duration alone selects the start of a recording, unless it merely states the recording's length."""
    try:
        duration = _seconds(cell, place="")
    except SegtrainError:
        report.note("not read as durations", repr(cell))
        return None
    if not duration or duration < 0:
        return None
    with suppress(SegtrainError):  # It is reported where the samples are read.
        if duration_of(audio) - duration > (_WHOLE_SECOND_ROUNDING if duration.is_integer() else _ROUNDING_SECONDS):
            report.note("read only as far as their duration", audio.name)
            return 0, duration
    return None


def _seconds(cell: str, place: str) -> float | None:
    """Also as minutes:seconds or hours:minutes:seconds."""
    if cell.lower() in _NO_VALUE:
        return None
    parts = reversed(cell.split(":", 2))
    unit_seconds = (1, 60, 3600)
    return sum(parse_number(part, place) * unit for part, unit in zip(parts, unit_seconds))
