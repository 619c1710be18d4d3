"""First alignments from no model at all: one diagonal Gaussian for each state, re-estimated by Baum-Welch."""

import math

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.graph import FIRST_UNIT_CLASS, PAUSE
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import FlatStartParameters, Parameters
from segtrain.aligner.scoring.gaussians import Gaussians, feature_count, sufficient_statistics
from segtrain.aligner.scoring.scores import emissions
from segtrain.aligner.training.estimation import estimate_weights, fitted_gaussians, weights_of, zero_sums
from segtrain.aligner.training.targets import HmmBatch, training_hmm
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.training.examples import Examples, split_into_batches


def flat_start(
    model: AlignerModel,
    examples: Examples,
    group: ProcessGroup,
    progress: Progress,
    parameters: Parameters,
) -> Gaussians[Tensor]:
    """Fits the Gaussians on a sample of the examples, in rounds of a rising acoustic scale.

    The pause starts from the quietest frames. The units start all alike.
    """
    front_end = model.front_end
    random = np.random.default_rng(model.settings.train.seed)
    sample = examples.sample(model.clock.frames_in(parameters.flat_start.sample_seconds), random)
    batch_count = math.ceil(len(sample) / parameters.flat_start.batch_utterances)
    batches = []
    for indices in group.own_share(split_into_batches(sample.frame_counts, batch_count, random)):
        members = list(sample.subset(indices))
        # All rounds keep the batches in memory, so they hold only the columns that the Gaussians model.
        modelled = [example.frames[:, : feature_count(front_end)] for example in members]
        graphs = [training_hmm(model, example, parameters, variants=False).graph for example in members]
        batches.append(HmmBatch.of(modelled, graphs, round_up=False))

    scales = rising_scales(model, parameters.flat_start)
    progress.start("Flat start", len(scales))

    sums = zero_sums(model.class_count, front_end)
    for batch in batches:
        for frames, length in zip(batch.frames, batch.lengths.tolist()):
            sums[PAUSE] += quiet_sums(frames[:length], front_end, parameters.flat_start)
    weights = estimate_weights(group.all_reduce(sums))
    means = torch.zeros(model.class_count, feature_count(front_end))
    weights[:, FIRST_UNIT_CLASS:] = weights_of(means, torch.ones_like(means))[:, FIRST_UNIT_CLASS:]

    all_statistics = [sufficient_statistics(batch.frames, front_end) for batch in batches]
    for scale in scales:
        sums.zero_()
        for batch, statistics in zip(batches, all_statistics):
            scores = emissions(statistics @ weights, scale, parameters.scores.training_pause)
            sums += batch.targets(scores, triton=True).flatten(0, 1).T @ statistics.flatten(0, 1)
        weights = estimate_weights(group.all_reduce(sums))
        progress.advance()
    return fitted_gaussians(sums)


def last_scale(front_end: FrontEnd, parameters: FlatStartParameters) -> float:
    return parameters.projected_last_scale if front_end.projected_size else parameters.last_scale


def rising_scales(model: AlignerModel, parameters: FlatStartParameters) -> list[float]:
    """The acoustic scale of each round."""
    rounds = model.settings.aligner.flat_start_rounds
    return np.geomspace(parameters.first_scale, last_scale(model.front_end, parameters), rounds).tolist()


def quiet_sums(frames: Tensor, front_end: FrontEnd, parameters: FlatStartParameters) -> Tensor:
    """The summed statistics of an utterance's quietest frames."""
    count = max(1, int(parameters.quiet_share * len(frames)))
    by_energy = front_end.energy(frames).argsort(stable=True)
    return sufficient_statistics(frames[by_energy[:count]], front_end).sum(dim=0)
