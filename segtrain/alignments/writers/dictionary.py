"""A talking dictionary: the best clips of each word, and a page to browse them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from anyascii import anyascii

from segtrain.alignments.writers.base import Destination, Writer
from segtrain.audio.reading.reader import read_excerpt, wave_bytes
from segtrain.base import ids
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted
from segtrain.base.records import Span
from segtrain.base.settings import TextSettings
from segtrain.base.storage.files import FORMULA_SIGNS, csv_line
from segtrain.pages import render
from segtrain.text.pronunciation import Pronouncer
from segtrain.text.tokens import is_event

_CLIPS_A_WORD = 3
_PADDING_SECONDS = 0.1
_CONTEXT_WORDS = 6

# What makes a clip good, against 1 for a confidence of 1.
_CHECKED = 2.0
_DOUBTFUL = -1.0
_PAUSE_BESIDE = 0.15
_CLEAR_LETTER_SECONDS = 0.09  # Faster speech is reduced, and much slower speech is a hesitation.
_OTHER_RATE = -0.3  # For each factor of e.


class _Occurrence(NamedTuple):
    merit: float
    word: Span
    utterance: str
    speaker: str
    audio: Path
    channel: int | None
    context: tuple[str, str]
    """The words before it and after it."""


class DictionaryWriter(Writer):
    output = "dictionary/"
    suffix = ".wav"
    _PAGE = f"{output}index.html"
    _TABLE = f"{output}clips.csv"
    _most_clips: ClassVar[int | None] = _CLIPS_A_WORD

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._pronouncer = Pronouncer(TextSettings())
        self._counts: Counter[str] = Counter()
        self._best: dict[str, list[_Occurrence]] = defaultdict(list)
        self._problems: list[str] = []

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        return cls._PAGE, cls._TABLE

    def add_utterance(self, utterance: Alignment) -> None:
        words = utterance.said_words
        labels = [word.label for word in words]
        for number, word in enumerate(words):
            if not self._is_entry(word.label):
                continue
            key = self._pronouncer.key(word.label) or word.label
            before = " ".join(labels[max(0, number - _CONTEXT_WORDS) : number])
            after = " ".join(labels[number + 1 : number + 1 + _CONTEXT_WORDS])
            source = utterance.id, utterance.speaker, utterance.audio, utterance.channel
            occurrence = _Occurrence(self._merit(utterance, words, number), word, *source, (before, after))
            ranked = sorted([*self._best[key], occurrence], key=lambda one: one.merit, reverse=True)
            self._best[key] = ranked[: self._most_clips]
            self._counts[key] += 1

    def _is_entry(self, label: str) -> bool:
        return not is_event(label) and self._pronouncer.is_word(label)

    def _merit(self, utterance: Alignment, words: Sequence[Span], number: int) -> float:
        word = words[number]
        merit = word.confidence
        if utterance.is_checked:
            merit += _CHECKED
        if utterance.reason:
            merit += _DOUBTFUL
        if number == 0 or word.start - words[number - 1].end >= _PADDING_SECONDS:
            merit += _PAUSE_BESIDE
        if number + 1 == len(words) or words[number + 1].start - word.end >= _PADDING_SECONDS:
            merit += _PAUSE_BESIDE
        letter_seconds = max(0.001, word.end - word.start) / len(self._pronouncer.letters(word.label))
        return merit + _OTHER_RATE * abs(math.log(letter_seconds / _CLEAR_LETTER_SECONDS))

    def finish(self) -> None:
        folder = self.destination.folder
        words = sorted(self._best, key=lambda word: (anyascii(word) if word[0] < "\u0250" else word, word))
        entries = []
        rows = [csv_line(["word", "count", "file", "utterance", "speaker", "start", "end", "confidence"])]
        for word in words:
            clips = self._write_clips(word)
            entries.append({"word": word, "occurrences": self._counts[word], "clips": clips.items()})
            for file, one in clips.items():
                place = one.utterance, one.speaker, one.word.start, one.word.end
                rows.append(csv_line([word, self._counts[word], file, *place, one.word.confidence]))
        folder.write(self._TABLE, "".join(rows))
        name = folder.path.resolve().name  # The page is passed on, and the folders above may name its user.
        content = {
            "name": name,
            "entries": entries,
            "most_clips": self._most_clips,
            "padding_seconds": _PADDING_SECONDS,
        }
        folder.write(self._PAGE, render("dictionary.html", folder.path, content))
        if self._problems:
            missing = counted(len(self._problems), "clip")
            self.destination.progress.warn(f"the dictionary lacks {missing}, as {self._problems[0]}")

    def _write_clips(self, word: str) -> dict[str, _Occurrence]:
        stem = ids.file_name(word.replace("/", "%2f"))
        if stem.startswith(FORMULA_SIGNS):  # The table would have to disguise such a name.
            stem = f"%{ord(stem[0]):02x}{stem[1:]}"
        clips = {}
        for rank, one in enumerate(self._best[word], 1):
            padded = one.word.start - _PADDING_SECONDS, one.word.end + _PADDING_SECONDS
            try:
                sound = wave_bytes(*read_excerpt(one.audio, *padded, one.channel))
            except SegtrainError as error:
                self._problems.append(str(error))
                continue
            clips[f"{stem}_{rank}.wav"] = one
            self.destination.folder.write(f"{self.output}{stem}_{rank}.wav", sound, durable=False)
        return clips


class HitDictionaryWriter(DictionaryWriter):
    """For a search's confirmed hits. A person has chosen each, so all stay, whatever their query is called."""

    _most_clips = None

    def _is_entry(self, label: str) -> bool:
        return True

    def _merit(self, utterance: Alignment, words: Sequence[Span], number: int) -> float:
        return words[number].confidence
