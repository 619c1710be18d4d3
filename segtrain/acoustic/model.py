"""What every task's model has: settings, an alphabet, a front end and a network."""

import contextlib
import copy
import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

from segtrain.acoustic.frozen import FrozenNetwork
from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.sizes import weight_bytes
from segtrain.acoustic.softmax import log_softmax
from segtrain.audio.frontends import front_end_for
from segtrain.base import memory
from segtrain.base.arrays import Frames, NamedArrays, Scores
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import Settings
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer

if TYPE_CHECKING:
    import torch

    from segtrain.acoustic.encoder import Network

SMALLER_NETWORK = "lower model.width, model.kernels or model.blocks"

_ModelT = TypeVar("_ModelT", bound="Model")
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_BUILDING_LOCK = threading.Lock()  # Several threads may be the first to ask for a network.
_MPS_LOCK = threading.RLock()  # Torch's backend for Apple's GPUs may abort when two threads use it.


def on_device(
    method: Callable[Concatenate[_ModelT, _Arguments], _Result],
) -> Callable[Concatenate[_ModelT, _Arguments], _Result]:
    """Marks a method that computes on the model's device outside training. Its result must be on the CPU.

    The method then takes no gradients, and raises MemoryError if memory runs out.
    """

    @functools.wraps(method)
    def guarded(model: _ModelT, /, *arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        import torch

        turn = _MPS_LOCK if model.device.startswith("mps") else contextlib.nullcontext()
        with turn, torch.inference_mode(), memory.raising_memory_error():
            return method(model, *arguments, **keywords)

    return guarded


@dataclass
class Model(ABC):
    """The base of every task's model: a network, and what turns audio and text into its inputs and classes.

    A new model has the weights that `train.seed` gives. Torch is slow to import, so its network is built only when it
    is asked for. An aligner that is only used has a `FrozenNetwork` in its place.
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
        self._network: Network | FrozenNetwork | None = None
        usable = memory.usable_bytes()
        if self.weight_bytes > usable:
            cause = f"the network's weights take {memory.gigabytes(self.weight_bytes)} of memory"
            remedy = f"use a larger machine, or train with a {SMALLER_NETWORK}"
            raise SegtrainError(f"{cause}, and there is room for {memory.gigabytes(usable)}; {remedy}")

    @property
    def network(self) -> "Network":
        """Torch's network. Its taker may change the weights, so the model is no longer frozen."""
        import torch

        from segtrain.acoustic.encoder import Network

        with _BUILDING_LOCK:
            if not isinstance(self._network, Network):
                with torch.random.fork_rng([]), memory.raising_memory_error():
                    torch.default_generator.manual_seed(self.settings.train.seed)
                    network = Network(self.settings.model, self.front_end.size, self.class_count, self.embeds).eval()
                if self._network:
                    _load(network, self._network.weights)
                self._network = network
            return self._network

    @property
    def is_frozen(self) -> bool:
        return isinstance(self._network, FrozenNetwork)

    @property
    def needs_torch(self) -> bool:
        """For its network, or for a pretrained encoder."""
        return not self.is_frozen or self.front_end.projected_size > 0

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
    def device(self) -> str:
        return "cpu" if self.is_frozen else str(self.network.prior.device)

    def move_to(self, device: "torch.device | str") -> None:
        if str(device) != self.device:
            self.network.to(device)

    def weights(self) -> NamedArrays:
        """All that the model's file holds as arrays."""
        return self.network_weights()

    def network_weights(self) -> NamedArrays:
        if isinstance(self._network, FrozenNetwork):
            return dict(self._network.weights)
        return {name: value.numpy(force=True) for name, value in self.network.state_dict().items()}

    def load_weights(self, weights: NamedArrays) -> None:
        _load(self.network, weights)

    def stored_values(self) -> dict[str, Any]:
        return {key: getattr(self, name) for key, name in self.stored_fields.items()}

    def with_network(self, network: "Network | FrozenNetwork") -> Self:
        other = copy.copy(self)
        other._network = network
        return other

    def with_pronouncer(self, pronouncer: Pronouncer) -> Self:
        other = copy.copy(self)
        other.pronouncer = pronouncer
        return other

    def inherit(self, other: "Model") -> None:
        """Takes the weights of a model whose alphabet and whose frames' columns begin this one's.

        New letters start as its average letter, and new columns have no effect at first.
        """
        own_weights = self.network_weights()
        for name, inherited in other.network_weights().items():
            own = own_weights[name]
            if own.shape == inherited.shape:
                own[:] = inherited
            elif len(own) == len(inherited):
                own[:] = 0
                own[:, : inherited.shape[1]] = inherited
            else:
                without_blank = inherited[1:]
                own[: len(inherited)] = inherited
                own[len(inherited) :] = without_blank.mean(axis=0)
        _load(self.network, own_weights)

    def log_probs(self, frames: Frames) -> Scores:
        """Scores one utterance, as [output frames, classes]. In a batch, others could change the result."""
        if isinstance(self._network, FrozenNetwork):
            return log_softmax(self._network.logits(frames))
        return log_softmax(self._logits_by_torch(frames))

    @on_device
    def _logits_by_torch(self, frames: Frames) -> Scores:
        import torch

        logits, _ = self.network(torch.tensor(frames[None], device=self.device))
        return logits.squeeze(0).numpy(force=True)

    def log_prior(self) -> Scores:
        """The log of each class's prior, as [classes]."""
        if isinstance(self._network, FrozenNetwork):
            return np.log(self._network.weights["prior"])
        return np.log(self._prior_by_torch())

    @on_device
    def _prior_by_torch(self) -> Scores:
        return self.network.prior.numpy(force=True)


def _load(network: "Network", weights: NamedArrays) -> None:
    import torch

    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
