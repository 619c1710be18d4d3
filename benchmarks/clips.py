"""Joins a corpus into one recording with a faulty, hard-wrapped text, and scores the training set that is cut from it.

    python -m benchmarks.clips FOLDER [--seeds 0 1 2] [--width 72] [--pause 0] [--load] [options for segtrain align]

Each utterance becomes a sentence, and every fifth gets a word that is not said. Seed 0 keeps the corpus's order, and
other seeds shuffle it. A sentence is whole if one clip has its text alone, and the middles of its words alone. A faulty
one is out if a clip has the middle of any of its words. A clip cuts into a word if it starts or ends inside one of the
reference's words, with no tolerance. `deepest_ms` is how far inside, from the word's nearer edge.

--load also opens the sets with `datasets`, with lhotse and with `segtrain prep`, and compares what they read.
"""

import csv
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.common import argument_parser, header, row, segtrain, workplace
from benchmarks.corpus import Utterance, Word, read_utterances

FAULTY_ONE_IN = 5
SHORTEST_STRANGER = 3  # In letters.
KINDS = ("audiofolder", "nemo", "ljspeech")
FIGURES = ("good_whole_%", "good_in_a_clip_%", "faulty_out_%", "clips", "cut_into_a_word", "by_over_20ms", "deepest_ms")


class Sentence(NamedTuple):
    text: str
    words: list[Word]
    """Those that are said, on the clock of the joined recording."""
    is_faulty: bool


class Clip(NamedTuple):
    text: str
    said: str
    speaker: str
    start: float
    end: float


def write_book(utterances: list[Utterance], folder: Path, seed: int, width: int, pause: float) -> list[Sentence]:
    """Writes `book.flac` and `book.txt`. `pause` is the silence that is added between two sentences."""
    random = np.random.default_rng(seed)
    timed = [one for one in utterances if len(one.words) == len(one.text.split())]
    vocabulary = [token for one in timed for token in one.text.split() if len(token) >= SHORTEST_STRANGER]
    rate = soundfile.info(timed[0].audio).samplerate
    sentences = []
    folder.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(folder / "book.flac", "w", rate, 1) as book:
        for number, place in enumerate(random.permutation(len(timed)) if seed else range(len(timed)), 1):
            utterance = timed[place]
            shift = book.frames / rate
            book.write(np.r_[soundfile.read(utterance.audio)[0], np.zeros(round(pause * rate))])
            tokens = utterance.text.split()
            is_faulty = number % FAULTY_ONE_IN == 0
            if is_faulty:
                stranger = random.choice([token for token in vocabulary if token not in tokens])
                tokens.insert(random.integers(len(tokens) + 1), str(stranger))
            text = " ".join(tokens)
            words = [Word(word.label, word.start + shift, word.end + shift) for word in utterance.words]
            sentences.append(Sentence(f"{text[0].upper()}{text[1:]}.", words, is_faulty))
    running_text = " ".join(sentence.text for sentence in sentences)
    wrapped = textwrap.fill(running_text, width, break_long_words=False, break_on_hyphens=False)
    (folder / "book.txt").write_text(wrapped + "\n", encoding="utf-8")
    return sentences


def read_clips(sets: Path) -> list[Clip]:
    with (sets / "audiofolder/metadata.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [
        Clip(one["text"], one["normalized_text"], one["speaker"], float(one["start"]), float(one["end"]))
        for one in rows
    ]


def scores(sentences: list[Sentence], clips: list[Clip]) -> tuple[float, float, float, int, int, int, float]:
    """The values of `FIGURES`. A good sentence is also `in_a_clip` if it shares one with its neighbour."""
    starts, ends = np.array([(word.start, word.end) for one in sentences for word in one.words]).T
    owners = np.array([number for number, one in enumerate(sentences) for _ in one.words])
    middles = (starts + ends) / 2
    whole, included, touched, depths = set(), set(), set(), []
    for clip in clips:
        heard = owners[(clip.start < middles) & (middles < clip.end)].tolist()
        for number in set(heard):
            touched.add(number)
            if heard.count(number) == len(sentences[number].words) and sentences[number].text in clip.text:
                included.add(number)
                if len(set(heard)) == 1 and sentences[number].text == clip.text:
                    whole.add(number)
        depths.append(max(np.minimum(cut - starts, ends - cut).max() for cut in (clip.start, clip.end)))
    faulty = {number for number, one in enumerate(sentences) if one.is_faulty}
    good_count = len(sentences) - len(faulty)
    return (
        100 * len(whole - faulty) / good_count,
        100 * len(included - faulty) / good_count,
        100 * len(touched & faulty) / len(faulty),
        len(clips),
        sum(round(depth, 6) > 0 for depth in depths),
        sum(depth > 0.02 for depth in depths),
        1000 * float(max([0, *depths])),
    )


def check_loading(sets: Path, clips: list[Clip]) -> None:
    """Exits unless each set's own tool, and `segtrain prep`, reads the clips as they were written."""
    import datasets
    from lhotse.recipes import prepare_ljspeech

    from segtrain import load_dataset

    def require(reader: str, found: list[tuple], wanted: list[tuple]) -> None:
        if sorted(found) != sorted(wanted):
            sys.exit(f"{reader} does not read what was written")
        print(f"{reader}: {len(found)} clips, as written")

    # Streamed as Arrow tables, so that it needs neither torchcodec nor FFmpeg's libraries.
    splits = datasets.load_dataset("audiofolder", data_dir=str(sets / "audiofolder"), streaming=True)
    found = [
        (name, one["text"], round(soundfile.info(one["audio"]["path"]).duration, 3))
        for name, split in splits.items()
        for table in split.with_format("arrow")
        for one in table.to_pylist()
    ]
    require("datasets", found, [("train", one.text, round(one.end - one.start, 3)) for one in clips])

    supervisions = prepare_ljspeech(sets / "ljspeech")["supervisions"]
    found = [(one.text, one.custom["normalized_text"], round(one.duration, 3)) for one in supervisions]
    require("lhotse", found, [(one.text, one.said, round(one.end - one.start, 3)) for one in clips])

    for kind in KINDS:
        segtrain("prep", sets / kind, "-o", sets / f"from-{kind}", "--strict")
        found = [(one["text"], one["speaker"]) for one in load_dataset(sets / f"from-{kind}")]
        wanted = [(one.said if kind == "ljspeech" else one.text, one.speaker) for one in clips]
        require(f"segtrain prep, {kind}", found, wanted)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="for the order and the faults")
    parser.add_argument("--width", type=int, default=72, help="of the text's lines")
    parser.add_argument("--pause", type=float, default=0, help="seconds of silence to add after each sentence")
    parser.add_argument("--load", action="store_true", help="also open the sets in their own tools")
    parser.add_argument("--work", type=Path, help="keep the files here, and use the alignments that are there")
    options, other_options = parser.parse_known_args()
    utterances = read_utterances(options.folder)
    header("seed", *FIGURES)
    with workplace(options.work) as work:
        for seed in options.seeds:
            book, aligned, sets = (work / str(seed) / name for name in ("book", "aligned", "sets"))
            sentences = write_book(utterances, book, seed, options.width, options.pause)
            if not aligned.exists():
                segtrain("align", book, "-o", aligned, *other_options)
            segtrain("export", aligned, *(f"--to={kind}" for kind in KINDS), "-o", sets)
            row(seed, *scores(sentences, read_clips(sets)))
            if options.load:
                check_loading(sets, read_clips(sets))


if __name__ == "__main__":
    main()
