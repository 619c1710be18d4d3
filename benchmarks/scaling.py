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
from segtrain.base.settings import CorpusSettings
from segtrain.storage.corpora import read_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    options, extra = parser.parse_known_args()
    utterances = read_corpus(options.corpus, CorpusSettings()).utterances
    lengths = [soundfile.info(utterance.audio).duration for utterance in utterances]

    header("hours", "command", "seconds", "times real time", "private memory (MB)")
    for hours in options.hours:
        count = sum(
            1 for _ in itertools.takewhile(float(3600 * hours).__gt__, itertools.accumulate(itertools.cycle(lengths)))
        )
        repeated = [
            replace(one, id=f"{at // len(lengths)}/{one.id}")
            for at, one in zip(range(count), itertools.cycle(utterances))
        ]
        with workplace(None) as folder:
            corpus, dataset, run = as_corpus(repeated, folder / "corpus"), folder / "dataset", folder / "run"
            for name, *arguments in (
                ("prep", corpus, "-o", dataset),
                ("train", dataset, "-o", run, *extra),
                ("align", corpus, "--model", run, "-o", folder / "aligned"),
            ):
                cost = segtrain(name, *arguments)
                row(f"{hours:g}", name, cost.seconds, round(3600 * hours / cost.seconds), round(cost.private_mb))


if __name__ == "__main__":
    main()
