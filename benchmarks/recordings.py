"""How well an aligner copes with a corpus joined into one long recording, and with other audio formats.

    python -m benchmarks.recordings CORPUS REFERENCE.ctm RUN [--minutes 6 20 60] [--bootstrap] [--formats]

The corpus is 16 kHz mono, and each recording is one utterance.
"""

import argparse
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from benchmarks.common import evaluate, header, row, segtrain, workplace
from segtrain import load_model
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.alignments.times import read_times
from segtrain.storage.corpora import read_corpus

RATE = 16_000
SAMPLED_UTTERANCES = 60


class Saved(NamedTuple):
    samples: np.ndarray
    rate: int = RATE
    added_seconds: float = 0
    """Before the speech."""


FORMATS = {
    "8 kHz.wav": lambda samples: Saved(soxr.resample(samples, RATE, 8_000), 8_000),
    "22.05 kHz.wav": lambda samples: Saved(soxr.resample(samples, RATE, 22_050), 22_050),
    "48 kHz.wav": lambda samples: Saved(soxr.resample(samples, RATE, 48_000), 48_000),
    "stereo.wav": lambda samples: Saved(np.column_stack([samples, samples])),
    "MP3.mp3": Saved,
    "a quarter of the level.wav": lambda samples: Saved(samples / 4),
    "3 s of digital silence on both sides.wav": lambda samples: Saved(np.pad(samples, 3 * RATE), added_seconds=3),
}


def edges(words: list[Span]) -> np.ndarray:
    return np.array([(word.start, word.end) for word in words])


def join(utterances: list[Utterance], truth: dict[str, list[Span]], minutes: float, folder: Path) -> np.ndarray:
    """Writes the recording and its transcript. Returns the true edges, with NaN where the reference has none."""
    folder.mkdir()
    texts = []
    times = []
    with soundfile.SoundFile(folder / "long.flac", "w", RATE, 1) as file:
        for utterance in itertools.cycle(utterances):
            offset = file.frames / RATE
            if offset >= 60 * minutes:
                break
            words = truth.get(utterance.id, [])
            if len(words) == len(utterance.tokens):
                times.append(edges(words) + offset)
            else:
                times.append(np.full((len(utterance.tokens), 2), np.nan))
            texts.append(utterance.text)
            samples, _ = soundfile.read(utterance.audio)
            file.write(samples)
    (folder / "long.txt").write_text("\n".join(texts), encoding="utf-8")
    return np.vstack(times)


def compare_formats(utterances: list[Utterance], run: Path, folder: Path) -> None:
    model = load_model(run)
    step = max(1, len(utterances) // SAMPLED_UTTERANCES)
    header("saved as", "mean difference (ms)", "median utterance", "utterances within 20 ms (%)")
    for name, change in FORMATS.items():
        path = folder / name
        differences_ms = []
        for utterance in utterances[::step]:
            samples, _ = soundfile.read(utterance.audio)
            saved = change(samples)
            soundfile.write(path, saved.samples.clip(-1, 1), saved.rate)
            found = edges(model.align(path, utterance.text).words) - saved.added_seconds
            expected = edges(model.align(utterance.audio, utterance.text).words)
            differences_ms.append(1000 * np.abs(found - expected).mean())
        percent_close = 100 * np.mean(np.less_equal(differences_ms, 20))
        row(path.stem, np.mean(differences_ms), np.median(differences_ms), percent_close)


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
            corpus = folder / f"{minutes:g}"
            output = folder / f"{minutes:g}-out"
            expected = join(utterances, truth, minutes, corpus)
            if options.bootstrap:
                cost = segtrain("run", corpus, "-o", output)
            else:
                cost = segtrain("align", corpus, "--model", options.run, "-o", output)
            found = edges(read_times(output, CorpusSettings()).recordings["long"])
            errors_ms = np.round(1000 * np.abs(found - expected)[~np.isnan(expected)], 3)
            percent_close = 100 * np.mean(errors_ms <= 50)
            row(f"{minutes:g} minutes", errors_ms.mean(), percent_close, cost.seconds, round(cost.resident_mb))
        if options.formats:
            compare_formats(utterances, options.run, folder)


if __name__ == "__main__":
    main()
