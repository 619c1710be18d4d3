"""Decides which of Whisper's words nobody says, from the judge's verdict and from how sure both models are."""

import itertools
import statistics
import zlib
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
_LEAST_CONFIDENCE_IN_LOOP = 0.5
_LEAST_CONFIDENCE_AMONG_INVENTED = 0.6


def invented_words(judged: Alignment, probabilities: Sequence[float]) -> Mask:
    """`probabilities` are Whisper's, for each token."""
    is_invented = np.zeros(len(judged.words), bool)
    for run in _unsaid_runs(judged, probabilities):
        is_invented[run] = True

    # Some words fit any music, so the judge lets them pass, though with little confidence.
    text = " ".join(judged.labels).encode()
    is_loop = len(text) > _LOOP_COMPRESSION * len(zlib.compress(text))
    confidences = []
    for sentence in sentences_of(judged.words):
        confidence = statistics.fmean([word.confidence for word in judged.words[sentence] if word.confidence] or [0])
        probability = statistics.geometric_mean([max(one, _LEAST_PROBABILITY) for one in probabilities[sentence]])
        is_unknown = confidence == 0 and judged.unsaid.isdisjoint(range(sentence.start, sentence.stop))
        if is_unknown and probability >= _SURE and not is_loop:
            continue
        if confidence * probability < _LEAST_CREDIBLE or (is_loop and confidence < _LEAST_CONFIDENCE_IN_LOOP):
            is_invented[sentence] = True
        confidences.append((sentence, confidence))
    if 2 * is_invented.sum() >= len(is_invented):
        for sentence, confidence in confidences:
            is_invented[sentence] |= confidence < _LEAST_CONFIDENCE_AMONG_INVENTED
    return is_invented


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
