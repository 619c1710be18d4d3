"""A WAV file for each word."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import soundfile

from segtrain.base.records import Span, Utterance
from segtrain.core.audio import read_excerpt
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.records import Aligned
from segtrain.storage.alignments.writers.base import Recording, Writer

_ASCII_NON_ALPHANUMERIC = re.compile(r"[\x00-/:-@\[-`{-\x7f]")
_LONGEST_LABEL = 40


class ClipWriter(Writer):
    output = "clips/"

    def add_recording(self, recording: Recording) -> None:
        for aligned in recording.utterances:
            must_be_cut = not recording.is_kept or (aligned.unedited and aligned.utterance.audio.exists())
            for name, word in self._clips_of(aligned):
                is_missing = not self.destination.folder.has_written(name)
                if must_be_cut or (is_missing and aligned.utterance.audio.exists()):
                    self._write_clip(name, word, aligned.utterance)
                else:
                    self.destination.folder.keep(name)

    def _clips_of(self, aligned: Aligned) -> Iterator[tuple[str, Span]]:
        folder_name = self.output + layout.file_name(aligned.utterance.id)
        for number, word in enumerate(aligned.alignment.words, 1):
            if any(map(str.isalnum, word.label)):
                label = _ASCII_NON_ALPHANUMERIC.sub("", word.label)[:_LONGEST_LABEL]
                yield f"{folder_name}/{number:03d}_{label}.wav", word

    def _write_clip(self, name: str, word: Span, utterance: Utterance) -> None:
        clip = wave_clip(utterance.audio, word.start, word.end, utterance.channel)
        self.destination.folder.write(name, clip, durable=False)


def wave_clip(audio: Path, start: float, end: float, channel: int | None) -> bytes:
    """At the recording's own rate and level."""
    samples, rate = read_excerpt(audio, start, end)
    if channel and channel <= samples.shape[1]:
        samples = samples[:, channel - 1]
    clip = io.BytesIO()
    soundfile.write(clip, samples.clip(-1, 1), rate, "PCM_16", format="WAV")
    return clip.getvalue()
