"""How well an aligner copes with a corpus joined into one long recording, and with other audio formats.

    python -m benchmarks.recordings CORPUS REFERENCE.ctm RUN [--minutes 6 20 60] [--bootstrap] [--formats]

The corpus is 16 kHz mono, and each recording is one utterance.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.common import evaluate, header, row, segtrain, workplace
from segtrain import load_model
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.corpora import read_corpus
from segtrain.storage.times import read_times

RATE = 16_000
FORMATS = {
    "8 kHz.wav": lambda samples: (soxr.resample(samples, RATE, 8_000), 8_000, 0),
    "22.05 kHz.wav": lambda samples: (soxr.resample(samples, RATE, 22_050), 22_050, 0),
    "48 kHz.wav": lambda samples: (soxr.resample(samples, RATE, 48_000), 48_000, 0),
    "stereo.wav": lambda samples: (np.c_[samples, samples], RATE, 0),
    "MP3.mp3": lambda samples: (samples, RATE, 0),
    "a quarter of the level.wav": lambda samples: (samples / 4, RATE, 0),
    "3 s of digital silence on both sides.wav": lambda samples: (np.pad(samples, 3 * RATE), RATE, 3),
}


def edges(words: list[Span]) -> np.ndarray:
    return np.array([(word.start, word.end) for word in words])


def join(utterances: list[Utterance], truth: dict[str, list[Span]], minutes: float, folder: Path) -> np.ndarray:
    """Writes the recording and its transcript. Returns the true edges, with NaN where the reference has none."""
    folder.mkdir()
    texts, times = [], []
    with soundfile.SoundFile(folder / "long.flac", "w", RATE, 1) as file:
        for utterance in itertools.takewhile(lambda _: file.frames < minutes * 60 * RATE, itertools.cycle(utterances)):
            known = len(truth.get(utterance.id, [])) == len(utterance.tokens)
            times.append(
                edges(truth[utterance.id]) + file.frames / RATE
                if known
                else np.full((len(utterance.tokens), 2), np.nan)
            )
            texts.append(utterance.text)
            file.write(soundfile.read(utterance.audio)[0])
    (folder / "long.txt").write_text("\n".join(texts), encoding="utf-8")
    return np.vstack(times)


def compare_formats(utterances: list[Utterance], run: Path, folder: Path) -> None:
    model, sample = load_model(run), utterances[:: max(1, len(utterances) // 60)]
    header("saved as", "mean difference (ms)", "median utterance", "utterances within 20 ms (%)")
    for name, change in FORMATS.items():
        differences = []
        for utterance in sample:
            samples, rate, shift = change(soundfile.read(utterance.audio)[0])
            soundfile.write(folder / name, samples.clip(-1, 1), rate)
            found, expected = (
                edges(model.align(path, utterance.text).words) for path in (folder / name, utterance.audio)
            )
            differences.append(1000 * np.abs(found - shift - expected).mean())
        row(
            name.rpartition(".")[0],
            np.mean(differences),
            np.median(differences),
            100 * np.mean(np.less_equal(differences, 20)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("corpus", "reference", "run"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, nargs="*", default=[6, 20, 60])
    parser.add_argument("--bootstrap", action="store_true", help="train on the long recording itself, with no model")
    parser.add_argument("--formats", action="store_true")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    utterances = read_corpus(options.corpus, CorpusSettings()).utterances
    truth = read_times(options.reference, CorpusSettings()).recordings

    with workplace(options.keep) as folder:
        header("recording", "mean_ms", "within_50ms", "seconds", "peak memory (MB)")
        scores = evaluate(options.reference, options.run)
        row("separate utterances", scores["mean_ms"], scores["within_50ms"], "", "")
        for minutes in options.minutes:
            corpus, out = folder / f"{minutes:g}", folder / f"{minutes:g}-out"
            expected = join(utterances, truth, minutes, corpus)
            cost = (
                segtrain("run", corpus, "-o", out)
                if options.bootstrap
                else segtrain("align", corpus, "--model", options.run, "-o", out)
            )
            errors = np.abs(edges(read_times(out, CorpusSettings()).recordings["long"]) - expected)
            errors = np.round(1000 * errors[~np.isnan(errors)], 3)
            row(
                f"{minutes:g} minutes",
                errors.mean(),
                100 * np.mean(errors <= 50),
                cost.seconds,
                round(cost.resident_mb),
            )
        if options.formats:
            compare_formats(utterances, options.run, folder)


if __name__ == "__main__":
    main()
