"""How far to trust an alignment, and why not.

The measure is the mean log-likelihood ratio: how much likelier the transcript's letters are on their frames than
speech in general, as a share of what the model found typical in its training data, or of less in unclear audio.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from segtrain.aligner.decoding import TimedWord, Timing
from segtrain.aligner.parameters import ConfidenceParameters
from segtrain.base.records import Interval
from segtrain.base.untranscribed import unexplained_reason
from segtrain.text.alphabet import is_phone
from segtrain.text.tokens import is_event

_DOUBTFUL = 0.5
_HIGHEST_DOUBTFUL = 0.499
_NAMED_WORDS = 3


class Assessment:
    """The confidence of an utterance or a line and of its words, and the reason for any doubt.

    `tokens` has one for each timed word, and `start` is where the frames begin on the recording's clock. With
    `excuses_events`, the estimated times of a token such as [laughs] are no reason for doubt.
    """

    def __init__(
        self,
        timing: Timing,
        tokens: Sequence[str],
        start: float,
        excuses_events: bool,
        parameters: ConfidenceParameters,
    ) -> None:
        self._timing = timing
        self._tokens = tokens
        self._start = start
        self._parameters = parameters
        self._frame_seconds = timing.clock.frame_seconds
        self._seconds = np.array([word.end - word.start for word in timing.words]) * self._frame_seconds
        self._is_estimated = np.array([word.is_estimated for word in timing.words])

        self.word_confidences = list(map(self._word_confidence, timing.words))
        fit = self._fit()
        findings = self._poor_fit(fit), self._untranscribed(), self._odd_durations(), self._unaligned(excuses_events)
        self.reason = "; ".join(itertools.chain(*findings))
        self.confidence = round(min(fit / 2, _HIGHEST_DOUBTFUL) if self.reason else max(fit, _DOUBTFUL), 3)

    def _word_confidence(self, word: TimedWord) -> float:
        if word.is_estimated or not word.is_placed:
            return 0.0
        return round(self._logistic(word.mean_llr / self._timing.typical_llr - self._parameters.poor_word_share), 3)

    def _fit(self) -> float:
        """How well the words match the audio, from 0 to 1, against what a right transcript would reach on it."""
        timing, parameters = self._timing, self._parameters
        least_llr = parameters.least_expected_share * timing.typical_llr
        expected_llr = min(max(parameters.llr_per_clarity * timing.clarity, least_llr), timing.typical_llr)
        # A wrong transcript can score fairly well by picking out the sounds that suit it, and leaving the rest.
        speech_seconds = self._seconds.sum() + timing.untranscribed.sum() * self._frame_seconds
        explained_share = self._seconds.sum() / max(self._frame_seconds, speech_seconds)
        return self._logistic(timing.mean_llr / expected_llr * explained_share - parameters.poor_utterance_share)

    def _logistic(self, margin: float) -> float:
        return 0.5 + 0.5 * math.tanh(self._parameters.steepness / 2 * margin)

    def _time(self, edge: float) -> float:
        return self._start + edge * self._frame_seconds

    def _poor_fit(self, fit: float) -> Iterator[str]:
        """Of the whole transcript, or else of its worst run of words."""
        length = self._parameters.run_words
        if fit < _DOUBTFUL and not self._is_estimated.all():
            yield "the transcript fits the audio poorly"
        elif len(self._tokens) > length:
            run_sums = np.convolve(self.word_confidences, np.ones(length), "valid")
            if run_sums.min() < self._parameters.poor_run_confidence * length:
                first_word = self._timing.words[int(run_sums.argmin())]
                yield f"the words from {self._time(first_word.start):.1f} s fit poorly"

    def _untranscribed(self) -> Iterator[str]:
        """Names each long stretch. Without one, it names the longest if there is much in all."""
        parameters = self._parameters
        frames = np.flatnonzero(self._timing.untranscribed > 0.5)
        breaks = np.flatnonzero(np.diff(frames) * self._frame_seconds > parameters.bridged_seconds) + 1
        stretches = np.split(frames, breaks)
        named = [one for one in stretches if len(one) * self._frame_seconds > parameters.untranscribed_stretch_seconds]

        total_seconds = len(frames) * self._frame_seconds
        speech_seconds = total_seconds + self._seconds.sum()
        tolerated = max(parameters.untranscribed_total_seconds, parameters.untranscribed_share * speech_seconds)
        if named or total_seconds > tolerated:
            named = named or [max(stretches, key=len)]
            intervals = [Interval(self._time(one[0]), self._time(one[-1] + 1)) for one in named]
            yield unexplained_reason(intervals, len(named))

    def _odd_durations(self) -> Iterator[str]:
        unit_counts = np.array([len(word.spelling) for word in self._timing.words])
        # A word counts one unit more than it has, so that a short word may be drawn out.
        unit_seconds = np.where(self._is_estimated, 0, self._seconds / (unit_counts + 1))
        slowest = int(unit_seconds.argmax())
        if unit_seconds[slowest] > self._parameters.slowest_unit_seconds:
            yield f"implausible duration: {self._tokens[slowest]!r} lasts {self._seconds[slowest]:.1f} s"
        seconds, unit_count = self._seconds.sum(), unit_counts.sum()
        if seconds < self._parameters.fastest_unit_seconds * unit_count and not self._is_estimated.all():
            has_phones = any(is_phone(unit) for word in self._timing.words for unit in word.spelling)
            yield f"implausible duration: {unit_count} {'phones' if has_phones else 'letters'} in {seconds:.2f} s"

    def _unaligned(self, excuses_events: bool) -> Iterator[str]:
        if unplaced := [word for word in self._timing.words if not word.is_placed and not word.is_estimated]:
            yield f"no sure place for {len(unplaced)} words, the first near {self._time(unplaced[0].start):.1f} s"
        estimated = itertools.compress(self._tokens, self._is_estimated)
        if names := [repr(token) for token in dict.fromkeys(estimated) if not (excuses_events and is_event(token))]:
            hint = " (--language reads numbers)" if any(map(str.isdigit, "".join(names))) else ""
            yield f"estimated times for {', '.join(names[:_NAMED_WORDS])}: no known letters to align{hint}"
