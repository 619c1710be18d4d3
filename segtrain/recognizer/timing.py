"""Times the words that were decoded, from the best CTC path that spells them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from segtrain.base.alignment import LETTERS, WORDS, Alignment
from segtrain.base.records import Span
from segtrain.ctc.search import forced_align
from segtrain.recognizer.model import RecognizerModel
from segtrain.training.standard_ctc import BLANK, FIRST_LETTER, SPACE

# CTC marks a letter with a spike, and leaves blanks around it.
_REACH_SECONDS = 0.06  # Beside a pause, a word reaches this far past its outer spike.
_LONGEST_JOIN_SECONDS = 0.3  # With more between two words' spikes, there is a pause.

_UTTERANCE_PAUSE_SECONDS = 0.5
_LONGEST_UTTERANCE_SECONDS = 20


class SpeltWord(NamedTuple):
    """A decoded word, with a spike for each letter: the frames on which the best path emits that letter."""

    label: str
    spikes: list[Span]


class TimedWord(NamedTuple):
    word: Span
    letters: list[Span]


def spikes_of(
    model: RecognizerModel, log_probs: Tensor, words: Sequence[Sequence[int]], first_frame: int
) -> list[list[Span]]:
    """Finds the spike of each letter of each word, in scores that begin at `first_frame` of the utterance."""
    labels = [label for word in words for label in (SPACE, *word)][1:]
    if not labels:
        return []
    (path,), _ = forced_align(log_probs, labels, [len(log_probs)], [len(labels)])
    step = model.settings.model.subsampling

    def time(output_edge: int) -> float:
        return model.clock.edge_time(first_frame + output_edge * step - (step - 1) / 2)

    by_word: list[list[Span]] = [[]]
    stop = 0
    for label, run in itertools.groupby(path.tolist()):
        start, stop = stop, stop + len(list(run))
        if label == SPACE:
            by_word.append([])
        elif label != BLANK:
            probability = float(log_probs[start:stop, label].max().exp())
            by_word[-1].append(Span(model.alphabet.units[label - FIRST_LETTER], time(start), time(stop), probability))
    return by_word


def timed_words(words: Sequence[SpeltWord], start: float, seconds: float) -> list[TimedWord]:
    """Widens the spikes into words and letters that touch, except at pauses.

    `start` is where the audio begins on the recording's clock, and `seconds` is its length.
    """
    extents = np.array([(word.spikes[0].start, word.spikes[-1].end) for word in words]).reshape(-1, 2)
    gaps = extents[1:, 0] - extents[:-1, 1]
    reaches = np.where(gaps > _LONGEST_JOIN_SECONDS, _REACH_SECONDS, gaps / 2)
    extents[:, 0] -= np.r_[_REACH_SECONDS, reaches][: len(words)]
    extents[:, 1] += np.r_[reaches, _REACH_SECONDS][: len(words)]

    timed = []
    for (label, spikes), (first, last) in zip(words, extents):
        inner = [(earlier.end + later.start) / 2 for earlier, later in itertools.pairwise(spikes)]
        edges = (start + np.clip([first, *inner, last], 0, seconds)).round(3).tolist()
        letters = [
            Span(one.label, *span, round(one.confidence, 3)) for one, span in zip(spikes, itertools.pairwise(edges))
        ]
        confidence = round(float(np.mean([spike.confidence for spike in spikes])), 3)
        timed.append(TimedWord(Span(label, edges[0], edges[-1], confidence), letters))
    return timed


def utterances_of(words: Sequence[TimedWord]) -> list[Alignment]:
    """Groups words into utterances, by cutting at the longest pause until neither a pause nor the group is long."""
    spans = [one.word for one in words]
    pauses = np.array([later.start - earlier.end for earlier, later in itertools.pairwise(spans)])
    is_too_long = spans[-1].end - spans[0].start > _LONGEST_UTTERANCE_SECONDS
    if len(pauses) and (is_too_long or pauses.max() >= _UTTERANCE_PAUSE_SECONDS):
        off_centre = np.abs(np.linspace(-1, 1, len(pauses)))
        cut = 1 + np.lexsort((off_centre, -pauses))[0]
        return utterances_of(words[:cut]) + utterances_of(words[cut:])
    confidence = round(float(np.mean([span.confidence for span in spans])), 3)
    letters = [letter for one in words for letter in one.letters]
    return [Alignment({WORDS: spans, LETTERS: letters}, confidence).as_draft()]
