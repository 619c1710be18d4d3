"""What an acoustic model says of an utterance, and the emission scores that an HMM's states take from that."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from segtrain.aligner.graph import FIRST_UNIT_CLASS, PAUSE, Units
from segtrain.aligner.parameters import PauseParameters, ScoreParameters
from segtrain.base.arrays import Mask
from segtrain.base.clock import Clock

_NEGLIGIBLE = -60


@dataclass(frozen=True)
class AcousticScores:
    """All that decoding knows of the audio and of the model."""

    llrs: Tensor
    """[time, classes]: log-likelihood ratios, which are the network's log posteriors less their log priors."""
    clock: Clock
    units: Units
    log_prior: Tensor
    typical_llr: float
    acoustic_scale: float
    parameters: ScoreParameters
    is_unwritten: Mask | None = None
    """The frames that the judge has given to no word."""

    @property
    def is_speech(self) -> Tensor:
        return self.llrs[:, PAUSE] < 0

    def with_pauses(self, is_pause: Mask) -> Self:
        """Makes those frames a pause, whatever the network says."""
        if not is_pause.any():
            return self
        frames, llrs = torch.from_numpy(is_pause), self.llrs.clone()
        llrs[frames] = llrs[frames].clamp(max=-self.parameters.room_tone_llr)
        llrs[frames, PAUSE] = self.parameters.room_tone_llr
        return replace(self, llrs=llrs)

    def expected_llrs(self) -> Tensor:
        """[time]: the LLR under the network's own posteriors, whatever the transcript. Noise lowers it."""
        posteriors = (self.llrs + self.log_prior).softmax(dim=1)
        return (posteriors * self.llrs).sum(dim=1)

    def for_decoding(self) -> Tensor:
        """[time, classes + 2]: the emission scores, with the unknown class's and the garbage state's last."""
        scores = emissions(self.llrs, self.acoustic_scale, self.parameters.decoding_pause).scores
        unknown = self.units.unknown_class
        is_speech = self.is_speech
        if is_speech.any():  # The mean over states is lower for a sharper model, so it is set against the typical LLR.
            wanted_mean = self.parameters.garbage_llr_share * self.acoustic_scale * self.typical_llr
            scores[:, unknown] += wanted_mean - scores[is_speech, unknown].mean()
        if self.is_unwritten is not None and self.is_unwritten.any():
            unwritten = torch.from_numpy(self.is_unwritten)
            scores[unwritten, PAUSE] = torch.maximum(
                scores[unwritten, PAUSE], scores[unwritten].amax(dim=1) + self.parameters.unwritten_bonus
            )
        garbage = torch.maximum(scores[:, PAUSE], scores[:, unknown])
        return torch.cat([scores, garbage[:, None]], dim=1)


class Emissions(NamedTuple):
    scores: Tensor
    """[..., classes + 1]: the last is the unknown class's."""
    silence_share: Tensor
    """[...]: how much of the pause's score is silence, and not speech that it accepts."""


def emissions(llrs: Tensor, acoustic_scale: float, pause: PauseParameters) -> Emissions:
    """Scales [..., classes], and lets the pause and the unknown class score speech as the mean unit state does."""
    scores = llrs.new_empty(*llrs.shape[:-1], llrs.shape[-1] + 1)
    torch.mul(llrs.detach(), acoustic_scale, out=scores[..., :-1])
    unit_scores = scores[..., FIRST_UNIT_CLASS:-1]
    speech = log_sum_exp(unit_scores) - math.log(unit_scores.shape[-1])
    silence = scores[..., PAUSE] + pause.silence_bonus
    scores[..., PAUSE] = torch.logaddexp(silence, speech - pause.speech_penalty)
    silence_share = (silence - scores[..., PAUSE]).exp()
    scores[..., -1] = speech
    return Emissions(scores, silence_share)


def log_sum_exp(scores: Tensor) -> Tensor:
    """As torch's over the last axis, which is ten times as slow where most terms underflow, as a Gaussian's do."""
    largest = scores.amax(dim=-1)
    terms = (scores - largest[..., None]).clamp_(min=_NEGLIGIBLE).exp_()
    return largest + terms.sum(dim=-1).log()
