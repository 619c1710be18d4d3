"""The processes that torchrun started for one command. A process that is alone never imports torch."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from segtrain.base.storage.folder import OutputFolder, output_folder

if TYPE_CHECKING:
    import torch

_Value = TypeVar("_Value")

# The other ranks may wait for hours while rank 0 cuts segments or writes results.
_TIMEOUT = timedelta(hours=24)


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among those of one command, and the means to exchange values with the others."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0
    local_world_size: int = 1

    @property
    def is_rank_zero(self) -> bool:
        """Whether this is the one process that writes results."""
        return self.rank == 0

    def own_share(self, items: Sequence[_Value]) -> Sequence[_Value]:
        """The items that this rank works on. The ranks take them in turn."""
        return items[self.rank :: self.world_size]

    def all_reduce(self, tensor: "torch.Tensor") -> "torch.Tensor":
        """Sums over the ranks, in place."""
        if self.world_size > 1:
            import torch.distributed

            torch.distributed.all_reduce(tensor)
        return tensor

    def all_gather(self, value: _Value) -> list[_Value]:
        """Gives every rank the values of all ranks."""
        values = [value] * self.world_size
        if self.world_size > 1:
            import torch.distributed

            torch.distributed.all_gather_object(values, value)
        return values

    def broadcast(self, value: _Value) -> _Value:
        """Gives every rank the value of rank 0."""
        return self.all_gather(value)[0]

    def barrier(self) -> None:
        self.all_gather(None)


@contextmanager
def joined_group() -> Iterator[ProcessGroup]:
    """Joins the other processes if torchrun started this one, and otherwise gives a group of one."""
    world_size = int(os.environ.get("WORLD_SIZE", 1))
    if world_size == 1 or "RANK" not in os.environ:
        yield ProcessGroup()
        return
    import torch.distributed

    has_nccl = torch.cuda.is_available() and torch.distributed.is_nccl_available()
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=_TIMEOUT)
    yield ProcessGroup(
        rank=int(os.environ["RANK"]),
        world_size=world_size,
        local_rank=int(os.environ.get("LOCAL_RANK", 0)),
        local_world_size=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
    )
    # Not after an error: the others may be waiting in a collective, and the launcher stops them.
    torch.distributed.destroy_process_group()


@contextmanager
def rank_zero_folder(path: Path, group: ProcessGroup, names: Iterable[str] = ()) -> Iterator[OutputFolder | None]:
    """Opens an output folder for all ranks: rank 0 gets the folder, and the others get None.

    The others wait until rank 0 holds the lock, and again until it has written. If one of the named files is the
    user's, the folder is refused.
    """
    with output_folder(path) if group.is_rank_zero else nullcontext() as folder:
        if folder:
            folder.claim(names)
        group.barrier()
        yield folder
        group.barrier()
