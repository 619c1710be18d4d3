"""What every task's model has: settings, an alphabet, a front end and a network."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from segtrain.base.clock import Clock
from segtrain.base.settings import ModelSettings, Settings
from segtrain.core.arrays import Frames, NamedArrays
from segtrain.core.encoder import Encoder
from segtrain.core.frontends import front_end_for
from segtrain.core.text import Alphabet, Speller


class Network(Encoder):
    prior: Tensor
    """Each class's mean posterior. A hybrid model divides by it; for the others it stays uniform."""

    def __init__(self, settings: ModelSettings, feature_count: int, class_count: int, embeds: bool) -> None:
        super().__init__(settings, feature_count, class_count, embeds)
        self.register_buffer("prior", torch.full((class_count,), 1 / class_count))


@dataclass
class Model(ABC):
    """It starts with the weights that `train.seed` gives."""

    settings: Settings
    speller: Speller
    alphabet: Alphabet

    embeds: ClassVar[bool] = False
    """Whether the network also gives one vector for its whole input."""
    stored_fields: ClassVar[Mapping[str, str]] = {}
    """A subclass's own fields, by their keys in the model's file. Their values are made of JSON's types."""

    def __post_init__(self) -> None:
        self.front_end = front_end_for(self.settings.features)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self.settings.train.seed)
            self.network = Network(self.settings.model, self.front_end.size, self.class_count, self.embeds).eval()

    @property
    @abstractmethod
    def class_count(self) -> int:
        """The network's outputs on each frame. The first is the blank or the pause."""

    @property
    def clock(self) -> Clock:
        return self.front_end.clock

    @property
    def device(self) -> torch.device:
        return self.network.prior.device

    def weights(self) -> NamedArrays:
        return {name: value.numpy(force=True) for name, value in self.network.state_dict().items()}

    def load_weights(self, weights: NamedArrays) -> None:
        self.network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})

    def stored_values(self) -> dict[str, Any]:
        return {key: getattr(self, name) for key, name in self.stored_fields.items()}

    def with_network(self, network: Network) -> Self:
        other = copy.copy(self)
        other.network = network
        return other

    def inherit(self, other: "Model") -> None:
        """Takes the weights of a model whose alphabet begins this one's. New letters start as its average letter."""
        own_weights = self.network.state_dict()
        for name, inherited in other.network.state_dict().items():
            own = own_weights[name]
            if own.shape == inherited.shape:
                own.copy_(inherited)
                continue
            without_blank = inherited[1:]
            own[: len(inherited)] = inherited
            own[len(inherited) :] = without_blank.mean(dim=0)

    @torch.inference_mode()
    def log_probs(self, frames: Frames) -> Tensor:
        """[output frames, classes] on the CPU, for one utterance. Alone, so that no other can change the result."""
        logits, _ = self.network(torch.tensor(frames[None], device=self.device))
        return logits.squeeze(0).log_softmax(dim=1).cpu()
