"""What every task's model has: settings, an alphabet, a front end and a network."""

import contextlib
import copy
import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

import torch
from torch import Tensor

from segtrain.acoustic.encoder import Network, weight_bytes
from segtrain.acoustic.pretrained.projection import Projection
from segtrain.audio.frontends import front_end_for
from segtrain.base import memory
from segtrain.base.arrays import Frames, NamedArrays
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import Settings
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer

SMALLER_NETWORK = "lower model.width, model.kernels or model.blocks"

_ModelT = TypeVar("_ModelT", bound="Model")
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MPS_LOCK = threading.RLock()  # Torch's backend for Apple's GPUs may abort when two threads use it.


def on_device(
    method: Callable[Concatenate[_ModelT, _Arguments], _Result],
) -> Callable[Concatenate[_ModelT, _Arguments], _Result]:
    """Marks a method that computes on the model's device outside training. Its result must be on the CPU.

    The method then takes no gradients, and raises MemoryError if memory runs out.
    """

    @functools.wraps(method)
    def guarded(model: _ModelT, /, *arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        turn = _MPS_LOCK if model.device.type == "mps" else contextlib.nullcontext()
        with turn, torch.inference_mode(), memory.raising_memory_error():
            return method(model, *arguments, **keywords)

    return guarded


@dataclass
class Model(ABC):
    """The base of every task's model: a network, and what turns audio and text into its inputs and classes.

    A new model has the weights that `train.seed` gives.
    """

    settings: Settings
    pronouncer: Pronouncer
    alphabet: Alphabet

    embeds: ClassVar[bool] = False
    """Whether the network also gives one vector for its whole input."""
    stored_fields: ClassVar[Mapping[str, str]] = {}
    """A subclass's own fields, by their keys in the model's file. Their values are made of JSON's types."""

    def __post_init__(self) -> None:
        self.front_end = front_end_for(self.settings.features, self.settings.projected_size)
        self.projection: Projection | None = None
        """Where the frames' projected columns come from. Only a finished model has it."""
        self.network = self.new_network()

    def new_network(self) -> Network:
        usable = memory.usable_bytes()
        if self.weight_bytes > usable:
            cause = f"the network's weights take {memory.gigabytes(self.weight_bytes)} of memory"
            remedy = f"use a larger machine, or train with a {SMALLER_NETWORK}"
            raise SegtrainError(f"{cause}, and there is room for {memory.gigabytes(usable)}; {remedy}")
        with torch.random.fork_rng([]), memory.raising_memory_error():
            torch.default_generator.manual_seed(self.settings.train.seed)
            return Network(self.settings.model, self.front_end.size, self.class_count, self.embeds).eval()

    @property
    def weight_bytes(self) -> int:
        return weight_bytes(self.settings.model, self.front_end.size, self.class_count, self.embeds)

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

    def with_pronouncer(self, pronouncer: Pronouncer) -> Self:
        other = copy.copy(self)
        other.pronouncer = pronouncer
        return other

    def inherit(self, other: "Model") -> None:
        """Takes the weights of a model whose alphabet and whose frames' columns begin this one's.

        New letters start as its average letter, and new columns have no effect at first.
        """
        own_weights = self.network.state_dict()
        for name, inherited in other.network.state_dict().items():
            own = own_weights[name]
            if own.shape == inherited.shape:
                own.copy_(inherited)
            elif len(own) == len(inherited):
                own.zero_()
                own[:, : inherited.shape[1]] = inherited
            else:
                without_blank = inherited[1:]
                own[: len(inherited)] = inherited
                own[len(inherited) :] = without_blank.mean(dim=0)

    @on_device
    def log_probs(self, frames: Frames) -> Tensor:
        """Scores one utterance, as [output frames, classes] on the CPU. In a batch, others could change the result."""
        logits, _ = self.network(torch.tensor(frames[None], device=self.device))
        return logits.squeeze(0).log_softmax(dim=1).cpu()

    @on_device
    def log_prior(self) -> Tensor:
        """The log of each class's prior, as [classes] on the CPU."""
        return self.network.prior.log().cpu()
