"""Writes new results into an alignment folder. A source replaces its own; other sources' and all edits stay."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from segtrain.alignments import layout, writers
from segtrain.alignments.edits.carrying_over import merge, with_borrowed
from segtrain.alignments.edits.mismatches import as_reviewed
from segtrain.alignments.edits.reader import EditReader, StoredRecording
from segtrain.alignments.reader import StoredAlignment, is_alignment
from segtrain.alignments.records import ALIGN, SkippedRecord
from segtrain.alignments.rewriting import Maker, Rewrite
from segtrain.alignments.word_times import Reviewed
from segtrain.alignments.writers.base import Recording
from segtrain.alignments.writers.textgrids import TextGridWriter
from segtrain.base.alignment import Alignment
from segtrain.base.errors import DamagedError, SegtrainError
from segtrain.base.formatting import counted, first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.checksums import audio_checksum
from segtrain.base.storage.folder import REPORT, OutputFolder, require_none_skipped
from segtrain.base.untranscribed import long_ones
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.layouts import Corpus, nothing_usable

Result = Recording | Skipped
"""What one input has given: its utterance or its lines, or the reason why it has none."""

_Audio = tuple[Path, str | None]
"""A recording's file, and its checksum if a dataset has stored that. Otherwise the file is read if the need arises."""


class OtherOriginError(SegtrainError):
    """The folder holds another command's times, which guessed words would replace or be mixed with."""


