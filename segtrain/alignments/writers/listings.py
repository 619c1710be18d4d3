"""The outputs that list a whole corpus in one file."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from segtrain.alignments import layout
from segtrain.alignments.edits.reader import in_one_field
from segtrain.alignments.edits.stretches import open_stretches_of
from segtrain.alignments.matching import predecessors
from segtrain.alignments.records import COLUMNS, SkippedRecord, encode_record, heading_of
from segtrain.alignments.utterance_table import UtteranceTable
from segtrain.alignments.writers.base import Destination, Recording, SingleFileWriter
from segtrain.annotation.line_formats import format_ctm
from segtrain.base.alignment import SKIPPED, Alignment, joined
from segtrain.base.ids import stem
from segtrain.base.records import UNSAID, Span
from segtrain.base.storage.files import as_text_cell, csv_line
from segtrain.base.storage.manifests import fields_of, to_json

_WORD_EDGE = "_"  # R's read.table would take a "#" for a comment.


class RecordWriter(SingleFileWriter):
    output = layout.RECORDS
    checksum = 0
    unit_tier = ""
    """Of the first record. The latest model's come first, and the manifest has one name for all."""

    def add_utterance(self, utterance: Alignment) -> None:
        self.unit_tier = self.unit_tier or utterance.unit_tier
        if not utterance.is_added:
            self._add_line(encode_record(utterance.without_edits()))

    def add_skipped(self, skipped: SkippedRecord) -> None:
        self._add_line(encode_record(skipped))

    def _add_line(self, line: str) -> None:
        self.checksum = zlib.crc32(line.encode(), self.checksum)
        self.write(line)


class CtmWriter(SingleFileWriter):
    output = layout.CTM

    def add_recording(self, recording: Recording) -> None:
        by_channel: dict[int, list[Span]] = defaultdict(list)
        for utterance in recording.utterances:
            words = [replace(word, label=in_one_field(word.label)) for word in utterance.words]
            by_channel[utterance.channel or 1] += words
        for channel, words in sorted(by_channel.items()):
            self.write(format_ctm(recording.name, sorted(words, key=lambda word: word.start), channel))


class UtteranceTableWriter(SingleFileWriter):
    output = layout.UTTERANCE_TABLE

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._earlier = destination.earlier_table or UtteranceTable({}, [])
        self._users_statuses: dict[str, dict[str, str]] = {}
        self.write(csv_line([*COLUMNS, *self._earlier.users_columns]))

    def add_recording(self, recording: Recording) -> None:
        """A long recording has a row above those of its lines, and each untranscribed stretch has one among them."""
        records = recording.utterances
        self._users_statuses = recording.earlier.users_statuses(self._earlier) if recording.earlier else {}
        for parent in dict.fromkeys(record.parent for record in records if record.parent):
            lines = [record for record in records if record.parent == parent]
            speakers = {line.speaker for line in lines}
            place = {"recording": recording.name, "speaker": speakers.pop() if len(speakers) == 1 else ""}
            self._add_row(heading_of(joined(lines)) | place | parent._asdict())
        listed = _with_stretches(records)
        has_users_cells = self._users_statuses or self._earlier.users_columns
        earlier = _with_stretches(recording.earlier.utterances) if recording.earlier and has_users_cells else []
        earlier_ids = predecessors(listed, earlier) if earlier else {}
        for record in listed:
            self._add_row(heading_of(record), earlier_ids.get(record.id, ()))

    def add_skipped(self, skipped: SkippedRecord) -> None:
        self._add_row({"id": skipped.id, "status": SKIPPED, "confidence": 0.0, "reason": skipped.reason})

    def _add_row(self, cells: dict[str, object], earlier_ids: Sequence[str] = ()) -> None:
        """The row keeps the user's status and columns, also those of the rows that it was joined or split from."""
        names = earlier_ids or [str(cells["id"])]
        for name in names:
            status = self._users_statuses.get(name, {})
            if name == cells["id"] or status.get("status", "").strip().lower() != "ok":
                cells |= status
        rows = [self._earlier.rows.get(as_text_cell(name), {}) for name in names]
        users_cells = []
        for column in self._earlier.users_columns:
            users_cells.append("; ".join(dict.fromkeys(row[column] for row in rows if row.get(column))))
        self.write(csv_line([*(cells.get(column, "") for column in COLUMNS), *users_cells]))


