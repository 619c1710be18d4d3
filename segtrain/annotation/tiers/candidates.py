"""The measures by which a tier is judged: what its labels look like, and how it relates to other tiers in time."""

import functools
import itertools
import math
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from segtrain.annotation.export_notes import is_check_tier
from segtrain.annotation.pauses import TOUCHING_SECONDS, is_pause_label, without_pauses, word_key, word_keys
from segtrain.annotation.tiers.mismatches import is_mismatch_tier
from segtrain.annotation.tiers.names import (
    DISPLACED,
    Kind,
    is_hit_tier,
    kind_of,
    speaker_of_word_tier,
    without_word_keyword,
)
from segtrain.annotation.tracks import in_order, words_between
from segtrain.base.records import Span, Tier

TAG = re.compile(r"\[[^]]*\]|<[^>]*>|\{[^}]*\}|\([^)]*\)")
NEARLY_ALL = 0.8

_LONGEST_WORD_SECONDS = 1.5
_SHORTEST_SECTION_SECONDS = 10
_LONGEST_SYMBOL = 2
_LETTERS_IN_A_WIDE_CHARACTER = 3  # A Chinese character or a kana is a syllable.
_SHORTEST_UNSPACED_SENTENCE = 13
_FEWEST_TO_SHOW_REPEATS = 4
_MOST_CATEGORIES = 12
_MOST_COMPARED = 32  # Or the work would grow with the square of the number of tiers.
_SAME_EDGE_SECONDS = 0.25
_SAME_EDGE_SHARE = 0.1
_SAMPLED_SENTENCES = 40
_DIGITS = re.compile(r"\d+")
_SECOND_WORD = re.compile(r"\s\S*\w")  # The dashes of `yeah --` are none.
_BACKCHANNEL = re.compile(r"[aeu]?[hm]{2,}|uh+(huh)?|aha|oh|ok(ay)?|yeah?|yes|yep|no|right|j[ao]|oui|s[iíì]m?|da")


def letter_count(text: str) -> int:
    """How much text there is, in letters, comparably between scripts."""
    letters = filter(str.isalpha, text)
    return sum(_LETTERS_IN_A_WIDE_CHARACTER if unicodedata.east_asian_width(one) == "W" else 1 for one in letters)


