"""Labels and lengths, checked on the host so that no kernel has to."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

Integers = torch.Tensor | NDArray[Any] | Sequence[Any] | int

_LANES = 8  # The CPU kernel takes eight labels at a time.


def on_host(**given: Integers) -> list[NDArray[np.int64]]:
    """Whole numbers as arrays. Everything that lies on a device comes over in one copy."""
    on_device = {name: value for name, value in given.items() if isinstance(value, torch.Tensor) and not value.is_cpu}
    if on_device:
        given.update(_copy_to_host(on_device))
    arrays = []
    for name, numbers in given.items():
        array = numbers.numpy(force=True) if isinstance(numbers, torch.Tensor) else np.asarray(numbers)
        if not _is_whole(array):
            raise ValueError(f"{name} must hold whole numbers")
        arrays.append(array.astype(np.int64, copy=False))
    return arrays


def _copy_to_host(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Joined into one, because each copy waits for the device."""
    device = next(iter(tensors.values())).device
    flat = [tensor.detach().flatten().to(device) for tensor in tensors.values()]
    joined = torch.cat(flat).cpu()
    parts = joined.split([len(tensor) for tensor in flat])
    return {name: part.view(tensors[name].shape) for name, part in zip(tensors, parts)}


def _is_whole(array: NDArray[Any]) -> bool:
    if array.dtype.kind in "iub":  # Signed, unsigned or boolean.
        return True
    return bool(np.isfinite(array).all() and (array == np.floor(array)).all())


@dataclass
class LabelBatch:
    """A batch for standard CTC. Each row of `labels` ends in at least one blank, as padding."""

    labels: torch.Tensor  # [batch, padded labels], int32
    sizes: torch.Tensor  # [batch]: the target lengths
    frames: torch.Tensor  # [batch]: the input lengths
    blank: int

    @classmethod
    def of(cls, targets: Integers, frames: Integers, sizes: Integers, shape: Sequence[int], blank: int) -> Self:
        """`targets` is padded or concatenated, and `shape` is the scores' [batch, time, classes]."""
        items, time, classes = shape
        targets, frames, sizes = on_host(targets=targets, input_lengths=frames, target_lengths=sizes)
        frames = frames.ravel()
        sizes = sizes.ravel()
        if not 0 <= blank < classes:
            raise ValueError(f"blank is {blank}, but the classes are 0 to {classes - 1}")
        _check_lengths("input_lengths", frames, items)
        _check_lengths("target_lengths", sizes, items)
        if frames.max(initial=0) > time:
            raise ValueError(f"input_lengths[{frames.argmax()}] is {frames.max()}, but there are only {time} frames")
        longest = int(sizes.max(initial=0))
        _check_layout(targets, sizes, longest)

        is_label = np.arange(longest) < sizes[:, None]  # [batch, longest]
        concatenated = targets if targets.ndim == 1 else targets[:, :longest][is_label]
        _check_labels(concatenated, is_label, classes, blank)
        padded_labels = (longest // _LANES + 1) * _LANES
        labels = np.full((items, padded_labels), blank, np.int32)
        labels[:, :longest][is_label] = concatenated
        return cls(
            labels=torch.from_numpy(labels),
            sizes=torch.from_numpy(sizes.copy()),
            frames=torch.from_numpy(frames.copy()),
            blank=blank,
        )


def _check_lengths(name: str, lengths: NDArray[np.int64], items: int) -> None:
    if len(lengths) != items:
        raise ValueError(f"{name} has {len(lengths)} entries, but the scores have a batch of {items}")
    if lengths.min(initial=0) < 0:
        raise ValueError(f"{name}[{lengths.argmin()}] is {lengths.min()}; lengths cannot be negative")


def _check_layout(targets: NDArray[np.int64], sizes: NDArray[np.int64], longest: int) -> None:
    if targets.ndim == 1:
        if sizes.sum() != len(targets) or longest > len(targets):  # The sum alone could overflow.
            raise ValueError(f"target_lengths add up to {sizes.sum()}, but there are {len(targets)} targets")
    elif targets.ndim != 2 or len(targets) != len(sizes):
        raise ValueError(f"targets have the shape {targets.shape}; expected [{len(sizes)}, labels] or one dimension")
    elif longest > targets.shape[1]:
        raise ValueError(f"target_lengths[{sizes.argmax()}] is {longest}, but targets has {targets.shape[1]} columns")


def _check_labels(concatenated: NDArray[np.int64], is_label: NDArray[np.bool_], classes: int, blank: int) -> None:
    is_out_of_range = concatenated.view(np.uint64) >= classes  # As unsigned, a negative label is too large as well.
    is_wrong = is_out_of_range | (concatenated == blank)
    if is_wrong.any():
        first_wrong = is_wrong.argmax()
        item, position = np.argwhere(is_label)[first_wrong]
        raise ValueError(
            f"label {position} of item {item} is {concatenated[first_wrong]}; "
            f"labels must lie in 0 to {classes - 1} and differ from the blank, {blank}"
        )


def frames_needed(labels: Sequence[int]) -> int:
    """Equal neighbours need a blank between them."""
    repeats = sum(left == right for left, right in itertools.pairwise(labels))
    return len(labels) + repeats
