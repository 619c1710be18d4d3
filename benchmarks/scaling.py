"""Time and private memory of prep, train and align as a corpus is repeated to many hours.

python -m benchmarks.scaling CORPUS [--hours 1 10] [options for segtrain train]
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

import soundfile

from benchmarks.alignment import as_corpus
from benchmarks.common import header, row, segtrain, workplace
from segtrain.base.records import Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus


def repeated(utterances: list[Utterance], hours: float) -> list[Utterance]:
    """Each round through the corpus is a subfolder."""
    durations = [soundfile.info(utterance.audio).duration for utterance in utterances]
    chosen = []
    seconds = 0.0
    for number in itertools.count():
        round_number, position = divmod(number, len(utterances))
        seconds += durations[position]
        if seconds >= 3600 * hours:
            break
        chosen.append(replace(utterances[position], id=f"{round_number}/{utterances[position].id}"))
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    options, train_options = parser.parse_known_args()
    utterances = read_corpus(options.corpus, CorpusSettings()).utterances

    header("hours", "command", "seconds", "times real time", "private memory (MB)")
    for hours in options.hours:
        with workplace(None) as folder:
            corpus = as_corpus(repeated(utterances, hours), folder / "corpus")
            dataset = folder / "dataset"
            run = folder / "run"
            for name, *arguments in (
                ("prep", corpus, "-o", dataset),
                ("train", dataset, "-o", run, *train_options),
                ("align", corpus, "--model", run, "-o", folder / "aligned"),
            ):
                cost = segtrain(name, *arguments)
                row(f"{hours:g}", name, cost.seconds, round(3600 * hours / cost.seconds), round(cost.private_mb))


if __name__ == "__main__":
    main()
