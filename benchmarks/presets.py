"""Trains the recognizer or the words preset on one corpus, and scores it on another with other speakers.

python -m benchmarks.presets recognizer TRAIN TEST [options for segtrain train]
python -m benchmarks.presets words TRAIN TEST [options for segtrain train]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import evaluate, header, row, segtrain, workplace
from segtrain import load_dataset
from segtrain.core.metrics import average_precision


def recognizer(train: Path, test: Path, folder: Path, extra: list[str]) -> None:
    segtrain("prep", train, "-o", folder / "dataset")
    cost = segtrain("train", folder / "dataset", "-c", "recognizer", "-o", folder / "recognizer", *extra)
    header("decoding", "WER (%)", "CER (%)", "substitutions", "insertions", "deletions", "training (minutes)")
    for name, options in (("beam search (default)", []), ("greedy", ["--beam", 1])):
        segtrain("transcribe", test, "--model", folder / "recognizer", "-o", folder / "heard", *options)
        scores = evaluate(test, folder / "heard")
        edits = (scores["words"][kind] for kind in ("substitutions", "insertions", "deletions"))
        row(name, str(scores["wer"]), str(scores["cer"]), *edits, cost.seconds / 60)


def words(train: Path, test: Path, folder: Path, extra: list[str]) -> None:
    segtrain("run", train, "-o", folder)
    segtrain("align", test, "--model", folder, "-o", folder / "test-times")
    segtrain("prep", test, "-o", folder / "test", "--times", folder / "test-times")
    cost = segtrain("train", folder / "dataset", "-c", "words", "-o", folder / "words", *extra)
    segtrain("embed", folder / "test", "--model", folder / "words", "-o", folder / "test.npz")
    arrays, segments = np.load(folder / "test.npz"), load_dataset(folder / "test").segments
    header("vectors", "words", "average precision across speakers", "training (minutes)")
    for name, vectors, minutes in (
        ("words preset", arrays["embeddings"], cost.seconds / 60),
        ("flattened resampled frames", segments.reshape(len(segments), -1), ""),
    ):
        row(
            name,
            len(vectors),
            f"{average_precision(vectors, np.char.lower(arrays['words']), arrays['speakers']):.3f}",
            minutes,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset", choices=["recognizer", "words"])
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--keep", type=Path)
    options, extra = parser.parse_known_args()
    with workplace(options.keep) as folder:
        {"recognizer": recognizer, "words": words}[options.preset](options.train, options.test, folder, extra)


if __name__ == "__main__":
    main()
