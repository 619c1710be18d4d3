"""Work in forked processes."""

import os
import signal
import subprocess
import sys
import time

import pytest
from filelock import FileLock

from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.forks import Forks
from segtrain.base.parallel.sharing import CAN_FORK

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="this system uses threads")

HOLDS_A_LOCK = """
import sys, time
from filelock import FileLock
from segtrain.base.parallel.forks import Forks

def work(number):
    print("working", flush=True)
    time.sleep(60)

with FileLock(sys.argv[1]), Forks(work, 2) as forks:
    list(forks.map(range(2)))
"""


def is_running(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def test_results_come_in_order_from_all_workers_which_then_end():
    def work(number):
        time.sleep(0.02 * (number % 50 == 0))
        return number, os.getpid()

    with Forks(work, 3) as forks:
        numbers, workers = zip(*forks.map(range(5, 305)))
    assert list(numbers) == list(range(5, 305))
    assert len(set(workers) - {os.getpid()}) == 3
    assert not any(map(is_running, workers))


def test_a_slow_item_holds_the_others_back_so_that_results_do_not_pile_up(tmp_path):
    def work(number):
        time.sleep(0.3 * (number == 0))
        (tmp_path / str(number)).touch()

    with Forks(work, 2) as forks:
        next(forks.map(range(1_000)))
        assert len(list(tmp_path.iterdir())) <= 32


def test_an_error_arrives_in_its_turn_with_its_traceback():
    results = []
    with pytest.raises(ZeroDivisionError) as raised, Forks(lambda number: 6 // (3 - number), 2) as forks:
        for result in forks.map(range(9)):
            results.append(result)
    assert results == [2, 3, 6]
    assert "test_forks.py" in raised.value.__notes__[0]


def test_a_worker_that_is_killed_is_one_clear_error():
    def work(number):
        if number == 5:
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(SegtrainError, match="worker process has died"), Forks(work, 2) as forks:
        list(forks.map(range(40)))


@pytest.mark.parametrize("stop", ["Ctrl-C", "kill"])
def test_workers_end_with_their_parent_and_free_its_lock(tmp_path, stop):
    command = [sys.executable, "-c", HOLDS_A_LOCK, tmp_path / "lock"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as parent:
        parent.stdout.readline()
        if stop == "kill":
            parent.kill()
        else:
            os.killpg(parent.pid, signal.SIGINT)
        _, errors = parent.communicate(timeout=20)  # The pipes stay open while any worker lives.
    assert errors.count(b"Traceback") == (stop == "Ctrl-C")
    FileLock(tmp_path / "lock", timeout=5).acquire()
