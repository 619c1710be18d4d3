"""A tier that may hold speech, and what its labels look like."""

import functools
import itertools
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from segtrain.annotation.pauses import TOUCHING_SECONDS, is_pause_label, without_pauses, word_key
from segtrain.annotation.tiers.names import DISPLACED, Kind, kind_of, speaker_of_word_tier
from segtrain.annotation.tracks import in_order
from segtrain.base.ids import comparable_id
from segtrain.base.read_report import ReadReport, listed
from segtrain.base.records import Span, Tier

TAG = re.compile(r"\[[^]]*\]|<[^>]*>|\{[^}]*\}|\([^)]*\)")

_MOST = 0.8
_LONGEST_WORD_SECONDS = 1.5
_SHORTEST_SECTION_SECONDS = 10
_LONGEST_SYMBOL = 2
_LETTERS_IN_A_WIDE_CHARACTER = 3  # A Chinese character or a kana is a syllable.
_SHORTEST_UNSPACED_SENTENCE = 13
_FEWEST_TO_SHOW_REPEATS = 4
_MOST_CATEGORIES = 12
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

    @functools.cached_property
    def why_no_text(self) -> str:
        """Why the tier can hold no speech, and empty if it can."""
        if self.tier.points or not self.spans:
            return "points" if self.tier.points else "empty"
        if self.name.endswith(DISPLACED):
            return "replaced"
        if self.kind in (Kind.WORDS, Kind.TRANSCRIPT):
            return ""
        if self.tier.controlled:
            return "a controlled vocabulary"
        if self.is_ids or not (self.has_phrases or any(map(letter_count, self.labels))):
            return "numbers or ids"
        return "tags" if all(map(TAG.fullmatch, self.labels)) else ""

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
        if len(numbered) < _MOST * len(self.labels):
            return False
        ((_stem, count),) = Counter(_DIGITS.sub("", label) for label in numbered).most_common(1)
        return self.kind is Kind.CODES or count >= max(2, _MOST * len(self.labels))


def named_tiers(tiers: Sequence[Candidate], chosen: Sequence[str], report: ReadReport) -> list[Candidate]:
    """The tiers with text that --tier names, in any letter case."""
    wanted = set(map(_loose, chosen))
    named = [tier for tier in tiers if tier.spans and not tier.tier.points and _loose(tier.name) in wanted]
    found = {_loose(tier.name) for tier in named}
    report.found_tiers.update(name for name in chosen if _loose(name) in found)
    return named


def names_of(tiers: Sequence[Tier | Candidate]) -> str:
    return listed([repr(tier.name) for tier in tiers]) or "none"


def _loose(name: str) -> str:
    return comparable_id(name).strip().casefold()


def _is_unspaced_sentence(label: str) -> bool:
    """Thai and the scripts after it in Unicode include all that do without spaces."""
    if max(label) < "\N{THAI CHARACTER KO KAI}":
        return False
    return label.endswith(("。", "？", "！")) or letter_count(label) >= _SHORTEST_UNSPACED_SENTENCE
