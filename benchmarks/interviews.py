"""`segtrain run`, from nothing, on a corpus joined into one recording with a transcript as people type it.

    python -m benchmarks.interviews CORPUS REFERENCE.ctm [--cases separate joined ...] [--keep FOLDER] [OPTIONS]

Further options go to `segtrain run`.
"""

import argparse
import csv
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import Cost, evaluate, header, row, segtrain, workplace
from benchmarks.joining import NAME, RATE, Joined, Source, edges, errors_ms, plainly_joined
from segtrain.alignments.word_times import read_times
from segtrain.base.settings import CorpusSettings

HEADER = ["Interview 7, second sitting", "Date: 3 May 2019", "Place: the kitchen", "Transcriber: unknown", ""]
COMMENTS = ("[door slams]", "[a long breath]", "[paper rustles]")
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абчдефгхийклмнопқрстувўҳыз")
NAMED_WITHIN_SECONDS = 3
ROOM_LEVEL = 0.002
NOTE_SECONDS = 0.3


def joined(source: Source) -> Joined:
    return plainly_joined(source, source.utterances)


def one_line(source: Source) -> Joined:
    recording = joined(source)
    recording.lines = [" ".join(recording.lines)]
    return recording


def cyrillic(source: Source) -> Joined:
    recording = joined(source)
    recording.lines = [unicodedata.normalize("NFD", line.lower()).translate(CYRILLIC) for line in recording.lines]
    return recording


def interview(source: Source) -> Joined:
    """With a header, two labelled speakers, comments and a pause of 45 s."""
    recording = Joined(source, lines=list(HEADER))
    half = len(source.utterances) // 2
    turns = [one for pair in zip(source.utterances[:half], source.utterances[half:]) for one in pair]
    for number, utterance in enumerate([*turns, *source.utterances[2 * half :]]):
        label = "Speaker 1:" if number % 2 else "INT:"
        comment = COMMENTS[number % len(COMMENTS)] if number % 8 == 5 else ""
        recording.add(utterance, f"{label} {utterance.text} {comment}".strip())
        if number == half:
            recording.lines.append("[long pause]")
            recording.add_sound(hiss(45, ROOM_LEVEL))
    return recording


def with_gaps(source: Source, gap_minutes: dict[float, float]) -> Joined:
    """From each of these shares of the utterances on, that many minutes have no text."""
    recording = Joined(source)
    remaining = list(source.utterances)
    gap_starts = {remaining[int(share * len(remaining))]: minutes for share, minutes in gap_minutes.items()}
    while remaining:
        if remaining[0] in gap_starts:
            gap = Source(remaining, {}).lasting(gap_starts[remaining[0]])
            recording.add_untranscribed(gap)
            del remaining[: len(gap)]
        else:
            recording.add(remaining.pop(0))
    return recording


def disturbed(source: Source) -> Joined:
    """Three minutes each of untranscribed talk, music and loud hiss, and a minute of text that is never said."""
    recording = Joined(source)
    talk = source.lasting(3)
    recording.add_untranscribed(talk)
    rest = source.utterances[len(talk) :]
    quarter = len(rest) // 4
    unsaid = Source(rest[3 * quarter :], {}).lasting(1)
    for number, utterance in enumerate(rest):
        if number == quarter:
            recording.add_sound(music(180))
        if number == 2 * quarter:
            recording.add_sound(hiss(180, 0.05))
        if utterance in unsaid:
            recording.add_unsaid(utterance)
        else:
            recording.add(utterance)
    return recording


def hiss(seconds: float, level: float) -> np.ndarray:
    return np.random.default_rng(0).normal(0, level, int(seconds * RATE))


def music(seconds: float) -> np.ndarray:
    """Plucked chords."""
    random = np.random.default_rng(0)
    time = np.arange(int(NOTE_SECONDS * RATE)) / RATE
    chords = []
    for _ in range(int(seconds / NOTE_SECONDS)):
        pitches = 110 * 2 ** (random.integers(0, 30, size=3) / 12)
        partials = [np.sin(2 * np.pi * pitch * rank * time) / rank for pitch in pitches for rank in range(1, 9)]
        chords.append(0.06 * np.sum(partials, axis=0) * np.exp(-8 * time))
    return np.concatenate(chords) + hiss(len(chords) * NOTE_SECONDS + 1, ROOM_LEVEL)[: len(chords) * len(time)]


CASES: dict[str, Callable[[Source], Joined]] = {
    "joined": joined,
    "one-line": one_line,
    "cyrillic": cyrillic,
    "interview": interview,
    "gaps": lambda source: with_gaps(source, {0.25: 1, 0.7: 1}),
    "disturbed": disturbed,
    "2-minutes": lambda source: plainly_joined(source, source.lasting(2)),
    "3-hours": lambda source: plainly_joined(source, source.lasting(180)),
}


def spoken_edges(output: Path) -> np.ndarray:
    words = read_times(output, CorpusSettings()).recordings[NAME]
    return edges([word for word in words if not word.label.startswith("[")])


def verdicts(output: Path, untranscribed: list[tuple[float, float]]) -> tuple[str, str]:
    """How many of the lines are doubtful, and how many of the gaps have a row."""
    with (output / "run/aligned/utterances.csv").open(encoding="utf-8") as file:
        rows = [one for one in csv.DictReader(file) if one["id"] != NAME]
    lines = [one for one in rows if "untranscribed" not in one["id"]]
    stretches = [(float(one["start"]), float(one["end"])) for one in rows if "untranscribed" in one["id"]]
    named = [gap for gap in untranscribed if any(np.allclose(gap, one, 0, NAMED_WITHIN_SECONDS) for one in stretches)]
    doubtful = sum(one["status"] != "ok" for one in lines)
    return f"{doubtful} of {len(lines)}", f"{len(named)} of {len(untranscribed)}, {len(stretches) - len(named)} others"


def costs(cost: Cost) -> tuple[int, int]:
    return round(cost.seconds), round(cost.resident_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--cases", nargs="+", choices=["separate", *CASES], default=["separate", *CASES])
    parser.add_argument("--keep", type=Path)
    options, passed_on = parser.parse_known_args()
    source = Source.of(options.corpus, options.reference)

    with workplace(options.keep) as folder:
        header("case", "mean (ms)", "within 50 ms", "doubtful lines", "gaps named", "seconds", "peak memory (MB)")
        for case in options.cases:
            output = folder / f"{case}-out"
            if case == "separate":
                cost = segtrain("run", options.corpus, "-o", output, "--overwrite", *passed_on)
                scores = evaluate(options.reference, output)
                row(case, scores["mean_ms"], scores["within_50ms"], verdicts(output, [])[0], "", *costs(cost))
                continue
            recording = CASES[case](source)
            recording.write(folder / case)
            cost = segtrain("run", folder / case, "-o", output, "--overwrite", *passed_on)
            errors = errors_ms(spoken_edges(output), recording.true_edges)
            percent_close = 100 * np.mean(errors <= 50)
            row(case, errors.mean(), percent_close, *verdicts(output, recording.untranscribed), *costs(cost))


if __name__ == "__main__":
    main()
