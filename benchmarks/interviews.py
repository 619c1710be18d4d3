"""Joins a corpus into one long recording, and scores the word times of `segtrain run` or `align` on it.

    python -m benchmarks.interviews FOLDER [--cases interview gaps] [--align] [options for that command]

The corpus must be 16 kHz mono.
"""

import csv
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import argument_parser, header, row, segtrain, workplace
from benchmarks.corpus import Utterance, lasting, read_ctm, read_utterances

RATE = 16_000
NAME = "long"
HEADER = ["Interview 7, second sitting", "Date: 3 May 2019", "Place: the kitchen", "Transcriber: unknown", ""]
COMMENTS = ("[door slams]", "[a long breath]", "[paper rustles]")
PAUSE_SECONDS = 45
ROOM_LEVEL = 0.002
GAP_PLACES = (0.25, 0.7)  # As shares of the utterances.
FOUND_WITHIN_SECONDS = 3


class Recording:
    """A long recording that is being put together, with its transcript and its true times."""

    def __init__(self) -> None:
        self.sounds: list[np.ndarray] = []
        self.seconds = 0.0
        self.lines: list[str] = []
        self.word_edges: list[tuple[float, float]] = []  # NaN where the reference has no times.
        self.gaps: list[tuple[float, float]] = []

    def add_sound(self, samples: np.ndarray) -> None:
        self.sounds.append((samples.clip(-1, 0.9999) * 2**15).astype(np.int16))
        self.seconds += len(samples) / RATE

    def add_line(self, utterance: Utterance, typed: str) -> None:
        word_count = len(utterance.text.split())
        if len(utterance.words) == word_count:
            self.word_edges += [(self.seconds + word.start, self.seconds + word.end) for word in utterance.words]
        else:
            self.word_edges += [(np.nan, np.nan)] * word_count
        self.lines.append(typed)
        self.add_sound(soundfile.read(utterance.audio)[0])

    def add_gap(self, utterances: list[Utterance]) -> None:
        """Adds speech that the transcript lacks."""
        start = self.seconds
        for utterance in utterances:
            self.add_sound(soundfile.read(utterance.audio)[0])
        self.gaps.append((start, self.seconds))

    def write(self, folder: Path) -> Path:
        folder.mkdir()
        soundfile.write(folder / f"{NAME}.flac", np.concatenate(self.sounds), RATE)
        (folder / f"{NAME}.txt").write_text("\n".join(self.lines) + "\n", encoding="utf-8")
        return folder


def interview(utterances: list[Utterance]) -> Recording:
    """A transcript with a header, two labelled speakers and comments. The audio has one long pause."""
    recording = Recording()
    recording.lines += HEADER
    half = len(utterances) // 2
    turns = [utterance for pair in zip(utterances[:half], utterances[half:]) for utterance in pair]
    for number, utterance in enumerate(turns + utterances[2 * half :]):
        label = "Speaker 1:" if number % 2 else "INT:"
        comment = COMMENTS[number % len(COMMENTS)] if number % 8 == 5 else ""
        recording.add_line(utterance, f"{label} {utterance.text} {comment}".strip())
        if number == half:
            recording.lines.append("[long pause]")
            recording.add_sound(np.random.default_rng(0).normal(0, ROOM_LEVEL, PAUSE_SECONDS * RATE))
    return recording


def with_gaps(utterances: list[Utterance]) -> Recording:
    """A plain transcript that lacks a minute of the speech in two places."""
    recording = Recording()
    gap_starts = [utterances[int(share * len(utterances))] for share in GAP_PLACES]
    remaining = list(utterances)
    while remaining:
        if remaining[0] in gap_starts:
            gap = lasting(1, remaining)
            recording.add_gap(gap)
            del remaining[: len(gap)]
        else:
            utterance = remaining.pop(0)
            recording.add_line(utterance, utterance.text)
    return recording


CASES = {"interview": interview, "gaps": with_gaps}


def errors_ms(recording: Recording, alignment: Path) -> np.ndarray:
    """The error at each word edge that the reference times."""
    words = read_ctm(alignment / "words.ctm")[NAME]
    found = np.array([(word.start, word.end) for word in words if not word.label.startswith("[")])
    errors = np.round(1000 * np.abs(found - recording.word_edges), 3)
    return errors[~np.isnan(errors)]


def count_found_gaps(recording: Recording, alignment: Path) -> int:
    """How many of the gaps are listed as untranscribed stretches."""
    with (alignment / "utterances.csv").open(encoding="utf-8", newline="") as file:
        rows = [listed for listed in csv.DictReader(file) if "untranscribed" in listed["id"]]
    stretches = [(float(listed["start"]), float(listed["end"])) for listed in rows]
    return sum(
        any(np.allclose(gap, stretch, rtol=0, atol=FOUND_WITHIN_SECONDS) for stretch in stretches)
        for gap in recording.gaps
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--align", action="store_true", help="use align with the built-in model, and train nothing")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    options, command_options = parser.parse_known_args()
    command = "align" if options.align else "run"
    utterances = read_utterances(options.folder)

    with workplace(options.keep) as folder:
        header("case", "mean_ms", "within_50ms", "gaps found")
        for case in options.cases:
            recording = CASES[case](utterances)
            segtrain(command, recording.write(folder / f"{case}-corpus"), "-o", folder / case, *command_options)
            alignment = folder / case if options.align else folder / case / "run/aligned"
            errors = errors_ms(recording, alignment)
            gaps = f"{count_found_gaps(recording, alignment)} of {len(recording.gaps)}"
            row(case, errors.mean(), 100 * np.mean(errors <= 50), gaps)


if __name__ == "__main__":
    main()
