"""Kaldi data folders: wav.scp, text, and optionally segments, utt2spk and reco2file_and_channel. Ids are kept."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from segtrain.annotation.line_formats import parse_keyed
from segtrain.annotation.tracks import channel_numbers
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import last_part
from segtrain.base.read_report import SPEAKERS, TRANSCRIPTS, ReadReport
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import parse_number, read_text
from segtrain.corpus.layouts.speakers import speaker_from_name
from segtrain.corpus.listing import Listing

_JOB_SPLIT = re.compile(r"(^|/)split\d+(utt)?/")  # Kaldi's copies for parallel jobs.
_UNTIL_THE_END = -1
_FILES = ("wav.scp", "text", "segments", "utt2spk", "reco2file_and_channel")


class _Segment(NamedTuple):
    recording: str
    start: float
    end: float | None
    """None for the end of the recording."""


def fits(listing: Listing, _settings: CorpusSettings) -> bool:
    return bool(listing.called("wav.scp"))


def read(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Utterance | Skipped]:
    for name in listing.called("wav.scp"):
        if not _JOB_SPLIT.search(name):
            folder_prefix = name.removesuffix(last_part(name))
            report.used_files.update([name, *(folder_prefix + file_name for file_name in _FILES)])
            report.note(TRANSCRIPTS, f"{folder_prefix}text")
            yield from _read_data_folder(listing.root / name, listing, settings, report)


def _read_data_folder(
    scp: Path, listing: Listing, settings: CorpusSettings, report: ReadReport
) -> Iterator[Utterance | Skipped]:
    segments_path = scp.with_name("segments")
    sources = _read_entries(scp, settings)
    texts = _read_entries(scp.with_name("text"), settings)
    segments = _read_entries(segments_path, settings)
    speakers = _read_entries(scp.with_name("utt2spk"), settings)
    recording_channels = _recording_channels(_read_entries(scp.with_name("reco2file_and_channel"), settings))
    segment_channels = _segment_channels(segments)

    # Without segments, each recording is one utterance.
    ids_with_audio = segments or sources
    for utterance_id in dict.fromkeys([*ids_with_audio, *texts]):
        try:
            if segments:
                segment = _parse_segment(utterance_id, segments, segments_path)
            else:
                segment = _Segment(recording=utterance_id, start=0, end=None)
            audio = _locate_audio(segment.recording, sources, scp, listing)
        except SegtrainError as error:
            yield Skipped(utterance_id, str(error))
            continue
        text = texts.get(utterance_id, "")
        if speaker := speakers.get(utterance_id):
            report.note(SPEAKERS, "utt2spk")
        else:
            speaker = speaker_from_name(audio, settings, report)
        channel = segment_channels.get(utterance_id) or recording_channels.get(segment.recording)
        yield Utterance(
            utterance_id, segment.recording, audio, text, speaker, segment.start, segment.end, channel=channel
        )


def _recording_channels(entries: dict[str, str]) -> dict[str, int]:
    """From `recording file side`. A lone side A is also what Kaldi advises where there are no sides."""
    sides = {recording: entry.split()[:2] for recording, entry in entries.items() if len(entry.split()) > 1}
    numbers = channel_numbers(side for _file, side in sides.values())
    files_with_sides = {file for file, side in sides.values() if numbers.get(side, 1) > 1}
    channels = {}
    for recording, (file, side) in sides.items():
        if file in files_with_sides and side in numbers:
            channels[recording] = numbers[side]
    return channels


def _segment_channels(segments: dict[str, str]) -> dict[str, int]:
    """From the field after the times, which Kaldi counts from 0. Only a file with 2 and without 0 counts from 1."""
    labels = {name: segment.split()[3] for name, segment in segments.items() if len(segment.split()) > 3}
    numbers = channel_numbers(labels.values(), first=1 if "2" in labels.values() else 0)
    return {name: numbers[label] for name, label in labels.items() if label in numbers}


def _read_entries(path: Path, settings: CorpusSettings) -> dict[str, str]:
    """Empty if the file is absent."""
    if not path.is_file():
        return {}
    text = read_text(path, limits.TABLE_BYTES, settings.encoding)
    return parse_keyed(text, str(path))


def _parse_segment(utterance_id: str, segments: dict[str, str], path: Path) -> _Segment:
    fields = segments.get(utterance_id, "").split()
    if len(fields) < 3:
        raise SegtrainError(f"{path}: {utterance_id!r} needs a line `utterance recording start end`; add or correct it")
    recording, start_field, end_field, *_ = fields
    place = f"{path}, {utterance_id}"
    start = parse_number(start_field, place)
    end = parse_number(end_field, place)
    return _Segment(recording, start, None if end == _UNTIL_THE_END else end)


def _locate_audio(recording: str, sources: dict[str, str], scp: Path, listing: Listing) -> Path:
    source = sources.get(recording)
    if not source:
        raise SegtrainError(f"{scp}: {recording!r} has no audio; add its line")
    if source.endswith("|") or source.startswith("|"):
        remedy = "run it yourself, save the output as a WAV file and list that"
        raise SegtrainError(f"{scp}: {recording!r} is a shell pipe, which is never executed; {remedy}")
    # Recipes give paths from their own folder, above data/<set>/.
    for folder in scp.parents[:3]:
        candidate = Path(os.path.normpath(folder / source))
        if os.path.isfile(candidate):  # noqa: PTH113 (pathlib raises on names that are too long)
            return candidate
    return listing.locate(source, scp.parent)
