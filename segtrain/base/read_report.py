"""The report on how a corpus was read, which stays a few lines long however many files the corpus has."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Protocol

from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.progress import Progress, tell_lines

TRANSCRIPTS = "transcripts from"
SPEAKERS = "speakers from"
LABELS = "speakers' labels (corpus.speakers lists them, or [] none)"
NO_EFFECT = "no effect"
UNUSED = "files not used"

_MOST_NAMES = 8
_LONGEST_NAME = 80
_NAMED_GUESSES = 10

_Names = dict[str, None]
"""A set that keeps its order."""


def listed(names: Collection[str]) -> str:
    """Lists the first few names on one line, and shortens long ones."""
    return first_few(list(map(_shortened, names)), _MOST_NAMES)


def _shortened(name: str) -> str:
    one_line = " ".join(name.split())
    if len(one_line) <= _LONGEST_NAME:
        return one_line
    half = _LONGEST_NAME // 2
    return f"{one_line[:half]}...{one_line[-half:]}"


class ReadReport:
    """Collects what the readers of a corpus used, left out and guessed, to tell the user afterwards."""

    def __init__(self) -> None:
        self.used_files: set[str] = set()
        """Those that were read or skipped, by their names in the listing."""
        self.found_tiers: set[str] = set()
        """The names given with --tier that some file has."""
        self.why_no_transcript: dict[str, str] = {}
        """By recording: the cause and the remedy, where a reader knows more than that there is none."""
        self._notes: dict[str, _Names] = defaultdict(dict)
        self._guesses: dict[tuple[str, str], tuple[_Names, _Names]] = {}
        """By cause and remedy: the files, and the names in them."""

    def note(self, topic: str, *names: str) -> None:
        """Lists names under a topic, such as the files that were not used."""
        for name in names:
            self._notes[topic][name] = None

    def has_noted(self, topic: str, name: str) -> bool:
        return name in self._notes.get(topic, {})

    def guess(self, path: Path, cause: str, remedy: str, names: Iterable[str] = ()) -> None:
        """Records a guess that may have dropped speech. Guesses with the same cause and remedy share a line."""
        files, known_names = self._guesses.setdefault((cause, remedy), ({}, {}))
        files[str(path)] = None
        known_names.update(dict.fromkeys(names))

    def note_missing_tiers(self, chosen: Iterable[str]) -> None:
        for name in chosen:
            if name not in self.found_tiers:
                self.note(NO_EFFECT, f"--tier {name} (no such tier has text)")

    def reading(self, heading: str) -> list[str]:
        """The report's lines: where transcripts and speakers came from, and then any other notes."""
        sources = [f"{topic} {listed(self._notes[topic])}" for topic in (TRANSCRIPTS, SPEAKERS) if topic in self._notes]
        lines = ["; ".join([heading, *sources])]
        if others := [topic for topic in self._notes if topic not in (TRANSCRIPTS, SPEAKERS)]:
            lines.append("; ".join(f"{topic}: {listed(self._notes[topic])}" for topic in others))
        return lines

    def guesses(self) -> list[str]:
        """A warning for each kind of guess."""
        lines = []
        for (cause, remedy), (files, names) in self._guesses.items():
            place = first_few(list(files), most=1)
            details = f" ({listed(names)})" if names else ""
            lines.append(f"{place}: {cause}{details}; {remedy}")
        return lines


class HowRead(Protocol):
    """A corpus, or the manifest of a dataset that was made from one."""

    reading: list[str]
    guesses: list[str]


def tell_how_read(path: Path | str, report: HowRead, strict: bool, progress: Progress) -> None:
    """Shows how a corpus was read, and warns of the guesses. With `strict`, any guess is refused."""
    tell_lines(f"Read {path}", report.reading, progress)
    for guess in report.guesses[:_NAMED_GUESSES]:
        progress.warn(guess)
    if len(report.guesses) > _NAMED_GUESSES:
        progress.warn(f"there are {len(report.guesses) - _NAMED_GUESSES} more guesses like these")
    if strict and report.guesses:
        raise SegtrainError(f"--strict allows no guess that may drop speech: {report.guesses[0]}")
