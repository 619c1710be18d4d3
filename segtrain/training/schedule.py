"""Which examples each step sees, and at what learning rate. All follows from the seed and the step's number."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from segtrain.base.arrays import Integers
from segtrain.training.examples import split_into_batches
from segtrain.training.objective import Objective

_FEWEST_STEPS = 24  # An epoch of a small corpus takes smaller batches, so that the encoder gets its updates.
_SMALLEST_BATCH = 2
_WARM_UP_SHARE = 0.05


class BatchOrder(NamedTuple):
    indices: Integers
    random: np.random.Generator
    """For the batch's augmentation."""


class Schedule:
    """Divides a training into epochs and steps, and gives each step its examples and its learning rate."""

    def __init__(self, objective: Objective[Any, Any]) -> None:
        settings = objective.settings.train
        group = objective.group
        self._settings = settings
        self._group = group
        self._frame_counts = objective.examples.frame_counts
        self._by_length = objective.batches_by_length

        frame_hours = objective.model.clock.frame_seconds / 3600
        corpus_hours = self._frame_counts.sum() * frame_hours
        epoch_share = min(1, (settings.epoch_hours or math.inf) / corpus_hours)
        self._epoch_examples = math.ceil(epoch_share * len(self._frame_counts))

        full_batches = math.ceil(self._epoch_examples / (settings.batch_size * group.world_size))
        smallest_batches = self._epoch_examples // (_SMALLEST_BATCH * group.world_size)
        self.epoch_steps = max(full_batches, min(_FEWEST_STEPS, smallest_batches))
        self.total_steps = self.epoch_steps * settings.epochs
        self.largest_batch = math.ceil(self._epoch_examples / (self.epoch_steps * group.world_size))

    def batch_orders(self, first_step: int) -> Iterator[BatchOrder]:
        """This rank's batches from `first_step` on. Every rank gets as many, and shortened epochs take turns."""
        seed = self._settings.seed
        order = np.random.default_rng(seed).permutation(len(self._frame_counts))
        batch_count = self.epoch_steps * self._group.world_size
        for epoch in range(first_step // self.epoch_steps, self._settings.epochs):
            positions = np.arange(self._epoch_examples) + epoch * self._epoch_examples
            chosen = order.take(positions, mode="wrap")
            epoch_random = np.random.default_rng([seed, epoch])
            batches = split_into_batches(self._frame_counts[chosen], batch_count, epoch_random, self._by_length)
            for step, batch in enumerate(self._group.own_share(batches), epoch * self.epoch_steps):
                if step >= first_step:
                    step_random = np.random.default_rng([seed, epoch, step, self._group.rank + 1])
                    yield BatchOrder(chosen[batch], step_random)

    def learning_rate(self, step: int) -> float:
        if self._settings.schedule == "constant":
            return self._settings.learning_rate
        share_done = step / self.total_steps
        warm_up = min(1, (share_done + 1 / self.total_steps) / _WARM_UP_SHARE)
        factor = warm_up * (1 + math.cos(math.pi * share_done)) / 2
        return self._settings.learning_rate * factor
