"""A tier that may hold speech, and what its labels show."""

import bisect
import functools
import itertools
import re
import statistics
import unicodedata
from collections import Counter

from segtrain.annotation.pauses import TOUCHING_SECONDS, is_pause_label, without_pauses, word_key
from segtrain.annotation.tiers.names import Hint, hint_of, stated_speaker
from segtrain.annotation.tracks import in_order
from segtrain.base.records import Span, Tier

_MOST = 0.8
_LONGEST_WORD_SECONDS = 1.5
_SHORTEST_SECTION_SECONDS = 10
_SLOWEST_LETTERS_PER_SECOND = 1
_LONGEST_SYMBOL = 2
_LETTERS_IN_A_WIDE_CHARACTER = 3  # A Chinese character or a kana is a syllable.
_SHORTEST_UNSPACED_SENTENCE = 13
_FEWEST_TO_SHOW_REPEATS = 4
_MOST_CATEGORIES = 12
_DIGITS = re.compile(r"\d+")
TAG = re.compile(r"\[[^]]*\]|<[^>]*>|\{[^}]*\}|\([^)]*\)")
_BACKCHANNEL = re.compile(r"[aeu]?[hm]{2,}|uh+(huh)?|aha|oh|ok(ay)?|yeah?|yes|yep|no|right|j[ao]|oui|s[iíì]m?|da")


def letter_count(text: str) -> int:
    letters = filter(str.isalpha, text)
    return sum(_LETTERS_IN_A_WIDE_CHARACTER if unicodedata.east_asian_width(one) == "W" else 1 for one in letters)


class Candidate:
    def __init__(self, tier: Tier, position: int) -> None:
        self.tier = tier
        self.name = tier.name
        self.position = position
        self.hint = hint_of(tier)
        self.speaker = tier.participant or stated_speaker(tier.name)
        """Empty unless the file states it."""
        spaced = [Span(" ".join(span.label.split()), span.start, span.end) for span in tier.spans]
        self.labelled = in_order([[span for span in spaced if span.label]])
        self.spans = [span for span in self.labelled if not is_pause_label(span.label)]
        """Those that are surely not pauses."""

    @functools.cached_property
    def spoken(self) -> list[Span]:
        return self.spans if self.has_phrases else without_pauses(self.labelled)

    @functools.cached_property
    def has_phrases(self) -> bool:
        """One label in ten of a word tier may hold several words."""
        return sum(1 for span in self.spans if " " in span.label) > len(self.spans) // 10

    @functools.cached_property
    def has_sentences(self) -> bool:
        """Also in a script that puts no spaces between words."""
        if self.has_phrases:
            return True
        if self.hint is Hint.WORDS or self.is_categories:
            return False
        unspaced = sum(1 for span in self.spans if _is_unspaced_sentence(span.label))
        return unspaced >= len(self.spans) / 2

    @functools.cached_property
    def is_symbols(self) -> bool:
        """As phones and tones are."""
        return statistics.median(letter_count(span.label) for span in self.spans) <= _LONGEST_SYMBOL

    @functools.cached_property
    def is_categories(self) -> bool:
        """A few labels, over and over."""
        types = len({span.label for span in self.spans})
        return len(self.spans) >= _FEWEST_TO_SHOW_REPEATS and types <= min(_MOST_CATEGORIES, len(self.spans) / 2)

    @functools.cached_property
    def letters(self) -> int:
        return sum(letter_count(span.label) for span in self.spans)

    @functools.cached_property
    def is_headings(self) -> bool:
        """Far too few letters for the length of its spans, as where topics or styles are marked."""
        has_long_spans = self.seconds > _SHORTEST_SECTION_SECONDS * len(self.spans)
        return has_long_spans and self.letters < _SLOWEST_LETTERS_PER_SECOND * self.seconds

    @property
    def is_backchannels(self) -> bool:
        return sum(1 for span in self.spans if _BACKCHANNEL.fullmatch(word_key(span.label))) >= len(self.spans) / 2

    @property
    def is_tags(self) -> bool:
        return all(TAG.fullmatch(span.label) for span in self.spans)

    @functools.cached_property
    def is_numbers(self) -> bool:
        """Or ids, which are one stem with a running number."""
        labels = [span.label for span in self.spans]
        most = _MOST * len(labels)
        if sum(1 for label in labels if not letter_count(label)) >= most:
            return True
        numbered = [label for label in set(labels) if _DIGITS.search(label)]
        if len(numbered) < most:
            return False
        if self.hint is Hint.CODES and not self.has_phrases:
            return True
        ((_stem, count),) = Counter(_DIGITS.sub("", label) for label in numbered).most_common(1)
        return count >= max(2, most) and all(len(label.split()) <= 2 for label in numbered)

    @functools.cached_property
    def runs_on(self) -> bool:
        """Words in speech touch each other and are short, where the items of a word list stand apart."""
        gaps = (right.start - left.end for left, right in itertools.pairwise(self.spans))
        touching = sum(1 for gap in gaps if gap < TOUCHING_SECONDS)
        usual_seconds = statistics.median(span.end - span.start for span in self.spans)
        return touching >= max(1, len(self.spans) / 4) and usual_seconds <= _LONGEST_WORD_SECONDS

    @functools.cached_property
    def starts(self) -> list[float]:
        return [span.start for span in self.spans]

    @functools.cached_property
    def ends(self) -> list[float]:
        return sorted(span.end for span in self.spans)

    @functools.cached_property
    def _seconds_before_each(self) -> list[float]:
        return list(itertools.accumulate((span.end - span.start for span in self.spans), initial=0))

    @property
    def seconds(self) -> float:
        return self._seconds_before_each[-1]

    def seconds_until(self, time: float) -> float:
        """How much of the time before that its spans cover."""
        index = bisect.bisect(self.starts, time) - 1
        if index < 0:
            return 0
        span = self.spans[index]
        return self._seconds_before_each[index] + min(time, span.end) - span.start


def _is_unspaced_sentence(label: str) -> bool:
    """Thai and the scripts after it in Unicode include all that do without spaces."""
    if max(label) < "\N{THAI CHARACTER KO KAI}":
        return False
    return label.endswith(("。", "？", "！")) or letter_count(label) >= _SHORTEST_UNSPACED_SENTENCE
