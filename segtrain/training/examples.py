"""What training learns from, and how it is divided."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from segtrain.base.arrays import Frames, Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans

_ROUND_TO_FRAMES = 16  # oneDNN builds and keeps a kernel for every shape that it meets.
_LENGTH_JITTER = 0.1


@dataclass
class Example:
    """An utterance or a word segment to learn from."""

    frames: Frames
    tokens: list[str]
    speaker: str = ""
    corrected: FrameSpans | None = None
    """Of each token that is not bare punctuation, if the user has fixed them or the task learns from word times."""
    language: str = ""


@dataclass
class Examples:
    """A collection of examples that are read one at a time, so that only their lengths stay in memory."""

    read: Callable[[int], Example]
    numbers: Integers
    """What `read` takes for each."""
    frame_counts: Integers

    @classmethod
    def of(cls, read: Callable[[int], Example], frame_counts: Integers) -> "Examples":
        return cls(read, np.arange(len(frame_counts)), frame_counts.astype(np.int64))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Example:
        return self.read(int(self.numbers[index]))

    def __iter__(self) -> Iterator[Example]:
        return map(self.read, self.numbers.tolist())

    def subset(self, chosen: Mask | Integers) -> "Examples":
        return Examples(self.read, self.numbers[chosen], self.frame_counts[chosen])

    def sample(self, frame_count: int, random: np.random.Generator) -> "Examples":
        """Draws examples at random, until they hold that many frames."""
        order = random.permutation(len(self))
        count = np.searchsorted(self.frame_counts[order].cumsum(), frame_count) + 1
        return self.subset(np.sort(order[:count]))


def split_into_batches(
    frame_counts: Integers, batch_count: int, random: np.random.Generator, by_length: bool = True
) -> list[Integers]:
    """Indices for each batch, with the batches in random order. If there are too few examples, some are repeated."""
    example_count = len(frame_counts)
    if by_length:
        keys = frame_counts * random.uniform(1, 1 + _LENGTH_JITTER, example_count)
    else:
        keys = random.random(example_count)
    order = np.argsort(keys, kind="stable")
    enough = np.resize(order, max(batch_count, example_count))
    batches = np.array_split(enough, batch_count)
    return [batches[index] for index in random.permutation(batch_count)]


def padded(items: Sequence[Frames], round_up: bool = True) -> torch.Tensor:
    """Stacks items into [batch, time, features]. Each is padded with its last frame, as the encoder pads it alone."""
    time = max(map(len, items))
    if round_up:
        time = math.ceil(time / _ROUND_TO_FRAMES) * _ROUND_TO_FRAMES
    _, feature_count = items[0].shape
    batch = np.empty((len(items), time, feature_count), np.float32)
    for row, frames in zip(batch, items):
        row[: len(frames)] = frames
        row[len(frames) :] = frames[-1]
    return torch.from_numpy(batch)


def held_out(speakers: Sequence[int] | Integers, share: float, random: np.random.Generator) -> Mask:
    """Marks about that share for validation: whole speakers, unless one alone would take a third of the data."""
    example_count = len(speakers)
    wanted = min(math.ceil(share * example_count), example_count - 1)
    _, speaker_of_example, sizes = np.unique(speakers, return_inverse=True, return_counts=True)
    candidates = [speaker for speaker in random.permutation(len(sizes)) if sizes[speaker] <= example_count / 3]
    if wanted and len(sizes) > 1 and sizes[candidates].sum() >= wanted:
        speaker_count = np.searchsorted(sizes[candidates].cumsum(), wanted) + 1
        return np.isin(speaker_of_example, candidates[:speaker_count])
    return random.permutation(example_count) < wanted
