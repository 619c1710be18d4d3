"""First alignments from no model at all: one diagonal Gaussian for each state, re-estimated by Baum-Welch."""

import math

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner import builtin
from segtrain.aligner.graph import FIRST_UNIT_CLASS, PAUSE
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import FlatStartParameters, Parameters
from segtrain.aligner.scoring import gaussians
from segtrain.aligner.scoring.gaussians import Gaussians, sufficient_statistics
from segtrain.aligner.scoring.scores import emissions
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
    from_builtin: bool,
) -> Gaussians:
    """Fits the Gaussians on a sample of the examples, in rounds of a rising acoustic scale.

    The pause starts from the quietest frames. The units start all alike, or from where the built-in model hears them.
    """
    front_end = model.front_end
    random = np.random.default_rng(model.settings.train.seed)
    sample = examples.sample(model.clock.frames_in(parameters.flat_start.sample_seconds), random)
    batch_count = math.ceil(len(sample) / parameters.flat_start.batch_utterances)
    batches = []
    for indices in group.own_share(split_into_batches(sample.frame_counts, batch_count, random)):
        members = list(sample.subset(indices))
        # All rounds keep the batches in memory, so they hold only the columns that the Gaussians model.
        modelled = [example.frames[:, : gaussians.feature_count(front_end)] for example in members]
        graphs = [training_hmm(model, example, parameters, variants=False).graph for example in members]
        batches.append(HmmBatch.of(modelled, graphs, round_up=False))

    if from_builtin:
        means = _first_means(model, sample, parameters.small_corpus.prior_frames)
        first_scale = parameters.small_corpus.first_scale
    else:
        means = torch.zeros(model.class_count, gaussians.feature_count(front_end))
        first_scale = parameters.flat_start.first_scale
    scales = rising_scales(model, first_scale, parameters.flat_start)
    progress.start("Flat start", len(scales))

    sums = gaussians.zero_sums(model.class_count, front_end)
    for batch in batches:
        for frames, length in zip(batch.frames, batch.lengths.tolist()):
            sums[PAUSE] += quiet_sums(frames[:length], front_end, parameters.flat_start)
    weights = gaussians.estimate_weights(group.all_reduce(sums))
    weights[:, FIRST_UNIT_CLASS:] = gaussians.weights_of(means, torch.ones_like(means))[:, FIRST_UNIT_CLASS:]

    all_statistics = [sufficient_statistics(batch.frames, front_end) for batch in batches]
    for scale in scales:
        sums.zero_()
        for batch, statistics in zip(batches, all_statistics):
            scores = emissions(statistics @ weights, scale, parameters.scores.training_pause)
            sums += batch.targets(scores, triton=True).flatten(0, 1).T @ statistics.flatten(0, 1)
        weights = gaussians.estimate_weights(group.all_reduce(sums))
        progress.advance()
    return Gaussians.of(sums)


def _first_means(model: AlignerModel, examples: Examples, prior_frames: float) -> Tensor:
    """[classes, features]: for each state, the mean of the frames in which the built-in model hears it."""
    source = builtin.model()
    size = gaussians.feature_count(model.front_end)
    sums = torch.zeros(source.class_count, size)
    occupancies = torch.full((source.class_count, 1), prior_frames)
    for example in examples:
        posteriors = source.log_probs(builtin.converted(example.frames, model.front_end)).exp()
        sums += posteriors.T @ torch.tensor(example.frames[:, :size])
        occupancies += posteriors.sum(dim=0)[:, None]
    heard_means = sums / occupancies

    means = torch.zeros(model.class_count, size)
    state_middles = (np.arange(model.states_per_unit) + 0.5) / model.states_per_unit
    for unit, classes in zip(model.alphabet.units, model.units.state_classes):
        heard_classes = source.units.state_classes[builtin.letters_of(unit)].ravel()
        if len(heard_classes):
            # A unit may have several Latin letters, or other states than theirs.
            at_middles = (state_middles * len(heard_classes)).astype(int)
            means[classes] = heard_means[heard_classes[at_middles]]
    return means


def last_scale(front_end: FrontEnd, parameters: FlatStartParameters) -> float:
    return parameters.projected_last_scale if front_end.projected_size else parameters.last_scale


def rising_scales(model: AlignerModel, first: float, parameters: FlatStartParameters) -> list[float]:
    """The acoustic scale of each round."""
    rounds = model.settings.aligner.flat_start_rounds
    return np.geomspace(first, last_scale(model.front_end, parameters), rounds).tolist()


def quiet_sums(frames: Tensor, front_end: FrontEnd, parameters: FlatStartParameters) -> Tensor:
    """The summed statistics of an utterance's quietest frames."""
    count = max(1, int(parameters.quiet_share * len(frames)))
    by_energy = front_end.energy(frames).argsort(stable=True)
    return sufficient_statistics(frames[by_energy[:count]], front_end).sum(dim=0)
