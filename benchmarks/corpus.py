"""Reads a benchmark's corpus, and writes selections from it as new corpora.

A benchmark's folder holds `reference.ctm` and `corpus/`. Each utterance there is an audio file with a `.lab` file.
"""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import soundfile

AUDIO_SUFFIXES = (".flac", ".ogg", ".wav")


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
    if not (folder / "reference.ctm").is_file():
        sys.exit(f"{folder} must hold reference.ctm and corpus/")
    reference = read_ctm(folder / "reference.ctm")
    return [utterance._replace(words=reference[utterance.id]) for utterance in read_corpus(folder / "corpus")]


def read_corpus(folder: Path) -> list[Utterance]:
    """The utterances below a folder, without times."""
    corpus = folder.resolve()
    recordings = sorted(path for path in corpus.rglob("*") if path.suffix in AUDIO_SUFFIXES)
    if not recordings:
        sys.exit(f"{folder} must hold FLAC, Ogg or WAV files")
    utterances = []
    for audio in recordings:
        name = audio.relative_to(corpus).with_suffix("").as_posix()
        text = audio.with_suffix(".lab").read_text(encoding="utf-8").strip()
        utterances.append(Utterance(name, audio, text, words=[]))
    return utterances


def read_ctm(path: Path) -> defaultdict[str, list[Word]]:
    """The words of each recording."""
    words = defaultdict(list)
    for line in path.read_text(encoding="utf-8").splitlines():
        recording, _channel, start, duration, label, *_ = line.split()
        words[recording].append(Word(label, float(start), round(float(start) + float(duration), 6)))
    return words


def bare_word(token: str) -> str:
    """A token in small letters, without the punctuation around it. Bare punctuation stays."""
    return unicodedata.normalize("NFC", token.lower()).strip("'.,;!?\"-") or token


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
