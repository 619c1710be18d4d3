"""A pool of threads, one for each core, whose results come in order and never pile up."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Self, TypeVar

from threadpoolctl import threadpool_limits

from segtrain.core.team import Team

_Job, _Result = TypeVar("_Job"), TypeVar("_Result")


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
