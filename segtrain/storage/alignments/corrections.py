"""The word times that a user has corrected, as frames of the utterances that they belong to."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Alignment, Sound, Span, Utterance
from segtrain.base.settings import Settings
from segtrain.base.wholes import is_aligned_in_parts
from segtrain.base.wording import first_few
from segtrain.core.arrays import Integers
from segtrain.core.frame_spans import FrameSpans
from segtrain.core.text import Speller
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.times import AlignmentTimes, read_times
from segtrain.storage.formats.lines import comparable_id
from segtrain.storage.pauses import word_key

_MET_WITHIN_FRAMES = 2.5  # Half a frame of rounding, a frame of slack, and the lag that is taken off every edge.
_NO_LINE = "some of their words do not make up a line of the transcript, or could be several"


class _Corrected(NamedTuple):
    words: list[Span]
    numbers: Integers
    """Of each among the utterance's words. A long recording may have only some of its lines corrected."""
    frames: FrameSpans


class Corrections:
    def __init__(self, path: Path, settings: Settings, clock: Clock, progress: Progress) -> None:
        self._path = path
        self._clock = clock
        self._progress = progress
        self._speller = Speller(settings.text)
        self._times = read_times(path, settings.corpus, progress)
        if self._times.unreadable:
            raise SegtrainError(self._times.unreadable[0])
        self._by_id: dict[str, _Corrected] = {}
        self._edits: dict[str, list[Span]] = defaultdict(list)

    def match(self, utterances: Iterable[tuple[Utterance, Sound, int]]) -> None:
        """Each comes with its frame count. The corrections that fit none are named."""
        unused: dict[str, list[str]] = defaultdict(list)
        matched: dict[str, set[Span]] = defaultdict(set)
        for utterance, sound, frame_count in utterances:
            attached = self._attached(utterance)
            name = comparable_id(utterance.recording)
            for known_as in {name, layout.file_name(name)}:
                matched[known_as].update(attached)
            words = [word for word in attached if self._speller.is_word(word.label)]
            if not words:
                continue
            corrected = self._matched(utterance, sound, frame_count, words)
            if isinstance(corrected, str):
                unused[corrected].append(utterance.id)
                continue
            if len(corrected.words) < len(words):
                unused[_NO_LINE].append(utterance.id)
            self._by_id[utterance.id] = corrected
            self._edits[utterance.id] += self._edited(utterance, corrected.words)
        for recording, words in self._times.recordings.items():
            if not matched[recording].issuperset(words):
                unused["no utterance of the dataset has that id and those times"].append(recording)

        problems = [f"those of {first_few(names)}, because {problem}" for problem, names in unused.items()]
        if not self._by_id:
            raise SegtrainError(
                f"{self._path}: none of its times can be used: {'; '.join(problems) or 'it has no words'}"
            )
        for problem in problems:
            self._progress.warn(f"some corrected times are not used: {problem}")

    def _edited(self, utterance: Utterance, words: list[Span]) -> list[Span]:
        """Those of the words whose line was edited in an alignment folder."""
        if not isinstance(self._times, AlignmentTimes):
            return []
        parts = filter(self._times.is_edited, self._parts(utterance))
        edited = {word for part in parts for word in self._times.attach(part).words}
        return [word for word in words if word in edited]

    def _attached(self, utterance: Utterance) -> list[Span]:
        return [word for part in self._parts(utterance) for word in self._times.attach(part).words]

    def _parts(self, utterance: Utterance) -> list[Utterance]:
        """Those that an alignment folder has for it, or else itself."""
        return self._times.parts_of(utterance) if isinstance(self._times, AlignmentTimes) else [utterance]

    def _matched(self, utterance: Utterance, sound: Sound, frame_count: int, words: list[Span]) -> _Corrected | str:
        """Or else why they cannot be used."""
        if isinstance(self._times, AlignmentTimes) and self._times.is_outdated(utterance, sound):
            return "the audio has changed since it was aligned"
        lines = [list(map(word_key, filter(self._speller.is_word, line.tokens))) for line in utterance.all_lines]
        word_count = sum(map(len, lines))
        has_merged_words = any(sum(map(self._speller.is_word, word.label.split())) > 1 for word in words)
        if len(words) == word_count and not has_merged_words:
            positions = numbers = np.arange(word_count)
        elif is_aligned_in_parts(utterance.all_lines, sound.seconds):
            positions, numbers = _match_lines(lines, [word_key(word.label) for word in words])
        else:
            positions = numbers = np.arange(0)
        if not len(numbers):
            return "each word of the transcript needs one interval of its own; in a long recording, each word of a line"
        if len(numbers) > frame_count:
            return "there are more words than frames"
        kept = [words[position] for position in positions]
        found = FrameSpans.of_words(kept, utterance.start, frame_count, self._clock)
        frames = FrameSpans.none_found(word_count)
        frames.starts[numbers] = found.starts
        frames.stops[numbers] = found.stops
        return _Corrected(kept, numbers, frames)

    def __len__(self) -> int:
        return len(self._by_id)

    def of(self, utterance: Utterance) -> FrameSpans | None:
        corrected = self._by_id.get(utterance.id)
        return corrected.frames if corrected else None

    def unmet(self, utterance: Utterance, alignment: Alignment) -> list[str]:
        """Its id if its corrections are not met; of a long recording, with the start of each such line."""
        if utterance.id not in self._by_id:
            return []
        found = [word for word in alignment.words if self._speller.is_word(word.label)]
        corrected = self._by_id[utterance.id]
        if len(found) != len(corrected.frames):
            return [utterance.id]
        differences = np.array(_edges(found))[corrected.numbers] - _edges(corrected.words)
        is_missed = np.abs(differences).max(axis=1) > _MET_WITHIN_FRAMES * self._clock.frame_seconds
        missed = {found[number] for number in corrected.numbers[is_missed]}
        if not alignment.parts:
            return [utterance.id] if missed else []
        parts = [part for part in alignment.parts if not missed.isdisjoint(part.alignment.words)]
        return [f"{utterance.id} at {part.extent.start:.1f} s" for part in parts]

    def times(self, run: Path) -> dict[str, list[tuple[float, float]]]:
        """By utterance. Of the run's own alignment only the edits count, since training writes the rest anew."""
        is_own = isinstance(self._times, AlignmentTimes) and self._times.folder.resolve().parent == run.resolve()
        words = self._edits if is_own else {name: corrected.words for name, corrected in self._by_id.items()}
        return {name: _edges(spans) for name, spans in words.items() if spans}


