"""What every writer of an alignment folder is given and does."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import ClassVar

from segtrain.alignments.edits.reader import StoredRecording
from segtrain.alignments.records import SkippedRecord
from segtrain.alignments.training_sets.records import ClipOptions
from segtrain.alignments.utterance_table import UtteranceTable
from segtrain.base import ids
from segtrain.base.alignment import Alignment
from segtrain.base.progress import Progress
from segtrain.base.records import Interval
from segtrain.base.storage.folder import OutputFolder


@dataclass
class Destination:
    """The folder that the writers write to, and what else they need to know of the command."""

    folder: OutputFolder
    encoding: str
    """Of the user's own annotation files."""
    progress: Progress
    earlier_table: UtteranceTable | None = None
    """The alignment's table of utterances as the user has left it. Their statuses and columns stay."""
    is_export: bool = False
    """Whether the folder holds no alignment of its own."""
    clip_options: ClipOptions = field(default_factory=ClipOptions)
    open_files: ExitStack = field(default_factory=ExitStack)
    """Whoever feeds the writers closes them."""


@dataclass
class Recording:
    """One recording's alignments, on their way to the writers."""

    utterances: Sequence[Alignment]
    seconds: float | None = None
    """Its length, if its audio has just been read. Stored records do not have it."""
    earlier: StoredRecording | None = None
    """What the folder had for it."""
    is_kept: bool = False
    """Whether it was not aligned again, so that its own files can stay."""
    dismissed: Sequence[Interval] = ()
    """The stretches that need no transcript, for a TextGrid that does not say so yet."""

    @property
    def name(self) -> str:
        return self.utterances[0].recording


class Writer:
    """Writes one output of an alignment. A subclass overrides the steps that it needs."""

    output: ClassVar[str]
    """Its file, or its folder with a final slash. What an earlier command left there is removed, unless it is kept."""
    suffix: ClassVar[str] = ""
    """Of the files in its folder."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        """The names of its files, as far as they are known before anything is aligned."""
        return ()

    @classmethod
    def own_files(cls) -> list[str]:
        """Patterns for its files. Its folder may hold others too, since exports mirror the corpus's folders."""
        in_its_folder = [f"{cls.output}*{cls.suffix}"] if cls.output.endswith("/") else []
        return [*in_its_folder, *cls.file_names(())]

    def add_recording(self, recording: Recording) -> None:
        for utterance in recording.utterances:
            self.add_utterance(utterance)

    def add_utterance(self, utterance: Alignment) -> None:
        pass

    def add_skipped(self, skipped: SkippedRecord) -> None:
        pass

    def finish(self) -> None:
        pass


class RecordingFileWriter(Writer):
    """A file for each recording. An export has them in its own folder, and an alignment in a subfolder."""

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        return (cls.output + ids.file_name(recording) + cls.suffix for recording in recordings)

    def add_recording(self, recording: Recording) -> None:
        folder = self.destination.folder
        (name,) = self.file_names([recording.name])
        if self.destination.is_export:
            name = name.removeprefix(self.output)
        is_edited = recording.earlier and recording.earlier.textgrid
        if recording.is_kept and not is_edited and (folder.path / name).is_file():
            folder.keep(name)
        else:
            folder.write(name, self.content(recording, name), durable=False)

    def content(self, recording: Recording, name: str) -> str:
        raise NotImplementedError


class SingleFileWriter(Writer):
    """One file for the whole corpus. It appears, complete, once every writer has finished."""

    header: ClassVar[str] = ""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self.write = destination.open_files.enter_context(destination.folder.open(self.output))
        self.write(self.header)

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        return [cls.output]