class Update:
    """One command's writing to an alignment folder. Make it before the work, and call `write` with the results.

    Making it refuses if the source's results would cost the user something.
    """

    def __init__(
        self,
        folder: OutputFolder,
        source: Corpus | StoredDataset,
        requested: Iterable[str],
        progress: Progress,
        origin: str,
        model: Path | None = None,
        text: Mapping[str, object] | None = None,
        spelling: Mapping[str, str] | None = None,
    ) -> None:
        """`requested` names further writers. A training's dataset also replaces the previous training's results."""
        audio: dict[str, _Audio]
        if isinstance(source, Corpus):
            self._corpus, self.skipped = source.path, source.skipped
            audio = {one.recording: (one.audio, None) for one in source.utterances}
        else:
            self._corpus, self.skipped = Path(source.manifest.corpus), source.manifest.skipped
            audio = {one.recording: (one.audio, sound.checksum) for one, sound in source.records()}
        self.folder = folder
        self._maker = Maker(origin, str(model.resolve()) if model else "", dict(text or {}), dict(spelling or {}))
        self._source = str(self._corpus.resolve())
        self._progress = progress
        self._earlier: StoredAlignment | None = None
        self._damage = ""
        try:
            self._earlier = StoredAlignment(folder.path) if is_alignment(folder.path) else None
            earlier_sources = {record.source for record in self._earlier.outlines()} if self._earlier else set()
        except DamagedError as error:
            self._earlier = None
            self._damage, _, _ = str(error).partition(";")
            earlier_sources = set()
        has_textgrids = folder.has_written(layout.MANIFEST) and folder.holds(*TextGridWriter.own_files())
        if has_textgrids and not is_alignment(folder.path):
            self._damage = f"{folder.path / layout.MANIFEST}: it has gone"
        self._edits = self._earlier.edits if self._earlier else EditReader(folder.path)

        earlier_origin = self._earlier.manifest.origin if self._earlier else origin
        if isinstance(source, Corpus) and origin not in (ALIGN, earlier_origin):
            cause = f"it holds word times from segtrain {earlier_origin}"
            raise OtherOriginError(f"{folder.path}: {cause}; choose another -o")
        self._first_source = self._earlier.manifest.corpus if self._earlier else self._source
        self._replaced = {other for other in earlier_sources if Path(other).resolve() == Path(self._source)}
        if isinstance(source, StoredDataset):
            self._replaced.add(self._first_source)
            self._first_source = self._source
        requested = set(requested)
        if earlier_sources - self._replaced:
            requested |= writers.requested_before(folder)
        self._no_longer_requested = writers.requested_before(folder) - requested
        self._rewrite = self._checked(audio, requested)

        self.replaces_results = self._earlier is not None
        self.borrowed: Mapping[str, Reviewed] = {}
        """By recording: another folder's edits, which become edits here unless it has its own."""
        self.counts = AlignmentCounts()
        """Of the recordings that were aligned now."""
        self._written: dict[str, str] = {}
        """Their audio's checksums."""
        self._removed: list[str] = []
        self._edited: list[str] = []
        self._outranked: list[str] = []
        self._untranscribed: list[str] = []
        self._kept_count = 0

    def _checked(self, recordings: Mapping[str, _Audio], requested: set[str]) -> Rewrite:
        if self.folder.ignores_case():
            self._require_distinct_files(recordings)
        without_edits = set(recordings)
        names = {comparable_id(name): name for name in recordings}
        for earlier in self._earlier.recordings() if self._earlier else ():
            name = names.get(comparable_id(earlier.name))
            if name is None:
                continue
            self._require_same_audio(earlier, *recordings[name])
            if earlier.textgrid:
                without_edits.discard(name)
        if self._damage:
            without_edits = set(itertools.filterfalse(self._had_textgrid, recordings))
        known = self._earlier.recording_names() if self._earlier else recordings
        return Rewrite(self.folder, self._edits, known, requested, sorted(without_edits))

    def _had_textgrid(self, recording: str) -> bool:
        file = self._edits.textgrid_file(recording)
        return self.folder.has_written(file.name) or bool(file.history.versions)

    def _require_distinct_files(self, recordings: Iterable[str]) -> None:
        records = self._earlier.outlines() if self._earlier else ()
        staying = (record.recording for record in records if record.source not in self._replaced)
        by_file: dict[str, str] = {}
        for name in (*staying, *recordings):
            other = by_file.setdefault(comparable_id(name).casefold(), name)
            if comparable_id(other) != comparable_id(name):
                cause = f"this disk cannot tell the TextGrids of {other!r} and {name!r} apart"
                raise SegtrainError(f"{self.folder.path}: {cause}; rename one of these recordings")

    def _require_same_audio(self, earlier: StoredRecording, path: Path, checksum: str | None) -> None:
        record = earlier.utterances[0]
        is_same_file = record.audio.resolve() == path.resolve()
        is_replaceable = is_same_file or all(other.source in self._replaced for other in earlier.utterances)
        if is_replaceable and not earlier.textgrid:
            return
        if record.audio_checksum and checksum is None:
            checksum = audio_checksum(path)
        if record.audio_checksum and checksum:
            is_same_audio = record.audio_checksum == checksum
        else:
            is_same_audio = is_replaceable or not record.audio.exists()
        if is_same_audio:
            return
        if is_replaceable and earlier.textgrid:
            cause = f"you edited it for other audio than {path} now holds"
            remedy = "move it away, and put it back afterwards if its times still fit"
            raise SegtrainError(f"{earlier.textgrid.path}: {cause}; {remedy}")
        cause = f"its recording {earlier.name!r} is {record.audio}, and {path} would replace it"
        raise SegtrainError(f"{self.folder.path}: {cause}; rename the new file, or choose another -o")

    def write(
        self,
        results: Iterable[Result],
        encoding: str,
        strict: bool = False,
        refine: Callable[[list[Alignment]], None] = lambda _: None,
    ) -> None:
        """Joins the results with what the folder has. `refine` may change each recording's new utterances first."""
        contents = self._merged(self._timed(results, strict), refine)
        # After damage, nothing says which files are another source's.
        outdated = [REPORT] if self._damage else [*writers.every_output(), REPORT]
        self._rewrite.write(contents, self._first_source, self._maker, encoding, self._progress, outdated)
        self._tell_what_stayed_and_went()

    def _timed(self, results: Iterable[Result], strict: bool) -> Iterator[Recording]:
        """The results that have times. The others join `skipped`."""
        failed = []
        has_times = False
        for result in results:
            if isinstance(result, Skipped):
                failed.append(result)
            else:
                has_times = True
                yield result
        if not has_times:
            raise nothing_usable(self._corpus, failed + self.skipped)
        self.skipped = self.skipped + failed
        self.counts.skipped = len(self.skipped)
        if strict and self.replaces_results:
            require_none_skipped(self.skipped, self.folder.path)

    def _merged(
        self, results: Iterable[Recording], refine: Callable[[list[Alignment]], None]
    ) -> Iterator[Recording | SkippedRecord]:
        for name, group in itertools.groupby(results, lambda result: result.name):
            of_recording = list(group)
            new = [replace(one, source=self._source) for result in of_recording for one in result.utterances]
            new.sort(key=lambda one: one.start)
            refine(new)
            yield self._with_earlier(name, new, of_recording[0].seconds)

        kept_ids: set[str] = set()
        for recording in self._kept_recordings():
            kept_ids.update(one.id for one in recording.utterances)
            yield recording
        for name, reason in self.skipped:
            yield SkippedRecord(f"{name} (again)" if name in kept_ids else name, reason, self._source)
        settled_ids = {*self._written, *(name for name, _ in self.skipped)}
        for record in self._earlier.skipped() if self._earlier else ():
            is_own = record.source == self._source or record.source in self._replaced
            if not is_own and record.id not in settled_ids:
                yield record

    def _with_earlier(self, name: str, new: list[Alignment], seconds: float | None) -> Recording:
        self._written[comparable_id(name)] = new[0].audio_checksum
        earlier = self._earlier.recording(name) if self._earlier else None
        if self._damage:
            earlier = self._edits.rebuilt(name, new)
        borrowed = self.borrowed.get(comparable_id(name), Reviewed())
        stored = with_borrowed(earlier.utterances if earlier else [], borrowed.lines, self._source)
        dismissed = (earlier and earlier.dismissed) or borrowed.dismissed
        if stored:
            new, outranked = merge(new, stored, {*self._replaced, self._source})
            new = as_reviewed(new, dismissed)
            self._outranked += outranked
        if earlier and earlier.is_edited:
            self._edited.append(name)
        for one in new:
            self.counts.add(one)
            for start, end in long_ones(one.open_stretches):
                self._untranscribed.append(f"{(one.parent or one).id} from {start:.1f} to {end:.1f} s")
        return Recording(new, seconds, earlier, dismissed=dismissed)

    def _kept_recordings(self) -> Iterator[Recording]:
        name_by_checksum = {checksum: name for name, checksum in self._written.items() if checksum}
        for earlier in self._earlier.recordings() if self._earlier else ():
            if comparable_id(earlier.name) in self._written:
                continue
            new_name = name_by_checksum.get(earlier.utterances[0].audio_checksum)
            if earlier.is_edited and earlier.textgrid and new_name:
                remedy = f"to use them there, move it to {self.folder.path / layout.textgrid_name(new_name)}"
                self._progress.warn(f"{earlier.textgrid.path} has your edits for the audio of {new_name!r}; {remedy}")
            if any(record.source not in self._replaced for record in earlier.utterances):
                self._kept_count += 1
            elif earlier.textgrid:
                self._edited.append(earlier.name)
            else:
                self._removed.append(earlier.name)
                continue
            yield Recording(earlier.utterances, earlier=earlier, is_kept=True)

    def _tell_what_stayed_and_went(self) -> None:
        note = self._progress.note
        if self._damage:
            self._progress.warn(f"{self._damage}, so it was made again from this command's results and your edits")
        if self._kept_count:
            note(f"Kept: {counted(self._kept_count, 'recording')} that other commands aligned there")
        if self._edited:
            note(f"Kept: your edits to {first_few(self._edited)}; delete a TextGrid to have it aligned anew")
        if self._removed:
            note(f"Removed: the times of {first_few(self._removed)}, which this corpus no longer gives")
        if self._no_longer_requested:
            options = " ".join(f"--also {name}" for name in sorted(self._no_longer_requested))
            note(f"Removed: what {options} wrote; give that again to have it up to date")
        if self._outranked and self._maker.origin == ALIGN:  # Other commands take no words from the corpus.
            cause = f"the corpus now has other words for {first_few(self._outranked)}, and your edited ones stay"
            self._progress.warn(f"{cause}; change the words in the TextGrid too, or move that file away")
        if self._earlier:
            self._edits.name_unread_files([*self._earlier.recording_names(), *self._written], self._progress)
        if self._untranscribed:
            self._progress.warn(f"speech or other sound that the transcripts lack: {first_few(self._untranscribed)}")
