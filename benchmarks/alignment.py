"""Scores the word times of `segtrain run`, and how they change with less speech or with corrections.

    python -m benchmarks.alignment FOLDER [--minutes 1 5] [--corrected 30] [options for segtrain run]

Each trial is shown beside the plain run on the whole corpus, scored on the same utterances.
"""

import random
from pathlib import Path

from benchmarks.common import argument_parser, evaluate, header, row, segtrain, workplace
from benchmarks.corpus import Utterance, lasting, read_utterances, write_corpus, write_reference

FIGURES = ("mean_ms", "median_ms", "within_20ms", "within_50ms")


class Trials:
    """Trains on one corpus in several ways, and prints the scores."""

    def __init__(self, source: Path, folder: Path, seed: int, run_options: list[str]) -> None:
        self.corpus = source / "corpus"
        self.folder = folder
        self.run_options = [f"--set=train.seed={seed}", *run_options]
        self.utterances = read_utterances(source)
        random.Random(seed).shuffle(self.utterances)

    def plain(self) -> None:
        self._run("plain", self.corpus)
        self._score("plain", self.utterances)

    def with_less_speech(self, minutes: float) -> None:
        name = f"{minutes:g}-minutes"
        chosen = lasting(minutes, reversed(self.utterances))
        self._run(name, write_corpus(chosen, self.folder / f"{name}-corpus"))
        self._score(name, chosen)
        self._score("plain", chosen)

    def with_corrections(self, count: int) -> None:
        """Gives `run` the reference times of some utterances, and scores the others."""
        name = f"{count}-corrected"
        corrected = [utterance for utterance in self.utterances if utterance.words][:count]
        others = [utterance for utterance in self.utterances if utterance not in corrected]
        self._run(name, self.corpus, "--corrected", write_reference(corrected, self.folder / f"{name}.ctm"))
        self._score(name, others)
        self._score("plain", others)

    def _run(self, name: str, corpus: Path, *options: object) -> None:
        segtrain("run", corpus, "-o", self.folder / name, *options, *self.run_options)

    def _score(self, name: str, utterances: list[Utterance]) -> None:
        scores = evaluate(write_reference(utterances, self.folder / "scored.ctm"), self.folder / name)
        row(name, len(utterances), *(scores[figure] for figure in FIGURES))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--minutes", type=float, nargs="+", default=[], help="also train on only this much speech")
    parser.add_argument("--corrected", type=int, metavar="N", help="also train with N corrected utterances")
    parser.add_argument("--seed", type=int, default=0, help="for the training and the choice of utterances")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    options, run_options = parser.parse_known_args()

    with workplace(options.keep) as folder:
        trials = Trials(options.folder, folder, options.seed, run_options)
        header("run", "utterances scored", *FIGURES)
        trials.plain()
        for minutes in options.minutes:
            trials.with_less_speech(minutes)
        if options.corrected:
            trials.with_corrections(options.corrected)


if __name__ == "__main__":
    main()
