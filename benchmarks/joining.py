"""Joins a corpus's utterances into one long recording. The corpus is 16 kHz mono."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from segtrain.alignments.word_times import read_times
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus

RATE = 16_000
NAME = "long"


@dataclass
class Source:
    utterances: list[Utterance]
    truth: dict[str, list[Span]]

    @classmethod
    def of(cls, corpus: Path, reference: Path) -> Self:
        settings = CorpusSettings()
        return cls(read_corpus(corpus, settings).utterances, read_times(reference, settings).recordings)

    def lasting(self, minutes: float) -> list[Utterance]:
        """The corpus is repeated if it is shorter."""
        chosen = []
        seconds = 0.0
        for utterance in itertools.cycle(self.utterances):
            if seconds >= 60 * minutes:
                break
            chosen.append(utterance)
            seconds += soundfile.info(utterance.audio).duration
        return chosen


def edges(words: list[Span]) -> np.ndarray:
    return np.array([(word.start, word.end) for word in words])


@dataclass
class Joined:
    source: Source
    lines: list[str] = field(default_factory=list)
    seconds: float = 0
    untranscribed: list[tuple[float, float]] = field(default_factory=list)
    _parts: list[np.ndarray] = field(default_factory=list)
    _edges: list[np.ndarray] = field(default_factory=list)

    @property
    def true_edges(self) -> np.ndarray:
        """Of each word of the transcript, with NaN where the reference has none."""
        return np.vstack(self._edges)

    def add_sound(self, samples: np.ndarray) -> None:
        self._parts.append((samples.clip(-1, 0.9999) * 2**15).astype(np.int16))
        self.seconds += len(samples) / RATE

    def add(self, utterance: Utterance, line: str | None = None) -> None:
        """`line` is how its words are typed."""
        words = self.source.truth.get(utterance.id, [])
        if len(words) == len(utterance.tokens):
            self.lines.append(line or utterance.text)
            self._edges.append(edges(words) + self.seconds)
        else:
            self.add_unsaid(utterance, line)
        self.add_sound(soundfile.read(utterance.audio)[0])

    def add_unsaid(self, utterance: Utterance, line: str | None = None) -> None:
        self.lines.append(line or utterance.text)
        self._edges.append(np.full((len(utterance.tokens), 2), np.nan))

    def add_untranscribed(self, utterances: list[Utterance]) -> None:
        start = self.seconds
        for utterance in utterances:
            self.add_sound(soundfile.read(utterance.audio)[0])
        self.untranscribed.append((start, self.seconds))

    def write(self, folder: Path, separator: str = "\n") -> None:
        folder.mkdir(exist_ok=True)
        with soundfile.SoundFile(folder / f"{NAME}.flac", "w", RATE, 1) as file:
            for part in self._parts:
                file.write(part)
        (folder / f"{NAME}.txt").write_text(separator.join(self.lines) + "\n", encoding="utf-8")


def plainly_joined(source: Source, utterances: list[Utterance]) -> Joined:
    joined = Joined(source)
    for utterance in utterances:
        joined.add(utterance)
    return joined


def errors_ms(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.round(1000 * np.abs(found - expected)[~np.isnan(expected)], 3)
