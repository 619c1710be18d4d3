"""The folder that `transcribe` writes. A source replaces its own transcripts, and other sources' stay."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from segtrain.annotation.line_formats import format_transcript, parse_keyed
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Utterance
from segtrain.base.storage.checksums import audio_checksum
from segtrain.base.storage.files import read_text
from segtrain.base.storage.folder import SKIPPED, OutputFolder, save_skipped
from segtrain.base.storage.manifests import read_manifest, to_manifest

FORMAT = 2
TRANSCRIPTS = "transcripts.txt"
MANIFEST = "transcripts.json"

_REMEDY = "delete it, and transcribe again"


@dataclass
class _Entry:
    source: str
    """The corpus or file that the command was given."""
    audio: str = ""
    audio_checksum: str = ""
    text: str = ""
    reason: str = ""
    """Why it was skipped, if it was."""


@dataclass
class _Manifest:
    format: int
    entries: dict[str, _Entry]


class TranscriptFolder:
    def __init__(self, folder: OutputFolder, source: Path, utterances: Sequence[Utterance]) -> None:
        """Refuses if one of the source's utterances has the id of other audio from another source."""
        folder.claim([MANIFEST, TRANSCRIPTS, SKIPPED])
        self._folder = folder
        self._source = str(source.resolve())
        earlier = self._earlier_entries()
        self.replaces_results = bool(earlier)
        self._others = {name: entry for name, entry in earlier.items() if entry.source != self._source}
        for utterance in utterances:
            other = self._others.get(utterance.id)
            if other is None or not other.audio or Path(other.audio).resolve() == utterance.audio.resolve():
                continue
            if other.audio_checksum != audio_checksum(utterance.audio):
                cause = f"its transcript {utterance.id!r} is of {other.audio}, and {utterance.audio} would replace it"
                raise SegtrainError(f"{folder.path}: {cause}; rename the new file, or choose another -o")

    def _earlier_entries(self) -> dict[str, _Entry]:
        path = self._folder.path
        if not (path / TRANSCRIPTS).is_file():
            return {}
        if (path / MANIFEST).is_file():
            return read_manifest(_Manifest, path / MANIFEST, FORMAT, _REMEDY).entries
        # Format version 1 has no manifest, so nothing says where its lines came from.
        lines = parse_keyed(read_text(path / TRANSCRIPTS, limits.TABLE_BYTES, None), str(path / TRANSCRIPTS))
        return {unquote(name): _Entry(source="", text=text) for name, text in lines.items()}

    def write(self, transcribed: Sequence[Utterance], skipped: Sequence[Skipped]) -> None:
        entries = dict(self._others)
        for item in skipped:
            is_transcribed = item.id in entries and not entries[item.id].reason
            entries[f"{item.id} (again)" if is_transcribed else item.id] = _Entry(self._source, reason=item.reason)
        for utterance in transcribed:
            checksum = audio_checksum(utterance.audio)
            entries[utterance.id] = _Entry(self._source, str(utterance.audio), checksum, utterance.text)

        lines = [format_transcript(name, entry.text) for name, entry in entries.items() if not entry.reason]
        with self._folder.together():
            self._folder.write(TRANSCRIPTS, "".join(lines))
            save_skipped(self._folder, [Skipped(name, entry.reason) for name, entry in entries.items() if entry.reason])
            self._folder.write(MANIFEST, to_manifest(_Manifest(FORMAT, entries)))
