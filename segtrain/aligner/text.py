"""A transcript as the aligner sees it: words that are spelt in units, and what is known of their times beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from segtrain.base.arrays import Integers, Mask
from segtrain.base.clock import Clock
from segtrain.base.records import Line
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import Spelling
from segtrain.text.pronunciation import Pronouncer

Word = Sequence[Spelling]
"""A word's variants, of which the first is the usual one."""


def words_of(pronouncer: Pronouncer, tokens: Sequence[str]) -> list[Word]:
    """Spells each token that is not bare punctuation."""
    return [pronouncer.variants(token) for token in tokens if pronouncer.is_word(token)]


def unit_counts(words: Sequence[Word]) -> Integers:
    """The length of each word's usual variant."""
    return np.array([len(usual) for usual, *_ in words])


@dataclass
class Text:
    """The words of an utterance or of a long recording. The other fields have an entry for each."""

    words: list[Word]
    starts_line: Mask
    windows: FrameSpans
    """Where a word is expected, by the times of its line or the user's corrections."""
    corrected: FrameSpans

    @classmethod
    def of(
        cls, pronouncer: Pronouncer, lines: Sequence[Line], clock: Clock, slack: float, corrected: FrameSpans | None
    ) -> Self:
        """The lines' times count from the first frame, and may be off by `slack` seconds."""
        words_by_line = [words_of(pronouncer, line.tokens) for line in lines]
        words = [word for line_words in words_by_line for word in line_words]
        starts_line = np.zeros(len(words), bool)
        windows = FrameSpans.none_found(len(words))
        first = 0
        for line, line_words in zip(lines, words_by_line):
            own = slice(first, first + len(line_words))
            starts_line[own][:1] = True
            if line.start is not None and line.end is not None:
                windows.starts[own] = max(0, clock.frames_in(line.start - slack))
                windows.stops[own] = clock.frames_in(line.end + slack)
            first = own.stop
        corrected = corrected or FrameSpans.none_found(len(words))
        windows.take_found(corrected)
        return cls(words, starts_line, windows, corrected)

    def subset(self, numbers: Integers) -> "Text":
        """Some of the words, in their order. Each line begins with the first that it keeps."""
        starts_line = np.diff(self.starts_line.cumsum()[numbers], prepend=-1) > 0
        words = [self.words[number] for number in numbers.tolist()]
        return Text(words, starts_line, self.windows[numbers], self.corrected[numbers])
