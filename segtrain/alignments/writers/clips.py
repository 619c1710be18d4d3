"""A WAV file for each word."""

import re
from collections.abc import Iterator

from segtrain.alignments.writers.base import Recording, Writer
from segtrain.audio.reading.reader import read_excerpt, wave_bytes
from segtrain.base import ids
from segtrain.base.alignment import Alignment
from segtrain.base.records import Span

_ASCII_NON_ALPHANUMERIC = re.compile(r"[\x00-/:-@\[-`{-\x7f]")
_LONGEST_LABEL = 40


class ClipWriter(Writer):
    output = "clips/"
    suffix = ".wav"

    def add_recording(self, recording: Recording) -> None:
        for utterance in recording.utterances:
            must_be_cut = not recording.is_kept or (utterance.unedited and utterance.audio.exists())
            for name, word in self._clips_of(utterance):
                is_missing = not self.destination.folder.has_written(name)
                if must_be_cut or (is_missing and utterance.audio.exists()):
                    self._write_clip(name, word, utterance)
                else:
                    self.destination.folder.keep(name)

    def _clips_of(self, utterance: Alignment) -> Iterator[tuple[str, Span]]:
        folder_name = self.output + ids.file_name(utterance.id)
        for number, word in enumerate(utterance.words, 1):
            if any(map(str.isalnum, word.label)):
                label = _ASCII_NON_ALPHANUMERIC.sub("", word.label)[:_LONGEST_LABEL]
                yield f"{folder_name}/{number:03d}_{label}.wav", word

    def _write_clip(self, name: str, word: Span, utterance: Alignment) -> None:
        clip = wave_bytes(*read_excerpt(utterance.audio, word.start, word.end, utterance.channel))
        self.destination.folder.write(name, clip, durable=False)
