"""Turns other frameworks' CTC inputs into those of `ctc_loss`."""

import numpy as np
import torch

from segtrain.ctc.labels import Integers, on_host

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
    starts_at_zero = edges.ndim == 1 and len(edges) > 0 and edges[0] == 0
    if not starts_at_zero or (np.diff(edges) < 0).any():
        raise ValueError("offsets must be one row that starts at 0 and never falls")
    return torch.from_numpy(np.diff(edges))


def unpack_frames(packed: torch.Tensor, offsets: Integers) -> tuple[torch.Tensor, torch.Tensor]:
    """Paddle's [total frames, classes] as [time, batch, classes] and input lengths. Gradients flow back."""
    lengths = lengths_from_offsets(offsets)
    if packed.ndim != 2 or lengths.sum() != len(packed) or len(lengths) == 0:
        raise ValueError(f"offsets end at {int(lengths.sum())}, but the packed frames are {tuple(packed.shape)}")
    sequences = list(packed.split(lengths.tolist()))
    return torch.nn.utils.rnn.pad_sequence(sequences), lengths


def drop_blanks(labels: Integers, blank: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
    """Caffe's [batch, length] labels, with blanks anywhere, as concatenated targets and target lengths."""
    table = _table(labels, "labels")
    is_label = table != blank
    return table[is_label], is_label.sum(dim=1)


def from_time_major(labels: Integers, lengths: Integers | None = None) -> tuple[torch.Tensor, torch.Tensor]:
    """Caffe's [length, batch] labels as padded targets and target lengths.

    Without `lengths`, each item ends before its first negative label.
    """
    table = _table(labels, "labels").T.contiguous()
    if lengths is None:
        return table, _count_leading(table >= 0, dim=1)
    return table, _row_lengths(table, lengths)


def lengths_from_flags(flags: Integers) -> torch.Tensor:
    """Caffe's [time, batch] continuation flags as input lengths: the first 0 after frame 0 ends an item."""
    continues = _table(flags, "flags") != 0
    continues[:1] = True
    return _count_leading(continues, dim=0)


def dense_to_sparse(labels: Integers, lengths: Integers) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Keras's sparse form of [batch, length] labels: int64 indices [n, 2], values [n] and the dense shape."""
    table = _table(labels, "labels")
    row_lengths = _row_lengths(table, lengths)
    is_label = torch.arange(table.shape[1]) < row_lengths[:, None]
    return is_label.nonzero(), table[is_label], torch.tensor(table.shape)


def sparse_to_dense(
    indices: Integers, values: Integers, dense_shape: Integers, fill: int = -1
) -> tuple[torch.Tensor, torch.Tensor]:
    """The inverse of `dense_to_sparse`: padded labels and their lengths."""
    coordinates, labels, shape = on_host(indices=indices, values=values, dense_shape=dense_shape)
    if shape.shape != (2,) or labels.ndim != 1 or coordinates.size != 2 * len(labels):
        raise ValueError("expected indices [n, 2], values [n] and a dense shape of two numbers")
    coordinates = coordinates.reshape(-1, 2)
    if (coordinates < 0).any() or (coordinates >= shape).any():
        raise ValueError(f"an index lies outside the dense shape {shape.tolist()}")

    rows, columns = coordinates.T
    table = np.full(shape, fill)
    table[rows, columns] = labels
    is_label = np.zeros(shape, bool)
    is_label[rows, columns] = True
    has_repeats = is_label.sum() != len(labels)
    has_gaps = (is_label[:, 1:] & ~is_label[:, :-1]).any()
    if has_repeats or has_gaps:
        raise ValueError("each row's indices must run from 0, without gaps or repeats")
    return torch.from_numpy(table), torch.from_numpy(is_label.sum(axis=1))


def _table(values: Integers, name: str) -> torch.Tensor:
    """Whole numbers in two dimensions. An error calls them `name`."""
    (table,) = on_host(**{name: values})
    if table.ndim != 2:
        raise ValueError(f"{name} have the shape {table.shape}; expected two dimensions")
    return torch.tensor(table)


def _row_lengths(table: torch.Tensor, lengths: Integers) -> torch.Tensor:
    """`lengths` as [rows], checked against the table."""
    rows, columns = table.shape
    (given,) = on_host(lengths=lengths)
    row_lengths = torch.tensor(given.ravel())
    if len(row_lengths) != rows or (row_lengths < 0).any() or (row_lengths > columns).any():
        raise ValueError(f"expected {rows} lengths between 0 and {columns}")
    return row_lengths


def _count_leading(mask: torch.Tensor, dim: int) -> torch.Tensor:
    """How many entries along `dim` come before the first False."""
    all_true_so_far = mask.cummin(dim=dim).values
    return all_true_so_far.sum(dim=dim)
