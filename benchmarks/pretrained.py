"""Time and peak memory with a pretrained encoder, beside the default's, as a corpus is repeated.

python -m benchmarks.pretrained CORPUS [--model openai/whisper-base] [--minutes 20 120]
"""

import argparse
from pathlib import Path

from benchmarks.alignment import as_corpus
from benchmarks.common import Cost, header, row, segtrain, workplace
from benchmarks.scaling import repeated
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus


def costs(corpus: Path, folder: Path, run_options: list[str]) -> dict[str, Cost]:
    return {
        "run": segtrain("run", corpus, "-o", folder / "results", *run_options),
        "align": segtrain("align", corpus, "--model", folder / "results", "-o", folder / "aligned"),
    }


def seconds_and_memory(cost: Cost) -> str:
    return f"{cost.seconds:.0f} s, {cost.private_mb:.0f} MB ({cost.resident_mb:.0f} with mapped files)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="openai/whisper-base", help="download it first, or that is timed too")
    parser.add_argument("--minutes", type=float, nargs="+", default=[20, 120])
    options = parser.parse_args()
    utterances = read_corpus(options.corpus, CorpusSettings()).utterances

    header("minutes", "command", "default", options.model, "time ratio", "memory ratio")
    for minutes in options.minutes:
        with workplace(None) as folder:
            corpus = as_corpus(repeated(utterances, minutes / 60), folder / "corpus")
            plain_costs = costs(corpus, folder / "plain", [])
            pretrained_costs = costs(corpus, folder / "pretrained", ["--pretrained", options.model])
        for command, plain in plain_costs.items():
            pretrained = pretrained_costs[command]
            time_ratio = f"{pretrained.seconds / plain.seconds:.2f}"
            memory_ratio = f"{pretrained.private_mb / plain.private_mb:.2f}"
            row(f"{minutes:g}", command, *map(seconds_and_memory, (plain, pretrained)), time_ratio, memory_ratio)


if __name__ == "__main__":
    main()
