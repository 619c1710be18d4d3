"""Estimates the memory that training takes, and refuses what cannot fit before it is allocated."""

import torch

from segtrain.acoustic.model import SMALLER_NETWORK
from segtrain.base import memory
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.settings import Settings

# The network, its average, the best so far and Adam's two moments are in a checkpoint. The gradient is not.
_SAVED_COPIES = 5
_TRAINING_COPIES = _SAVED_COPIES + 1
_SAVING_COPIES = 2 * _SAVED_COPIES  # As each tensor's bytes, and as the file's.


def require_room(
    settings: Settings, device: torch.device, group: ProcessGroup, weight_bytes: int, step_bytes: int = 0
) -> None:
    """Refuses a training that would not fit into memory. A GPU's own memory is left to its allocator.

    `step_bytes` is what the largest batch takes.
    """
    usable = memory.usable_bytes(group.local_world_size)
    while_saving = (_TRAINING_COPIES + _SAVING_COPIES) * weight_bytes
    if while_saving > usable:
        raise _refusal("training this network", while_saving, usable, SMALLER_NETWORK)
    while_learning = _TRAINING_COPIES * weight_bytes + step_bytes
    if device.type == "cpu" and while_learning > usable:
        remedy = f"lower train.batch_size from {settings.train.batch_size}, or {SMALLER_NETWORK}"
        raise _refusal("a training step", while_learning, usable, remedy)


def _refusal(what: str, needed: int, usable: float, remedy: str) -> SegtrainError:
    cause = f"{what} needs about {memory.gigabytes(needed)} of memory, and there is room for {memory.gigabytes(usable)}"
    return SegtrainError(f"{cause}; {remedy}")
