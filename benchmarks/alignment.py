"""Scores the aligner on any corpus against a reference CTM, over several seeds.

    python -m benchmarks.alignment CORPUS REFERENCE.ctm [--seeds 3] [TRIAL] [options for segtrain run]

The trials need a corpus in which each recording is one utterance.
"""

import argparse
import csv
import random
import statistics
import sys
from dataclasses import replace
from pathlib import Path

import soundfile

from benchmarks.common import evaluate, header, row, segtrain, workplace
from segtrain.base.records import Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.corpora import read_corpus
from segtrain.storage.formats.lines import format_ctm
from segtrain.storage.times import read_times

FIGURES = ("mean_ms", "median_ms", "within_20ms", "within_50ms", "within_100ms", "coverage")


def as_corpus(utterances: list[Utterance], folder: Path) -> Path:
    for utterance in utterances:
        (folder / utterance.id).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{utterance.id}{utterance.audio.suffix}").symlink_to(utterance.audio)
        (folder / f"{utterance.id}.lab").write_text(utterance.text, encoding="utf-8")
    return folder


def trial(options: argparse.Namespace, extra: list[str], seed: int, folder: Path) -> tuple[dict, float, str]:
    """The scores, the seconds that `segtrain run` took, and a remark."""
    utterances = read_corpus(options.corpus, CorpusSettings()).utterances
    truth = read_times(options.reference, CorpusSettings()).recordings
    random.Random(seed).shuffle(utterances)
    folder.mkdir()

    def times_of(chosen: list[Utterance], name: str) -> Path:
        (folder / name).write_text(
            "".join(format_ctm(one.id, truth.get(one.id, [])) for one in chosen), encoding="utf-8"
        )
        return folder / name

    corpus, scored, found, remark = options.corpus, utterances, folder / "out/run/aligned", ""
    if options.hold_out:
        scored = utterances[: len(utterances) // 5]
        corpus = as_corpus(utterances[len(scored) :], folder / "corpus")
    elif options.swap:
        swapped, scored = utterances[: options.swap], utterances[options.swap :]
        wrong = [replace(one, text=swapped[at - 1].text) for at, one in enumerate(swapped)]
        corpus = as_corpus(wrong + scored, folder / "corpus")
    elif options.corrected:
        corrected = [one for one in utterances if one.id in truth][: options.corrected]
        scored, extra = (
            [one for one in utterances if one not in corrected],
            [*extra, "--corrected", str(times_of(corrected, "corrected.ctm"))],
        )
    elif options.minutes:
        scored, seconds = [], 0.0
        while seconds < 60 * options.minutes:
            scored.append(utterances.pop())
            seconds += soundfile.info(scored[-1].audio).duration
        corpus = as_corpus(scored, folder / "corpus")
    launcher = (sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={options.processes}", "--no-python")
    cost = segtrain(
        "run",
        corpus,
        "-o",
        folder / "out",
        f"--set=train.seed={seed}",
        *extra,
        launcher=launcher * (options.processes > 1),
    )
    with (found / "utterances.csv").open(encoding="utf-8") as file:
        flagged = {line["id"] for line in csv.DictReader(file) if line["status"] != "ok"}
    remark = f"{sum(one.id in flagged for one in scored)} of {len(scored)} flagged"
    if options.swap:
        remark += f", and {sum(one.id in flagged for one in swapped)} of the {len(swapped)} swapped"
    if options.hold_out:
        found, remark = folder / "held-out", ""
        segtrain("align", as_corpus(scored, folder / "unseen"), "--model", folder / "out", "-o", found)
    reference = times_of(scored, "reference.ctm")
    if options.against:
        plain = evaluate(reference, options.against / str(seed) / "out")
        remark += f"; the plain run has {plain['mean_ms']} ms and {plain['within_50ms']}% on these"
    return evaluate(reference, found), cost.seconds, remark.removeprefix("; ")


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
    trials = parser.add_mutually_exclusive_group()
    trials.add_argument("--hold-out", action="store_true", help="train on four fifths, and score the other fifth")
    trials.add_argument("--swap", type=int, metavar="N", help="swap N transcripts, and score the others")
    trials.add_argument("--corrected", type=int, metavar="N", help="give N utterances' times, and score the others")
    trials.add_argument("--minutes", type=float, help="use only this much of the corpus")
    options, extra = parser.parse_known_args()

    header("seed", *FIGURES, "seconds", "remark")
    results = []
    with workplace(options.keep) as folder:
        for seed in range(options.seeds):
            scores, seconds, remark = trial(options, extra, seed, folder / str(seed))
            results.append([*(scores[name] for name in FIGURES), seconds])
            row(seed, *results[-1], remark)
    row("mean", *map(statistics.mean, zip(*results)), "")


if __name__ == "__main__":
    main()
