"""Saves a change to one utterance into its recording's TextGrid, where every command looks for edits."""

import math
import os
import zlib
from collections.abc import Sequence
from dataclasses import replace

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Interval, Span, Tier
from segtrain.storage import tiers
from segtrain.storage.alignments import layout, marks
from segtrain.storage.alignments.edits import EditedTextGrid, with_spans
from segtrain.storage.alignments.reader import StoredAlignment
from segtrain.storage.alignments.records import UtteranceRecord
from segtrain.storage.alignments.writers.textgrids import speakers_tiers
from segtrain.storage.checksums import checksum_or_zero
from segtrain.storage.folder import OutputFolder
from segtrain.storage.formats.textgrid import format_textgrid, tiled

Signature = tuple[tuple[int, ...], ...]
"""Of some files. It changes whenever one of them is written, replaced or removed."""


class ChangedMeanwhileError(SegtrainError):
    """Somebody else has saved what was about to be replaced."""


def signature_of(folder: os.PathLike[str], names: Sequence[str]) -> Signature:
    signatures = []
    for name in names:
        try:
            status = os.stat(f"{os.fspath(folder)}/{name}")  # noqa: PTH116 (pathlib takes three times as long)
        except FileNotFoundError:
            continue
        signatures.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return tuple(signatures)


class EditableRecording:
    """A recording as its files had it at one moment, and with the changes that were saved through this since."""

    def __init__(self, alignment: StoredAlignment, name: str) -> None:
        self._alignment = alignment
        self._file_names = alignment.textgrid_names(name)
        self.signature = signature_of(alignment.path, self._file_names)
        stored = alignment.recording(name)
        assert stored
        self.unedited = stored.unedited
        self.utterances = list(stored.utterances)
        self.numbers = {record.id: number for number, record in enumerate(self.utterances)}
        self._textgrid = stored.textgrid

    @property
    def is_current(self) -> bool:
        return self.signature == signature_of(self._alignment.path, self._file_names)

    def room_of(self, number: int) -> Interval:
        """Between the words of its speaker's other utterances."""
        record = self.utterances[number]
        middle = marks.spoken_span(record).middle
        spoken = self._same_speaker(number, with_words=True)
        others = [marks.spoken_span(self.utterances[other]) for other in spoken]
        start = max((other.end for other in others if other.middle < middle), default=0.0)
        end = min((other.start for other in others if other.middle >= middle), default=math.inf)
        return Interval(start, end)

    def _same_speaker(self, number: int, with_words: bool = False) -> list[int]:
        speaker = self.utterances[number].speaker
        return [
            other
            for other, record in enumerate(self.utterances)
            if other != number and record.speaker == speaker and (record.words or not with_words)
        ]

    def save(self, folder: OutputFolder, changed: UtteranceRecord, seconds: float) -> None:
        """`seconds` is the recording's length."""
        number = self.numbers[changed.id]
        self._require_room(number, changed, seconds)
        textgrid = self._textgrid or self._unedited_textgrid(seconds)
        seconds = max([textgrid.seconds, *(word.end for word in changed.words)])
        read_back = self._read_back(number, changed, seconds)
        new_tiers = self._tiers_with(textgrid, number, changed)
        text = format_textgrid(new_tiers, seconds)
        checksum = zlib.crc32(text.encode())
        if self.is_current:
            with folder.together():
                folder.write(textgrid.name, text, edited_checksum=textgrid.checksum)
        signature = signature_of(self._alignment.path, self._file_names)
        if checksum_or_zero(textgrid.path) != checksum:
            raise ChangedMeanwhileError(f"{textgrid.path}: another program has just saved it; try again")

        self.signature = signature
        self._textgrid = replace(textgrid, checksum=checksum, tiers=new_tiers)
        self._textgrid.seconds = seconds
        self.utterances[number] = read_back

    def _require_room(self, number: int, changed: UtteranceRecord, seconds: float) -> None:
        room = self.room_of(number)
        earlier_end = max((word.end for word in self.utterances[number].words), default=0)
        for word in changed.words:
            if word.start < room.start or room.end < word.end:
                cause = f"{word.label!r} overlaps another utterance of the same speaker"
                raise SegtrainError(f"{changed.id}: {cause}; move that one's words first")
            if word.end > max(seconds, earlier_end):
                raise SegtrainError(f"{changed.id}: {word.label!r} ends after the recording does; move it")

    def _unedited_textgrid(self, seconds: float) -> EditedTextGrid:
        folder = self._alignment.path
        name = next((name for name in self._file_names if (folder / name).is_file()), self._file_names[0])
        checksum = checksum_or_zero(folder / name)
        if (folder / name).is_file():
            return EditedTextGrid(folder / name, name, checksum, tiers.read_tiers(folder / name, "utf-8"))
        new_tiers = speakers_tiers(self.utterances, self._alignment.manifest.units)
        filled = [replace(tier, spans=tiled(tier.spans, seconds)) for tier in new_tiers]
        return EditedTextGrid(folder / name, name, checksum, filled)

    def _tiers_with(self, textgrid: EditedTextGrid, number: int, changed: UtteranceRecord) -> list[Tier]:
        """All else stays as the file has it, the user's own tiers and empty intervals too."""
        old = self.utterances[number]
        prefix = layout.tier_prefixes(record.speaker for record in self.utterances)[old.speaker]
        word_tier, unit_tier = textgrid.tiers_of_speaker(prefix)
        replaced = {id(tier) for tier in textgrid.own_tiers(prefix)}
        own_tiers = [_spliced(word_tier, old.words, changed.words)]
        if unit_tier or changed.units:
            empty_tier = Tier(prefix + self._alignment.manifest.units, [])
            own_tiers.append(_spliced(unit_tier or empty_tier, old.units, changed.units))
        records = [changed, *(self.utterances[other] for other in self._same_speaker(number))]
        own_tiers += marks.tiers_of(marks.marks_of(records), prefix)

        new_tiers = []
        for tier in textgrid.tiers:
            if tier is word_tier:
                new_tiers.append(own_tiers[0])
            if tier is (unit_tier or word_tier):
                new_tiers += own_tiers[1:]
            if id(tier) not in replaced:
                new_tiers.append(tier)
        return new_tiers

    def _read_back(self, number: int, changed: UtteranceRecord, seconds: float) -> UtteranceRecord:
        """As the reader will find it. That must not give one of its words to a neighbour."""
        others = self._same_speaker(number)
        before = [other for other in others if other < number]
        numbers = [*before[-1:], number, *others[len(before) :][:1]]
        records = [changed if other == number else self.utterances[other] for other in numbers]
        words = tiled([word for record in records for word in record.words], seconds)
        units = tiled([unit for record in records for unit in record.units], seconds)
        unedited = [self.unedited[other] for other in numbers]
        found = with_spans(unedited, words, units, marks.marks_of(records), seconds)
        for meant, read in zip(records, found):
            if meant is not changed and len(read.words) > len(meant.words):
                raise SegtrainError(f"{changed.id}: a word would count as one of {meant.id}; type it there")
        return found[numbers.index(number)]


def _spliced(tier: Tier, old: Sequence[Span], new: Sequence[Span]) -> Tier:
    start = min((span.start for span in (*old, *new)), default=math.inf)
    end = max((span.end for span in (*old, *new)), default=-math.inf)

    def stays(span: Span) -> bool:
        if span.label:
            return not start <= span.middle <= end
        return span.end < start or end < span.start  # A pause beside them is made anew, in one piece.

    return replace(tier, spans=[*filter(stays, tier.spans), *new])
