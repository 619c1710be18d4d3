"""Runs numba kernels on as many threads as torch is set to use.

They are numba's threads, which are torch's own where both use GNU OpenMP. Others would have to share their cores with
torch's, which spin for a while after each operator.
"""

import os
import threading
from typing import Any, NamedTuple

import numba
import torch
from numba.extending import intrinsic

from segtrain.compiled.simd import address_of, inlined
from segtrain.ctc.kernel_cache import cached_jit

worker_kernel = cached_jit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
parallel_kernel = cached_jit(parallel=True, nogil=True, no_cfunc_wrapper=True)
serial_kernel = cached_jit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)

_TURNS_A_RUN = 16

# numba's portable threading layer aborts the process when two threads enter it.
_one_at_a_time = threading.Lock()
_this_thread = threading.local()  # numba keeps a thread count for each calling thread.
_importing_process = os.getpid()


class Kernel(NamedTuple):
    """A CPU kernel's two entry points, for one thread and for many.

    Each kernel spells out its own loop over the workers, since numba cannot cache one that is given a function.
    """

    share: Any
    """share(worker, workers, *arguments) does one worker's items."""
    on_threads: Any
    """on_threads(workers, *arguments) does all shares at once."""


def launch(kernel: Kernel, items: int, *arguments: Any) -> None:
    """Runs a kernel on a batch of that many items."""
    workers = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    try:
        # OpenMP's threads do not survive a fork, and a child that waits for them hangs or is killed.
        if min(workers, items) <= 1 or os.getpid() != _importing_process:
            kernel.share(0, 1, *arguments)
            return
        with _one_at_a_time:
            _use_threads(workers)
            kernel.on_threads(workers, *arguments)
    except (numba.core.errors.NumbaError, MemoryError, SystemError) as error:
        raise RuntimeError(f"the CPU CTC kernel {kernel.share.__name__} failed: {error}") from error


def _use_threads(workers: int) -> None:
    if getattr(_this_thread, "workers", 0) == workers:
        return
    torch_threads = torch.get_num_threads()
    numba.set_num_threads(workers)
    _this_thread.workers = workers
    # Starting numba's pool resets the thread count of an OpenMP runtime that it shares with torch.
    if torch.get_num_threads() != torch_threads:
        torch.set_num_threads(torch_threads)


@intrinsic
def _take_next(_typing: Any, counter_type: Any, _index_type: Any) -> Any:
    """_take_next(counters, index) returns that counter and adds one to it. No two threads get the same number."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        number = context.get_value_type(counter_type.dtype)
        address = address_of(context, builder, counter_type, *arguments)
        return builder.atomic_rmw("add", address, number(1), "monotonic")

    return counter_type.dtype(counter_type, numba.intp), emit


@inlined
def next_turn(turns_taken: Any, worker: int, workers: int) -> tuple[int, int]:
    """The worker's next few items, [start, stop), which are none once all are taken.

    Each worker has a run of neighbouring items, and then helps with the others' runs. So one that wakes late, or has
    long items, holds nobody up. `turns_taken` [items] counts each run's turns, at the run's first item.
    """
    items = len(turns_taken)
    items_a_turn = max(1, items // (workers * _TURNS_A_RUN))
    for distance in range(workers):
        owner = (worker + distance) % workers
        run_start = owner * items // workers
        run_stop = (owner + 1) * items // workers
        if run_start < run_stop:
            start = run_start + _take_next(turns_taken, run_start) * items_a_turn
            if start < run_stop:
                return start, min(run_stop, start + items_a_turn)
    return items, items


@serial_kernel
def items_of_worker(input_lengths: Any, widths: Any, frame_overhead: int, worker: int, workers: int) -> tuple[int, int]:
    """The worker's items, [start, stop). All workers' runs cost about the same.

    One frame of an item costs its width, in states or labels, plus `frame_overhead`.
    """
    total_cost = 0
    for item in range(len(input_lengths)):
        total_cost += _cost(input_lengths[item], widths[item], frame_overhead)
    start = 0
    stop = 0
    cost_so_far = 0
    for item in range(len(input_lengths)):
        cost = _cost(input_lengths[item], widths[item], frame_overhead)
        midpoint = cost_so_far + cost // 2
        owner = midpoint * workers // total_cost
        if owner < worker:
            start += 1
        if owner <= worker:
            stop += 1
        cost_so_far += cost
    return start, stop


@inlined
def _cost(input_length: int, width: int, frame_overhead: int) -> int:
    """Never zero, even for an item without frames."""
    return (input_length + 1) * (width + frame_overhead)
