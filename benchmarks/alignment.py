"""Scores the aligner on any corpus against a reference CTM, over several seeds.

    python -m benchmarks.alignment CORPUS REFERENCE.ctm [--seeds 3] [TRIAL] [options for segtrain run]

The trials need a corpus in which each recording is one utterance.
"""

import argparse
import random
import shutil
import statistics
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import evaluate, header, row, segtrain, workplace
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.word_times import read_times
from segtrain.annotation.line_formats import format_ctm, parse_ctm
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus
from segtrain.training import runs

FIGURES = ("mean_ms", "median_ms", "within_20ms", "within_50ms", "within_100ms", "coverage")

Reference = dict[str, list[Span]]


@dataclass
class Trial:
    scored: list[Utterance]
    trained_on: list[Utterance] | None = None
    """None for the corpus as it is."""
    swapped: list[Utterance] = field(default_factory=list)
    corrected: list[Utterance] = field(default_factory=list)


@dataclass
class Result:
    scores: dict[str, float]
    seconds: float
    """Of `segtrain run`."""
    remarks: list[str]


def as_corpus(utterances: list[Utterance], folder: Path) -> Path:
    for utterance in utterances:
        (folder / utterance.id).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{utterance.id}{utterance.audio.suffix}").symlink_to(utterance.audio)
        (folder / f"{utterance.id}.lab").write_text(utterance.text, encoding="utf-8")
    return folder


def as_ctm(utterances: list[Utterance], reference: Reference, path: Path) -> Path:
    # Rounding to milliseconds would bring errors just over a tolerance within it.
    lines = [format_ctm(utterance.id, reference.get(utterance.id, []), decimals=6) for utterance in utterances]
    path.write_text("".join(lines), encoding="utf-8")
    return path


def with_edges_moved(plain: Path, trial: Trial, reference: Reference, over_ms: float, copy: Path) -> Path:
    """A copy of an alignment, as a user leaves it who moves only the edges that are plainly wrong, and checks none."""
    shutil.copytree(plain, copy)
    words = parse_ctm((copy / "words.ctm").read_text(encoding="utf-8"), "")
    for name in (one.id for one in trial.corrected if len(words[one.id]) == len(reference[one.id])):
        found, wanted = (np.array([(word.start, word.end) for word in one[name]]).ravel() for one in (words, reference))
        edges = np.maximum.accumulate(np.where(np.abs(wanted - found) > over_ms / 1000, wanted, found))
        words[name] = [Span(word.label, *pair) for word, pair in zip(words[name], edges.reshape(-1, 2).tolist())]
    (copy / "words.ctm").write_text("".join(map(format_ctm, words, words.values())), encoding="utf-8")
    return copy


def choose_trial(options: argparse.Namespace, shuffled: list[Utterance], reference: Reference) -> Trial:
    if options.hold_out:
        fifth = len(shuffled) // 5
        return Trial(scored=shuffled[:fifth], trained_on=shuffled[fifth:])
    if options.swap:
        swapped = shuffled[: options.swap]
        others = shuffled[options.swap :]
        wrong = [replace(utterance, text=swapped[number - 1].text) for number, utterance in enumerate(swapped)]
        return Trial(scored=others, trained_on=wrong + others, swapped=swapped)
    if options.corrected:
        timed = [utterance for utterance in shuffled if utterance.id in reference]
        corrected = timed[: options.corrected]
        return Trial(scored=[utterance for utterance in shuffled if utterance not in corrected], corrected=corrected)
    if options.minutes:
        chosen = []
        seconds = 0.0
        while seconds < 60 * options.minutes:
            chosen.append(shuffled.pop())
            seconds += soundfile.info(chosen[-1].audio).duration
        return Trial(scored=chosen, trained_on=chosen)
    return Trial(scored=shuffled)


def count_flagged(trial: Trial, alignment: Path) -> str:
    accepted = {record.id for record in StoredAlignment(alignment).utterances() if record.status == "ok"}

    def flagged(utterances: list[Utterance]) -> int:
        return sum(utterance.id not in accepted for utterance in utterances)

    remark = f"{flagged(trial.scored)} of {len(trial.scored)} flagged"
    if trial.swapped:
        remark += f", and {flagged(trial.swapped)} of the {len(trial.swapped)} swapped"
    return remark


def run_trial(options: argparse.Namespace, run_options: list[str], seed: int, folder: Path) -> Result:
    utterances = read_corpus(options.corpus, CorpusSettings()).utterances
    reference = read_times(options.reference, CorpusSettings()).recordings
    random.Random(seed).shuffle(utterances)
    trial = choose_trial(options, utterances, reference)
    folder.mkdir()

    corpus = as_corpus(trial.trained_on, folder / "corpus") if trial.trained_on else options.corpus
    arguments = [corpus, "-o", folder / "out", f"--set=train.seed={seed}", *run_options]
    if trial.corrected and options.only_over:
        plain = options.against / str(seed) / "out/run/aligned"
        arguments += ["--corrected", with_edges_moved(plain, trial, reference, options.only_over, folder / "reviewed")]
    elif trial.corrected:
        arguments += ["--corrected", as_ctm(trial.corrected, reference, folder / "corrected.ctm")]
    launcher: tuple[str, ...] = ()
    if options.processes > 1:
        launcher = sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={options.processes}", "--no-python"
    cost = segtrain("run", *arguments, launcher=launcher)

    remarks = []
    if options.hold_out:
        alignment = folder / "held-out"
        segtrain("align", as_corpus(trial.scored, folder / "unseen"), "--model", folder / "out", "-o", alignment)
    else:
        alignment = folder / "out/run/aligned"
        remarks.append(count_flagged(trial, alignment))
    if lesson := runs.read_record(folder / "out/run").summary.facts.get("habits"):
        remarks.append(str(lesson))
    scored_reference = as_ctm(trial.scored, reference, folder / "reference.ctm")
    if options.against:
        plain = evaluate(scored_reference, options.against / str(seed) / "out")
        remarks.append(f"the plain run has {plain['mean_ms']} ms and {plain['within_50ms']}% on these")
    return Result(evaluate(scored_reference, alignment), cost.seconds, remarks)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--processes", type=int, default=1, help="train under torchrun")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
    parser.add_argument("--against", type=Path, help="kept plain runs, to score on the same utterances")
    parser.add_argument("--only-over", type=float, metavar="MS", help="correct only such errors of the plain runs")
    trials = parser.add_mutually_exclusive_group()
    trials.add_argument("--hold-out", action="store_true", help="train on four fifths, and score the other fifth")
    trials.add_argument("--swap", type=int, metavar="N", help="swap N transcripts, and score the others")
    trials.add_argument("--corrected", type=int, metavar="N", help="give N utterances' times, and score the others")
    trials.add_argument("--minutes", type=float, help="use only this much of the corpus")
    options, run_options = parser.parse_known_args()

    header("seed", *FIGURES, "seconds", "remark")
    rows = []
    with workplace(options.keep) as folder:
        for seed in range(options.seeds):
            result = run_trial(options, run_options, seed, folder / str(seed))
            figures = [result.scores[name] for name in FIGURES] + [result.seconds]
            row(seed, *figures, "; ".join(result.remarks))
            rows.append(figures)
    row("mean", *map(statistics.mean, zip(*rows)), "")


if __name__ == "__main__":
    main()
