"""An aligner's model: a network that scores HMM states, and the HMM's topology."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from segtrain.learning.model import Model

PAUSE = 0
FIRST_UNIT_CLASS = 1


@dataclass
class AlignerModel(Model):
    """The network's classes are the pause, and then each unit's states in order."""

    states_per_unit: int = 1
    skip_weight: float = 0.0
    """The factor for jumping over a state."""
    typical_llr: float = 1.0
    """The mean log-likelihood ratio of an ordinary utterance of its training data."""

    stored_fields: ClassVar[Mapping[str, str]] = {
        "states": "states_per_unit",
        "skip_weight": "skip_weight",
        "typical_fit": "typical_llr",
    }

    @property
    def class_count(self) -> int:
        return FIRST_UNIT_CLASS + self.states_per_unit * len(self.alphabet)

    @property
    def unknown_class(self) -> int:
        """For a unit that the model lacks. It has no output of its own, and accepts any speech."""
        return self.class_count

    @property
    def garbage_class(self) -> int:
        """For speech that the transcript lacks. It has no output of its own either."""
        return self.class_count + 1
