"""What several corpus readers share."""

from collections.abc import Mapping
from pathlib import Path

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Utterance
from segtrain.storage.files import parse_number
from segtrain.storage.listing import Listing, last_part


def speaker_of(recording: str) -> str:
    """The folder that the recording lies in."""
    folder, _, _file_name = recording.rpartition("/")
    return folder


def inner_id(recording: str, speaker: str, start: float) -> str:
    """For an utterance inside a recording. It stays the same when others are added."""
    milliseconds = round(start * 1000)
    parts = [recording, speaker, f"{milliseconds:08d}"]
    return "_".join(filter(None, parts))


def from_row(row: Mapping[str, str], place: str, listing: Listing, folder: Path) -> Utterance | Skipped:
    """`row` holds a table's cells by role, `place` is its file and line, and `folder` is the table's."""
    if not row.get("audio") or "\0" in row["audio"]:
        return Skipped(last_part(place), f"{place}: it names no audio file; fill that in")
    audio = listing.locate(row["audio"], folder)
    recording = listing.id_of(audio)
    text = row.get("text", "")
    named_speaker = row.get("speaker", "")
    speaker = named_speaker or speaker_of(recording)

    is_whole_recording = not row.get("start") and not row.get("end")
    if is_whole_recording:
        return Utterance(id=recording, recording=recording, audio=audio, text=text, speaker=speaker)
    try:
        start, end = _start_and_end(row, place)
    except SegtrainError as error:
        return Skipped(last_part(place), str(error))
    utterance_id = row.get("id") or inner_id(recording, named_speaker, start)
    return Utterance(utterance_id, recording, audio, text, speaker, start, end)


def _start_and_end(row: Mapping[str, str], place: str) -> tuple[float, float | None]:
    """An end of None is the end of the recording."""
    start = _parse_seconds(row.get("start") or "0", place)
    if row.get("end"):
        return start, _parse_seconds(row["end"], place)
    if row.get("duration"):
        return start, start + _parse_seconds(row["duration"], place)
    return start, None


def _parse_seconds(field: str, place: str) -> float:
    """Also as minutes:seconds or hours:minutes:seconds."""
    parts = reversed(field.split(":", 2))
    unit_seconds = (1, 60, 3600)
    return sum(parse_number(part, place) * unit for part, unit in zip(parts, unit_seconds))
