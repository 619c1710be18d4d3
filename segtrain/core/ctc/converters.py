"""Turns other frameworks' CTC inputs into those of `ctc_loss`."""

import numpy as np
import torch

from segtrain.core.ctc.labels import Integers, on_host

__all__ = [
    "dense_to_sparse",
    "drop_blanks",
    "from_time_major",
    "lengths_from_flags",
    "lengths_from_offsets",
    "sparse_to_dense",
    "unpack_frames",
]


def lengths_from_offsets(offsets: Integers) -> torch.Tensor:
    """Paddle's offsets, such as [0, 4, 5], as lengths: [4, 1]."""
    (edges,) = on_host(offsets=offsets)
    if edges.ndim != 1 or not len(edges) or edges[0] != 0 or (np.diff(edges) < 0).any():
        raise ValueError("offsets must be one row that starts at 0 and never falls")
    return torch.from_numpy(np.diff(edges))


def unpack_frames(packed: torch.Tensor, offsets: Integers) -> tuple[torch.Tensor, torch.Tensor]:
    """Paddle's [total frames, classes] as [time, batch, classes] and input lengths. Gradients flow back."""
    lengths = lengths_from_offsets(offsets)
    if packed.ndim != 2 or lengths.sum() != len(packed) or not len(lengths):
        raise ValueError(f"offsets end at {int(lengths.sum())}, but the packed frames are {tuple(packed.shape)}")
    return torch.nn.utils.rnn.pad_sequence(list(packed.split(lengths.tolist()))), lengths


def drop_blanks(labels: Integers, blank: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
    """Caffe's [batch, length] labels, with blanks anywhere, as concatenated targets and target lengths."""
    table = _table(labels, "labels")
    return table[table != blank], (table != blank).sum(dim=1)


def from_time_major(labels: Integers, lengths: Integers | None = None) -> tuple[torch.Tensor, torch.Tensor]:
    """Caffe's [length, batch] labels as padded targets and target lengths.

    Without `lengths`, each item ends before its first negative label.
    """
    table = _table(labels, "labels").T.contiguous()
    return table, (table >= 0).cumprod(dim=1).sum(dim=1) if lengths is None else _row_lengths(table, lengths)


def lengths_from_flags(flags: Integers) -> torch.Tensor:
    """Caffe's [time, batch] continuation flags as input lengths: the first 0 after frame 0 ends an item."""
    goes_on = _table(flags, "flags") != 0
    goes_on[:1] = True
    return goes_on.cumprod(dim=0).sum(dim=0)


def dense_to_sparse(labels: Integers, lengths: Integers) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Keras's sparse form of [batch, length] labels: int64 indices [n, 2], values [n] and the dense shape."""
    table = _table(labels, "labels")
    used = torch.arange(table.shape[1]) < _row_lengths(table, lengths)[:, None]
    return used.nonzero(), table[used], torch.tensor(table.shape)


def sparse_to_dense(
    indices: Integers, values: Integers, dense_shape: Integers, fill: int = -1
) -> tuple[torch.Tensor, torch.Tensor]:
    """The inverse of `dense_to_sparse`: padded labels and their lengths."""
    places, labels, shape = on_host(indices=indices, values=values, dense_shape=dense_shape)
    if shape.shape != (2,) or labels.ndim != 1 or places.size != 2 * len(labels):
        raise ValueError("expected indices [n, 2], values [n] and a dense shape of two numbers")
    rows, columns = places.reshape(-1, 2).T
    if len(labels) and (places.min() < 0 or rows.max() >= shape[0] or columns.max() >= shape[1]):
        raise ValueError(f"an index lies outside the dense shape {shape.tolist()}")
    table, used = np.full(shape, fill), np.zeros(shape, bool)
    table[rows, columns], used[rows, columns] = labels, True
    if used.sum() != len(labels) or (used[:, 1:] > used[:, :-1]).any():
        raise ValueError("each row's indices must run from 0, without gaps or repeats")
    return torch.from_numpy(table), torch.from_numpy(used.sum(axis=1))


def _table(values: Integers, name: str) -> torch.Tensor:
    (table,) = on_host(**{name: values})
    if table.ndim != 2:
        raise ValueError(f"{name} have the shape {table.shape}; expected two dimensions")
    return torch.tensor(table)


def _row_lengths(table: torch.Tensor, lengths: Integers) -> torch.Tensor:
    sizes = torch.tensor(on_host(lengths=lengths)[0].ravel())
    if len(sizes) != len(table) or (sizes < 0).any() or (sizes > table.shape[1]).any():
        raise ValueError(f"expected {len(table)} lengths between 0 and {table.shape[1]}")
    return sizes
