"""What the starter gives a training on a corpus that is too small to find its own way."""

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner import starter
from segtrain.aligner.flat_start import gaussian_size
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import HeadStart
from segtrain.training.examples import Examples

_SHAPE = ("width", "kernels")


def copy_hidden_layers(model: AlignerModel) -> None:
    """Unless the settings give the network other frames or another shape."""
    source = starter.model()
    same_frames = model.settings.features == source.settings.features
    same_shape = all(getattr(model.settings.model, key) == getattr(source.settings.model, key) for key in _SHAPE)
    if same_frames and same_shape:
        model.network.convolutions.load_state_dict(source.network.convolutions.state_dict())


def first_means(model: AlignerModel, examples: Examples) -> Tensor:
    """[classes, features]: for each state, the mean of the frames in which the starter hears that part of its unit."""
    source = starter.model()
    size = gaussian_size(model.front_end)
    sums = torch.zeros(source.class_count, size)
    occupancies = torch.full((source.class_count, 1), HeadStart.PRIOR_FRAMES)
    for example in examples:
        posteriors = source.log_probs(starter.in_its_terms(example.frames, model.front_end)).exp()
        sums += posteriors.T @ torch.tensor(example.frames[:, :size])
        occupancies += posteriors.sum(dim=0)[:, None]
    heard_means = sums / occupancies

    means = torch.zeros(model.class_count, size)
    state_middles = (np.arange(model.states_per_unit) + 0.5) / model.states_per_unit
    for unit, classes in zip(model.alphabet.units, model.state_classes):
        heard_classes = source.state_classes[starter.letters_of(unit)].ravel()
        if len(heard_classes):
            # A unit may have several Latin letters, or other states than theirs.
            at_middles = (state_middles * len(heard_classes)).astype(int)
            means[classes] = heard_means[heard_classes[at_middles]]
    return means
