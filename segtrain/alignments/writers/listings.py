"""The outputs that list a whole corpus in one file."""

import zlib
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace

from segtrain.alignments import layout
from segtrain.alignments.ctm_edits import in_one_field
from segtrain.alignments.records import SKIPPED, Aligned, SkippedRecord, UtteranceRecord, encode_record
from segtrain.alignments.spelling import units_by_word
from segtrain.alignments.utterance_table import COLUMNS, UtteranceTable
from segtrain.alignments.writers.base import Destination, Recording, SingleFileWriter
from segtrain.annotation.line_formats import format_ctm
from segtrain.base.ids import stem
from segtrain.base.records import Alignment, Span, Utterance, Whole
from segtrain.base.storage.files import as_text_cell, csv_line
from segtrain.base.storage.manifests import fields_of, to_json
from segtrain.base.wholes import judge_whole

_WORD_EDGE = "_"  # R's read.table would take a "#" for a comment.


class RecordWriter(SingleFileWriter):
    output = layout.RECORDS
    checksum = 0

    def add_utterance(self, aligned: Aligned) -> None:
        if not aligned.is_added:
            self._add_line(encode_record(UtteranceRecord.of(aligned.without_edits())))

    def add_skipped(self, skipped: SkippedRecord) -> None:
        self._add_line(encode_record(skipped))

    def _add_line(self, line: str) -> None:
        self.checksum = zlib.crc32(line.encode(), self.checksum)
        self.write(line)


class CtmWriter(SingleFileWriter):
    output = layout.CTM

    def add_recording(self, recording: Recording) -> None:
        by_channel: dict[int, list[Span]] = defaultdict(list)
        for aligned in recording.utterances:
            words = [replace(word, label=in_one_field(word.label)) for word in aligned.alignment.words]
            by_channel[aligned.utterance.channel or 1] += words
        for channel, words in sorted(by_channel.items()):
            self.write(format_ctm(recording.name, sorted(words, key=lambda word: word.start), channel))


class UtteranceTableWriter(SingleFileWriter):
    output = layout.UTTERANCE_TABLE

    def __init__(self, destination: Destination, open_files: ExitStack) -> None:
        super().__init__(destination, open_files)
        self._earlier = destination.earlier_table or UtteranceTable({}, [])
        self._users_verdicts: dict[str, dict[str, str]] = {}
        self.write(csv_line([*COLUMNS, *self._earlier.users_columns]))

    def add_recording(self, recording: Recording) -> None:
        """An utterance that was aligned in parts has a row above theirs, and so has each stretch without text."""
        records = list(map(UtteranceRecord.of, recording.utterances))
        self._users_verdicts = recording.earlier.users_verdicts(self._earlier) if recording.earlier else {}
        for whole in dict.fromkeys(record.whole for record in records if record.whole):
            self._add_whole(whole, [record for record in records if record.whole == whole])
        stretches = [stretch for record in records for stretch in record.untranscribed_stretches()]
        for record in sorted(records + stretches, key=lambda record: record.start):
            self._add_row(fields_of(record))

    def _add_whole(self, whole: Whole, parts: list[UtteranceRecord]) -> None:
        unexplained = [stretch for part in parts for stretch in part.open_stretches]
        verdict = Alignment([], [], *judge_whole([part.alignment for part in parts if part.words], unexplained))
        speakers = {part.speaker for part in parts}
        cells = {"status": verdict.status, "confidence": verdict.confidence, "reason": verdict.reason}
        cells |= {"recording": parts[0].recording, "speaker": speakers.pop() if len(speakers) == 1 else ""}
        self._add_row(cells | whole._asdict())

    def add_skipped(self, skipped: SkippedRecord) -> None:
        self._add_row({"id": skipped.id, "status": SKIPPED, "confidence": 0.0, "reason": skipped.reason})

    def _add_row(self, cells: dict[str, object]) -> None:
        name = str(cells["id"])
        edited = self._earlier.rows.get(as_text_cell(name), {})
        cells |= self._users_verdicts.get(name, {})
        users_cells = [edited.get(column, "") for column in self._earlier.users_columns]
        self.write(csv_line([*(cells.get(column, "") for column in COLUMNS), *users_cells]))


class WordTableWriter(SingleFileWriter):
    output = "words.csv"
    header = csv_line(["utterance", "recording", "speaker", "word", "start", "end", "confidence", "status"])

    def add_utterance(self, aligned: Aligned) -> None:
        utterance = aligned.utterance
        source = utterance.id, utterance.recording, utterance.speaker
        for word in aligned.alignment.words:
            cells = [*source, word.label, word.start, word.end, word.confidence, aligned.alignment.status]
            self.write(csv_line(cells))


class UnitTableWriter(SingleFileWriter):
    output = "units.csv"
    _PLACE = ("utterance", "recording", "speaker", "word_number", "word", "word_start", "word_end")
    _UNIT = ("position", "units_in_word", "unit", "previous", "next", "start", "end", "duration")
    header = csv_line([*_PLACE, *_UNIT, "confidence", "status"])

    def add_utterance(self, aligned: Aligned) -> None:
        utterance = aligned.utterance
        for number, (word, units) in enumerate(zip(aligned.alignment.words, units_by_word(aligned)), 1):
            place = utterance.id, utterance.recording, utterance.speaker, number, word.label, word.start, word.end
            labels = [_WORD_EDGE, *(unit.label for unit in units), _WORD_EDGE]
            for position, unit in enumerate(units, 1):
                context = position, len(units), unit.label, labels[position - 1], labels[position + 1]
                times = unit.start, unit.end, round(unit.end - unit.start, 6)
                self.write(csv_line([*place, *context, *times, word.confidence, aligned.alignment.status]))


class JsonWriter(SingleFileWriter):
    output = "words.json"
    header = "["
    _separator = "\n"
    _PLACE = ("id", "status", "confidence", "reason", "recording", "speaker", "start", "end")
    _KEYS = (*_PLACE, "audio", "words", "units", "channel")

    def add_utterance(self, aligned: Aligned) -> None:
        fields = fields_of(UtteranceRecord.of(aligned))
        shown = {key: fields[key] for key in self._KEYS} | {"audio": _audio_in_corpus(aligned.utterance)}
        self.write(self._separator + to_json(shown, ensure_ascii=False))
        self._separator = ",\n"

    def finish(self) -> None:
        self.write("\n]\n")


def _audio_in_corpus(utterance: Utterance) -> str:
    """Its path from the corpus's folder if the id tells that, and else its name. The rest is the user's own affair."""
    parts = str(utterance.audio).replace("\\", "/").split("/")  # It may have been aligned on Windows.
    by_id = "/".join(parts[-1 - utterance.recording.count("/") :])
    return by_id if stem(by_id) == utterance.recording else parts[-1]
