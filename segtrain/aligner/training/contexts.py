"""Fits the Gaussians of units in context to the first pass of a trained network."""

import torch

from segtrain.aligner.graph import NO_CLASS, PAUSE
from segtrain.aligner.scoring import gaussians
from segtrain.aligner.scoring.contexts import ContextGaussians, ContextIndex, common_contexts
from segtrain.aligner.scoring.gaussians import Gaussians
from segtrain.aligner.text import words_of
from segtrain.aligner.timing import Aligner
from segtrain.training.examples import Examples


def fit_context_gaussians(aligner: Aligner, examples: Examples) -> ContextGaussians:
    """Each context's Gaussian is drawn towards that of its class, which is fitted too."""
    model, parameters = aligner.model, aligner.parameters.contexts
    spellings = (word[0] for example in examples for word in words_of(model.pronouncer, example.tokens))
    index = ContextIndex(common_contexts(spellings, model.alphabet, parameters), model.alphabet, model.states_per_unit)
    parents = torch.from_numpy(model.units.state_classes[[context.unit for context in index.contexts]].ravel())

    class_sums = gaussians.zero_sums(model.units.garbage_class + 1, model.front_end)
    context_sums = gaussians.zero_sums(len(parents), model.front_end)
    for example in examples:
        words = words_of(model.pronouncer, example.tokens)
        scores, posteriors = aligner.first_pass(example.frames, words, example.corrected)
        if posteriors is None:
            continue
        classes = torch.from_numpy(posteriors.hmm.graph.classes)
        probabilities = torch.from_numpy(posteriors.probabilities)
        probabilities[:, classes == PAUSE] *= ~scores.is_speech[:, None]
        statistics = gaussians.sufficient_statistics(torch.tensor(example.frames), model.front_end)
        state_sums = (probabilities.T @ statistics).double()
        class_sums.index_add_(0, classes, state_sums)
        states, context_states = index.states_in(posteriors.hmm, posteriors.spellings)
        context_sums.index_add_(0, torch.from_numpy(context_states), state_sums[states])

    class_sums = class_sums[: model.class_count]
    of_classes = Gaussians.of(class_sums)
    class_means = class_sums / class_sums[:, :1].clamp(min=1)
    smoothed_sums = context_sums + parameters.class_frames * class_means[parents]
    # The classes come too, so that there is a mean variance even without any context.
    weights = gaussians.estimate_weights(torch.cat([smoothed_sums, class_sums]))[:, : len(parents)]
    context_weights = torch.where(parents == NO_CLASS, 0, weights - of_classes.weights[:, parents])
    return ContextGaussians(index, of_classes, context_weights.contiguous())
