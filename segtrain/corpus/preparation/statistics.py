"""Running counts, from which a dataset's summary and its segments' statistics are made."""

import math
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from segtrain.base import limits
from segtrain.base.arrays import Integers
from segtrain.base.formatting import first_few
from segtrain.base.records import Sound, Span, Utterance
from segtrain.base.statistics import CorpusSummary, SegmentStatistics
from segtrain.text.alphabet import UNKNOWN
from segtrain.text.pronunciation import Pronouncer

_RARE_BELOW = 5
_OUTSIDE_SECONDS = 0.02
_PERCENTILES = (1, 5, 25, 50, 75, 95, 99, 100)


@dataclass
class CorpusTally:
    """Counts a dataset's utterances, speakers and letters, and collects the warnings about them."""

    pronouncer: Pronouncer
    utterances: int = 0
    words: int = 0
    long_recordings: int = 0
    seconds: float = 0.0
    speakers: set[str] = field(default_factory=set)
    sample_rates: Counter[str] = field(default_factory=Counter)
    letters: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def add(self, utterance: Utterance, sound: Sound) -> None:
        spellings = list(filter(None, map(self.pronouncer.letters, utterance.tokens)))
        self.utterances += 1
        self.words += len(spellings)
        self.seconds += sound.seconds
        if sound.seconds > limits.UTTERANCE_SECONDS:
            self.long_recordings += 1
        self.speakers.update(utterance.speakers)
        self.sample_rates[str(sound.sample_rate)] += 1
        self.letters.update(letter for spelling in spellings for letter in spelling)

        timed_count = sum(self.pronouncer.is_word(word.label) for word in utterance.words)
        is_one_phrase = [word.label for word in utterance.words] == [utterance.text]
        if timed_count and timed_count != len(spellings) and not is_one_phrase:
            mismatch = f"its times have {timed_count} words, and its transcript {len(spellings)}"
            self.warnings.append(f"{utterance.id}: {mismatch}")
        if clipped := [word.label for word in utterance.words if _reaches_outside(word, utterance)]:
            self.warnings.append(f"{utterance.id}: cut only as far as the utterance reaches: {first_few(clipped)}")
        if sound.warning:
            self.warnings.append(sound.warning)

    def summary(self, layout: str) -> CorpusSummary:
        spelt = [letter for letter in self.letters if letter != UNKNOWN]
        spelt.sort(key=lambda letter: unicodedata.normalize("NFD", letter))  # An accent goes with its base letter.
        return CorpusSummary(
            utterances=self.utterances,
            words=self.words,
            long_recordings=self.long_recordings,
            seconds=self.seconds,
            speakers=len(self.speakers),
            sample_rates=dict(self.sample_rates),
            alphabet={letter: self.letters[letter] for letter in spelt},
            rare_letters=[letter for letter in spelt if self.letters[letter] < _RARE_BELOW],
            unspelt=self.letters[UNKNOWN],
            warnings=self.warnings,
            layout=layout,
        )


def _reaches_outside(word: Span, utterance: Utterance) -> bool:
    if word.start < utterance.start - _OUTSIDE_SECONDS:
        return True
    return utterance.end is not None and word.end > utterance.end + _OUTSIDE_SECONDS


@dataclass
class SegmentTally:
    """Counts the words of each duration, from which the statistics of a dataset's segments follow."""

    max_frames: int
    frames: int = 0
    doubtful_words: int = 0
    cut_durations: Counter[int] = field(default_factory=Counter)
    dropped_durations: Counter[int] = field(default_factory=Counter)
    words_per_utterance: Counter[int] = field(default_factory=Counter)
    squared_resampling_error: float = 0.0
    squared_size: float = 0.0

    def add_utterance(self, frame_count: int, durations: Integers, kept_count: int, is_doubtful: bool) -> None:
        """`durations` are those of all its words, of which the first `kept_count` are cut."""
        self.frames += frame_count
        if is_doubtful:
            self.doubtful_words += kept_count
        self.cut_durations.update(durations[:kept_count].tolist())
        self.dropped_durations.update(durations[kept_count:].tolist())
        self.words_per_utterance[len(durations)] += 1

    def statistics(self) -> SegmentStatistics | None:
        if not self.cut_durations:
            return None
        sizes, counts = np.array(list(self.cut_durations.items())).T
        lengths = np.minimum(sizes, self.max_frames)
        dropped_frames = sum(self.dropped_durations.elements())
        durations = self.cut_durations + self.dropped_durations
        relative_error = math.sqrt(self.squared_resampling_error / max(self.squared_size, 1e-30))
        return SegmentStatistics(
            dropped_words=self.dropped_durations.total(),
            dropped_frames=dropped_frames,
            frames=self.frames,
            pause_frames=self.frames - int(counts @ sizes) - dropped_frames,
            doubtful_words=self.doubtful_words,
            words=self.cut_durations.total(),
            kept_frames=int(counts @ lengths),
            deleted_frames=int(counts @ (sizes - lengths)),
            clipped_words=int(counts[sizes > lengths].sum()),
            one_letter_words=int(counts[lengths == 1].sum()),
            duration_percentiles={str(rank): _percentile(durations, rank) for rank in _PERCENTILES},
            durations=sorted(durations.items()),
            most_words=max(self.words_per_utterance),
            max_frames_for_99_percent=_percentile(durations, 99),
            max_words_for_99_percent=_percentile(self.words_per_utterance, 99),
            reconstitution="passed",  # A failed check has stopped the command.
            resampling_error=round(relative_error, 6),
        )


def _percentile(counts: Counter[int], rank: int) -> int:
    """The smallest value that covers that percentage."""
    values = sorted(counts)
    covered = np.cumsum([counts[value] for value in values])
    return values[np.searchsorted(100 * covered, rank * counts.total())]
