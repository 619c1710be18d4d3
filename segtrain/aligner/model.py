"""An aligner's acoustic model: a network that scores the states of its units, and what is stored with it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segtrain.acoustic.frozen import FrozenNetwork
from segtrain.acoustic.model import Model
from segtrain.aligner.graph import FIRST_UNIT_CLASS, Topology, Units
from segtrain.aligner.parameters import ScoreParameters
from segtrain.aligner.refinement.adaptation import BoundaryAdaptation
from segtrain.aligner.scoring.contexts import ContextGaussians
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.audio import vad
from segtrain.base.arrays import Frames, Integers, NamedArrays

_TIES = "ties"
_ADAPTATION = "habits.weights"


@dataclass
class AlignerModel(Model):
    """The network's classes are the pause, and then each unit's states in order, unless those are tied."""

    states_per_unit: int = 1
    skip_weight: float = 0.0
    typical_llr: float = 1.0
    """The mean log-likelihood ratio of an ordinary utterance of its training data."""
    is_judged_by_builtin: bool = False
    """Whether the built-in model finds mismatches for it, since it may have learnt those of its corpus."""
    # The remaining fields are stored among the weights.
    ties: Integers | None = None
    """[units, states]: the class of each state, where states share classes."""
    context_gaussians: ContextGaussians | None = None
    """For the second pass. A model of very little speech has none."""
    adaptation: BoundaryAdaptation | None = None
    """Where its user puts edges, if corrections have taught that."""

    stored_fields: ClassVar[Mapping[str, str]] = {
        "states": "states_per_unit",
        "skip_weight": "skip_weight",
        "typical_fit": "typical_llr",
        "judged_by_builtin": "is_judged_by_builtin",
    }

    @property
    def class_count(self) -> int:
        if self.ties is not None:
            return int(self.ties.max()) + 1
        return FIRST_UNIT_CLASS + self.states_per_unit * len(self.alphabet)

    @functools.cached_property
    def units(self) -> Units:
        untied = np.arange(FIRST_UNIT_CLASS, self.class_count)
        state_classes = untied.reshape(-1, self.states_per_unit) if self.ties is None else self.ties
        return Units(self.alphabet, state_classes, self.class_count)

    @property
    def is_wide(self) -> bool:
        """Whether its network has dilated blocks, and so hears half a second and not only a frame's neighbours."""
        return bool(self.settings.model.dilations)

    @property
    def topology(self) -> Topology:
        """The one that the network was trained with."""
        return Topology(self.states_per_unit, self.skip_weight)

    def scores(self, frames: Frames, parameters: ScoreParameters) -> AcousticScores:
        """Scores an utterance. Room tone counts as a pause, even of a kind that the network takes for a hiss."""
        log_prior = self.log_prior()
        llrs = self.log_probs(frames) - log_prior
        shortest_tone = self.clock.frames_in(parameters.room_tone_seconds)
        scale = self.settings.aligner.scale
        scores = AcousticScores(llrs, self.clock, self.units, log_prior, self.typical_llr, scale, parameters)
        return scores.with_pauses(vad.steady_and_quiet(self.front_end.energy(frames), shortest_tone))

    def weights(self) -> NamedArrays:
        weights = super().weights()
        if self.ties is not None:
            weights[_TIES] = self.ties
        if self.context_gaussians:
            weights |= self.context_gaussians.arrays()
        if self.adaptation:
            weights[_ADAPTATION] = self.adaptation.weights
        return weights

    def load_weights(self, weights: NamedArrays) -> None:
        weights = dict(weights)
        if _TIES in weights:
            self.ties = weights.pop(_TIES)
        self.context_gaussians = ContextGaussians.taken_from(weights, self.alphabet, self.states_per_unit)
        if _ADAPTATION in weights:
            self.adaptation = BoundaryAdaptation(self.alphabet, weights.pop(_ADAPTATION))
        self._freeze(weights)

    def freeze(self) -> None:
        """For a network that is trained no further. It then scores on the CPU, just as it will when it is read."""
        self._freeze(self.network_weights())

    def _freeze(self, weights: NamedArrays) -> None:
        self._network = FrozenNetwork(self.settings.model, self.front_end.size, self.class_count, weights)
