"""How well an aligner copes with a corpus joined into one long recording, and with other audio formats.

    python -m benchmarks.recordings CORPUS REFERENCE.ctm RUN [--minutes 6 20 60] [--formats]

The corpus is 16 kHz mono, and each recording is one utterance.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from benchmarks.common import evaluate, header, row, segtrain, workplace
from benchmarks.joining import NAME, RATE, Source, edges, errors_ms, plainly_joined
from segtrain import load_model
from segtrain.alignments.word_times import read_times
from segtrain.base.records import Utterance
from segtrain.base.settings import CorpusSettings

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
    parser.add_argument("--formats", action="store_true")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    source = Source.of(options.corpus, options.reference)

    with workplace(options.keep) as folder:
        header("recording", "mean_ms", "within_50ms", "seconds", "peak memory (MB)")
        scores = evaluate(options.reference, options.run)
        row("separate utterances", scores["mean_ms"], scores["within_50ms"], "", "")
        for minutes in options.minutes:
            corpus = folder / f"{minutes:g}"
            output = folder / f"{minutes:g}-out"
            recording = plainly_joined(source, source.lasting(minutes))
            recording.write(corpus)
            cost = segtrain("align", corpus, "--model", options.run, "-o", output)
            errors = errors_ms(edges(read_times(output, CorpusSettings()).recordings[NAME]), recording.true_edges)
            percent_close = 100 * np.mean(errors <= 50)
            row(f"{minutes:g} minutes", errors.mean(), percent_close, cost.seconds, round(cost.resident_mb))
        if options.formats:
            compare_formats(source.utterances, options.run, folder)


if __name__ == "__main__":
    main()
