"""Reads what `--add` names: the lines of a draft or an alignment, and of the ELAN files exported from one."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.edits.reader import StoredRecording
from segtrain.alignments.reader import StoredAlignment, alignment_behind
from segtrain.alignments.records import ALIGN
from segtrain.alignments.reviewing import exports_of, review_of
from segtrain.alignments.utterance_table import UtteranceTable, is_marked_ok, read_table
from segtrain.alignments.word_times import as_utterance, widened
from segtrain.annotation import tiers
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import file_name
from segtrain.base.progress import Progress
from segtrain.base.read_report import ReadReport
from segtrain.base.records import UNTYPED, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.checksums import audio_checksum
from segtrain.corpus import elan_changes
from segtrain.corpus.listing import Listing
from segtrain.corpus.reviewed_lines import Review, ReviewedLine
from segtrain.text import transcripts
from segtrain.text.word_lists import TYPE_LABEL

_ELAN = ".eaf"
_WANTED = "give a folder that transcribe, align or run wrote, or the ELAN files that export made of one"


@dataclass
class RecordingVersion:
    """One recording's lines, as an alignment folder or an ELAN file has them."""

    folder: Path
    """As the user named it."""
    lines: list[ReviewedLine]
    audio_checksum: str
    problem: str = ""
    """Why its audio cannot be used, if a line needs it."""

    @functools.cached_property
    def speakers(self) -> set[str]:
        return {line.utterance.speaker for line in self.lines}


class AddedFolderReader:
    def __init__(self, folder: Path, corpus: Path, settings: CorpusSettings, progress: Progress) -> None:
        """Audio that has moved is looked for in the `corpus`, and in the folder that holds the added one."""
        self._folder = folder
        self._settings = settings
        self._progress = progress
        self._places = [corpus, folder.resolve().parent]
        self._finder_in = functools.cache(AudioFinder)

    def versions(self) -> list[RecordingVersion]:
        """Refuses a folder that holds neither an alignment nor an export."""
        folder = self._folder
        if not folder.exists():
            raise SegtrainError(f"{folder}: there is no such folder; {_WANTED}")
        if alignment := alignment_behind(folder):
            return self._of_alignment(StoredAlignment(alignment))
        files = _elan_files(folder)
        if versions := [version for path in files for version in self._of_elan_file(path)]:
            return versions
        if files:
            cause = "its ELAN files do not say what was exported, so your corrections cannot be told from the rest"
            raise SegtrainError(f"{folder}: {cause}; if all of their text is right, put them into the corpus")
        raise SegtrainError(f"{folder}: it is no draft, alignment or export; {_WANTED}")

    def _of_alignment(self, alignment: StoredAlignment) -> list[RecordingVersion]:
        table = read_table(alignment.path)
        is_guessed = alignment.manifest.origin != ALIGN
        versions = []
        exported = _elan_files(alignment.path)
        for recording in alignment.recordings():
            first = recording.utterances[0]
            versions.append(self._version(list(_lines_of(recording, table, is_guessed)), first.audio_checksum))
            exported += filter(Path.is_file, [first.audio.with_suffix(_ELAN)])
        alignment.tell_findings(self._progress)

        names = [file_name(version.lines[0].utterance.recording) + _ELAN for version in versions]
        for export in exports_of(alignment.path):
            exported += filter(Path.is_file, (export / name for name in names))
            if not export.is_dir():
                self._progress.note(
                    f"{self._folder} was exported to {export}, which has gone; --add it if it has moved"
                )
        checksums = {version.audio_checksum for version in versions}
        for path in dict.fromkeys(path.resolve() for path in exported):
            versions += [one for one in self._of_elan_file(path) if one.audio_checksum in checksums]
        return versions

    def _of_elan_file(self, path: Path) -> Iterator[RecordingVersion]:
        annotation = tiers.read_annotation(path, self._settings.encoding)
        for note in annotation.notes:
            recording = Utterance(note.recording, note.recording, Path(note.audio))
            lines = [
                replace(line, utterance=transcripts.with_tokens(line.utterance, self._settings, ReadReport()))
                for line in elan_changes.lines_in(annotation, note, recording)
            ]
            if lines:
                yield self._version(lines, note.audio_checksum)

    def _version(self, lines: list[ReviewedLine], checksum: str) -> RecordingVersion:
        lines = [replace(line, review=Review.UNREAD) if _has_nameless_words(line) else line for line in lines]
        version = RecordingVersion(self._folder, lines, checksum)
        if any(line.is_vouched_for for line in lines):
            try:
                audio = self._audio_of(lines[0].utterance, checksum)
                version.lines = [replace(line, utterance=replace(line.utterance, audio=audio)) for line in lines]
            except SegtrainError as error:
                version.problem = str(error)
        return version

    def _audio_of(self, utterance: Utterance, checksum: str) -> Path:
        """The very file that the person heard."""
        if utterance.audio.is_file() and checksum in ("", audio_checksum(utterance.audio)):
            return utterance.audio
        record = Alignment({}, 0, recording=utterance.recording, audio=utterance.audio, audio_checksum=checksum)
        for place in self._places:
            with suppress(SegtrainError):
                return self._finder_in(place).audio_of(record).absolute()
        cause = "it has changed since its words were timed" if utterance.audio.is_file() else "it is no longer there"
        remedy = f"put the recording that {self._folder} was made from there, or below {self._places[-1]}"
        raise SegtrainError(f"{utterance.audio}: {cause}; {remedy}")


def _elan_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() == _ELAN else []
    return [path / name for name in Listing(path, own_output=True).ending(_ELAN)]


def _lines_of(recording: StoredRecording, table: UtteranceTable, is_guessed: bool) -> Iterator[ReviewedLine]:
    statuses = recording.users_statuses(table)
    for record in recording.utterances:
        review = review_of(record, is_guessed)
        if cells := statuses.get(record.id):  # The user has judged it in the table of utterances.
            review = Review.IN_FOLDER if is_marked_ok(cells) else Review.NONE
        said = [] if record.is_all_unsaid else record.said_words
        utterance = as_utterance(record.with_spans(said, units=[]), record.utterance)
        is_doubtful = bool(record.unwritten if review is Review.IN_FOLDER else record.reason)
        utterance = widened(replace(utterance, words=tuple(said), doubtful=is_doubtful))
        first_word_count = len((record.unedited or record).words)
        yield ReviewedLine(utterance, review, is_guessed, record.unedited_speaker, first_word_count)


def _has_nameless_words(line: ReviewedLine) -> bool:
    """Words that were cut without a transcript have labels that are no text."""
    tokens = line.utterance.tokens if line.is_vouched_for else []
    return UNTYPED in tokens or (bool(tokens) and all(map(TYPE_LABEL.fullmatch, tokens)))
