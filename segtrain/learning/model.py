"""A model: its settings, its alphabet and its network, to and from plain arrays."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.base.settings import Settings
from segtrain.core.encoder import Encoder
from segtrain.core.features import Frames
from segtrain.core.text import Alphabet, Speller

BLANK, SPACE = 0, 1
"""The classes before the letters. An aligner has only the first, as its pause, and then several for each letter."""

_NOTES = ("states", "skip_weight", "typical_fit", "ngrams", "forms")


class Network(Encoder):
    prior: Tensor
    """For an aligner: each class's mean output."""

    def __init__(self, settings: Settings, classes: int) -> None:
        super().__init__(settings.model, settings.features.size, classes, embeds=settings.task == "words")
        self.register_buffer("prior", torch.full((classes,), 1 / classes))


@dataclass
class Model:
    settings: Settings
    speller: Speller
    alphabet: Alphabet
    network: Network
    states: int = 1
    """For an aligner: the classes of each letter."""
    skip_weight: float = 0.0
    """For an aligner: the factor for jumping over a state, which follows its corpus's speed."""
    typical_fit: float = 1.0
    """For an aligner: how well an ordinary utterance of its training data fitted its transcript."""
    ngrams: dict[str, int] = field(default_factory=dict)
    """For a recogniser: counts from its training text."""
    forms: dict[str, str] = field(default_factory=dict)
    """For a recogniser: how each word was most often typed."""

    @classmethod
    def new(cls, settings: Settings, speller: Speller, alphabet: Alphabet, states: int = 1) -> Self:
        classes = 1 + states * len(alphabet) if settings.task == "aligner" else SPACE + 1 + len(alphabet)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(settings.train.seed)
            return cls(settings, speller, alphabet, Network(settings, classes).eval(), states)

    @classmethod
    def restored(cls, arrays: dict[str, NDArray[Any]], notes: dict[str, Any]) -> Self:
        settings = Settings.model_validate(notes["settings"])
        model = cls.new(settings, Speller(settings.text, notes["lexicon"]), Alphabet(notes["units"]), notes["states"])
        model.network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        return replace(model, **{name: notes[name] for name in _NOTES})

    def saved(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        notes = {"settings": self.settings.model_dump(mode="json"), "units": self.alphabet.units}
        notes |= {"lexicon": self.speller.lexicon} | {name: getattr(self, name) for name in _NOTES}
        return {name: value.numpy(force=True) for name, value in self.network.state_dict().items()}, notes

    def inherit(self, other: "Model") -> None:
        """Takes the weights of a model whose alphabet begins this one's. New letters start as its average letter."""
        ours = self.network.state_dict()
        for name, theirs in other.network.state_dict().items():
            if ours[name].shape == theirs.shape:
                ours[name].copy_(theirs)
            else:
                ours[name][: len(theirs)], ours[name][len(theirs) :] = theirs, theirs[1:].mean(dim=0)

    @property
    def device(self) -> torch.device:
        return self.network.prior.device

    @torch.inference_mode()
    def log_probs(self, frames: Frames) -> Tensor:
        """[output frames, classes] on the CPU, for one utterance. Alone, so that no other can change the result."""
        logits = self.network(torch.tensor(frames[None], device=self.device))[0]
        return logits[0].log_softmax(dim=1).cpu()

    @torch.inference_mode()
    def encode_segments(self, segments: Frames) -> tuple[Tensor, NDArray[np.float32]]:
        logits, vectors = self.network(torch.tensor(segments, device=self.device))
        return logits.cpu(), vectors.numpy(force=True)

    def labels(self, tokens: list[str]) -> list[int]:
        """For standard CTC, with SPACE between the words. Units without a class are left out."""
        labels: list[int] = []
        for token in tokens:
            numbers = [self.alphabet.number(unit) for unit in self.speller.letters(token)]
            if word := [SPACE + 1 + number for number in numbers if number is not None]:
                labels += [SPACE, *word]
        return labels[1:]
