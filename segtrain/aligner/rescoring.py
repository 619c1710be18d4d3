"""The second pass of word timing, with the Gaussians of contexts.py, and how they are fitted.

The first pass has found the words, the pauses and the untranscribed speech. The second may only move edges a little.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner import flat_start, hmm, scores
from segtrain.aligner.boundaries import median_edges
from segtrain.aligner.contexts import NO_CONTEXT, ContextGaussians, ContextIndex, common_contexts
from segtrain.aligner.flat_start import FlatStartResult, gaussian_size, sufficient_statistics
from segtrain.aligner.model import NO_CLASS, PAUSE, AlignerModel
from segtrain.aligner.parameters import Contexts
from segtrain.aligner.posteriors import StatePosteriors, forward_backward, state_posteriors
from segtrain.base.arrays import Frames
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.training.examples import Example, Examples


def rescored(model: AlignerModel, frames: Frames, llrs: Tensor, first_pass: StatePosteriors) -> StatePosteriors:
    """The first pass itself, for a model without such Gaussians."""
    gaussians = model.context_gaussians
    if gaussians is None:
        return first_pass
    statistics = Contexts.TEMPERATURE * _statistics(model, frames)
    likelihoods = statistics @ gaussians.class_weights
    gaussian_llrs = likelihoods - scores.log_sum_exp(likelihoods + gaussians.class_prior.log())[:, None]
    class_scores = scores.decoding_scores(model, llrs.lerp(gaussian_llrs, Contexts.GAUSSIAN_SHARE))

    # Each context state that occurs gets a column, after those of the classes.
    classes = first_pass.hmm.graph.classes.copy()
    states, context_states = _states_in_context(gaussians.index, first_pass)
    distinct, examples, columns = np.unique(context_states, return_index=True, return_inverse=True)
    weight = model.settings.aligner.scale * Contexts.GAUSSIAN_SHARE
    gains = weight * statistics @ gaussians.context_weights[:, distinct]
    context_scores = class_scores[:, classes[states[examples]]] + gains
    classes[states] = class_scores.shape[1] + columns

    held = hmm.held_near(first_pass.hmm, _word_spans(model, first_pass), model.clock.frames_in(Contexts.SLACK_SECONDS))
    held.graph.classes = classes
    probabilities = forward_backward(torch.cat([class_scores, context_scores], dim=1), held)
    return first_pass if probabilities is None else replace(first_pass, probabilities=probabilities)


def fit_context_gaussians(model: AlignerModel, examples: Examples) -> ContextGaussians:
    """To the first pass's posteriors. A context's Gaussian is drawn towards that of its class."""
    spellings = (word[0] for example in examples for word in hmm.words_of(model.pronouncer, example.tokens))
    index = ContextIndex(common_contexts(spellings, model.alphabet), model.alphabet, model.states_per_unit)
    parents = torch.from_numpy(model.state_classes[[context.unit for context in index.contexts]].ravel())
    size = 1 + 2 * gaussian_size(model.front_end)
    class_sums = torch.zeros(model.garbage_class + 1, size, dtype=torch.float64)
    context_sums = torch.zeros(len(parents), size, dtype=torch.float64)
    for example in examples:
        _add_sums(model, example, index, class_sums, context_sums)

    class_sums = class_sums[: model.class_count]
    of_classes, class_prior = FlatStartResult.of(class_sums)
    class_means = class_sums / class_sums[:, :1].clamp(min=1)
    smoothed_sums = context_sums + Contexts.CLASS_FRAMES * class_means[parents]
    # The classes come too, so that there is a mean variance even without any context.
    weights = flat_start.estimate(torch.cat([smoothed_sums, class_sums])).weights[:, : len(parents)]
    context_weights = torch.where(parents == NO_CLASS, 0, weights - of_classes.weights[:, parents])
    return ContextGaussians(index, of_classes.weights, class_prior, context_weights.contiguous())


def _add_sums(
    model: AlignerModel, example: Example, index: ContextIndex, class_sums: Tensor, context_sums: Tensor
) -> None:
    llrs = scores.frame_llrs(model, example.frames)
    words = hmm.words_of(model.pronouncer, example.tokens)
    posteriors = state_posteriors(model, scores.decoding_scores(model, llrs), words, example.corrected)
    if posteriors is None:
        return
    classes = torch.from_numpy(posteriors.hmm.graph.classes)
    probabilities = torch.from_numpy(posteriors.probabilities)
    probabilities[:, classes == PAUSE] *= ~scores.sounds_like_speech(llrs)[:, None]
    state_sums = (probabilities.T @ _statistics(model, example.frames)).double()
    class_sums.index_add_(0, classes, state_sums)
    states, context_states = _states_in_context(index, posteriors)
    context_sums.index_add_(0, torch.from_numpy(context_states), state_sums[states])


def _statistics(model: AlignerModel, frames: Frames) -> Tensor:
    return sufficient_statistics(torch.tensor(frames), gaussian_size(model.front_end))


def _states_in_context(index: ContextIndex, posteriors: StatePosteriors) -> tuple[np.ndarray, np.ndarray]:
    """The HMM's states that have a context, and their numbers in the index."""
    context_states = index.states_of(posteriors.spellings)
    has_context = context_states != NO_CONTEXT
    return np.flatnonzero(~posteriors.hmm.is_gap)[has_context], context_states[has_context]


def _word_spans(model: AlignerModel, posteriors: StatePosteriors) -> FrameSpans:
    extents = [(edges[0], edges[-1]) for edges in median_edges(posteriors, model.states_per_unit)]
    starts, stops = np.rint(extents).astype(np.int64).T
    return FrameSpans(starts, stops)
