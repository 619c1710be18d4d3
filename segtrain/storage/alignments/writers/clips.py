"""A WAV file for each word."""

import io
import re

import soundfile

from segtrain.core.audio import read_excerpt
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.records import Aligned
from segtrain.storage.alignments.writers.base import Writer

_ASCII_NON_ALPHANUMERIC = re.compile(r"[\x00-/:-@\[-`{-\x7f]")
_LONGEST_LABEL = 40


class ClipWriter(Writer):
    output = "clips/"

    def add_utterance(self, aligned: Aligned) -> None:
        folder_name = self.output + layout.file_name(aligned.utterance.id)
        for number, word in enumerate(aligned.alignment.words, 1):
            if not any(map(str.isalnum, word.label)):
                continue
            samples, rate = read_excerpt(aligned.utterance.audio, word.start, word.end)
            clip = io.BytesIO()
            soundfile.write(clip, samples.clip(-1, 1), rate, "PCM_16", format="WAV")
            label = _ASCII_NON_ALPHANUMERIC.sub("", word.label)[:_LONGEST_LABEL]
            self.destination.folder.write(f"{folder_name}/{number:03d}_{label}.wav", clip.getvalue(), durable=False)
