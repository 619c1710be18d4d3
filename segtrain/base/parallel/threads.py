"""A pool of threads, one for each core, whose results come in order and never pile up."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Self, TypeVar

from threadpoolctl import threadpool_limits

from segtrain.base.parallel.process_group import ProcessGroup

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_AHEAD_PER_THREAD = 4


def map_ahead(
    pool: Executor, work: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int
) -> Iterator[_Result]:
    """As `pool.map`, but no more than `ahead` results wait to be taken."""
    waiting: deque[Future[_Result]] = deque()
    for item in items:
        waiting.append(pool.submit(work, item))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class Workers:
    """Runs work on this rank's share of the cores, and gives the results in order."""

    def __init__(self, group: ProcessGroup) -> None:
        self._count = cores_for(group)
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        self._blas_limit = threadpool_limits(1, "blas")  # Each thread already has a core to itself.
        self._pool = ThreadPoolExecutor(self._count)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._pool.shutdown(cancel_futures=True)
        self._blas_limit.restore_original_limits()

    def stop_if_asked(self) -> None:
        """Ends a long job once the pool is closing, so that Ctrl-C does not wait for the job."""
        if self._stopping.is_set():
            raise CancelledError

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        return map_ahead(self._pool, work, items, _AHEAD_PER_THREAD * self._count)


def cores_for(group: ProcessGroup) -> int:
    """How many of its machine's cores this rank may use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, usable // group.local_world_size)


@contextmanager
def single_threaded_torch() -> Iterator[None]:
    """Keeps torch to one thread, for workers that have a core each. A result then depends only on its own input."""
    torch = sys.modules.get("torch")
    if torch is None:  # A model that needs it has imported it.
        yield
        return
    torch_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(torch_threads)