class Candidate:
    """A tier with the measures by which it is judged. Those need at least one span."""

    def __init__(self, tier: Tier, position: int) -> None:
        self.tier = tier
        self.name = tier.name
        self.position = position
        self.kind = kind_of(tier)
        self.speaker = tier.participant or speaker_of_word_tier(tier.name)
        """Empty unless the file states it."""
        spaced = [Span(" ".join(span.label.split()), span.start, span.end) for span in tier.spans]
        self.labelled = in_order([[span for span in spaced if span.label]])
        self.spans = [span for span in self.labelled if not is_pause_label(span.label)]
        """Those that are surely not pauses."""
        self.labels = [span.label for span in self.spans]
        self.edges = np.array([(span.start, span.end) for span in self.spans], dtype=float)
        self.seconds = sum(span.end - span.start for span in self.spans)
        has_long_spans = self.seconds > _SHORTEST_SECTION_SECONDS * len(self.spans)
        if self.kind is Kind.UNKNOWN and has_long_spans and letter_count("".join(self.labels)) < self.seconds:
            self.kind = Kind.NOTES  # Under a letter a second, as where topics or styles are marked.

    @property
    def speaker_of_words(self) -> str:
        """The name for a word tier's speaker, also where the file states none."""
        return self.speaker or without_word_keyword(self.name) or self.name

    @functools.cached_property
    def why_no_text(self) -> str:
        """Why the tier can hold no speech, and empty if it can."""
        if self.tier.points or not self.spans:
            return "points" if self.tier.points else "empty"
        if self.name.endswith(DISPLACED):
            return "replaced"
        if is_mismatch_tier(self.tier):
            return "segtrain's findings"
        if is_hit_tier(self.tier):
            return "a search's hits, and no full transcript"
        if self.kind in (Kind.WORDS, Kind.TRANSCRIPT):
            return ""
        if self.tier.controlled:
            return "a controlled vocabulary"
        if self.is_ids or not (self.has_phrases or any(map(letter_count, self.labels))):
            return "numbers or ids"
        if all(map(TAG.fullmatch, self.labels)):
            return "tags"
        return "checks" if is_check_tier(self.name) else ""

    @functools.cached_property
    def spoken(self) -> list[Span]:
        """The spans, with any `sil` or `sp` that is a word."""
        return self.spans if self.has_phrases else without_pauses(self.labelled)

    @functools.cached_property
    def has_phrases(self) -> bool:
        """Whether over one label in ten holds several words."""
        return sum(1 for label in self.labels if _SECOND_WORD.search(label)) > len(self.labels) // 10

    @functools.cached_property
    def has_sentences(self) -> bool:
        """As `has_phrases`, but also in a script that puts no spaces between words."""
        if self.has_phrases or self.kind is Kind.WORDS or self.is_categories:
            return self.has_phrases
        return sum(map(_is_unspaced_sentence, self.labels)) >= len(self.labels) / 2

    @property
    def is_word_tier(self) -> bool:
        """Whether it is called, or was found to be, a tier of words. A dependent tier lacks the words' times."""
        return self.kind is Kind.WORDS and not self.has_phrases and not self.tier.dependent

    @functools.cached_property
    def is_running_words(self) -> bool:
        """Whether its labels are short and touch, as words in speech do and the items of a word list do not."""
        if self.has_sentences or self.tier.dependent:
            return False
        touching = sum(right.start - left.end < TOUCHING_SECONDS for left, right in itertools.pairwise(self.spans))
        usual_seconds = statistics.median(span.end - span.start for span in self.spans)
        return touching >= max(1, len(self.spans) / 4) and usual_seconds <= _LONGEST_WORD_SECONDS

    @functools.cached_property
    def is_categories(self) -> bool:
        """Whether it has a few labels, over and over."""
        count = len(self.labels)
        return count >= _FEWEST_TO_SHOW_REPEATS and len(set(self.labels)) <= min(_MOST_CATEGORIES, count / 2)

    @functools.cached_property
    def is_marks(self) -> bool:
        """Whether it has categories, or symbols such as phones and tones."""
        return self.is_categories or statistics.median(map(letter_count, self.labels)) <= _LONGEST_SYMBOL

    @functools.cached_property
    def is_backchannels(self) -> bool:
        """Whether it mostly holds a listener's short answers, such as `mhm`."""
        return sum(1 for label in self.labels if _BACKCHANNEL.fullmatch(word_key(label))) >= len(self.labels) / 2

    @functools.cached_property
    def is_ids(self) -> bool:
        """Whether its labels differ by a running number: on one stem, or on any if the tier has a name like `ref`."""
        numbered = [label for label in set(self.labels) if _DIGITS.search(label) and len(label.split()) <= 2]
        if len(numbered) < NEARLY_ALL * len(self.labels):
            return False
        ((_stem, count),) = Counter(_DIGITS.sub("", label) for label in numbered).most_common(1)
        return self.kind is Kind.CODES or count >= max(2, NEARLY_ALL * len(self.labels))


def _is_unspaced_sentence(label: str) -> bool:
    """Thai and the scripts after it in Unicode include all that do without spaces."""
    if max(label) < "\N{THAI CHARACTER KO KAI}":
        return False
    return label.endswith(("。", "？", "！")) or letter_count(label) >= _SHORTEST_UNSPACED_SENTENCE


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
        tokens = word_keys(sentence.label.split())
        if labels := word_keys(word.label for word in words_between(words.spans, sentence.start, sentence.end)):
            shared = (Counter(tokens) & Counter(labels)).total()
            fits.append(tokens == ["".join(labels)] or shared > max(len(tokens), len(labels)) / 2)
    return sum(fits) > len(fits) / 2
