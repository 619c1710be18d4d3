"""What the judge has found in some frames, for some words."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from segtrain.aligner.mismatches.evidence import EVIDENCE
from segtrain.base.arrays import Floats, Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans


@dataclass
class Findings:
    # For each word.
    spans: FrameSpans
    """An unsaid word has none."""
    evidence: Floats
    """[words, EVIDENCE], for their confidence."""
    # For each frame.
    is_unwritten: Mask
    """Whether it belongs to speech that no word explains."""
    is_binding: Mask
    """Whether the judge is so sure of that, that the timing keeps the words off it."""

    @classmethod
    def nothing_said(cls, word_count: int, frame_count: int) -> Self:
        is_unwritten, is_binding = np.zeros((2, frame_count), bool)
        return cls(FrameSpans.none_found(word_count), np.zeros((word_count, len(EVIDENCE))), is_unwritten, is_binding)

    @property
    def said(self) -> Integers:
        """The numbers of the words that are said."""
        return np.flatnonzero(self.spans.is_found)

    @property
    def deficits(self) -> Floats:
        """By how much each said word scores below what the network expects there."""
        return self.evidence[self.said, EVIDENCE.index("deficit")]

    def take(self, section: "Findings", words: Integers, frames: Integers) -> None:
        """Takes over the findings for those of its words and frames."""
        self.spans.forget(words)
        for number in section.said.tolist():
            own = frames[section.spans.starts[number] : section.spans.stops[number]]
            if own[-1] - own[0] >= len(own):  # It lies across audio that was not heard, and keeps its longer side.
                own = max(np.split(own, np.flatnonzero(np.diff(own) > 1) + 1), key=len)
            self.spans.starts[words[number]], self.spans.stops[words[number]] = own[0], own[-1] + 1
        self.evidence[words] = section.evidence
        self.is_unwritten[frames] = section.is_unwritten
        self.is_binding[frames] = section.is_binding
