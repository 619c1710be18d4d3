"""Decides which of Whisper's words nobody says, from the judge's verdict and from how sure both models are."""

import itertools
import statistics
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Mask
from segtrain.text.sentences import sentences_of

_LONGEST_MISHEARD = 3  # Words in a row.
_SURE = 0.5
_LEAST_PROBABILITY = 0.001
_LEAST_CREDIBLE = 0.1  # A sentence's confidence times Whisper's probability. Over music, it is mostly below 0.02.
_LOOP_COMPRESSION = 2.4  # As in Whisper's paper.
_CONVINCING = 0.6  # The confidence that a sentence needs in a loop, or among invented ones.
_UNREADABLE = 0.2  # For one of digits or kanji alone, which the aligner cannot judge.


def invented_words(judged: Alignment, probabilities: Sequence[float]) -> Mask:
    """`probabilities` are Whisper's, for each token."""
    is_invented = np.zeros(len(judged.words), bool)
    for run in _unsaid_runs(judged, probabilities):
        is_invented[run] = True

    # Some words fit any music, so the judge lets them pass, though with little confidence.
    text = " ".join(judged.labels).encode()
    is_loop = len(text) > _LOOP_COMPRESSION * len(zlib.compress(text))
    unconvincing = []
    for sentence, confidence in _sentence_confidences(judged):
        probability = statistics.geometric_mean([max(one, _LEAST_PROBABILITY) for one in probabilities[sentence]])
        if confidence * probability < _LEAST_CREDIBLE:
            is_invented[sentence] = True
        elif confidence < _CONVINCING:
            unconvincing.append(sentence)
    if is_loop or 2 * is_invented.sum() >= len(is_invented):
        for sentence in unconvincing:
            is_invented[sentence] = True
    return is_invented


def _sentence_confidences(judged: Alignment) -> Iterator[tuple[slice, float]]:
    """The mean of each sentence's timed words. Its repetitions count too, since one of many may fit by chance."""
    labels = judged.labels
    sentences = [(sentence, tuple(labels[sentence])) for sentence in sentences_of(judged.words)]
    by_text: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for sentence, text in sentences:
        by_text[text] += [word.confidence for word in judged.words[sentence] if word.confidence]
    for sentence, text in sentences:
        yield sentence, statistics.fmean(by_text[text] or [_UNREADABLE])


def _unsaid_runs(judged: Alignment, probabilities: Sequence[float]) -> Iterator[slice]:
    """The unsaid words, but for a few in a row that Whisper has only misheard, or that are said very briefly."""
    words, all_unsaid = judged.words, judged.unsaid
    first = 0
    for _, group in itertools.groupby(words, lambda word: word.is_soundless):
        run = slice(first, first + len(list(group)))
        first = run.stop
        unsaid = all_unsaid.intersection(range(run.start, run.stop))
        if not unsaid:
            continue
        before = words[run.start - 1].end if run.start else -np.inf
        after = words[run.stop].start if run.stop < len(words) else np.inf
        has_speech = any(before <= (one.start + one.end) / 2 <= after for one in judged.unwritten)
        is_sure = min(probabilities[number] for number in unsaid) >= _SURE
        if len(unsaid) > _LONGEST_MISHEARD or not (has_speech or is_sure):
            yield run
