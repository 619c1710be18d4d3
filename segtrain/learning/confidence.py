"""How far to trust an alignment, and why not.

The measure is the fit: how much likelier the transcript's letters are on their frames than speech in general,
as a share of what the model found typical in its training data.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from segtrain.learning.model import Model
from segtrain.learning.timing import Timing

_LOWEST_TYPICAL = 0.05
_POOR_FIT = 0.62
_RUN, _POOR_RUN = 12, 0.25
_STEEPNESS = 6
_STRAY_SECONDS = 1.0
_STRAY_SHARE = 0.4
_SLOWEST_UNIT_SECONDS = 0.4
_FASTEST_UNIT_SECONDS = 0.035
_BRIDGED_SECONDS = 0.5


def typical(fits: Sequence[float]) -> float:
    return max(_LOWEST_TYPICAL, float(np.median(fits)))


def _probability(fit: float, model: Model, threshold: float) -> float:
    return 0.5 + 0.5 * math.tanh(_STEEPNESS / 2 * (fit / model.typical_fit - threshold))


def judge(model: Model, timing: Timing, tokens: Sequence[str], start: float) -> tuple[list[float], float, str]:
    """The confidence of each word and of the whole, and the reasons for doubt. A doubtful utterance is below 0.5."""
    step = model.settings.features.clock.frame_seconds
    # A single word's fit scatters more than an utterance's, so its bar is lower.
    scores = [
        round(_probability(word.fit, model, _POOR_FIT / 2), 3) if word.placed and not word.estimated else 0.0
        for word in timing.words
    ]
    seconds = np.array([word.edges[-1] - word.edges[0] for word in timing.words]) * step
    units = np.array([len(word.spelling) for word in timing.words])
    estimated = np.array([word.estimated for word in timing.words])
    # A wrong transcript can fit fairly well by picking out the sounds that suit it, and leaving the rest.
    explained = seconds.sum() / max(step, seconds.sum() + timing.stray.sum() * step)
    overall, reasons = _probability(timing.fit * explained, model, _POOR_FIT), []
    if overall < 0.5 and not estimated.all():
        reasons.append("the transcript fits the audio poorly")
    elif len(scores) > _RUN and (runs := np.convolve(scores, np.ones(_RUN), "valid")).min() < _POOR_RUN * _RUN:
        reasons.append(f"the words from {start + timing.words[int(runs.argmin())].edges[0] * step:.1f} s fit poorly")
    if stretch := _unexplained(timing, step, seconds.sum()):
        reasons.append(f"unexplained speech from {start + stretch[0]:.1f} to {start + stretch[1]:.1f} s")
    if (slowness := np.where(estimated, 0, seconds / (units + 1))).max() > _SLOWEST_UNIT_SECONDS:
        slowest = int(slowness.argmax())
        reasons.append(f"implausible duration: {tokens[slowest]!r} lasts {seconds[slowest]:.1f} s")
    if seconds.sum() < _FASTEST_UNIT_SECONDS * units.sum():
        reasons.append(f"implausible duration: {units.sum()} letters in {seconds.sum():.2f} s")
    if lost := [at for at, word in enumerate(timing.words) if not word.placed]:
        time = start + timing.words[lost[0]].edges[0] * step
        reasons.append(f"no sure place for {len(lost)} words, the first near {time:.1f} s")
    if estimated.any():
        names = ", ".join(map(repr, list(dict.fromkeys(itertools.compress(tokens, estimated)))[:3]))
        reasons.append(f"estimated times for {names}: no known letters to align")
    return scores, round(min(overall / 2, 0.499) if reasons else overall, 3), "; ".join(reasons)


def _unexplained(timing: Timing, step: float, word_seconds: float) -> tuple[float, float] | None:
    """The stretch with the most stray speech, if that is much in itself, or if there is much in all."""
    frames = np.flatnonzero(timing.stray > 0.5)
    longest = max(np.split(frames, np.flatnonzero(np.diff(frames) * step > _BRIDGED_SECONDS) + 1), key=len)
    total = len(frames) * step
    if len(longest) * step > _STRAY_SECONDS or total > max(_STRAY_SECONDS / 2, _STRAY_SHARE * (total + word_seconds)):
        return longest[0] * step, (longest[-1] + 1) * step
    return None
