"""Checks the word times on real corpora against the recorded figures, and fails if they have got worse.

    python -m benchmarks.accuracy FOLDER... [--record] [options for segtrain run]

Each folder holds `corpus/` and `reference.ctm`, and its name is its key in accuracy.json.
"""

import json
import statistics
import sys
from pathlib import Path

from benchmarks.common import argument_parser, evaluate, header, row, segtrain, workplace

RECORDED = Path(__file__).with_name("accuracy.json")
SEEDS = (0, 1, 2)

# Processors round differently, which moves the mean of three seeds by well under these.
ERROR_TOLERANCES = {"mean_ms": 0.03, "median_ms": 0.06}  # Shares of the recorded figure.
PERCENT_TOLERANCES = {"within_20ms": 1.5, "within_50ms": 1.0, "within_100ms": 1.0, "coverage": 0.0}  # Points.
FIGURES = (*ERROR_TOLERANCES, *PERCENT_TOLERANCES)

BySeed = dict[str, list[float]]
"""Each figure's value for each seed."""


def measure(folder: Path, run_options: list[str]) -> BySeed:
    figures: BySeed = {name: [] for name in FIGURES}
    for seed in SEEDS:
        with workplace() as output:
            segtrain("run", folder / "corpus", "-o", output, f"--set=train.seed={seed}", *run_options)
            scores = evaluate(folder / "reference.ctm", output)
        for name in FIGURES:
            figures[name].append(scores[name])
    return figures


def worse_figures(measured: BySeed, recorded: BySeed) -> list[str]:
    worse = []
    for name, share in ERROR_TOLERANCES.items():
        if statistics.mean(measured[name]) > statistics.mean(recorded[name]) * (1 + share):
            worse.append(name)
    for name, points in PERCENT_TOLERANCES.items():
        if statistics.mean(measured[name]) < statistics.mean(recorded[name]) - points:
            worse.append(name)
    return worse


def show(corpus: str, source: str, figures: BySeed) -> None:
    row(corpus, source, *(float(statistics.mean(figures[name])) for name in FIGURES))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--record", action="store_true", help="make these the recorded figures")
    options, run_options = parser.parse_known_args()
    recorded = json.loads(RECORDED.read_text(encoding="utf-8"))
    if options.record and run_options:
        parser.error("the recorded figures are those of the defaults, so --record takes no other option")
    folders = {folder.resolve().name: folder for folder in options.folders}
    for corpus, folder in folders.items():
        if not (folder / "corpus").exists() or not (folder / "reference.ctm").is_file():
            parser.error(f"{folder} must hold corpus/ and reference.ctm")
        if corpus not in recorded and not options.record:
            parser.error(f"there are figures for {', '.join(recorded)}, but not for {corpus}; add them with --record")

    header("corpus", "figures", *FIGURES)
    failures = []
    for corpus, folder in folders.items():
        measured = measure(folder, run_options)
        show(corpus, "measured", measured)
        if corpus in recorded:
            show(corpus, "recorded", recorded[corpus])
        if options.record:
            recorded[corpus] = measured
        elif worse := worse_figures(measured, recorded[corpus]):
            failures.append(f"{corpus} is worse in {', '.join(worse)}")
    if options.record:
        RECORDED.write_text(json.dumps(recorded, indent=1) + "\n", encoding="utf-8")
    if failures:
        sys.exit("; ".join(failures))
    if unchecked := recorded.keys() - folders.keys():
        print(f"Not checked: {', '.join(sorted(unchecked))}")


if __name__ == "__main__":
    main()
