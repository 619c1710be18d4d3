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


@dataclass
class Cost:
    seconds: float
    private_mb: float
    """The peak of anonymous memory, sampled on Linux. Mapped files, which the system can drop, are not in it."""
    resident_mb: float


def segtrain(*arguments: object, launcher: tuple[str, ...] = ()) -> Cost:
    command = [*launcher, *SEGTRAIN, *map(str, arguments)]
    peaks, began = {"RssAnon": 0.0, "VmHWM": 0.0}, time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                for name, _, value in (
                    line.partition(":") for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
                ):
                    if name in peaks:
                        peaks[name] = max(peaks[name], int(value.split()[0]) / 1024)
            time.sleep(0.03)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    return Cost(time.perf_counter() - began, *peaks.values())


def evaluate(reference: Path, hypothesis: Path) -> dict:
    return json.loads(subprocess.check_output([*SEGTRAIN, "evaluate", str(reference), str(hypothesis), "--json"]))


@contextlib.contextmanager
def workplace(path: Path | None) -> Iterator[Path]:
    """A folder that is kept if it was named."""
    with tempfile.TemporaryDirectory() as temporary:
        (path or Path(temporary)).mkdir(parents=True, exist_ok=True)
        yield path or Path(temporary)


def race(*contenders: Callable[[], object], seconds: float = 2.0) -> list[float]:
    """Each one's median time. They take turns, so that a change in the machine's speed hits all alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for contender in contenders:
        contender()
    for _ in range(3):
        for contender, found in zip(contenders, times):
            stop = time.perf_counter() + seconds / 3 / len(contenders)
            while True:
                began = time.perf_counter()
                contender()
                found.append(time.perf_counter() - began)
                if time.perf_counter() > stop:
                    break
    return list(map(statistics.median, times))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def header(*names: str) -> None:
    row(*names)
    print("|" + "---|" * len(names))