def _match_lines(lines: Sequence[Sequence[str]], corrected: Sequence[str]) -> tuple[Integers, Integers]:
    """The positions of the matched words among the corrected ones, and among those of all lines.

    Where a line recurs, the lines around it tell which is meant.
    """
    keys = [key for line in lines for key in line]
    line_edges = set(itertools.accumulate(map(len, lines), initial=0))
    line_starts = defaultdict(list)
    for edge in sorted(line_edges)[:-1]:
        line_starts[keys[edge]].append(edge)

    def whole_lines_from(position: int, first: int) -> int:
        """How many words agree, up to the end of a line."""
        pairs = zip(itertools.islice(corrected, position, None), itertools.islice(keys, first, None))
        agreeing = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        return next(length for length in range(agreeing, -1, -1) if first + length in line_edges)

    positions: list[int] = []
    numbers: list[int] = []
    position = 0
    while position < len(corrected):
        firsts = [first for first in line_starts[corrected[position]] if not numbers or first > numbers[-1]]
        lengths = [whole_lines_from(position, first) for first in firsts]
        longest = max(lengths, default=0)
        if longest and lengths.count(longest) == 1:
            first = firsts[lengths.index(longest)]
            positions += range(position, position + longest)
            numbers += range(first, first + longest)
        position += max(1, longest)
    return np.array(positions, np.int64), np.array(numbers, np.int64)


def _edges(words: Iterable[Span]) -> list[tuple[float, float]]:
    return [(word.start, word.end) for word in words]
