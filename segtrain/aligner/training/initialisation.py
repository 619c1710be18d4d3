"""Initialises a training from the built-in model, for a corpus that is too small to find its own way."""

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner import builtin
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.scoring.gaussians import feature_count
from segtrain.training.examples import Examples

_SHAPE = ("width", "kernels")


def copy_hidden_layers(model: AlignerModel) -> None:
    """Gives the network the built-in model's, unless the settings call for other frames or another shape."""
    source = builtin.model()
    same_frames = model.settings.features == source.settings.features
    same_shape = all(getattr(model.settings.model, key) == getattr(source.settings.model, key) for key in _SHAPE)
    if same_frames and same_shape:
        model.network.convolutions.load_state_dict(source.network.convolutions.state_dict())


def first_means(model: AlignerModel, examples: Examples, prior_frames: float) -> Tensor:
    """[classes, features]: for each state, the mean of the frames in which the built-in model hears it."""
    source = builtin.model()
    size = feature_count(model.front_end)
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
