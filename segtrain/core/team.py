"""The processes that torchrun started for one command. Alone, it never imports torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import torch

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes results."""
        return self.rank == 0

    def add_up(self, tensor: "torch.Tensor") -> "torch.Tensor":
        if self.size > 1:
            _distributed().all_reduce(tensor)
        return tensor

    def gather(self, value: _Value) -> list[_Value]:
        """Every rank's value, on every rank. It is also a barrier."""
        values = [value] * self.size
        if self.size > 1:
            _distributed().all_gather_object(values, value)
        return values


def _distributed() -> Any:
    import torch.distributed

    return torch.distributed


@contextmanager
def joined_team() -> Iterator[Team]:
    size = int(os.environ.get("WORLD_SIZE", 1))
    if size == 1 or "RANK" not in os.environ:
        yield Team()
        return
    import torch

    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and _distributed().is_nccl_available() else "gloo"
    # The others may wait for hours while the leader cuts segments or writes results.
    _distributed().init_process_group(backend, timeout=timedelta(hours=24))
    yield Team(
        int(os.environ["RANK"]), size, int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    )
    # Not after an error: the others may be waiting in a collective, and the launcher stops them.
    _distributed().destroy_process_group()
