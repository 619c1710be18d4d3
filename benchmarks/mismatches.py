"""Makes a corpus's transcripts less than verbatim, and scores the word times and the mismatches that are found.

    python -m benchmarks.mismatches FOLDER [--align] [--seeds 0 1 2] [options for segtrain run or align]

Four utterances in five get one fault: one or two words are left out of the text, or replaced by a word from elsewhere,
or said twice; or such a word is added. Words that are said twice are not scored, since either saying is right.
"""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.common import argument_parser, header, row, segtrain, workplace
from benchmarks.corpus import Utterance, Word, read_ctm, read_utterances

FAULTS = ("none", "left out", "replaced", "said twice", "added")
FEWEST_WORDS = 5  # A shorter utterance gets no fault.


class Loosened(NamedTuple):
    utterance: Utterance
    """Its words are those of the new text. One without a single true place has NaN for its times."""
    unsaid: int | None = None
    """The word's number, from 1."""
    unwritten: tuple[float, float] | None = None


def loosened(utterance: Utterance, stranger: str, audio: Path, random: np.random.Generator) -> Loosened:
    """Gives an utterance a random fault, and writes it to that audio file and a transcript beside it."""
    samples, rate = soundfile.read(utterance.audio)
    words = [word._replace(label=token) for word, token in zip(utterance.words, utterance.text.split())]
    fault = random.choice(FAULTS) if len(words) >= FEWEST_WORDS else "none"
    first = int(random.integers(max(1, len(words) - 1)))
    stop = min(len(words), first + int(random.integers(1, 3)))
    start, end = words[first].start, words[stop - 1].end
    unsaid = unwritten = None
    if fault == "left out":
        words[first:stop], unwritten = [], (start, end)
    elif fault == "replaced":
        words[first:stop], unsaid, unwritten = [Word(stranger, np.nan, np.nan)], first + 1, (start, end)
    elif fault == "added":
        words[stop:stop], unsaid = [Word(stranger, np.nan, np.nan)], stop + 1
    elif fault == "said twice":
        samples, shift = np.r_[samples[: round(end * rate)], samples[round(start * rate) :]], end - start
        words[first:stop] = [Word(word.label, np.nan, np.nan) for word in words[first:stop]]
        words[stop:] = [Word(word.label, word.start + shift, word.end + shift) for word in words[stop:]]
        unwritten = start, end + shift
    text = " ".join(word.label for word in words)
    soundfile.write(audio, samples, rate)
    audio.with_suffix(".lab").write_text(text, encoding="utf-8")
    return Loosened(Utterance(audio.stem, audio, text, words), unsaid, unwritten)


def write_loosened(utterances: list[Utterance], folder: Path, seed: int = 0) -> list[Loosened]:
    random = np.random.default_rng(seed)
    timed = [one for one in utterances if len(one.words) == len(one.text.split())]
    vocabulary = [token for one in timed for token in one.text.split()]
    folder.mkdir(parents=True)
    results = []
    for number, utterance in enumerate(timed):
        stranger = random.choice([token for token in vocabulary if token not in utterance.text])
        results.append(loosened(utterance, str(stranger), folder / f"{number:04}.flac", random))
    return results


def f1(right: int, found: int, wanted: int) -> float:
    return 200 * right / max(1, found + wanted)


def scores(truths: list[Loosened], alignment: Path) -> tuple[float, float, float]:
    """The mean error in ms, and the F1 for unsaid words and for unwritten speech."""
    timed = read_ctm(alignment / "words.ctm")
    errors = [
        (abs(true.start - found.start), abs(true.end - found.end))
        for truth in truths
        for true, found in zip(truth.utterance.words, timed[truth.utterance.id], strict=True)
    ]
    unsaid, unwritten = defaultdict(list), defaultdict(list)
    with (alignment / "mismatches.csv").open(encoding="utf-8-sig", newline="") as file:
        for found in csv.DictReader(file):
            if found["kind"] == "unsaid":
                unsaid[found["recording"]].append(int(found["word_number"]))
            else:
                unwritten[found["recording"]].append((float(found["start"]), float(found["end"])))
    met_words = [truth.unsaid in unsaid[truth.utterance.id] for truth in truths if truth.unsaid]
    met_speech = [
        any(start < truth.unwritten[1] and truth.unwritten[0] < end for start, end in unwritten[truth.utterance.id])
        for truth in truths
        if truth.unwritten
    ]
    return (
        1000 * float(np.nanmean(errors)),
        f1(sum(met_words), sum(map(len, unsaid.values())), len(met_words)),
        f1(sum(met_speech), sum(map(len, unwritten.values())), len(met_speech)),
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--align", action="store_true", help="use the built-in model as it is")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="for the faults")
    options, other_options = parser.parse_known_args()
    header("seed", "mean_ms", "F1 for unsaid words", "F1 for unwritten speech")
    for seed in options.seeds:
        with workplace() as folder:
            truths = write_loosened(read_utterances(options.folder), folder / "corpus", seed)
            segtrain("align" if options.align else "run", folder / "corpus", "-o", folder / "out", *other_options)
            row(seed, *scores(truths, folder / ("out" if options.align else "out/run/aligned")))


if __name__ == "__main__":
    main()
