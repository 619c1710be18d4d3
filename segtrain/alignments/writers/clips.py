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
        folder = self.destination.folder
        for utterance in recording.utterances:
            for name, word in self._clips_of(utterance):
                is_outdated = utterance.unedited or not folder.has_written(name)
                if not recording.is_kept or (is_outdated and utterance.audio.exists()):
                    excerpt = read_excerpt(utterance.audio, word.start, word.end, utterance.channel)
                    folder.write(name, wave_bytes(*excerpt), durable=False)
                else:
                    folder.keep(name)

    def _clips_of(self, utterance: Alignment) -> Iterator[tuple[str, Span]]:
        folder_name = self.output + ids.file_name(utterance.id)
        unsaid = utterance.unsaid
        for number, word in enumerate(utterance.words):
            if number not in unsaid and any(map(str.isalnum, word.label)):
                label = _ASCII_NON_ALPHANUMERIC.sub("", word.label)[:_LONGEST_LABEL]
                yield f"{folder_name}/{number + 1:03d}_{label}.wav", word
