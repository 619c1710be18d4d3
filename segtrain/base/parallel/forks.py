"""Worker processes that are forked from this one, for work that the interpreter's lock would keep to one core."""

import ctypes
import gc
import multiprocessing
import os
import signal
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, Self, TypeVar

from segtrain.base.errors import SegtrainError

_Result = TypeVar("_Result")

_MOST_QUEUED = 8  # For one worker, so that it goes on while this process is busy.
_PR_SET_PDEATHSIG = 1
_LOST = "a worker process has died, perhaps for lack of memory; close other programs, and run again"


class Forks(Generic[_Result]):
    """Calls `work` in copies of this process. Only its results come back, and it must not use torch."""

    def __init__(self, work: Callable[[int], _Result], count: int) -> None:
        self._work = work
        self._count = count
        self._processes: dict[Connection, Any] = {}

    def __enter__(self) -> Self:
        context = multiprocessing.get_context("fork")
        # A worker inherits the block, and so never runs this process's handlers.
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        try:
            for _ in range(self._count):
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(self._work, theirs, os.getpid()), daemon=True)
                # The other threads belong to the progress bar and to torch, which no worker touches.
                with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    process.start()
                self._processes[ours] = process
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
        return self

    def __exit__(self, *_: object) -> None:
        for connection, process in self._processes.items():
            process.kill()
            process.join()
            connection.close()

    def map(self, numbers: Sequence[int]) -> Iterator[_Result]:
        """The results in order. Few of them wait to be taken."""
        most_queued = max(1, min(_MOST_QUEUED, len(numbers) // (_MOST_QUEUED * self._count)))
        queues: dict[Connection, deque[int]] = {connection: deque() for connection in self._processes}
        finished: dict[int, tuple[Any, Exception | None]] = {}
        handed_out = 0
        for wanted in range(len(numbers)):
            limit = min(len(numbers), wanted + 2 * _MOST_QUEUED * self._count)
            while wanted not in finished:
                try:
                    while handed_out < limit and len(queues[idlest := _idlest(queues)]) < most_queued:
                        idlest.send(numbers[handed_out])
                        queues[idlest].append(handed_out)
                        handed_out += 1
                    for ready in wait(list(queues)):
                        assert isinstance(ready, Connection)
                        outcome = ready.recv()
                        finished[queues[ready].popleft()] = outcome
                except (EOFError, ConnectionError) as lost:
                    raise SegtrainError(_LOST) from lost
            result, error = finished.pop(wanted)
            if error:
                raise error
            yield result


def _idlest(queues: dict[Connection, deque[int]]) -> Connection:
    return min(queues, key=lambda connection: len(queues[connection]))


def _serve(work: Callable[[int], Any], connection: Connection, parent: int) -> None:
    """The parent answers the signals, which stay blocked here. A worker shares its locks, so must die with it."""
    gc.freeze()  # A collection would touch, and so copy, every page of the parent's objects.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    while os.getppid() == parent:
        number = connection.recv()
        outcome: tuple[Any, Exception | None]
        try:
            outcome = work(number), None
        except Exception as error:
            error.add_note(traceback.format_exc())  # A traceback cannot be sent.
            outcome = None, error
        connection.send(outcome)
