"""How tiers relate in time: whether one lies during, repeats or spells another."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from segtrain.annotation.pauses import word_key
from segtrain.annotation.tiers.candidates import Candidate
from segtrain.annotation.tracks import words_between

NEARLY_ALL = 0.8

_MOST_COMPARED = 32  # Or the work would grow with the square of the number of tiers.
_SAME_EDGE_SECONDS = 0.25
_SAME_EDGE_SHARE = 0.1
_SAMPLED_SENTENCES = 40


def concurrent(tier: Candidate, others: Iterable[Candidate]) -> list[Candidate]:
    """The others that neither end before this tier begins, nor begin after it ends."""
    start, end = tier.spans[0].start, tier.spans[-1].end
    found = (other for other in others if other.spans[0].start < end and start < other.spans[-1].end)
    return list(itertools.islice(found, _MOST_COMPARED))


def of_same_speaker(tier: Candidate, others: Iterable[Candidate]) -> list[Candidate]:
    """The others, without those that the file gives to someone else."""
    return [other for other in others if not tier.speaker or other.speaker in ("", tier.speaker)]


def is_covered(tier: Candidate, others: Iterable[Candidate], share: float = 1 / 2) -> bool:
    """Whether the others speak during more than that share of its time."""
    shared_seconds = 0.0
    for other in others:
        times = np.maximum.accumulate(other.edges.ravel())
        is_span = np.arange(len(times)) % 2  # A span ends at every second of these times.
        seconds_until = np.cumsum(np.diff(times, prepend=0) * is_span)
        shared_seconds += np.diff(np.interp(tier.edges, times, seconds_until)).sum()
    return shared_seconds > share * tier.seconds


def twin_of(tier: Candidate, others: Sequence[Candidate]) -> Candidate | None:
    """The tier whose stretches this one repeats, as a translation does. It may repeat those of several."""
    own = of_same_speaker(tier, others)
    for other in own:
        if is_covered(tier, [other], NEARLY_ALL) and is_covered(other, [tier], NEARLY_ALL):
            return other
    if _repeats(tier, own) > len(tier.spans) / 2:
        return max(own, key=lambda other: _repeats(tier, [other]))
    # A translator may be named as a participant. But people do talk at once, so more is asked here.
    if _repeats(tier, others) >= max(2, NEARLY_ALL * len(tier.spans)) and not tier.is_backchannels:
        return max(others, key=lambda other: _repeats(tier, [other]))
    return None


def _repeats(tier: Candidate, others: Sequence[Candidate]) -> int:
    """How many of its spans start and end where one of the others does."""
    tolerance = np.minimum(_SAME_EDGE_SECONDS, _SAME_EDGE_SHARE * np.diff(tier.edges))
    earliest, latest = tier.edges - tolerance, tier.edges + tolerance
    is_repeat = np.zeros(len(tier.spans), dtype=bool)
    for other in others:
        starts, ends = np.sort(other.edges, axis=0).T
        has_start = starts.searchsorted(earliest[:, 0]) < starts.searchsorted(latest[:, 0], side="right")
        has_end = ends.searchsorted(earliest[:, 1]) < ends.searchsorted(latest[:, 1], side="right")
        is_repeat |= has_start & has_end
    return int(is_repeat.sum())


def spells(words: Candidate, sentences: Candidate) -> bool:
    """Whether most of the sentences that have words under them consist mostly of those words."""
    fits = []
    for sentence in sentences.spans[:: math.ceil(len(sentences.spans) / _SAMPLED_SENTENCES)]:
        tokens = _keys(sentence.label.split())
        if labels := _keys(word.label for word in words_between(words.spans, sentence.start, sentence.end)):
            shared = (Counter(tokens) & Counter(labels)).total()
            fits.append(tokens == ["".join(labels)] or shared > max(len(tokens), len(labels)) / 2)
    return sum(fits) > len(fits) / 2


def _keys(labels: Iterable[str]) -> list[str]:
    return list(filter(None, map(word_key, labels)))
