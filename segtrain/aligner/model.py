"""An aligner's model: a network that scores HMM states, and the HMM's topology."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segtrain.acoustic.model import Model
from segtrain.aligner.contexts import ContextGaussians
from segtrain.aligner.habits import Habits
from segtrain.base.arrays import Integers, NamedArrays

PAUSE = 0
FIRST_UNIT_CLASS = 1
NO_CLASS = -1
"""Among the ties, for a state that training never heard."""

_TIES = "ties"


@dataclass
class AlignerModel(Model):
    """The network's classes are the pause, and then each unit's states in order, unless those are tied."""

    states_per_unit: int = 1
    skip_weight: float = 0.0
    """The factor for jumping over a state."""
    typical_llr: float = 1.0
    """The mean log-likelihood ratio of an ordinary utterance of its training data."""
    ties: Integers | None = None
    """[units, states]: the class of each state, where states share classes. It is stored among the weights."""
    context_gaussians: ContextGaussians | None = None
    """For the second pass. They are stored among the weights. A model of very little speech has none."""
    habits: Habits | None = None
    """Where its user puts edges, if corrections have taught that. They are stored among the weights."""

    stored_fields: ClassVar[Mapping[str, str]] = {
        "states": "states_per_unit",
        "skip_weight": "skip_weight",
        "typical_fit": "typical_llr",
    }

    @property
    def class_count(self) -> int:
        if self.ties is not None:
            return int(self.ties.max()) + 1
        return FIRST_UNIT_CLASS + self.states_per_unit * len(self.alphabet)

    @property
    def state_classes(self) -> Integers:
        """[units, states]"""
        if self.ties is not None:
            return self.ties
        return np.arange(FIRST_UNIT_CLASS, self.class_count).reshape(-1, self.states_per_unit)

    @property
    def unknown_class(self) -> int:
        """For a unit that the model lacks. It has no output of its own, and accepts any speech."""
        return self.class_count

    @property
    def garbage_class(self) -> int:
        """For speech that the transcript lacks. It has no output of its own either."""
        return self.class_count + 1

    def weights(self) -> NamedArrays:
        weights = super().weights()
        if self.ties is not None:
            weights[_TIES] = self.ties
        if self.context_gaussians:
            weights |= self.context_gaussians.arrays()
        if self.habits:
            weights |= self.habits.arrays()
        return weights

    def load_weights(self, weights: NamedArrays) -> None:
        weights = dict(weights)
        if _TIES in weights:
            self.ties = weights.pop(_TIES)
            self.network = self.new_network()
        self.context_gaussians = ContextGaussians.taken_from(weights, self.alphabet, self.states_per_unit)
        self.habits = Habits.taken_from(weights, self.alphabet)
        super().load_weights(weights)
