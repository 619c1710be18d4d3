"""What the benchmarks share: running segtrain as a user does, racing two functions, and printing tables."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

SEGTRAIN = [sys.executable, "-m", "segtrain_cli"]
EDGE_FIGURES = ("mean_ms", "median_ms", "within_20ms", "within_50ms")
_FEWEST_TURNS = 5


def argument_parser(description: str) -> argparse.ArgumentParser:
    """A parser that takes no abbreviations, so that segtrain's own options can be passed on."""
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )


def segtrain(*arguments: object) -> str:
    return run(*SEGTRAIN, *arguments)


def run(*arguments: object) -> str:
    """Runs one command and returns what it printed. Exits if the command fails."""
    command = list(map(str, arguments))
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    return result.stdout


def evaluate(reference: Path, hypothesis: Path, *options: object) -> dict:
    return json.loads(segtrain("evaluate", reference, hypothesis, "--json", *options))


@contextlib.contextmanager
def workplace(path: Path | None = None) -> Iterator[Path]:
    """A folder to work in, which is kept only if it was named."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = path or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def race(*contenders: Callable[[], object], seconds: float = 2.0) -> list[float]:
    """Measures each function's median time, over about `seconds` in all.

    They take turns, one call each. So every call follows other work, as it does in a program, and a change in the
    machine's speed hits all alike.
    """
    for warm_up in contenders:
        warm_up()
    timings: list[list[float]] = [[] for _ in contenders]
    deadline = time.perf_counter() + seconds
    while len(timings[0]) < _FEWEST_TURNS or time.perf_counter() < deadline:
        for contender, own_timings in zip(contenders, timings):
            began = time.perf_counter()
            contender()
            own_timings.append(time.perf_counter() - began)
    return [statistics.median(own_timings) for own_timings in timings]


def row(*cells: object) -> None:
    """Prints a row of a Markdown table."""
    texts = [f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def header(*names: str) -> None:
    row(*names)
    print("|" + "---|" * len(names))
