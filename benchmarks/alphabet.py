"""Time, memory and boundary error of training on a large alphabet, against a small one on the same speech.

python -m benchmarks.alphabet [--letters 30 3000] [--shapes short long sparse] [options for segtrain train]

Each of the demo's letters is split at random into variants, which are written as CJK characters. It exits with 1 if a
larger alphabet takes more than twice the memory or three times the time of the first.
"""

import argparse
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import evaluate, header, row, segtrain, workplace
from segtrain.annotation.line_formats import parse_ctm
from segtrain.base.arrays import Floats
from segtrain.base.records import Span

_DATA = Path(__file__).parent.parent / "data"
_RATE = 16_000
_FIRST_CHARACTER = 0x17000  # Tangut, which is not romanised.
_LONG_COUNT = 12
_LONG_SECONDS = 59
_MOST_MEMORY_RATIO = 2
_MOST_TIME_RATIO = 3


@dataclass
class Recording:
    samples: Floats
    words: list[Span]


def short_recordings() -> Iterator[Recording]:
    """The demo's utterances, without their punctuation."""
    reference = parse_ctm((_DATA / "reference.ctm").read_text(encoding="utf-8"), "")
    for name, words in reference.items():
        samples, _ = soundfile.read(_DATA / "corpus" / f"{name}.ogg")
        yield Recording(samples, [_relabelled(word, filter(str.isalpha, word.label.lower())) for word in words])


def long_recordings() -> Iterator[Recording]:
    """The same end to end, round and round. Silence fills the rest of each."""
    parts = itertools.cycle(short_recordings())
    part = next(parts)
    for _ in range(_LONG_COUNT):
        recording = Recording(np.zeros(_LONG_SECONDS * _RATE), [])
        filled = 0
        while filled + len(part.samples) <= len(recording.samples):
            recording.samples[filled : filled + len(part.samples)] = part.samples
            shift = filled / _RATE
            recording.words += [Span(word.label, word.start + shift, word.end + shift) for word in part.words]
            filled += len(part.samples)
            part = next(parts)
        yield recording


def sparse_recordings() -> Iterator[Recording]:
    """The long ones with every other letter, as in a script whose characters are syllables."""
    for recording in long_recordings():
        yield replace(recording, words=[_relabelled(word, iter(word.label[::2])) for word in recording.words])


SHAPES = {"short": short_recordings, "long": long_recordings, "sparse": sparse_recordings}


def _relabelled(word: Span, letters: Iterator[str]) -> Span:
    return Span("".join(letters), word.start, word.end)


def respelt(text: str, letter_count: int) -> list[str]:
    """With exactly that many different letters. A common letter gets more variants than a rare one."""
    places = defaultdict(list)
    for place in np.random.default_rng(0).permutation(len(text)):
        places[text[place]].append(place)
    if not len(places) <= letter_count <= len(text):
        sys.exit(f"--letters must lie between {len(places)} and {len(text)}")
    variant_counts = dict.fromkeys(places, 1)
    for _ in range(letter_count - len(places)):
        commonest = max(places, key=lambda letter: len(places[letter]) / (variant_counts[letter] + 1))
        variant_counts[commonest] += 1

    characters = map(chr, itertools.count(_FIRST_CHARACTER))
    letters = list(text)
    for letter, own_places in places.items():
        variants = itertools.islice(characters, variant_counts[letter])
        for place, variant in zip(own_places, itertools.cycle(variants)):
            letters[place] = variant
    return letters


def write_corpus(recordings: list[Recording], letter_count: int, folder: Path) -> None:
    """`folder/corpus`, and its true word times in `folder/reference.ctm`."""
    text = "".join(word.label for recording in recordings for word in recording.words)
    letters = iter(respelt(text, letter_count))
    corpus = folder / "corpus"
    corpus.mkdir(parents=True)
    lines = []
    for number, recording in enumerate(recordings):
        words = [_relabelled(word, itertools.islice(letters, len(word.label))) for word in recording.words]
        soundfile.write(corpus / f"{number}.wav", recording.samples, _RATE)
        (corpus / f"{number}.lab").write_text(" ".join(word.label for word in words), encoding="utf-8")
        lines += [f"{number} 1 {word.start:.3f} {word.end - word.start:.3f} {word.label}\n" for word in words]
    (folder / "reference.ctm").write_text("".join(lines), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--letters", type=int, nargs="+", default=[30, 3_000])
    parser.add_argument("--shapes", choices=SHAPES, nargs="+", default=list(SHAPES))
    options, train_options = parser.parse_known_args()

    header("shape", "letters", "seconds", "peak memory (MB)", "time ratio", "memory ratio", "mean error (ms)")
    is_within_limits = True
    for shape in options.shapes:
        recordings = list(SHAPES[shape]())
        baseline = None
        for letter_count in options.letters:
            with workplace(None) as folder:
                write_corpus(recordings, letter_count, folder)
                segtrain("prep", folder / "corpus", "-o", folder / "dataset")
                cost = segtrain("train", folder / "dataset", "-o", folder / "run", *train_options)
                error = evaluate(folder / "reference.ctm", folder / "run" / "aligned")["mean_ms"]
            baseline = baseline or cost
            time_ratio = cost.seconds / baseline.seconds
            memory_ratio = cost.resident_mb / baseline.resident_mb
            ratios = f"{time_ratio:.2f}", f"{memory_ratio:.2f}"
            row(shape, letter_count, cost.seconds, round(cost.resident_mb), *ratios, error)
            is_within_limits &= time_ratio <= _MOST_TIME_RATIO and memory_ratio <= _MOST_MEMORY_RATIO
    if not is_within_limits:
        sys.exit(f"over {_MOST_TIME_RATIO} times the time or {_MOST_MEMORY_RATIO} times the memory")


if __name__ == "__main__":
    main()
