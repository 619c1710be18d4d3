"""The first step of word timing: from frames to log-likelihood ratios (LLRs), and on to the states' scores."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from segtrain.aligner.model import FIRST_UNIT_CLASS, PAUSE, AlignerModel
from segtrain.aligner.parameters import Scoring
from segtrain.audio import vad
from segtrain.base.arrays import Frames

_NEGLIGIBLE = -60


class Emissions(NamedTuple):
    scores: Tensor
    """[..., classes + 1]: the last is the unknown class's."""
    silence_share: Tensor
    """[...]: how much of the pause's score is silence, and not speech that it accepts."""


def frame_llrs(model: AlignerModel, frames: Frames) -> Tensor:
    """[time, classes]: the network's log posteriors less their log priors.

    Room tone is a pause, even of a kind that the model has never heard and takes for a hiss.
    """
    llrs = model.log_probs(frames) - model.log_prior()
    shortest_tone = model.clock.frames_in(Scoring.ROOM_TONE_SECONDS)
    is_room_tone = torch.from_numpy(vad.steady_and_quiet(model.front_end.energy(frames), shortest_tone))
    llrs[is_room_tone] = llrs[is_room_tone].clamp(max=-Scoring.ROOM_TONE_LLR)
    llrs[is_room_tone, PAUSE] = Scoring.ROOM_TONE_LLR
    return llrs


def expected_llrs(model: AlignerModel, llrs: Tensor) -> Tensor:
    """[time]: under the network's own posteriors. This is their divergence from the prior, which noise lowers."""
    posteriors = (llrs + model.log_prior()).softmax(dim=1)
    return (posteriors * llrs).sum(dim=1)


def sounds_like_speech(llrs: Tensor) -> Tensor:
    return llrs[:, PAUSE] < 0


def log_sum_exp(scores: Tensor) -> Tensor:
    """Over the last axis. Torch's own is ten times as slow where most terms underflow, as a Gaussian's do."""
    largest = scores.amax(dim=-1)
    terms = (scores - largest[..., None]).clamp_(min=_NEGLIGIBLE).exp_()
    return largest + terms.sum(dim=-1).log()


def emissions(
    llrs: Tensor, acoustic_scale: float, speech_penalty: float = Scoring.TRAINING_SPEECH_PENALTY
) -> Emissions:
    """From [..., classes]. Speech in general scores as the mean of the units' states."""
    scores = llrs.new_empty(*llrs.shape[:-1], llrs.shape[-1] + 1)
    torch.mul(llrs.detach(), acoustic_scale, out=scores[..., :-1])
    unit_scores = scores[..., FIRST_UNIT_CLASS:-1]
    speech = log_sum_exp(unit_scores) - math.log(unit_scores.shape[-1])
    silence = scores[..., PAUSE] + Scoring.PAUSE_BONUS
    scores[..., PAUSE] = torch.logaddexp(silence, speech - speech_penalty)
    silence_share = (silence - scores[..., PAUSE]).exp()
    scores[..., -1] = speech
    return Emissions(scores, silence_share)


def decoding_scores(model: AlignerModel, llrs: Tensor) -> Tensor:
    """[time, classes + 2]: the last two are the unknown class's and the garbage state's."""
    acoustic_scale = model.settings.aligner.scale
    scores = emissions(llrs, acoustic_scale, Scoring.DECODING_SPEECH_PENALTY).scores
    is_speech = sounds_like_speech(llrs)
    if is_speech.any():  # The mean over states is lower for a sharper model, so it is set against the typical LLR.
        wanted_mean = Scoring.GARBAGE_LLR_SHARE * acoustic_scale * model.typical_llr
        scores[:, model.unknown_class] += wanted_mean - scores[is_speech, model.unknown_class].mean()
    garbage = torch.maximum(scores[:, PAUSE], scores[:, model.unknown_class])
    return torch.cat([scores, garbage[:, None]], dim=1)
