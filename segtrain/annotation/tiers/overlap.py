"""How tiers relate in time. Each is compared with only a few others, so that the work grows with the file's size."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from segtrain.annotation.pauses import word_key
from segtrain.annotation.tiers.candidates import Candidate
from segtrain.annotation.tracks import words_between
from segtrain.base.records import Span

_FEW = 4
_MAX_OVERLAP = 0.8  # Two tiers that share more of their time are one speech written twice, and not two speakers.
_SAME_EDGE_SECONDS = 0.25
_SAME_EDGE_SHARE = 0.1
_SAMPLED_SPANS = 40
_NEARLY_ALL = 0.8
_MOST_SHARED_BY_CHANCE = 3
_SHORTEST_TRANSLATION = 0.4  # As a share of its original's letters.


class Timeline:
    """Tiers, found by the seconds in which their spans start."""

    def __init__(self) -> None:
        self.tiers: list[Candidate] = []
        self._by_second: dict[int, list[Candidate]] = defaultdict(list)

    def add(self, tier: Candidate) -> None:
        self.tiers.append(tier)
        for second in {math.floor(start) for start in tier.starts}:
            if len(self._by_second[second]) < _FEW:
                self._by_second[second].append(tier)

    def near(self, tier: Candidate) -> list[Candidate]:
        """The first few that were added, and the few whose spans most often start around this tier's."""
        counts: Counter[Candidate] = Counter()
        for span in _sample(tier):
            second = math.floor(span.start)
            for nearby in (second - 1, second, second + 1):
                counts.update(self._by_second.get(nearby, []))
        nearest = [other for other, _count in counts.most_common(_FEW)]
        return list(dict.fromkeys([*nearest, *self.tiers[:_FEW]]))


def _sample(tier: Candidate) -> list[Span]:
    step = math.ceil(len(tier.spans) / _SAMPLED_SPANS)
    return tier.spans[::step]


def _shared_seconds(tier: Candidate, other: Candidate) -> float:
    return sum(other.seconds_until(span.end) - other.seconds_until(span.start) for span in tier.spans)


def is_covered(tier: Candidate, others: Sequence[Candidate]) -> bool:
    """Whether the others speak during most of its time."""
    return sum(_shared_seconds(tier, other) for other in others) > tier.seconds / 2


def twin_of(tier: Candidate, others: Sequence[Candidate]) -> Candidate | None:
    """The tier whose stretches this one repeats, as a translation does. It may repeat those of several."""
    for other in others:
        if _shared_seconds(tier, other) > _MAX_OVERLAP * max(tier.seconds, other.seconds):
            return other
    repeated = _repeated_spans(tier, others)
    if repeated.total() > len(_sample(tier)) / 2:
        return max(repeated, key=repeated.__getitem__)
    return None


def mirror_of(tier: Candidate, others: Sequence[Candidate]) -> Candidate | None:
    """Its translation or original among other participants' tiers, since a translator may be named as a participant."""
    for other in others:
        if _original_of(other, [tier, *(one for one in others if one is not other)]):
            return other
    return _original_of(tier, others)


def _original_of(tier: Candidate, others: Sequence[Candidate]) -> Candidate | None:
    """People do talk at once, and a transcriber may give them one interval.

    So nearly all of a translation lies on the others' intervals, and it says about as much, which a listener does not.
    """
    repeated = _repeated_spans(tier, others)
    count = repeated.total()
    if count < max(2, _NEARLY_ALL * len(_sample(tier))):
        return None
    original = max(repeated, key=repeated.__getitem__)
    is_habit = count > min(_MOST_SHARED_BY_CHANCE, len(original.spans) / 2)
    slower, faster = sorted([tier.letters * original.seconds, original.letters * tier.seconds])
    has_listener = slower < _SHORTEST_TRANSLATION * faster or tier.is_backchannels or original.is_backchannels
    return original if is_habit and not has_listener else None


def _repeated_spans(tier: Candidate, others: Sequence[Candidate]) -> Counter[Candidate]:
    """How many of its sampled spans each of the others has too."""
    repeated: Counter[Candidate] = Counter()
    for span in _sample(tier):
        repeated.update([other for other in others if _has_both_edges(other, span)][:1])
    return repeated


def _has_both_edges(tier: Candidate, span: Span) -> bool:
    tolerance = min(_SAME_EDGE_SECONDS, _SAME_EDGE_SHARE * (span.end - span.start))
    return _has_time_near(tier.starts, span.start, tolerance) and _has_time_near(tier.ends, span.end, tolerance)


def _has_time_near(times: list[float], time: float, tolerance: float) -> bool:
    return bisect.bisect_left(times, time - tolerance) < bisect.bisect_right(times, time + tolerance)


def spells(words: Candidate, sentences: Candidate) -> bool:
    """Whether most of the sentences that have words under them consist of those words."""
    fits = []
    for tokens, labels in _tokens_and_labels(words, sentences):
        shared = (Counter(tokens) & Counter(labels)).total()
        is_same_unspaced = len(tokens) == 1 and tokens[0] == "".join(labels)
        fits.append(is_same_unspaced or shared > max(len(tokens), len(labels)) / 2)
    return sum(fits) > len(fits) / 2


def counts_agree(words: Candidate, sentences: Candidate) -> bool:
    """Whether most sentences have a word for each token, as where the two are in different spellings."""
    fits = [len(tokens) == len(labels) for tokens, labels in _tokens_and_labels(words, sentences)]
    return sum(fits) > len(_sample(sentences)) / 2 and is_covered(words, [sentences])


def _tokens_and_labels(words: Candidate, sentences: Candidate) -> Iterator[tuple[list[str], list[str]]]:
    for sentence in _sample(sentences):
        labels = _keys([word.label for word in words_between(words.spans, sentence.start, sentence.end)])
        if labels:
            yield _keys(sentence.label.split()), labels


def _keys(labels: list[str]) -> list[str]:
    return list(filter(None, map(word_key, labels)))
