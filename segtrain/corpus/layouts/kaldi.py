"""Kaldi data folders: wav.scp, text, and optionally segments, utt2spk and reco2file_and_channel. Ids are kept."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from segtrain.annotation.line_formats import parse_keyed
from segtrain.annotation.tracks import channel_numbers
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import last_part
from segtrain.base.read_report import SPEAKERS, TRANSCRIPTS
from segtrain.base.records import Utterance
from segtrain.base.storage.files import parse_number
from segtrain.corpus.layouts.files import CorpusFiles
from segtrain.corpus.layouts.speakers import speaker_from_name

_JOB_SPLIT = re.compile(r"(^|/)split\d+(utt)?/")  # Kaldi's copies for parallel jobs.
_UNTIL_THE_END = -1


def fits(files: CorpusFiles) -> bool:
    return bool(files.called("wav.scp"))


def read(files: CorpusFiles) -> Iterator[Utterance]:
    for name in files.called("wav.scp"):
        if not _JOB_SPLIT.search(name):
            yield from _read_data_folder(name, files)


def _read_data_folder(scp_name: str, files: CorpusFiles) -> Iterator[Utterance]:
    folder = scp_name.removesuffix(last_part(scp_name))
    files.report.note(TRANSCRIPTS, f"{folder}text")
    sources = _read_entries(scp_name, files)
    texts = _read_entries(f"{folder}text", files)
    segments = _read_entries(f"{folder}segments", files)
    speakers = _read_entries(f"{folder}utt2spk", files)
    recording_channels = _recording_channels(_read_entries(f"{folder}reco2file_and_channel", files))
    segment_channels = _segment_channels(segments)

    scp = files.root / scp_name
    for key in dict.fromkeys([*(segments or sources), *texts]):
        with files.skipping(key):
            # Without segments, each recording is one utterance.
            recording, start, end = _parse_segment(key, segments, scp) if segments else (key, 0, None)
            audio = _locate_audio(recording, sources, scp, files)
            if speaker := speakers.get(key):
                files.report.note(SPEAKERS, "utt2spk")
            else:
                speaker = speaker_from_name(audio, files.settings, files.report)
            channel = segment_channels.get(key) or recording_channels.get(recording)
            yield Utterance(key, recording, audio, texts.get(key, ""), speaker, start, end, channel=channel)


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


def _read_entries(name: str, files: CorpusFiles) -> dict[str, str]:
    path = files.root / name
    return parse_keyed(files.text(name, limits.TABLE_BYTES), str(path)) if path.is_file() else {}


def _parse_segment(key: str, segments: dict[str, str], scp: Path) -> tuple[str, float, float | None]:
    """An utterance's recording, start and end, which is None for the end of the recording."""
    path = scp.with_name("segments")
    fields = segments.get(key, "").split()
    if len(fields) < 3:
        raise SegtrainError(f"{path}: {key!r} needs a line `utterance recording start end`; add or correct it")
    start, end = (parse_number(field, f"{path}, {key}") for field in fields[1:3])
    return fields[0], start, None if end == _UNTIL_THE_END else end


def _locate_audio(recording: str, sources: dict[str, str], scp: Path, files: CorpusFiles) -> Path:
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
    return files.locate(source, scp.parent)
