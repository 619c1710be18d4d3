"""What the benchmarks share: running segtrain as a user does, timing, and printing tables."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

SEGTRAIN = [sys.executable, "-m", "segtrain_cli"]
_SAMPLING_SECONDS = 0.03
_ROUNDS = 5


@dataclass
class Cost:
    seconds: float
    private_mb: float
    """The peak of anonymous memory, sampled on Linux. Mapped files, which the system can drop, are not in it."""
    resident_mb: float


def segtrain(*arguments: object, launcher: tuple[str, ...] = ()) -> Cost:
    """Runs one command, and exits if it fails."""
    command = [*launcher, *SEGTRAIN, *map(str, arguments)]
    private_kb = 0
    resident_kb = 0
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                memory = memory_kilobytes(process.pid)
                private_kb = max(private_kb, memory.get("RssAnon", 0))
                resident_kb = max(resident_kb, memory.get("VmHWM", 0))
            time.sleep(_SAMPLING_SECONDS)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    return Cost(seconds=time.perf_counter() - began, private_mb=private_kb / 1024, resident_mb=resident_kb / 1024)


def memory_kilobytes(pid: int | str = "self") -> dict[str, int]:
    """The sizes in Linux's status file of a process, by name. One that has ended has none."""
    sizes = {}
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        name, _, value = line.partition(":")
        if value.endswith(" kB"):
            sizes[name] = int(value.removesuffix(" kB"))
    return sizes


def evaluate(reference: Path, hypothesis: Path, *options: object) -> dict:
    command = [*SEGTRAIN, "evaluate", str(reference), str(hypothesis), "--json", *map(str, options)]
    return json.loads(subprocess.check_output(command))


@contextlib.contextmanager
def workplace(path: Path | None) -> Iterator[Path]:
    """A folder that is kept if it was named."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = path or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def race(*contenders: Callable[[], object], seconds: float = 2.0) -> list[float]:
    """Each one's median time. They take turns, so that a change in the machine's speed hits all alike."""
    for warm_up in contenders:
        warm_up()
    timings: list[list[float]] = [[] for _ in contenders]
    for _ in range(_ROUNDS):
        for contender, own_timings in zip(contenders, timings):
            own_timings.extend(_time_calls(contender, seconds / _ROUNDS / len(contenders)))
    return [statistics.median(own_timings) for own_timings in timings]


def _time_calls(function: Callable[[], object], seconds: float) -> list[float]:
    """The time of each call, for at least one call and until `seconds` have passed."""
    timings = []
    deadline = time.perf_counter() + seconds
    while True:
        began = time.perf_counter()
        function()
        timings.append(time.perf_counter() - began)
        if time.perf_counter() > deadline:
            return timings


def row(*cells: object) -> None:
    """Prints a row of a Markdown table."""
    texts = [f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def header(*names: str) -> None:
    row(*names)
    print("|" + "---|" * len(names))
