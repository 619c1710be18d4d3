"""Reads a benchmark's corpus, and writes selections from it as new corpora.

A benchmark's folder holds `reference.ctm` and `corpus/`. Each utterance there is a FLAC or WAV file with a `.lab` file.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import soundfile


class Word(NamedTuple):
    label: str
    start: float
    end: float


class Utterance(NamedTuple):
    id: str
    audio: Path
    text: str
    words: list[Word]
    """The reference's, which are none if it leaves this utterance out."""

    @property
    def seconds(self) -> float:
        return soundfile.info(self.audio).duration


def read_utterances(folder: Path) -> list[Utterance]:
    """The utterances of a benchmark's folder, sorted by id."""
    corpus = folder.resolve() / "corpus"
    recordings = sorted([*corpus.rglob("*.flac"), *corpus.rglob("*.wav")])
    if not recordings or not (folder / "reference.ctm").is_file():
        sys.exit(f"{folder} must hold reference.ctm, and corpus/ with FLAC or WAV files")
    reference = read_ctm(folder / "reference.ctm")
    utterances = []
    for audio in recordings:
        name = audio.relative_to(corpus).with_suffix("").as_posix()
        text = audio.with_suffix(".lab").read_text(encoding="utf-8").strip()
        utterances.append(Utterance(name, audio, text, reference[name]))
    return utterances


def read_ctm(path: Path) -> defaultdict[str, list[Word]]:
    """The words of each recording."""
    words = defaultdict(list)
    for line in path.read_text(encoding="utf-8").splitlines():
        recording, _channel, start, duration, label, *_ = line.split()
        words[recording].append(Word(label, float(start), round(float(start) + float(duration), 6)))
    return words


def lasting(minutes: float, utterances: Iterable[Utterance]) -> list[Utterance]:
    """The first utterances that together last this long."""
    chosen = []
    seconds = 0.0
    for utterance in utterances:
        if seconds >= 60 * minutes:
            break
        chosen.append(utterance)
        seconds += utterance.seconds
    return chosen


def write_corpus(utterances: list[Utterance], folder: Path, with_text: bool = True) -> Path:
    """Makes a corpus of links to the utterances' audio."""
    for utterance in utterances:
        (folder / utterance.id).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{utterance.id}{utterance.audio.suffix}").symlink_to(utterance.audio)
        if with_text:
            (folder / f"{utterance.id}.lab").write_text(utterance.text, encoding="utf-8")
    return folder


def write_reference(utterances: list[Utterance], path: Path) -> Path:
    """Writes the utterances' reference times as a CTM file."""
    with path.open("w", encoding="utf-8") as file:
        for utterance in utterances:
            for word in utterance.words:
                # Rounding to milliseconds would bring errors just over a tolerance within it.
                print(f"{utterance.id} 1 {word.start:.6f} {word.end - word.start:.6f} {word.label}", file=file)
    return path
