"""What training learns from, and how it is ordered into batches."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.core.features import Frames

Numbers = NDArray[np.int64]
Edges = Sequence[tuple[int, int]]

_ROUND_TO = 16  # oneDNN builds and keeps a kernel for every shape that it meets.
_LENGTH_JITTER = 0.1


@dataclass
class Example:
    frames: Frames
    tokens: list[str]
    speaker: str = ""
    corrected: Edges | None = None
    """The first frame and the end of each word, bare punctuation left out, if the user has fixed them."""


@dataclass
class Examples:
    """Read one at a time, so that only their sizes stay in memory."""

    read: Callable[[int], Example]
    numbers: Numbers
    sizes: Numbers

    @classmethod
    def of(cls, read: Callable[[int], Example], sizes: Numbers) -> "Examples":
        return cls(read, np.arange(len(sizes)), sizes.astype(np.int64))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Example:
        return self.read(int(self.numbers[index]))

    def __iter__(self) -> Iterator[Example]:
        return map(self.read, self.numbers.tolist())

    def subset(self, chosen: NDArray[np.bool_] | Numbers) -> "Examples":
        return Examples(self.read, self.numbers[chosen], self.sizes[chosen])

    def sample(self, frames: float, random: np.random.Generator) -> "Examples":
        """At random, until they hold that many frames."""
        order = random.permutation(len(self))
        return self.subset(np.sort(order[: np.searchsorted(self.sizes[order].cumsum(), frames) + 1]))


def length_batches(sizes: Numbers, count: int, random: np.random.Generator, by_length: bool = True) -> list[Numbers]:
    """`count` batches of similar lengths, in random order. If there are too few examples, some are repeated."""
    keys = sizes * random.uniform(1, 1 + _LENGTH_JITTER, len(sizes)) if by_length else random.random(len(sizes))
    batches = np.array_split(np.resize(np.argsort(keys, kind="stable"), max(count, len(sizes))), count)
    return [batches[index] for index in random.permutation(count)]


def padded(items: Sequence[Frames], exact: bool = False) -> torch.Tensor:
    """Each item's last frame is repeated, as the encoder would repeat it for the item alone."""
    longest = max(map(len, items))
    time = longest if exact else math.ceil(longest / _ROUND_TO) * _ROUND_TO
    batch = np.empty((len(items), time, items[0].shape[1]), np.float32)
    for row, frames in zip(batch, items):
        row[: len(frames)], row[len(frames) :] = frames, frames[-1]
    return torch.from_numpy(batch)


def held_out(speakers: Sequence[int], share: float, random: np.random.Generator) -> NDArray[np.bool_]:
    """Marks about that share for validation: whole speakers, unless one alone would take a third of the data."""
    _, owners, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    order = [speaker for speaker in random.permutation(len(counts)) if counts[speaker] <= len(speakers) / 3]
    wanted = min(math.ceil(share * len(speakers)), len(speakers) - 1)
    if wanted and len(counts) > 1 and counts[order].sum() >= wanted:
        return np.isin(owners, order[: np.searchsorted(counts[order].cumsum(), wanted) + 1])
    return random.permutation(len(speakers)) < wanted
