"""Shares numbered pieces of work among all ranks and all of their cores."""

import itertools
import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import TypeVar

from segtrain.base import memory
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.threads import Workers, cores_for, single_threaded_torch
from segtrain.base.progress import Progress

_Result = TypeVar("_Result")

CAN_FORK = sys.platform == "linux"  # Windows has no fork, and macOS's system libraries do not survive one.

_RESULTS_PER_GATHER = 4
_LEAST_TO_FORK = 32  # Fewer are done at once, or else are long, and then mostly free of the interpreter's lock.
_LEAST_PER_FORK = 8


def shared_map(
    work: Callable[[int], _Result],
    count: int,
    group: ProcessGroup,
    progress: Progress,
    label: str,
    may_fork: bool = False,
) -> Generator[_Result, None, None]:
    """Calls `work` for each number below `count`. Every rank gets all results, in order.

    With `may_fork`, the work may be done in other processes. It must then change nothing, and do without torch.
    """
    progress.start(label, count)
    memory.keep_freed()
    own = group.own_share(range(count))
    fork_count = min(cores_for(group), len(own) // _LEAST_PER_FORK)
    with ExitStack() as stack:
        stack.enter_context(single_threaded_torch())
        threads = stack.enter_context(Workers(group))  # Forks inherit its limit on BLAS.
        if may_fork and CAN_FORK and len(own) >= _LEAST_TO_FORK and fork_count > 1:
            from segtrain.base.parallel.forks import Forks  # A single sentence need not wait for this import.

            own_results = stack.enter_context(Forks(work, fork_count)).map(own)
        elif cores_for(group) > 1:
            own_results = threads.map(work, own)
        else:  # A thread would only pass the interpreter's lock to and fro with this one.
            own_results = map(work, own)
        for _ in range(0, count, _RESULTS_PER_GATHER * group.world_size):
            by_rank = group.all_gather(list(itertools.islice(own_results, _RESULTS_PER_GATHER)))
            progress.advance(sum(map(len, by_rank)))
            for turn in range(_RESULTS_PER_GATHER):
                yield from (results[turn] for results in by_rank if turn < len(results))
