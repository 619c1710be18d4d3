"""Trains an aligner: a flat start, then the CTC gradient of the word-gap chain as a cross-entropy on each frame."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from segtrain.core.ctc import backend
from segtrain.core.ctc.graph import Graph, GraphBatch
from segtrain.core.text import Speller, Spelling
from segtrain.learning import augment, confidence
from segtrain.learning.chains import build_chain, state_scores, targets_from
from segtrain.learning.examples import Example, Numbers, length_batches, padded
from segtrain.learning.flat_start import Chains, flat_start, gaussian_targets
from segtrain.learning.objective import Batch, Forward, Objective
from segtrain.learning.timing import measure_fit

_FLAT_START_SECONDS = 40 * 60  # Bounds its time; one Gaussian a state needs little speech.
_FLAT_START_BATCH = 16
# Of the Gaussians' log-likelihoods. Frames are far from independent, and a low scale keeps early guesses open.
_FIRST_SCALE, _LAST_SCALE = 0.02, 0.2
_CALIBRATION_SECONDS = 5 * 60
# The flat start gives the targets for this long. From random weights, the encoder's own posteriors collapse.
_GAUSSIAN_EPOCHS, _GAUSSIAN_SHARES = 3, (0.12, 0.75)
_PRIOR_MOMENTUM = 0.95
_TRUSTED_FIT = 0.5
_SPELT_OUT = 10


def training_spellings(speller: Speller, tokens: Sequence[str]) -> list[list[Spelling]]:
    """With a lexicon, a tenth of the words are spelt out all the same, which trains letters for the words it lacks."""
    offset = zlib.crc32(" ".join(tokens).encode())
    return [
        speller.variants(token) if (offset + at) % _SPELT_OUT else [speller.letters(token)]
        for at, token in enumerate(tokens)
        if speller.is_word(token)
    ]


@dataclass
class _Targets(Chains):
    corrected: Tensor


class AlignerObjective(Objective):
    adapts = False
    """Whether the network comes trained, so that it needs no flat start."""

    def begin(self) -> None:
        if self.adapts:
            return
        random, clock = np.random.default_rng(self.settings.train.seed), self.settings.features.clock
        sample = self.examples.sample(clock.frames_in(_FLAT_START_SECONDS), random)
        ours = length_batches(sample.sizes, math.ceil(len(sample) / _FLAT_START_BATCH), random)
        ours = ours[self.team.rank :: self.team.size]
        # First variants only: while all states are alike, the longest variant would win for its number of paths.
        graphs = [GraphBatch.of([self._graph(sample[index], 1) for index in indices]) for indices in ours]

        def chains(indices: Numbers, graphs: GraphBatch) -> Chains:
            frames = padded([sample[index].frames for index in indices], exact=True)
            return Chains(frames, torch.from_numpy(sample.sizes[indices]), graphs)

        prior = self.model.network.prior
        means = torch.zeros(len(prior), self.settings.features.size)
        scales = np.geomspace(_FIRST_SCALE, _LAST_SCALE, self.settings.aligner.flat_start_rounds).tolist()
        gaussians, shares = flat_start(lambda: map(chains, ours, graphs), means, scales, self.team, self.progress)
        self.state["gaussians"] = gaussians.to(prior.device)
        prior.copy_(shares)

    def _graph(self, example: Example, variants: int | None = None) -> Graph:
        words = [word[:variants] for word in training_spellings(self.model.speller, example.tokens)]
        return build_chain(self.model, words, example.corrected).graph

    def batch(self, indices: Numbers, random: np.random.Generator) -> Batch:
        examples, settings = [self.examples[index] for index in indices], self.settings
        changed = (augment.change_spectrum(one.frames, settings.augment, settings.features, random) for one in examples)
        frames = padded([augment.mask_time(item, settings.augment, random) for item in changed])
        lengths, graphs = (
            torch.from_numpy(self.examples.sizes[indices]),
            GraphBatch.of(list(map(self._graph, examples))),
        )
        corrected = torch.tensor([bool(example.corrected) for example in examples])
        return Batch(frames, _Targets(padded([example.frames for example in examples]), lengths, graphs, corrected))

    def loss(self, forward: Forward, batch: Batch, done: float) -> Tensor:
        chains, network, triton = batch.targets, self.model.network, self.settings.train.triton
        log_probs = forward(batch.frames, None)[0].float().log_softmax(dim=2)
        with torch.no_grad():
            if "gaussians" in self.state and done < np.clip(
                _GAUSSIAN_EPOCHS / self.settings.train.epochs, *_GAUSSIAN_SHARES
            ):
                targets = gaussian_targets(self.state["gaussians"], chains, _LAST_SCALE, triton)
            else:
                ratios = log_probs - network.prior.log()
                scores, silent = state_scores(ratios, self.settings.aligner.scale)
                targets = targets_from(backend.posteriors(scores, chains.lengths, chains.graphs, triton)[1], silent)
                targets = targets * self._trust(targets, ratios, chains)[:, None, None]
                self._follow_prior(log_probs, chains.lengths)
        return -(targets * log_probs).sum() / chains.lengths.sum()

    def _trust(self, targets: Tensor, ratios: Tensor, chains: _Targets) -> Tensor:
        """Zero for an utterance that fits its transcript far worse than the others lately did."""
        speech = targets[..., 1:]
        fits = (speech * ratios[..., 1:]).sum(dim=(1, 2)) / speech.sum(dim=(1, 2)).clamp(min=1)
        mean = self.team.add_up(fits.mean()) / self.team.size
        usual = self.state.setdefault("fit", mean).lerp_(mean, 1 - _PRIOR_MOMENTUM)
        return (fits > _TRUSTED_FIT * usual) | chains.corrected

    def _follow_prior(self, log_probs: Tensor, lengths: Tensor) -> None:
        real = torch.arange(log_probs.shape[1], device=lengths.device) < lengths[:, None]
        sums = self.team.add_up(real.flatten().float() @ log_probs.exp().flatten(0, 1))
        self.model.network.prior.lerp_((sums / sums.sum()).clamp(min=1e-8), 1 - _PRIOR_MOMENTUM)

    def run_kernel(self, logits: Tensor, batch: Batch, triton: bool) -> tuple[Tensor, Tensor]:
        scores = state_scores(logits.log_softmax(dim=2), self.settings.aligner.scale)[0]
        return backend.posteriors(scores, batch.targets.lengths, batch.targets.graphs, triton)

    def finish(self) -> None:
        frames = self.settings.features.clock.frames_in(_CALIBRATION_SECONDS)
        sample = self.examples.sample(frames, np.random.default_rng(self.settings.train.seed))
        fits = [measure_fit(self.model, example.frames, example.tokens) for example in sample]
        self.model.typical_fit = confidence.typical(fits)
