"""Scores the words' confidences: whether they are true probabilities, and whether they find the gross errors.

    python -m benchmarks.confidence FOLDER [--align] [options for segtrain run or align]

A word is right if both of its edges are within 100 ms of the reference's, and grossly wrong if one is over 250 ms off.
"""

import csv
import itertools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from benchmarks.common import argument_parser, header, row, segtrain, workplace
from benchmarks.corpus import Utterance, read_utterances

RIGHT_SECONDS = 0.1
GROSS_SECONDS = 0.25
BIN_EDGES = (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1)


class Scored(NamedTuple):
    """Each array has an entry for each word of the reference."""

    errors: np.ndarray
    """Of its worse edge, in seconds."""
    confidences: np.ndarray
    is_ok: np.ndarray
    """Whether its line is."""

    @classmethod
    def of(cls, utterances: list[Utterance], output: Path) -> Self:
        segtrain("export", output, "--to", "csv", "-o", output / "scored")
        rows = defaultdict(list)
        with (output / "scored/words.csv").open(encoding="utf-8-sig", newline="") as file:
            for found in csv.DictReader(file):
                rows[found["recording"]].append(found)
        words = []
        for utterance in utterances:
            if len(utterance.words) == len(rows[utterance.id]):
                for true, found in zip(utterance.words, rows[utterance.id]):
                    error = max(abs(true.start - float(found["start"])), abs(true.end - float(found["end"])))
                    words.append((round(error, 6), float(found["confidence"]), found["status"] == "ok"))
        return cls(*map(np.array, zip(*words)))

    @property
    def is_gross(self) -> np.ndarray:
        return self.errors > GROSS_SECONDS

    @property
    def area(self) -> str:
        """The chance that a grossly wrong word has a lower confidence than another."""
        others, gross = self.confidences[~self.is_gross], self.confidences[self.is_gross]
        return f"{stats.mannwhitneyu(others, gross).statistic / len(others) / len(gross):.3f}" if len(gross) else ""


def show(scored: Scored) -> None:
    header("confidence", "words", "their mean confidence, %", "right, %")
    bins = np.digitize(scored.confidences, BIN_EDGES[1:-1])
    for number, (low, high) in enumerate(itertools.pairwise(BIN_EDGES)):
        if (inside := bins == number).any():
            right_share = np.mean(scored.errors[inside] <= RIGHT_SECONDS)
            row(f"{low} to {high}", inside.sum(), 100 * scored.confidences[inside].mean(), 100 * right_share)
    print()
    gross = scored.is_gross
    in_lowest_tenth = gross[np.argsort(scored.confidences, kind="stable")[: len(gross) // 10]].sum()
    header(
        "gross errors",
        "in the least confident tenth",
        "in lines that are ok",
        "area under the curve",
        "words in such lines",
    )
    row(gross.sum(), in_lowest_tenth, (gross & scored.is_ok).sum(), scored.area, scored.is_ok.sum())


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--align", action="store_true", help="use the built-in model as it is")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the run")
    options, other_options = parser.parse_known_args()
    with workplace(options.keep) as output:
        segtrain("align" if options.align else "run", options.folder / "corpus", "-o", output, *other_options)
        show(Scored.of(read_utterances(options.folder), output))


if __name__ == "__main__":
    main()
