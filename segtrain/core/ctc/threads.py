"""Runs numba kernels on as many threads as torch is set to use."""

import threading
from collections.abc import Callable
from typing import Any

import numba
import torch

from segtrain.core.ctc.kernel_cache import cached_jit

parallel_kernel = cached_jit(parallel=True, nogil=True, error_model="numpy")
serial_kernel = cached_jit(nogil=True, error_model="numpy", _nrt=False)

# numba's portable threading layer aborts the process when two threads enter it.
_one_at_a_time = threading.Lock()
_state = threading.local()


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Calls `kernel(workers, *arguments)`."""
    wanted = torch.get_num_threads()
    workers = min(wanted, numba.config.NUMBA_NUM_THREADS)
    with _one_at_a_time:
        if getattr(_state, "workers", 0) != workers:
            numba.set_num_threads(workers)
            _state.workers = workers
            # Starting numba's pool resets the thread count of an OpenMP runtime that it shares with torch.
            if torch.get_num_threads() != wanted:
                torch.set_num_threads(wanted)
        try:
            kernel(workers, *arguments)
        except (numba.core.errors.NumbaError, MemoryError, SystemError) as error:
            raise RuntimeError(f"the CPU CTC kernel {kernel.__name__} failed: {error}") from error


@serial_kernel
def share_of_items(frames: Any, states: Any, overhead: int, worker: int, workers: int) -> tuple[int, int]:
    """The worker's run of consecutive items; all runs cost about the same. A frame costs `overhead` states extra."""
    total = 0
    for item in range(len(frames)):
        total += (frames[item] + 1) * (states[item] + overhead)
    first, stop, done = 0, 0, 0
    for item in range(len(frames)):
        cost = (frames[item] + 1) * (states[item] + overhead)
        owner = (done + cost // 2) * workers // total
        first += owner < worker
        stop += owner <= worker
        done += cost
    return first, stop
