"""How new results join an alignment folder: a source replaces its own, and other sources' and all edits stay."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from segtrain.base.errors import DamagedError, SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped
from segtrain.base.wording import counted, first_few
from segtrain.storage.alignments import writers
from segtrain.storage.alignments.reader import StoredAlignment, StoredRecording, is_alignment
from segtrain.storage.alignments.records import Aligned, SkippedRecord, UtteranceRecord
from segtrain.storage.alignments.writers.base import Destination, Recording
from segtrain.storage.checksums import audio_checksum
from segtrain.storage.folder import REPORT, OutputFolder
from segtrain.storage.formats.lines import comparable_id

Result = Sequence[Aligned] | Skipped
"""One recording's utterances, or one skipped input."""


class AudioFile(NamedTuple):
    path: Path
    known_checksum: str | None = None
    """From when its frames were stored. Without one, the file is read if the need arises."""

    def checksum(self) -> str:
        return audio_checksum(self.path) if self.known_checksum is None else self.known_checksum


class Update:
    def __init__(
        self, folder: OutputFolder, source: Path, requested: Iterable[str], progress: Progress, retrains: bool = False
    ) -> None:
        """`requested` names further writers. A model that `retrains` also replaces its predecessor's results."""
        self.path = folder.path
        self._folder = folder
        self._source = str(source.resolve())
        self._progress = progress
        self._earlier: StoredAlignment | None = None
        self._damage = ""
        try:
            self._earlier = StoredAlignment(folder.path) if is_alignment(folder.path) else None
            earlier_sources = {record.source for record in self._earlier_records()}
        except DamagedError as error:
            self._earlier = None
            self._damage, _, _ = str(error).partition(";")
            earlier_sources = set()

        self._first_source = self._earlier.manifest.corpus if self._earlier else self._source
        self._replaced = {other for other in earlier_sources if Path(other).resolve() == source.resolve()}
        if retrains:
            self._replaced.add(self._first_source)
            self._first_source = self._source
        self._requested = set(requested)
        if earlier_sources - self._replaced:
            self._requested |= writers.requested_before(folder)

        self._written: set[str] = set()
        self._edited: list[str] = []
        self._outranked: list[str] = []
        self._kept_count = 0

    @property
    def replaces_results(self) -> bool:
        return self._earlier is not None

    def _earlier_records(self) -> Iterator[UtteranceRecord]:
        return self._earlier.unedited_utterances() if self._earlier else iter(())

    def check(self, recordings: Mapping[str, AudioFile]) -> None:
        """Refuses, before any work is done, if these recordings' results would cost the user something."""
        self._require_distinct_files(recordings)
        without_edits = set(recordings)
        for earlier in self._earlier.recordings() if self._earlier else ():
            if earlier.name in recordings:
                self._require_same_audio(earlier, recordings[earlier.name])
            if earlier.textgrid:
                without_edits.discard(earlier.name)
        writers.claim(self._folder, sorted(without_edits), self._requested)

    def _require_distinct_files(self, recordings: Iterable[str]) -> None:
        if not self._folder.ignores_case():
            return
        staying = (record.recording for record in self._earlier_records() if record.source not in self._replaced)
        by_file: dict[str, str] = {}
        for name in (*staying, *recordings):
            other = by_file.setdefault(comparable_id(name).casefold(), name)
            if other != name:
                cause = f"this disk cannot tell the TextGrids of {other!r} and {name!r} apart"
                raise SegtrainError(f"{self.path}: {cause}; rename one of these recordings")

    def _require_same_audio(self, earlier: StoredRecording, audio: AudioFile) -> None:
        record = earlier.unedited[0]
        is_same_file = Path(record.audio).resolve() == audio.path.resolve()
        is_replaceable = is_same_file or all(other.source in self._replaced for other in earlier.unedited)
        if is_replaceable and not earlier.textgrid:
            return
        if record.audio_checksum and audio.checksum():
            is_same_audio = record.audio_checksum == audio.checksum()
        else:
            is_same_audio = is_replaceable or not Path(record.audio).exists()
        if is_same_audio:
            return
        if is_replaceable and earlier.textgrid:
            cause = f"you edited it for other audio than {audio.path} now holds"
            remedy = "move it away, and put it back afterwards if its times still fit"
            raise SegtrainError(f"{earlier.textgrid.path}: {cause}; {remedy}")
        cause = f"its recording {earlier.name!r} is {record.audio}, and {audio.path} would replace it"
        raise SegtrainError(f"{self._folder.path}: {cause}; rename the new file, or choose another -o")

    def write(self, results: Iterable[Result], unit_tier: str, encoding: str) -> None:
        """The skipped inputs come last. Nothing changes unless all is written."""
        destination = Destination(self._folder, unit_tier, encoding, self._progress)
        with self._folder.together():
            writers.write_alignment(destination, self._merged(results), self._requested, self._first_source)
            if not self._damage:  # Then nothing says which files are another source's.
                self._folder.remove(*writers.every_output())
            self._folder.remove(REPORT)
        self._tell_what_stayed()

    def _merged(self, results: Iterable[Result]) -> Iterator[Recording | SkippedRecord]:
        skipped = []
        for result in results:
            if isinstance(result, Skipped):
                skipped.append(SkippedRecord(result.id, result.reason, self._source))
            else:
                yield self._with_earlier([replace(aligned, source=self._source) for aligned in result])

        kept_ids: set[str] = set()
        for recording in self._kept_recordings():
            kept_ids.update(aligned.utterance.id for aligned in recording.utterances)
            yield recording
        for record in skipped:
            yield replace(record, id=f"{record.id} (again)") if record.id in kept_ids else record
        settled_ids = self._written | {record.id for record in skipped}
        for record in self._earlier.skipped() if self._earlier else ():
            is_own = record.source == self._source or record.source in self._replaced
            if not is_own and record.id not in settled_ids:
                yield record

    def _with_earlier(self, new: list[Aligned]) -> Recording:
        """The new utterances of one recording, and those that were there and must stay."""
        name = new[0].utterance.recording
        self._written.add(name)
        earlier = self._earlier.recording(name) if self._earlier else None
        if earlier is None:
            return Recording(new)

        by_id = {aligned.utterance.id: aligned for aligned in new}
        for old in earlier.as_aligned():
            same = by_id.get(old.utterance.id)
            if old.unedited and same:
                by_id[old.utterance.id] = self._with_edits(same, old)
            elif old.unedited:
                for rival in [aligned for aligned in by_id.values() if _overlap(aligned, old) and aligned in new]:
                    self._outranked.append(rival.utterance.id)
                    del by_id[rival.utterance.id]
                by_id[old.utterance.id] = old
            elif not same and old.source not in self._replaced and not any(_overlap(old, other) for other in new):
                by_id[old.utterance.id] = old
        if earlier.is_edited:
            self._edited.append(name)
        return Recording(sorted(by_id.values(), key=lambda aligned: aligned.utterance.start), earlier)

    def _with_edits(self, new: Aligned, old: Aligned) -> Aligned:
        earlier_texts = [
            [word.label for word in alignment.words] for alignment in (old.alignment, old.unedited or old.alignment)
        ]
        if new.utterance.tokens not in earlier_texts:
            self._outranked.append(new.utterance.id)
        return replace(new, alignment=old.alignment, unedited=old.unedited)

    def _kept_recordings(self) -> Iterator[Recording]:
        for earlier in self._earlier.recordings() if self._earlier else ():
            if earlier.name in self._written:
                continue
            is_of_other_source = any(record.source not in self._replaced for record in earlier.unedited)
            if is_of_other_source:
                self._kept_count += 1
            elif earlier.textgrid:
                self._edited.append(earlier.name)
            else:
                continue
            yield Recording(earlier.as_aligned(), earlier, is_kept=True)

    def _tell_what_stayed(self) -> None:
        if self._damage:
            self._progress.warn(f"{self._damage}, so the lists now hold only this command's results")
        if self._kept_count:
            self._progress.note(f"Kept: {counted(self._kept_count, 'recording')} that other commands aligned there")
        if self._edited:
            remedy = "delete a TextGrid to have it aligned anew"
            self._progress.note(f"Kept: your edits to {first_few(self._edited)}; {remedy}")
        if self._outranked:
            cause = "your edited times stand in their place"
            remedy = "change the words in the TextGrid too, or move it away"
            self._progress.warn(f"the new transcripts of {first_few(self._outranked)} are not used: {cause}; {remedy}")


def _overlap(first: Aligned, second: Aligned) -> bool:
    """Whether they share most of the shorter one's time."""
    start = max(first.utterance.start, second.utterance.start)
    end = min(first.utterance.start + first.sound.seconds, second.utterance.start + second.sound.seconds)
    return end - start > min(first.sound.seconds, second.sound.seconds) / 2
