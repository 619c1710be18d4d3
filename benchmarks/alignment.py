"""Scores the word times of `segtrain run`: on a whole corpus, on small samples of it, or with corrections.

    python -m benchmarks.alignment FOLDER [--seconds 5 30 120 600] [--corrected 30] [options for segtrain run]

`--seconds` shows whether training on a random sample alone does better than `align` with the built-in model.
`--corrected` shows a run with corrections beside the plain run on the whole corpus, scored on the same utterances.
"""

import random
from pathlib import Path

from benchmarks.common import EDGE_FIGURES, argument_parser, evaluate, header, row, segtrain, workplace
from benchmarks.corpus import Utterance, lasting, read_utterances, write_corpus, write_reference

SAMPLE_FIGURES = ("mean_ms", "within_50ms")  # Only the second counts the words that got no times.


class Trials:
    """Times one corpus in several ways, and prints the scores."""

    def __init__(self, source: Path, folder: Path, seed: int) -> None:
        self.corpus = source / "corpus"
        self.folder = folder
        self.utterances = read_utterances(source)
        random.Random(seed).shuffle(self.utterances)

    def on_sample(self, seconds: float, commands: dict[str, list[str]]) -> None:
        """Gives each command the same sample, and nothing else."""
        chosen = lasting(seconds / 60, (utterance for utterance in reversed(self.utterances) if utterance.words))
        folder = self.folder / f"{seconds:g}-seconds"
        corpus = write_corpus(chosen, folder / "corpus")
        reference = write_reference(chosen, folder / "reference.ctm")
        figures = []
        for name, command in commands.items():
            segtrain(*command, corpus, "-o", folder / name)
            scores = evaluate(reference, folder / name)
            figures += [scores[figure] for figure in SAMPLE_FIGURES]
        row(sum(utterance.seconds for utterance in chosen), len(chosen), *figures)

    def plain(self, command: list[str]) -> None:
        segtrain(*command, self.corpus, "-o", self.folder / "plain")
        self._score("plain", self.utterances)

    def with_corrections(self, count: int, command: list[str]) -> None:
        """Gives `run` the reference times of some utterances, and scores the others."""
        name = f"{count}-corrected"
        corrected = [utterance for utterance in self.utterances if utterance.words][:count]
        others = [utterance for utterance in self.utterances if utterance not in corrected]
        corrections = write_reference(corrected, self.folder / f"{name}.ctm")
        segtrain(*command, self.corpus, "-o", self.folder / name, "--corrected", corrections)
        self._score(name, others)
        self._score("plain", others)

    def _score(self, name: str, utterances: list[Utterance]) -> None:
        scores = evaluate(write_reference(utterances, self.folder / "scored.ctm"), self.folder / name)
        row(name, len(utterances), *(scores[figure] for figure in EDGE_FIGURES))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--seconds", type=float, nargs="+", default=[], help="compare on samples of this much speech")
    parser.add_argument("--corrected", type=int, metavar="N", help="also train with N corrected utterances")
    parser.add_argument("--pretrained", metavar="MODEL", help="train with this encoder; samples also train without")
    parser.add_argument("--language", metavar="CODE", help="for both run and align")
    parser.add_argument("--seed", type=int, default=0, help="for the training and the choice of utterances")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    options, run_options = parser.parse_known_args()

    language_options = ["--language", options.language] if options.language else []
    run = ["run", f"--set=train.seed={options.seed}", *language_options, *run_options]
    commands = {"align": ["align", *language_options], "run": run}
    if options.pretrained:
        commands["pretrained"] = [*run, "--pretrained", options.pretrained]

    with workplace(options.keep) as folder:
        trials = Trials(options.folder, folder, options.seed)
        if options.seconds:
            header("seconds", "utterances", *(f"{name} {figure}" for name in commands for figure in SAMPLE_FIGURES))
            for seconds in options.seconds:
                trials.on_sample(seconds, commands)
            print()
        if options.corrected or not options.seconds:
            command = commands.get("pretrained", run)
            header("run", "utterances scored", *EDGE_FIGURES)
            trials.plain(command)
            if options.corrected:
                trials.with_corrections(options.corrected, command)


if __name__ == "__main__":
    main()
