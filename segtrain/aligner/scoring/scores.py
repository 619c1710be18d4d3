"""What an acoustic model says of an utterance, and the emission scores that an HMM's states take from that."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Self

import numpy as np

from segtrain.acoustic.softmax import log_sum_exp, relative_ratios
from segtrain.acoustic.values import Values, library_of
from segtrain.aligner.graph import FIRST_UNIT_CLASS, PAUSE, Units
from segtrain.aligner.parameters import PauseParameters, ScoreParameters
from segtrain.base.arrays import Mask, Scores
from segtrain.base.clock import Clock

_NEGLIGIBLE_LLR = -50.0  # Below its frame's best. Anything lower could give denormal numbers, which are slow.


@dataclass(frozen=True)
class AcousticScores:
    """All that decoding knows of the audio and of the model."""

    llrs: Scores
    """[time, classes]: log-likelihood ratios, which are the network's log posteriors less their log priors."""
    clock: Clock
    units: Units
    log_prior: Scores
    typical_llr: float
    acoustic_scale: float
    parameters: ScoreParameters
    is_unwritten: Mask | None = None
    """The frames that the judge has given to no word."""

    @property
    def is_speech(self) -> Mask:
        return self.llrs[:, PAUSE] < 0

    def with_pauses(self, is_pause: Mask) -> Self:
        """Makes those frames a pause, whatever the network says."""
        if not is_pause.any():
            return self
        llrs = self.llrs.copy()
        llrs[is_pause] = np.minimum(llrs[is_pause], -self.parameters.room_tone_llr)
        llrs[is_pause, PAUSE] = self.parameters.room_tone_llr
        return replace(self, llrs=llrs)

    def mixed_with(self, llrs: Scores, share: float) -> Self:
        mixed = llrs - self.llrs
        mixed *= share
        mixed += self.llrs
        return replace(self, llrs=mixed)

    @functools.cached_property
    def expected_llrs(self) -> Scores:
        """[time]: the LLR under the network's own posteriors, whatever the transcript. Noise lowers it."""
        ratios = relative_ratios(self.llrs, _NEGLIGIBLE_LLR)
        prior = np.exp(self.log_prior)
        total = ratios @ prior
        ratios *= self.llrs
        return ratios @ prior / total

    def for_decoding(self) -> Scores:
        """[time, classes + 2]: the emission scores, with the unknown class's and the garbage state's last."""
        scores = emissions(self.llrs, self.acoustic_scale, self.parameters.decoding_pause).scores
        unknown = self.units.unknown_class
        is_speech = self.is_speech
        if is_speech.any():  # The mean over states is lower for a sharper model, so it is set against the typical LLR.
            wanted_mean = self.parameters.garbage_llr_share * self.acoustic_scale * self.typical_llr
            scores[:, unknown] += wanted_mean - scores[is_speech, unknown].mean()
        if self.is_unwritten is not None and self.is_unwritten.any():
            unwritten = self.is_unwritten
            scores[unwritten, PAUSE] = np.maximum(
                scores[unwritten, PAUSE], scores[unwritten].max(axis=1) + self.parameters.unwritten_bonus
            )
        garbage = np.maximum(scores[:, PAUSE], scores[:, unknown])
        return np.concatenate([scores, garbage[:, None]], axis=1)


class Emissions(NamedTuple, Generic[Values]):
    scores: Values
    """[..., classes + 1]: the last is the unknown class's."""
    silence_share: Values
    """[...]: how much of the pause's score is silence, and not speech that it accepts."""


def emissions(llrs: Values, acoustic_scale: float, pause: PauseParameters) -> Emissions[Values]:
    """Scales [..., classes], and lets the pause and the unknown class score speech as the mean unit state does."""
    library = library_of(llrs)
    scores = library.empty((*llrs.shape[:-1], llrs.shape[-1] + 1), dtype=llrs.dtype, device=llrs.device)
    library.multiply(llrs, acoustic_scale, out=scores[..., :-1])
    speech = log_sum_exp(scores, slice(FIRST_UNIT_CLASS, -1)) - math.log(llrs.shape[-1] - FIRST_UNIT_CLASS)
    silence = scores[..., PAUSE] + pause.silence_bonus
    scores[..., PAUSE] = library.logaddexp(silence, speech - pause.speech_penalty)
    silence_share = library.exp(silence - scores[..., PAUSE])
    scores[..., -1] = speech
    return Emissions(scores, silence_share)
