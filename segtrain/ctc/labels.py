"""What the standard loss's backends take and give. Labels and lengths are checked here, so that no kernel has to."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.ctc.threads import serial_kernel

Integers = torch.Tensor | NDArray[Any] | Sequence[Any] | int

_LANES = 8  # The CPU kernel takes eight labels at a time.
_INT64 = np.dtype(np.int64)
_CONCATENATED = -1  # In place of the length of the targets' rows.

# The columns of a `LabelBatch`'s table.
INPUT_LENGTH = 0
TARGET_LENGTH = 1
FIRST_LABEL = 2


def on_host(**given: Integers) -> list[NDArray[np.int64]]:
    """Whole numbers as arrays. Everything that lies on a device comes over in one copy."""
    on_device = {name: value for name, value in given.items() if isinstance(value, torch.Tensor) and not value.is_cpu}
    if on_device:
        given.update(_copy_to_host(on_device))
    arrays = []
    for name, numbers in given.items():
        array = numbers.numpy(force=True) if isinstance(numbers, torch.Tensor) else np.asarray(numbers)
        if array.dtype != _INT64:
            if not _is_whole(array):
                raise ValueError(f"{name} must hold whole numbers")
            array = array.astype(np.int64)
        arrays.append(array)
    return arrays


def _copy_to_host(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Copies the tensors as one, because each copy waits for the device."""
    device = next(iter(tensors.values())).device
    if len(tensors) == 1:
        return {name: tensor.cpu() for name, tensor in tensors.items()}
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
    """A batch for standard CTC, in one table so that it reaches a GPU in one copy."""

    table: torch.Tensor
    """[batch, columns], int32: an item's two lengths, and its labels. At least one blank pads them to whole vectors."""
    blank: int

    @classmethod
    def of(cls, targets: Integers, frames: Integers, sizes: Integers, shape: Sequence[int], blank: int) -> Self:
        """A checked batch. `targets` is padded or concatenated, and `shape` is the scores' [batch, time, classes]."""
        items, time, classes = shape
        targets, frames, sizes = on_host(targets=targets, input_lengths=frames, target_lengths=sizes)
        frames = frames.ravel()
        sizes = sizes.ravel()
        if not 0 <= blank < classes:
            raise ValueError(f"blank is {blank}, but the classes are 0 to {classes - 1}")
        if _longest("input_lengths", frames, items) > time:
            raise ValueError(f"input_lengths[{frames.argmax()}] is {frames.max()}, but there are only {time} frames")
        longest = _longest("target_lengths", sizes, items)
        _check_layout(targets, sizes, longest)

        padded_labels = (longest // _LANES + 1) * _LANES
        table = np.empty((items, FIRST_LABEL + padded_labels), np.int32)
        row_length = _CONCATENATED if targets.ndim == 1 else targets.shape[1]
        item, position, label = _fill_table(table, targets.ravel(), row_length, frames, sizes, classes, blank)
        if item < items:
            raise ValueError(
                f"label {position} of item {item} is {label}; "
                f"labels must lie in 0 to {classes - 1} and differ from the blank, {blank}"
            )
        return cls(torch.from_numpy(table), blank)

    @property
    def frames(self) -> torch.Tensor:
        return self.table[:, INPUT_LENGTH]

    @property
    def sizes(self) -> torch.Tensor:
        return self.table[:, TARGET_LENGTH]

    @property
    def labels(self) -> torch.Tensor:
        return self.table[:, FIRST_LABEL:]


def _longest(name: str, lengths: NDArray[np.int64], items: int) -> int:
    if len(lengths) != items:
        raise ValueError(
            f"{name} has {len(lengths)} entries, but the scores have a batch of {items}; check batch_first"
        )
    longest = _longest_or_negative(lengths)
    if longest < 0:
        raise ValueError(f"{name}[{lengths.argmin()}] is {lengths.min()}; lengths cannot be negative")
    return longest


@serial_kernel
def _longest_or_negative(lengths: Any) -> int:
    longest = 0
    for length in lengths:
        if length < 0:
            return length
        longest = max(longest, length)
    return longest


def _check_layout(targets: NDArray[np.int64], sizes: NDArray[np.int64], longest: int) -> None:
    if targets.ndim == 1:
        if sizes.sum() != len(targets) or longest > len(targets):  # The sum alone could overflow.
            raise ValueError(f"target_lengths add up to {sizes.sum()}, but there are {len(targets)} targets")
    elif targets.ndim != 2 or len(targets) != len(sizes):
        raise ValueError(f"targets have the shape {targets.shape}; expected [{len(sizes)}, labels] or one dimension")
    elif longest > targets.shape[1]:
        raise ValueError(f"target_lengths[{sizes.argmax()}] is {longest}, but targets has {targets.shape[1]} columns")


@serial_kernel
def _fill_table(
    table: Any, targets: Any, row_length: int, frames: Any, sizes: Any, classes: int, blank: int
) -> tuple[int, int, int]:
    """`targets` is flat. Returns the first wrong label's item, position and value; or, as the item, their count."""
    items, columns = table.shape
    start = 0
    for item in range(items):
        table[item, INPUT_LENGTH] = frames[item]
        table[item, TARGET_LENGTH] = sizes[item]
        for position in range(sizes[item]):
            label = targets[start + position]
            if label < 0 or label >= classes or label == blank:
                return item, position, label
            table[item, FIRST_LABEL + position] = label
        for column in range(FIRST_LABEL + sizes[item], columns):
            table[item, column] = blank
        start += sizes[item] if row_length == _CONCATENATED else row_length
    return items, 0, 0


def frames_needed(labels: Sequence[int]) -> int:
    """The fewest frames that can hold the labels. Equal neighbours need a blank between them."""
    repeats = sum(left == right for left, right in itertools.pairwise(labels))
    return len(labels) + repeats


class Options(NamedTuple):
    """The options of `ctc_loss`, which describes them. The reduction is "none", "sum" or "mean"."""

    from_logits: bool
    reduction: str = "none"
    zero_infinity: bool = False
    norm_by_times: bool = False


Backward = Callable[[torch.Tensor], torch.Tensor]
"""From the upstream gradient, in the shape of the loss, to that of the scores. It may be called only once."""


class Scored(NamedTuple):
    """A backend's loss, and the way to its gradient."""

    loss: torch.Tensor
    """float64 for float64 scores, and otherwise float32."""
    backward: Backward | None
    """None unless the gradient was asked for."""
