"""An ELAN file for each recording with confirmed hits: the user's own with tiers added, or else a new one."""

from collections.abc import Iterable
from pathlib import Path

from segtrain.alignments.writers.base import Recording, RecordingFileWriter
from segtrain.alignments.writers.elan import ElanWriter, file_linked_to
from segtrain.annotation import tiers
from segtrain.annotation.elan_writing import Annotation, ElanFile
from segtrain.annotation.tiers.names import HIT_TIER, is_hit_tier
from segtrain.base import limits
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.files import read_text


class HitElanWriter(RecordingFileWriter):
    """Hits are no transcript, so they get tiers of their own kind, which no corpus reader takes for speech."""

    output = ElanWriter.output
    suffix = ElanWriter.suffix

    def content(self, recording: Recording, name: str) -> str:
        first = recording.utterances[0]
        file, taken_names, shift = self._file_for(first.audio, first.annotation, self.destination.folder.path / name)
        prefix = ""
        while any(taken.startswith(prefix + HIT_TIER) for taken in taken_names):
            prefix += "new "  # The tiers of an earlier export stay, as the user may have changed them.
        for channel in sorted({hit.channel or 0 for hit in recording.utterances}):
            on_channel = (hit for hit in recording.utterances if (hit.channel or 0) == channel)
            for number, annotations in enumerate(_without_overlaps(_annotation(hit, shift) for hit in on_channel), 1):
                ending = (f" {number}" if number > 1 else "") + (f", channel {channel}" if channel else "")
                file.add_tier(prefix + HIT_TIER + ending, HIT_TIER, annotations, participant="", parent="")
        return file.text()

    def _file_for(self, audio: Path, original: Path | None, target: Path) -> tuple[ElanFile, set[str], float]:
        """The file to add to, the names of its tiers, and the second of the audio at which its clock starts."""
        if original is None:
            return file_linked_to(audio, target), set(), 0
        annotation = tiers.read_annotation(original, self.destination.encoding)
        is_earlier_export = original.resolve() == target.resolve() and all(map(is_hit_tier, annotation.tiers))
        if is_earlier_export:
            return file_linked_to(audio, target), set(), 0
        file = ElanFile.parse(read_text(original, limits.ANNOTATION_BYTES, self.destination.encoding), str(original))
        if not file.counts_milliseconds:
            raise SegtrainError(f"{original}: its times are video frames, too coarse for words; save it again in ELAN")
        return file, {tier.name for tier in annotation.tiers}, annotation.shift(audio)


def _annotation(hit: Alignment, shift: float) -> Annotation:
    (word,) = hit.words
    start, end = (round(1000 * (time - shift)) for time in (word.start, word.end))
    if end <= 0:
        cause = f"its clock starts {shift:g} s into the audio, after the hit of {word.label!r} at {word.start:g} s"
        raise SegtrainError(f"{hit.annotation}: {cause}; reject that hit, or change the offset in ELAN")
    return Annotation(word.label, max(0, start), max(end, start + 1))


def _without_overlaps(annotations: Iterable[Annotation]) -> list[list[Annotation]]:
    """A tier allows no overlap, so each hit goes to the first one that has room for it."""
    rows: list[list[Annotation]] = []
    for annotation in sorted(annotations, key=lambda one: one.start):
        row = next((row for row in rows if row[-1].end <= annotation.start), None)
        if row:
            row.append(annotation)
        else:
            rows.append([annotation])
    return rows
