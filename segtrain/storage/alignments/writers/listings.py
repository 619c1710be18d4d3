"""The outputs that list a whole corpus in one file."""

import zlib
from collections import defaultdict
from dataclasses import replace

from segtrain.base.records import Span
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.records import SKIPPED, Aligned, SkippedRecord, UtteranceRecord, encode_record
from segtrain.storage.alignments.writers.base import Recording, SingleFileWriter
from segtrain.storage.files import csv_line
from segtrain.storage.formats.lines import format_ctm
from segtrain.storage.manifests import fields_of, to_json


class RecordWriter(SingleFileWriter):
    output = layout.RECORDS
    checksum = 0

    def add_utterance(self, aligned: Aligned) -> None:
        of_model = replace(aligned, alignment=aligned.unedited or aligned.alignment)
        self._add_line(encode_record(UtteranceRecord.of(of_model)))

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
            # A user may have merged words, and a space would end the field.
            words = [replace(word, label=word.label.replace(" ", "_")) for word in aligned.alignment.words]
            by_channel[aligned.utterance.channel or 1] += words
        for channel, words in sorted(by_channel.items()):
            self.write(format_ctm(recording.name, sorted(words, key=lambda word: word.start), channel))


class UtteranceTableWriter(SingleFileWriter):
    output = layout.UTTERANCE_TABLE
    _COLUMNS = ("id", "status", "confidence", "reason", "recording", "speaker", "start", "end")
    header = csv_line(_COLUMNS)

    def add_utterance(self, aligned: Aligned) -> None:
        self._add_row(fields_of(UtteranceRecord.of(aligned)))

    def add_skipped(self, skipped: SkippedRecord) -> None:
        self._add_row({"id": skipped.id, "status": SKIPPED, "confidence": 0.0, "reason": skipped.reason})

    def _add_row(self, cells: dict[str, object]) -> None:
        self.write(csv_line(cells.get(column, "") for column in self._COLUMNS))


class WordTableWriter(SingleFileWriter):
    output = "words.csv"
    header = csv_line(["utterance", "recording", "speaker", "word", "start", "end", "confidence", "status"])

    def add_utterance(self, aligned: Aligned) -> None:
        utterance = aligned.utterance
        source = utterance.id, utterance.recording, utterance.speaker
        for word in aligned.alignment.words:
            cells = [*source, word.label, word.start, word.end, word.confidence, aligned.alignment.status]
            self.write(csv_line(cells))


class JsonWriter(SingleFileWriter):
    output = "words.json"
    header = "["
    _separator = "\n"

    def add_utterance(self, aligned: Aligned) -> None:
        fields = fields_of(UtteranceRecord.of(aligned))
        del fields["audio_checksum"], fields["source"]
        self.write(self._separator + to_json(fields, ensure_ascii=False))
        self._separator = ",\n"

    def finish(self) -> None:
        self.write("\n]\n")
