"""Measures the time and the peak memory of `run` and `align`, on Linux.

    python -m benchmarks.costs FOLDER [--pretrained MODEL] [--hours 2] [--device cuda]

Run `segtrain demo` and download the encoder first, or compiling and downloading are timed too.
"""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import SEGTRAIN, argument_parser, header, row, workplace
from benchmarks.corpus import Utterance, lasting, read_utterances, write_corpus


def measure(job: str, audio_seconds: float, *arguments: object) -> None:
    """Runs one command, and prints what it cost. The memory includes mapped files."""
    command = [*SEGTRAIN, *map(str, arguments)]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    audio = f"{audio_seconds / 60:.0f} minutes" if audio_seconds >= 120 else f"{audio_seconds:.0f} s"
    row(job, audio, f"{seconds:.0f} s", f"{usage.ru_maxrss / 2**20:.1f} GB")


def repeated(utterances: list[Utterance]) -> Iterator[Utterance]:
    """The utterances over and over, each round in a subfolder of its own."""
    for round_number in itertools.count():
        for utterance in utterances:
            yield utterance._replace(id=f"{round_number}/{utterance.id}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--pretrained", metavar="MODEL", help="also measure both commands with this encoder")
    parser.add_argument("--hours", type=float, help="also measure run on the corpus repeated to this length")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    utterances = read_utterances(options.folder)
    corpus = options.folder / "corpus"
    seconds = sum(utterance.seconds for utterance in utterances)
    device = f"--device={options.device}"

    header("command", "audio", "time", "memory")
    with workplace() as folder:
        job = "`align` with the built-in model"
        first = utterances[0]
        measure(job, first.seconds, "align", first.audio, f"--text={first.text}", "-o", folder / "first", device)
        measure(job, seconds, "align", corpus, "-o", folder / "all", device)
    for encoder in [None, options.pretrained] if options.pretrained else [None]:
        encoder_options = ["--pretrained", encoder] if encoder else []
        remark = f" with {encoder}" if encoder else ""
        with workplace() as folder:
            measure(f"`run`{remark}", seconds, "run", corpus, "-o", folder / "model", device, *encoder_options)
            model = f"--model={folder / 'model'}"
            measure(f"`align`{remark}", seconds, "align", corpus, model, "-o", folder / "aligned", device)
    if options.hours:
        minutes = 60 * options.hours
        with workplace() as folder:
            corpus = write_corpus(lasting(minutes, repeated(utterances)), folder / "corpus")
            measure("`run`", 60 * minutes, "run", corpus, "-o", folder / "model", device)


if __name__ == "__main__":
    main()
