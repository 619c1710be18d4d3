"""A pool of threads, one for each core, whose results come in order and never pile up."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Self, TypeVar

from threadpoolctl import threadpool_limits

from segtrain.base.progress import Progress
from segtrain.core.team import Team

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_ROUND = 4


class Workers:
    def __init__(self, team: Team) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._count = max(1, cores // team.local_size)
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        self._limits = threadpool_limits(1, "blas")  # Each thread already has a core to itself.
        self._pool = ThreadPoolExecutor(self._count)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._pool.shutdown(cancel_futures=True)
        self._limits.restore_original_limits()

    def stop_if_asked(self) -> None:
        """For long jobs to call, so that Ctrl-C does not wait for them."""
        if self._stopping.is_set():
            raise CancelledError

    def map(self, work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> Iterator[_Result]:
        waiting: deque[Future[_Result]] = deque()
        for job in jobs:
            waiting.append(self._pool.submit(work, job))
            if len(waiting) > 4 * self._count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def shared_map(
    work: Callable[[int], _Result], count: int, team: Team, progress: Progress, label: str
) -> Iterator[_Result]:
    """`work` for each number below `count`, divided among the ranks and their cores. Every rank gets all, in order."""
    import torch  # Only the stages with a model come here.

    progress.start(label, count)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Also keeps a result the same, whatever else is in the corpus.
    try:
        with Workers(team) as workers:
            ours = workers.map(work, range(team.rank, count, team.size))
            for _ in range(0, count, _ROUND * team.size):
                parts = team.gather(list(itertools.islice(ours, _ROUND)))
                progress.advance(sum(map(len, parts)))
                yield from (part[at] for at in range(_ROUND) for part in parts if at < len(part))
    finally:
        torch.set_num_threads(threads)
