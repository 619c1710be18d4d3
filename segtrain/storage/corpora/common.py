"""What several corpus readers share."""

from collections.abc import Mapping
from pathlib import Path

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Utterance
from segtrain.storage.files import parse_number
from segtrain.storage.listing import Listing


def speaker_of(recording: str) -> str:
    return recording.rpartition("/")[0]


def inner_id(recording: str, speaker: str, start: float) -> str:
    """For an utterance inside a recording. It stays the same when others are added."""
    return "_".join(filter(None, [recording, speaker, f"{round(start * 1000):08d}"]))


def from_row(row: Mapping[str, str], place: str, listing: Listing, folder: Path) -> Utterance | Skipped:
    """`row` holds a table's cells by role."""
    if not row.get("audio") or "\0" in row["audio"]:
        return Skipped(place.rpartition("/")[2], f"{place}: it names no audio file; fill that in")
    audio = listing.locate(row["audio"], folder)
    recording = listing.id_of(audio)
    text, speaker = row.get("text", ""), row.get("speaker", "")
    if not row.get("start") and not row.get("end"):
        return Utterance(recording, recording, audio, text, speaker or speaker_of(recording))
    try:
        start = _seconds(row.get("start") or "0", place)
        end = _seconds(row["end"], place) if row.get("end") else None
        if end is None and row.get("duration"):
            end = start + _seconds(row["duration"], place)
    except SegtrainError as error:
        return Skipped(place.rpartition("/")[2], str(error))
    name = row.get("id") or inner_id(recording, speaker, start)
    return Utterance(name, recording, audio, text, speaker or speaker_of(recording), start, end)


def _seconds(field: str, place: str) -> float:
    """Also as minutes:seconds or hours:minutes:seconds."""
    parts = field.split(":", 2)[::-1]
    return sum(parse_number(part, place) * 60**power for power, part in enumerate(parts))
