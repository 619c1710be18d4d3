"""The HMMs of training, and the soft targets that their posteriors give."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.graph import PAUSE, Hmm, HmmBuilder
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.scoring.scores import Emissions
from segtrain.aligner.text import Word, words_of
from segtrain.base.arrays import Frames
from segtrain.ctc.graph import Graph, GraphBatch
from segtrain.text.phone_pronunciation import PhonePronouncer
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.examples import Example, padded


def example_words(pronouncer: Pronouncer, example: Example) -> list[Word]:
    return words_of(pronouncer.for_text(example.tokens, example.language), example.tokens)


def training_words(pronouncer: Pronouncer, example: Example, parameters: Parameters) -> list[Word]:
    """A model of letters spells some words by those although the lexicon has them. The text decides which."""
    if isinstance(pronouncer, PhonePronouncer):
        return example_words(pronouncer.for_training(), example)
    words: list[Word] = []
    offset = zlib.crc32(" ".join(example.tokens).encode())
    for position, token in enumerate(example.tokens):
        if pronouncer.is_word(token):
            is_spelt_out = (offset + position) % parameters.training.spelt_out_one_in == 0
            words.append([pronouncer.letters(token)] if is_spelt_out else pronouncer.variants(token))
    return words


def training_hmm(model: AlignerModel, example: Example, parameters: Parameters, variants: bool) -> Hmm:
    """A flat start takes no `variants`: while all states are alike, the longest would win for its number of paths."""
    words = [word if variants else word[:1] for word in training_words(model.pronouncer, example, parameters)]
    return HmmBuilder(model.units, model.topology, parameters.graph).for_training(words, example.corrected)


@dataclass
class HmmBatch:
    """Utterances as they were recorded, with their graphs."""

    frames: Tensor
    lengths: Tensor
    graphs: Sequence[Graph]
    tables: GraphBatch
    """The same graphs, for a GPU."""

    @classmethod
    def of(cls, frames: Sequence[Frames], graphs: Sequence[Graph], round_up: bool = True) -> Self:
        return cls(padded(frames, round_up), torch.tensor(list(map(len, frames))), graphs, GraphBatch.of(graphs))

    def targets(self, emissions: Emissions[Tensor], triton: bool) -> Tensor:
        """Each class's posterior, [batch, time, classes]. Untranscribed speech and unknown units train nothing."""
        if emissions.scores.device.type == "cpu":
            posteriors = self._posteriors_on_cpu(emissions.scores)
        else:
            from segtrain.ctc import backend  # It starts numba, which the CPU does without.

            _, posteriors = backend.posteriors(emissions.scores, self.lengths, self.tables, triton)
        posteriors[..., PAUSE] *= emissions.silence_share
        return posteriors[..., :-1]  # The last class is the unknown unit.

    def _posteriors_on_cpu(self, scores: Tensor) -> Tensor:
        posteriors = np.zeros(scores.shape, np.float32)
        for own_scores, length, graph, own in zip(scores.numpy(), self.lengths.tolist(), self.graphs, posteriors):
            if (found := forward_backward(own_scores[:length], graph, graph.classes, own.shape[1])) is not None:
                own[:length] = found
        return torch.from_numpy(posteriors)
