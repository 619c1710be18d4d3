"""The last step of word timing: how far to trust an alignment, and why not.

The measure is the mean log-likelihood ratio: how much likelier the transcript's letters are on their frames than
speech in general, as a share of what the model found typical in its training data, or of less in unclear audio.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Confidence
from segtrain.aligner.timing import TimedWord, Timing
from segtrain.base.records import Interval
from segtrain.base.untranscribed import unexplained_reason

_DOUBTFUL = 0.5
_HIGHEST_DOUBTFUL = 0.499
_NAMED_WORDS = 3


@dataclass
class Verdict:
    word_confidences: list[float]
    confidence: float
    """Below 0.5 if there is a reason for doubt."""
    reason: str


def typical_llr(mean_llrs: Sequence[float]) -> float:
    return max(Confidence.LEAST_TYPICAL_LLR, float(np.median(mean_llrs)))


def judge(
    model: AlignerModel,
    timing: Timing,
    tokens: Sequence[str],
    start: float,
    excused: Callable[[str], bool] = lambda _: False,
) -> Verdict:
    """`tokens` has one for each timed word, and `start` is where the frames begin on the recording's clock.

    The estimated times of a token that is `excused` are no reason for doubt.
    """
    checks = _Checks(model, timing, tokens, start)
    findings = [
        checks.poor_utterance() or checks.poor_run(),
        checks.untranscribed_speech(),
        checks.slow_word(),
        checks.fast_speech(),
        checks.unplaced_words(),
        checks.estimated_words(excused),
    ]
    reasons = [finding for finding in findings if finding]
    confidence = min(checks.confidence / 2, _HIGHEST_DOUBTFUL) if reasons else max(checks.confidence, _DOUBTFUL)
    return Verdict(checks.word_confidences, round(confidence, 3), "; ".join(reasons))


def _expected_llr(model: AlignerModel, timing: Timing) -> float:
    """Of a right transcript on this audio."""
    least = Confidence.LEAST_EXPECTED_SHARE * model.typical_llr
    return min(max(Confidence.LLR_PER_CLARITY * timing.clarity, least), model.typical_llr)


def _confidence(share: float, poor_share: float) -> float:
    """A logistic curve that passes 0.5 at the poor share."""
    margin = share - poor_share
    return 0.5 + 0.5 * math.tanh(Confidence.STEEPNESS / 2 * margin)


def _word_confidence(model: AlignerModel, word: TimedWord) -> float:
    if word.is_estimated or not word.is_placed:
        return 0.0
    return round(_confidence(word.mean_llr / model.typical_llr, Confidence.POOR_WORD_SHARE), 3)


class _Checks:
    """Each public method gives a reason for doubt, or None."""

    def __init__(self, model: AlignerModel, timing: Timing, tokens: Sequence[str], start: float) -> None:
        self._words = timing.words
        self._untranscribed = timing.untranscribed
        self._tokens = tokens
        self._start = start
        self._frame_seconds = model.clock.frame_seconds
        self._seconds = np.array([word.end - word.start for word in timing.words]) * self._frame_seconds
        self._unit_counts = np.array([len(word.spelling) for word in timing.words])
        self._is_estimated = np.array([word.is_estimated for word in timing.words])

        # A wrong transcript can score fairly well by picking out the sounds that suit it, and leaving the rest.
        speech_seconds = self._seconds.sum() + timing.untranscribed.sum() * self._frame_seconds
        explained_share = self._seconds.sum() / max(self._frame_seconds, speech_seconds)
        reached_share = timing.mean_llr / _expected_llr(model, timing)
        self.confidence = _confidence(reached_share * explained_share, Confidence.POOR_UTTERANCE_SHARE)
        self.word_confidences = [_word_confidence(model, word) for word in timing.words]

    def _time(self, edge: float) -> float:
        return self._start + edge * self._frame_seconds

    def poor_utterance(self) -> str | None:
        if self.confidence >= _DOUBTFUL or self._is_estimated.all():
            return None
        return "the transcript fits the audio poorly"

    def poor_run(self) -> str | None:
        if len(self._words) <= Confidence.RUN_WORDS:
            return None
        run_sums = np.convolve(self.word_confidences, np.ones(Confidence.RUN_WORDS), "valid")
        if run_sums.min() >= Confidence.POOR_RUN_CONFIDENCE * Confidence.RUN_WORDS:
            return None
        first_word = self._words[int(run_sums.argmin())]
        return f"the words from {self._time(first_word.start):.1f} s fit poorly"

    def untranscribed_speech(self) -> str | None:
        """Names each long stretch. Without one, it names the longest if there is much in all."""
        frames = np.flatnonzero(self._untranscribed > 0.5)
        breaks = np.flatnonzero(np.diff(frames) * self._frame_seconds > Confidence.BRIDGED_SECONDS) + 1
        stretches = np.split(frames, breaks)
        named = [one for one in stretches if len(one) * self._frame_seconds > Confidence.UNTRANSCRIBED_STRETCH_SECONDS]

        total_seconds = len(frames) * self._frame_seconds
        speech_seconds = total_seconds + self._seconds.sum()
        tolerated = max(Confidence.UNTRANSCRIBED_TOTAL_SECONDS, Confidence.UNTRANSCRIBED_SHARE * speech_seconds)
        if not named and total_seconds <= tolerated:
            return None
        named = named or [max(stretches, key=len)]
        return unexplained_reason([Interval(self._time(one[0]), self._time(one[-1] + 1)) for one in named], len(named))

    def slow_word(self) -> str | None:
        # One unit more than it has, so that a short word may be drawn out.
        unit_seconds = np.where(self._is_estimated, 0, self._seconds / (self._unit_counts + 1))
        if unit_seconds.max() <= Confidence.SLOWEST_UNIT_SECONDS:
            return None
        slowest = int(unit_seconds.argmax())
        return f"implausible duration: {self._tokens[slowest]!r} lasts {self._seconds[slowest]:.1f} s"

    def fast_speech(self) -> str | None:
        seconds = self._seconds.sum()
        unit_count = self._unit_counts.sum()
        if seconds >= Confidence.FASTEST_UNIT_SECONDS * unit_count or self._is_estimated.all():
            return None
        return f"implausible duration: {unit_count} letters in {seconds:.2f} s"

    def unplaced_words(self) -> str | None:
        unplaced = [word for word in self._words if not word.is_placed and not word.is_estimated]
        if not unplaced:
            return None
        return f"no sure place for {len(unplaced)} words, the first near {self._time(unplaced[0].start):.1f} s"

    def estimated_words(self, excused: Callable[[str], bool]) -> str | None:
        estimated = [
            token for token, word in zip(self._tokens, self._words) if word.is_estimated and not excused(token)
        ]
        if not estimated:
            return None
        distinct = list(dict.fromkeys(estimated))
        names = ", ".join(map(repr, distinct[:_NAMED_WORDS]))
        return f"estimated times for {names}: no known letters to align"
