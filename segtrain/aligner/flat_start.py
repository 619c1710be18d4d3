"""First alignments from no model at all: one diagonal Gaussian for each state, re-estimated by Baum-Welch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.model import FIRST_UNIT_CLASS, PAUSE
from segtrain.aligner.parameters import FlatStart
from segtrain.aligner.posteriors import HmmBatch, class_targets
from segtrain.aligner.scores import Emissions, emissions
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress


@dataclass
class Gaussians:
    weights: Tensor
    """[1 + 2 * features, classes]: maps a frame's sufficient statistics to each class's log-likelihood."""

    @classmethod
    def of(cls, means: Tensor, variances: Tensor) -> Self:
        """Both are [classes, features]."""
        constants = -0.5 * (means.square() / variances + variances.log()).sum(dim=1, keepdim=True)
        weights = torch.cat([constants, means / variances, -0.5 / variances], dim=1)
        return cls(weights.T.float().contiguous())

    def emissions(self, frames: Tensor, acoustic_scale: float) -> Emissions:
        return emissions(self.statistics(frames) @ self.weights, acoustic_scale)

    def statistics(self, frames: Tensor) -> Tensor:
        return sufficient_statistics(frames, size=len(self.weights) // 2)


class FlatStartResult(NamedTuple):
    gaussians: Gaussians
    prior: Tensor
    """Each class's share of the frames."""

    @classmethod
    def of(cls, statistics: Tensor) -> Self:
        occupancies, _, _ = _split(statistics)
        smoothed = occupancies.squeeze(1) + 1
        return cls(estimate(statistics), (smoothed / smoothed.sum()).float())


def gaussian_size(front_end: FrontEnd) -> int:
    """How many of a frame's columns the Gaussians model."""
    return front_end.own_size + min(front_end.projected_size, FlatStart.PROJECTED_COLUMNS)


def last_scale(front_end: FrontEnd) -> float:
    return FlatStart.PROJECTED_LAST_SCALE if front_end.projected_size else FlatStart.LAST_SCALE


def rising_scales(front_end: FrontEnd, rounds: int, first: float = FlatStart.FIRST_SCALE) -> list[float]:
    scales: list[float] = np.geomspace(first, last_scale(front_end), rounds).tolist()
    return scales


def flat_start(
    batches: Sequence[HmmBatch],
    front_end: FrontEnd,
    first_means: Tensor,
    acoustic_scales: Sequence[float],
    group: ProcessGroup,
    progress: Progress,
) -> FlatStartResult:
    """One round for each acoustic scale, and one step of `progress` for each round.

    `batches` are this rank's part of the data. The classes start from `first_means`, [classes, features], except
    for the pause, which starts from the quietest frames.
    """
    class_count, feature_count = first_means.shape
    statistics = torch.zeros(class_count, 1 + 2 * feature_count, dtype=torch.float64)
    for batch in batches:
        for padded_frames, length in zip(batch.frames, batch.lengths.tolist()):
            statistics[PAUSE] += quiet_statistics(padded_frames[:length], front_end, feature_count)
    gaussians = estimate(group.all_reduce(statistics))
    flat = Gaussians.of(first_means, torch.ones_like(first_means))
    gaussians.weights[:, FIRST_UNIT_CLASS:] = flat.weights[:, FIRST_UNIT_CLASS:]

    frame_statistics = [gaussians.statistics(batch.frames) for batch in batches]
    for acoustic_scale in acoustic_scales:
        statistics.zero_()
        for batch, of_frames in zip(batches, frame_statistics):
            posteriors = class_targets(emissions(of_frames @ gaussians.weights, acoustic_scale), batch, triton=True)
            statistics += posteriors.flatten(0, 1).T @ of_frames.flatten(0, 1)
        gaussians = estimate(group.all_reduce(statistics))
        progress.advance()
    return FlatStartResult.of(statistics)


def quiet_statistics(frames: Tensor, front_end: FrontEnd, size: int) -> Tensor:
    """The summed statistics of an utterance's quietest frames."""
    count = max(1, int(FlatStart.QUIET_SHARE * len(frames)))
    by_energy = front_end.energy(frames).argsort(stable=True)
    return sufficient_statistics(frames[by_energy[:count]], size).sum(dim=0)


def sufficient_statistics(frames: Tensor, size: int) -> Tensor:
    """From [..., features] to a one, the first `size` features and their squares, side by side."""
    ones = frames.new_ones(*frames.shape[:-1], 1)
    features = frames[..., :size]
    return torch.cat([ones, features, features.square()], dim=-1)


def _split(statistics: Tensor) -> tuple[Tensor, ...]:
    """The occupancies, the sums and the sums of squares."""
    feature_count = statistics.shape[1] // 2
    return tuple(statistics.split([1, feature_count, feature_count], dim=1))


def estimate(statistics: Tensor) -> Gaussians:
    """Each class also gets some frames of a standard normal, and its variance some of the mean variance."""
    occupancies, sums, sums_of_squares = _split(statistics)
    counts = occupancies + FlatStart.PRIOR_FRAMES
    means = sums / counts
    variances = (sums_of_squares + FlatStart.PRIOR_FRAMES) / counts - means.square()
    smoothing = FlatStart.VARIANCE_SMOOTHING_FRAMES
    smoothed_variances = (variances * counts + variances.mean(dim=0) * smoothing) / (counts + smoothing)
    return Gaussians.of(means, smoothed_variances)
