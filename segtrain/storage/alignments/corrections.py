"""The word times that a user has corrected, as frames of the utterances that they belong to."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtrain.base import limits
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Alignment, Sound, Span, Utterance
from segtrain.base.settings import Settings
from segtrain.base.wording import first_few
from segtrain.core.frame_spans import FrameSpans
from segtrain.core.text import Speller
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.times import AlignmentTimes, read_times
from segtrain.storage.formats.lines import comparable_id

_MET_WITHIN_FRAMES = 2.5  # Half a frame of rounding, a frame of slack, and the lag that is taken off every edge.


class _Corrected(NamedTuple):
    words: list[Span]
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
        self._edited_ids: list[str] = []

    def match(self, utterances: Iterable[tuple[Utterance, Sound, int]]) -> None:
        """Each comes with its frame count. The corrections that fit none are named."""
        unused: dict[str, list[str]] = defaultdict(list)
        matched: dict[str, set[Span]] = defaultdict(set)
        for utterance, sound, frame_count in utterances:
            attached = self._times.attach(utterance).words
            name = comparable_id(utterance.recording)
            for known_as in {name, layout.file_name(name)}:
                matched[known_as].update(attached)
            words = [word for word in attached if self._speller.is_word(word.label)]
            if not words:
                continue
            if problem := self._problem(utterance, sound, frame_count, words):
                unused[problem].append(utterance.id)
                continue
            frames = FrameSpans.of_words(words, utterance.start, frame_count, self._clock)
            self._by_id[utterance.id] = _Corrected(words, frames)
            if isinstance(self._times, AlignmentTimes) and self._times.is_edited(utterance):
                self._edited_ids.append(utterance.id)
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

    def _problem(self, utterance: Utterance, sound: Sound, frame_count: int, words: list[Span]) -> str | None:
        if frame_count > self._clock.frames_in(limits.UTTERANCE_SECONDS):
            return f"a corrected utterance may last at most {limits.UTTERANCE_SECONDS} s"
        if isinstance(self._times, AlignmentTimes) and self._times.is_outdated(utterance, sound):
            return "the audio has changed since it was aligned"
        has_merged_words = any(sum(map(self._speller.is_word, word.label.split())) > 1 for word in words)
        if has_merged_words or len(words) != sum(map(self._speller.is_word, utterance.tokens)):
            return "each word of the transcript needs one interval of its own"
        if len(words) > frame_count:
            return "there are more words than frames"
        return None

    def __len__(self) -> int:
        return len(self._by_id)

    def of(self, utterance: Utterance) -> FrameSpans | None:
        corrected = self._by_id.get(utterance.id)
        return corrected.frames if corrected else None

    def are_met(self, utterance: Utterance, alignment: Alignment) -> bool:
        """True also if the utterance has none."""
        if utterance.id not in self._by_id:
            return True
        found = [word for word in alignment.words if self._speller.is_word(word.label)]
        if len(found) != len(self._by_id[utterance.id].words):
            return False
        differences = np.subtract(_edges(found), _edges(self._by_id[utterance.id].words))
        return bool(np.abs(differences).max() <= _MET_WITHIN_FRAMES * self._clock.frame_seconds)

    def times(self, run: Path) -> dict[str, list[tuple[float, float]]]:
        """By utterance. Of the run's own alignment only the edits count, since training writes the rest anew."""
        is_own = isinstance(self._times, AlignmentTimes) and self._times.folder.resolve().parent == run.resolve()
        return {name: _edges(self._by_id[name].words) for name in (self._edited_ids if is_own else self._by_id)}


def _edges(words: Iterable[Span]) -> list[tuple[float, float]]:
    return [(word.start, word.end) for word in words]
