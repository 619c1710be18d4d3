"""Measures the time and the peak memory of `align` and `run`, beside an earlier release, on Linux.

    python -m benchmarks.costs FOLDER [--against 4e34bf8] [--jobs sentence corpus hours run] [--hours 10]

The release is installed from this checkout's history. It aligns with a model that its own `run` makes of FOLDER. The
two take turns, and each time is a median, with starting up. Memory is that of the largest process, with mapped files.
"""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from benchmarks.common import SEGTRAIN, argument_parser, header, race, row, run, workplace
from benchmarks.corpus import Utterance, lasting, read_utterances, write_corpus
from segtrain.aligner import builtin

TURNS = {"sentence": 7, "corpus": 3, "hours": 1, "run": 1}


class Contender(NamedTuple):
    command: list[str]
    align_options: list[str]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost_of(command: list[str], output: Path) -> Cost:
    shutil.rmtree(output, ignore_errors=True)
    began = time.perf_counter()
    with subprocess.Popen([*command, "-o", output], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        printed = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}\n{printed}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 2**20)


def release(commit: str, corpus: Path, folder: Path) -> Contender:
    """Installs that commit, and trains its model. That also compiles its kernels."""
    site, model = folder / f"site-{commit}", folder / f"model-{commit}"
    command = ["env", f"PYTHONPATH={site}", sys.executable, "-P", "-m", "segtrain_cli"]
    if not site.exists():
        source = f"git+{Path(__file__).resolve().parents[1].as_uri()}@{commit}"
        run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source)
    if not (model / "run/aligned/report.html").exists():
        cost_of([*command, "run", str(corpus)], model)
    return Contender(command, [f"--model={model / 'run'}"])


def repeated(utterances: list[Utterance]) -> Iterator[Utterance]:
    """The utterances over and over, each round in a subfolder of its own."""
    for round_number in itertools.count():
        for utterance in utterances:
            yield utterance._replace(id=f"{round_number}/{utterance.id}")


def print_floor(utterances: list[Utterance]) -> None:
    """What no aligner with this network can avoid: its arithmetic at BLAS's best rate, and decoding the audio."""
    model = builtin.model()
    square = np.ones((1024, 1024), np.float32)
    with threadpool_limits(1):
        product, decoding = race(
            lambda: square @ square, lambda: [soundfile.read(one.audio, dtype="float32") for one in utterances]
        )
    # With three taps, Winograd's algorithm needs half of the products.
    matrices = [array for array in model.network_weights().values() if array.ndim > 1]
    products = sum(array.size / (2 if array.shape[-1] == 3 else 1) for array in matrices) / model.clock.frame_seconds
    network = 3600 * products * product / len(square) ** 3
    reading = 3600 * decoding / sum(one.seconds for one in utterances)
    print(f"The floor for an hour is {network:.1f} CPU seconds in the network, and {reading:.1f} in decoding the audio")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--against", metavar="COMMIT", help="the release to compare with")
    parser.add_argument("--jobs", nargs="+", choices=TURNS, default=["sentence", "corpus", "run"])
    parser.add_argument("--hours", type=float, default=10, help="the job `hours` repeats the corpus to this length")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the release and its model for next time")
    options = parser.parse_args()
    utterances = read_utterances(options.folder)
    corpus = options.folder / "corpus"
    print_floor(utterances)

    header(
        "job", "audio", "time", "memory", *(["the release", "its memory", "times as fast"] if options.against else [])
    )
    with workplace(options.keep) as kept, workplace() as folder:
        contenders = [Contender(SEGTRAIN, [])]
        if options.against:
            contenders.append(release(options.against, corpus, kept))
        cost_of([*SEGTRAIN, "align", str(utterances[0].audio)], folder / "out")  # It compiles the kernels.
        for job in options.jobs:
            audio, heard = corpus, utterances
            if job == "sentence":
                audio, heard = utterances[0].audio, utterances[:1]
            elif job == "hours":
                heard = lasting(60 * options.hours, repeated(utterances))
                audio = write_corpus(heard, folder / "hours")
            verb = "run" if job == "run" else "align"
            commands = [
                [*one.command, verb, str(audio), *(one.align_options if verb == "align" else [])] for one in contenders
            ]
            turns = [[cost_of(command, folder / "out") for command in commands] for _ in range(TURNS[job])]
            costs = [Cost(*map(statistics.median, zip(*own))) for own in zip(*turns)]
            cells = [cell for cost in costs for cell in (f"{cost.seconds:.2f} s", f"{cost.gigabytes:.2f} GB")]
            ratios = [f"{other.seconds / costs[0].seconds:.2f}" for other in costs[1:]]
            row(f"`{verb}`", f"{sum(one.seconds for one in heard):.0f} s", *cells, *ratios)


if __name__ == "__main__":
    main()