def _with_stretches(records: Sequence[Alignment]) -> list[Alignment]:
    """The records and the untranscribed stretches beside them, in the order of time."""
    stretches = [stretch for record in records for stretch in open_stretches_of(record)]
    return sorted([*records, *stretches], key=lambda record: record.start)


class MismatchTableWriter(SingleFileWriter):
    output = layout.MISMATCH_TABLE
    header = csv_line(["utterance", "recording", "speaker", "kind", "word_number", "word", "start", "end"])

    def add_recording(self, recording: Recording) -> None:
        for record in _with_stretches(recording.utterances):
            for kind, start, end, number in record.mismatches:
                word = ("", "") if number is None else (number + 1, record.words[number].label)
                self.write(csv_line([record.id, record.recording, record.speaker, kind, *word, start, end]))
            for span in record.invented:
                self.write(
                    csv_line(
                        [record.id, record.recording, record.speaker, UNSAID, "", span.label, span.start, span.end]
                    )
                )


class WordTableWriter(SingleFileWriter):
    output = "words.csv"
    header = csv_line(["utterance", "recording", "speaker", "word", "start", "end", "confidence", "status", "unsaid"])

    def add_utterance(self, utterance: Alignment) -> None:
        source = utterance.id, utterance.recording, utterance.speaker
        unsaid = utterance.unsaid
        for number, word in enumerate(utterance.words):
            doubts = word.confidence, utterance.status, "true" if number in unsaid else "false"
            self.write(csv_line([*source, word.label, word.start, word.end, *doubts]))


class UnitTableWriter(SingleFileWriter):
    output = "units.csv"
    _PLACE = ("utterance", "recording", "speaker", "word_number", "word", "word_start", "word_end")
    _UNIT = ("position", "units_in_word", "unit", "previous", "next", "start", "end", "duration")
    header = csv_line([*_PLACE, *_UNIT, "confidence", "status"])

    def add_utterance(self, utterance: Alignment) -> None:
        for number, (word, units) in enumerate(zip(utterance.words, utterance.units_by_word()), 1):
            place = utterance.id, utterance.recording, utterance.speaker, number, word.label, word.start, word.end
            labels = [_WORD_EDGE, *(unit.label for unit in units), _WORD_EDGE]
            for position, unit in enumerate(units, 1):
                context = position, len(units), unit.label, labels[position - 1], labels[position + 1]
                times = unit.start, unit.end, round(unit.end - unit.start, 6)
                self.write(csv_line([*place, *context, *times, word.confidence, utterance.status]))


class JsonWriter(SingleFileWriter):
    output = "words.json"
    header = "["
    _separator = "\n"

    def add_utterance(self, utterance: Alignment) -> None:
        shown = heading_of(utterance) | {"audio": _audio_in_corpus(utterance)}
        unsaid = utterance.unsaid
        words = [fields_of(word) | {"unsaid": number in unsaid} for number, word in enumerate(utterance.words)]
        shown |= {"words": words, "units": utterance.units, "channel": utterance.channel}
        shown["unwritten"] = [{"start": speech.start, "end": speech.end} for speech in utterance.unwritten]
        self.write(self._separator + to_json(shown, ensure_ascii=False))
        self._separator = ",\n"

    def finish(self) -> None:
        self.write("\n]\n")


def _audio_in_corpus(utterance: Alignment) -> str:
    """Its path from the corpus's folder if the id tells that, and else its name. The rest is the user's own affair."""
    parts = str(utterance.audio).replace("\\", "/").split("/")  # It may have been aligned on Windows.
    by_id = "/".join(parts[-1 - utterance.recording.count("/") :])
    return by_id if stem(by_id) == utterance.recording else parts[-1]
