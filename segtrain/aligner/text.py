"""A transcript's words, with what is known of each before any is aligned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from segtrain.aligner.hmm import Word, words_of
from segtrain.aligner.parameters import Placing
from segtrain.base.arrays import Integers, Mask
from segtrain.base.clock import Clock
from segtrain.base.records import Line
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer


@dataclass
class Text:
    words: list[Word]
    starts_line: Mask
    windows: FrameSpans
    """Where a word is expected, by the times of its line or the user's corrections."""
    corrected: FrameSpans

    @classmethod
    def of(
        cls, pronouncer: Pronouncer, lines: Sequence[Line], clock: Clock, corrected: FrameSpans | None = None
    ) -> Self:
        """The lines' times count from the first frame."""
        words_by_line = [words_of(pronouncer, line.tokens) for line in lines]
        words = [word for line_words in words_by_line for word in line_words]
        starts_line = np.zeros(len(words), bool)
        windows = FrameSpans.none_found(len(words))
        first = 0
        for line, line_words in zip(lines, words_by_line):
            own = slice(first, first + len(line_words))
            starts_line[own][:1] = True
            if line.start is not None and line.end is not None:
                windows.starts[own] = max(0, clock.frames_in(line.start - Placing.HINT_SLACK_SECONDS))
                windows.stops[own] = clock.frames_in(line.end + Placing.HINT_SLACK_SECONDS)
            first = own.stop
        corrected = corrected or FrameSpans.none_found(len(words))
        windows.take_found(corrected)
        return cls(words, starts_line, windows, corrected)

    def __getitem__(self, words: slice) -> "Text":
        return Text(self.words[words], self.starts_line[words], self.windows[words], self.corrected[words])

    def columns(self, alphabet: Alphabet, column_of_unit: Integers, unknown_column: int) -> list[list[int]]:
        """For each unit of each word's usual variant."""
        columns = column_of_unit.tolist()
        numbered = (map(alphabet.number, usual) for usual, *_ in self.words)
        return [[unknown_column if number is None else columns[number] for number in word] for word in numbered]
