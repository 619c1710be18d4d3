"""Times this checkout against an earlier commit, in turns: the first compile, `run`, and `prep` of one hour.

python -m benchmarks.release CORPUS [--commit 3391874] [--rounds 3] [--jobs compile run prep]

Both are installed, with their bytecode, into temporary folders, and share this environment's other packages.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import soundfile

from benchmarks.alignment import as_corpus
from benchmarks.common import header, row, workplace
from benchmarks.scaling import repeated
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus

CHECKOUT = Path(__file__).parents[1]
JOBS = ("compile", "run", "prep")
FIRST_LOSS = "import segtrain, torch; segtrain.ctc_loss(torch.randn(9, 2, 9), [1, 2], [9, 9], [1, 1], from_logits=True)"


def install(commit: str, site: Path) -> Path:
    full_hash = subprocess.check_output(["git", "rev-parse", commit], cwd=CHECKOUT, text=True).strip()
    source = f"git+{CHECKOUT.as_uri()}@{full_hash}"
    subprocess.run([sys.executable, "-m", "pip", "-q", "install", "--no-deps", "--target", site, source], check=True)
    return site


def seconds_of(site: Path, *arguments: object, empty_cache: bool = False) -> float:
    """Of one Python process, whose output goes to `out` in its working folder."""
    cache = site / "kernels"
    shutil.rmtree(site / "out", ignore_errors=True)
    if empty_cache:
        shutil.rmtree(cache, ignore_errors=True)
    environment = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(cache)}
    began = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], cwd=site, env=environment, capture_output=True, check=True)
    return time.perf_counter() - began


def as_wave(corpus: Path, folder: Path) -> Path:
    shutil.copytree(corpus, folder)
    for utterance in read_corpus(folder, CorpusSettings()).utterances:
        samples, rate = soundfile.read(utterance.audio)
        utterance.audio.unlink()
        soundfile.write(utterance.audio.with_suffix(".wav"), samples, rate)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--commit", default="3391874")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    options = parser.parse_args()

    with workplace(None) as folder:
        sites = [install("HEAD", folder / "now"), install(options.commit, folder / "earlier")]

        def compare(job: str, rounds: int, *arguments: object, empty_cache: bool = False) -> None:
            timings = [[seconds_of(site, *arguments, empty_cache=empty_cache) for site in sites] for _ in range(rounds)]
            now, earlier = map(statistics.median, zip(*timings))
            row(job, f"{now:.2f}", f"{earlier:.2f}", f"{earlier / now:.2f}")

        header("job", "HEAD (s)", f"{options.commit} (s)", "times as fast")
        command = "-m", "segtrain_cli"
        if "compile" in options.jobs:
            compare("a first `ctc_loss`, with its compile", options.rounds, "-c", FIRST_LOSS, empty_cache=True)
        if "run" in options.jobs:
            compare(
                "a first `run`, with its compile", 1, *command, "run", options.corpus, "-o", "out", empty_cache=True
            )
            compare("`run`", options.rounds, *command, "run", options.corpus, "-o", "out")
        if "prep" in options.jobs:
            hour = as_corpus(repeated(read_corpus(options.corpus, CorpusSettings()).utterances, 1), folder / "hour")
            for name, corpus in (("as it is", hour), ("as WAV", as_wave(hour, folder / "wave"))):
                compare(f"`prep` of one hour, {name}", 3 * options.rounds, *command, "prep", corpus, "-o", "out")


if __name__ == "__main__":
    main()
