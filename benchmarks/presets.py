"""Trains the recognizer or the words preset on one corpus, and scores it on another with other speakers.

python -m benchmarks.presets recognizer TRAIN TEST [options for segtrain train]
python -m benchmarks.presets words TRAIN TEST [options for segtrain train]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import evaluate, header, row, segtrain, workplace
from segtrain import load_dataset
from segtrain.evaluation.average_precision import average_precision


def recognizer(train: Path, test: Path, folder: Path, train_options: list[str]) -> None:
    segtrain("prep", train, "-o", folder / "dataset")
    cost = segtrain("train", folder / "dataset", "-c", "recognizer", "-o", folder / "recognizer", *train_options)
    header("decoding", "WER (%)", "CER (%)", "substitutions", "insertions", "deletions", "training (minutes)")
    for name, options in (("beam search (default)", []), ("greedy", ["--beam", 1])):
        segtrain("transcribe", test, "--model", folder / "recognizer", "-o", folder / "heard", *options)
        scores = evaluate(test, folder / "heard")
        edits = (scores["words"][kind] for kind in ("substitutions", "insertions", "deletions"))
        row(name, str(scores["wer"]), str(scores["cer"]), *edits, cost.seconds / 60)


def words(train: Path, test: Path, folder: Path, train_options: list[str]) -> None:
    segtrain("run", train, "-o", folder)
    segtrain("align", test, "--model", folder, "-o", folder / "test-times")
    segtrain("prep", test, "-o", folder / "test", "--times", folder / "test-times")
    cost = segtrain("train", folder / "dataset", "-c", "words", "-o", folder / "words", *train_options)
    segtrain("embed", folder / "test", "--model", folder / "words", "-o", folder / "test.npz")
    arrays = np.load(folder / "test.npz")
    segments = load_dataset(folder / "test").segments

    def show(name: str, vectors: np.ndarray, minutes: float | str) -> None:
        precision = average_precision(vectors, np.char.lower(arrays["words"]), arrays["speakers"])
        row(name, len(vectors), f"{precision:.3f}", minutes)

    header("vectors", "words", "average precision across speakers", "training (minutes)")
    show("words preset", arrays["embeddings"], cost.seconds / 60)
    show("flattened resampled frames", segments.reshape(len(segments), -1), "")


BENCHMARKS = {"recognizer": recognizer, "words": words}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset", choices=BENCHMARKS)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--keep", type=Path)
    options, train_options = parser.parse_known_args()
    with workplace(options.keep) as folder:
        BENCHMARKS[options.preset](options.train, options.test, folder, train_options)


if __name__ == "__main__":
    main()
