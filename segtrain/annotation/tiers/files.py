"""A TextGrid or ELAN file, and how its clock relates to the audio's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.annotation.elan import Medium, parse_elan
from segtrain.annotation.export_notes import ExportNote, notes_in
from segtrain.annotation.textgrid import parse_textgrid, read_binary_textgrid
from segtrain.annotation.tracks import shifted
from segtrain.audio.reading.reader import duration_of
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import comparable_id, stem
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Tier
from segtrain.base.storage.files import read_text

SUFFIXES = (".textgrid", ".eaf")

_SAME_LENGTH_SECONDS = 0.1  # Compression pads audio a little.


@dataclass(frozen=True)
class AnnotationFile:
    """The tiers of a TextGrid or ELAN file, with what is needed to put them on the audio's clock."""

    path: Path
    tiers: list[Tier]
    """On the file's own clock."""
    media: Sequence[Medium] = ()
    """ELAN's linked files."""
    start: float = 0
    end: float = 0
    """A TextGrid's xmin and xmax."""
    notes: Sequence[ExportNote] = ()
    """One for each time that segtrain exported words into this ELAN file."""

    @property
    def draft(self) -> ExportNote | None:
        """The note of the draft that it holds, if it holds one."""
        return next((note for note in self.notes if any(speaker.is_draft for speaker in note.speakers)), None)

    def shift(self, audio: Path | None) -> float:
        """The seconds to add to its times to put them on the audio's clock."""
        if self.media:
            return self._media_like(audio)[0].origin
        if self.start and audio and self._is_excerpt(audio):
            return -self.start
        return 0

    def _media_like(self, audio: Path | None) -> list[Medium]:
        """The linked files that may be this audio: by its name, by its stem if it was converted, or all if renamed."""
        name = _loose(audio.name if audio else self.path.name)
        same_name = [medium for medium in self.media if name in map(_loose, medium.file_names)]
        same_stem = [medium for medium in self.media if stem(name) in map(stem, map(_loose, medium.file_names))]
        media = same_name or same_stem or list(self.media)
        return [medium for medium in media if medium.is_audio] or media

    def _is_excerpt(self, audio: Path) -> bool:
        """Praat can preserve the times of an extracted part, but a sound file always starts at 0."""
        try:
            seconds = duration_of(audio)
        except SegtrainError:  # It is reported where the samples are read.
            return False
        length_difference = abs(self.end - self.start - seconds)
        return length_difference < min(_SAME_LENGTH_SECONDS, abs(self.end - seconds))

    def tiers_for(self, audio: Path | None) -> list[Tier]:
        """The tiers on that audio's clock."""
        seconds = self.shift(audio)
        if not seconds:
            return self.tiers
        return [replace(tier, spans=shifted(tier.spans, seconds)) for tier in self.tiers]

    def note_clock(self, audio: Path | None, report: ReadReport) -> None:
        """Tells the user whether the times were shifted."""
        seconds = self.shift(audio)
        if seconds:
            report.note("times shifted to the audio's clock", f"{self.path.name} by {seconds:+g} s")
        elif self.start and audio:
            report.note("not shifted, as the length is not the audio's", f"{self.path.name} from {self.start:g} s")
        elif self.start:
            report.note("shifted to start at 0 if as long as the audio", self.path.name)
        if len({medium.origin for medium in self._media_like(audio)}) > 1:
            cause = "its linked files start at different times, and the first was taken for the audio"
            report.guess(self.path, cause, "link the audio itself in ELAN")


def _loose(file_name: str) -> str:
    return comparable_id(file_name).lower()


def read_annotation(path: Path, encoding: str) -> AnnotationFile:
    """Reads a TextGrid or ELAN file, by its suffix."""
    if path.suffix.lower() == ".eaf":
        document = parse_elan(read_text(path, limits.ANNOTATION_BYTES, encoding), str(path))
        return AnnotationFile(path, document.tiers, document.media, notes=notes_in(document.properties, path))
    grid = read_binary_textgrid(path) or parse_textgrid(read_text(path, limits.ANNOTATION_BYTES, encoding), str(path))
    return AnnotationFile(path, grid.tiers, start=grid.start, end=grid.end)


def read_tiers(path: Path, encoding: str, audio: Path | None = None) -> list[Tier]:
    """A file's tiers on the audio's clock. Without `audio`, ELAN's link counts, and a TextGrid is not shifted."""
    return read_annotation(path, encoding).tiers_for(audio)
