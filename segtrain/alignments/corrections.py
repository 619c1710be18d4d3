"""Reads `--corrected`: the word times that a user vouches for, as frames of the dataset's utterances."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtrain.alignments import matching
from segtrain.alignments.word_times import AlignmentTimes, Reviewed, read_times
from segtrain.annotation.pauses import word_key
from segtrain.base import ids
from segtrain.base.alignment import Alignment
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.records import Sound, Span, Utterance, is_aligned_by_line
from segtrain.base.settings import Settings
from segtrain.corpus.frame_spans import CorrectedSpans, JudgedEdges
from segtrain.text.pronunciation import Pronouncer

_MET_WITHIN_SECONDS = 0.005  # Times are rounded to milliseconds, and each punctuation mark takes one.
_NEITHER = (False, False)
_NO_INTERVALS = "each word of the transcript needs one interval of its own; in a long recording, each word of a line"
_OTHER_WORDS = "the corpus has other words, so they train nothing; change its transcript too"
_NO_LINE = "some of their words do not make up a line of the transcript, or could be several"


class _Corrected(NamedTuple):
    spans: CorrectedSpans
    judged: JudgedEdges
    start: float


class Corrections:
    """The corrected word edges that constrain a training and its alignment.

    Files of times give whole utterances or lines. An alignment folder gives what the user changed or checked.
    """

    def __init__(self, path: Path, settings: Settings, clock: Clock, progress: Progress) -> None:
        self._path = path
        self._clock = clock
        self._progress = progress
        self._pronouncer = Pronouncer(settings.text)
        self._times = read_times(path, settings.corpus, progress)
        if self._times.unreadable:
            raise SegtrainError(self._times.unreadable[0])
        self._folder = self._times if isinstance(self._times, AlignmentTimes) else None
        self._by_id: dict[str, _Corrected] = {}
        self._same_audio: set[str] = set()
        """The dataset's recordings that a folder has reviewed."""

    def match(self, utterances: Iterable[tuple[Utterance, Sound, int]]) -> None:
        """Finds the corrections of these utterances, each with its frame count, and names those that fit none."""
        unused: dict[str, list[str]] = defaultdict(list)
        matched: dict[str, set[Span]] = defaultdict(set)
        for utterance, sound, frame_count in utterances:
            lines = self._folder.lines_of(utterance) if self._folder else [utterance]
            attached = [word for line in lines for word in self._times.attach(line).words]
            name = comparable_id(utterance.recording)
            for known_as in {name, ids.file_name(name)}:
                matched[known_as].update(attached)
            words = [word for word in attached if self._pronouncer.is_word(word.label)]
            if problem := self._take(utterance, sound, frame_count, words):
                unused[problem].append(utterance.id)
        for recording, words in self._times.recordings.items():
            given = self._folder.reviewed.get(recording, Reviewed()).held if self._folder else words
            if not matched[recording].issuperset(given):
                unused["no utterance of the dataset has that id and those times"].append(recording)

        problems = [f"those of {first_few(names)}, because {problem}" for problem, names in unused.items()]
        if self._folder and not self._folder.reviewed:
            remedy = "correct or check some utterances with segtrain review"
            self._progress.warn(f"{self._path}: nothing is changed or checked there, so nothing is used; {remedy}")
        elif not self._by_id and not self._same_audio:
            cause = "; ".join(problems) or "it has no words"
            raise SegtrainError(f"{self._path}: none of its times can be used: {cause}")
        for problem in problems:
            self._progress.warn(f"some corrected times are not used: {problem}")

    def _take(self, utterance: Utterance, sound: Sound, frame_count: int, words: list[Span]) -> str:
        """Keeps the corrected edges of one utterance. Returns why some cannot be used, if that is so."""
        name = comparable_id(utterance.recording)
        reviewed = self._folder.reviewed.get(name) if self._folder else None
        if self._folder and reviewed:
            if self._folder.is_outdated(utterance, sound):
                return "the audio has changed since it was aligned"
            self._same_audio.add(name)
        if all(word.is_soundless for word in words):
            return ""
        if self._folder and (not reviewed or reviewed.held.keys().isdisjoint(words)):
            return ""

        lines = [list(map(word_key, filter(self._pronouncer.is_word, line.tokens))) for line in utterance.all_lines]
        if reviewed:  # The user may have retyped some of the words.
            pairs = matching.unchanged([word_key(word.label) for word in words], list(itertools.chain(*lines)))
        else:
            pairs = self._pairs_of_file(utterance, sound, lines, words)
        numbers = list(pairs.values())
        if not numbers:
            return _OTHER_WORDS if reviewed else _NO_INTERVALS
        if len(numbers) > frame_count:
            return "there are more words than frames"

        kept = [words[position] for position in pairs]
        seconds = np.full((sum(map(len, lines)), 2), np.nan)
        for number, word in zip(numbers, kept):
            if not word.is_soundless:  # An unsaid word has no edges to hold or to learn from.
                seconds[number] = word.start - utterance.start, word.end - utterance.start
        is_held, is_judged, is_moved = np.ones((3, *seconds.shape), bool)
        if reviewed:
            is_held[numbers] = [reviewed.held.get(word, _NEITHER) for word in kept]
            is_judged[numbers] = [[word in reviewed.judged] for word in kept]
            is_moved[numbers] = [reviewed.judged.get(word, _NEITHER) for word in kept]
        spans = CorrectedSpans.of_edges(np.where(is_held, seconds, np.nan), frame_count, self._clock)
        judged = JudgedEdges(np.where(is_judged, seconds, np.nan), ~is_moved)
        self._by_id[utterance.id] = _Corrected(spans, judged, utterance.start)
        return _NO_LINE if not reviewed and len(kept) < len(words) else ""

    def _pairs_of_file(
        self, utterance: Utterance, sound: Sound, lines: list[list[str]], words: list[Span]
    ) -> dict[int, int]:
        """For each word of a file of times, its number in the transcript. Only complete lines count."""
        word_count = sum(map(len, lines))
        has_merged_words = any(sum(map(self._pronouncer.is_word, word.label.split())) > 1 for word in words)
        if len(words) == word_count and not has_merged_words:
            return {number: number for number in range(word_count)}
        if is_aligned_by_line(utterance.all_lines, sound.seconds):
            return matching.in_complete_lines([word_key(word.label) for word in words], lines)
        return {}

    def __len__(self) -> int:
        return len(self._by_id)

    def of(self, utterance: Utterance) -> CorrectedSpans | None:
        """The edges that the aligner must hold in this utterance."""
        corrected = self._by_id.get(utterance.id)
        return corrected.spans if corrected else None

    def judged_edges(self, utterance: Utterance) -> JudgedEdges | None:
        """The edges that the user has looked at, from which boundary adaptation learns."""
        corrected = self._by_id.get(utterance.id)
        return corrected.judged if corrected else None

    def to_borrow(self, output: Path) -> dict[str, Reviewed]:
        """By recording, the edits that the output folder takes over as they are, such as retyped words."""
        if self._folder is None or self._folder.folder.resolve() == output.resolve():
            return {}
        return {name: self._folder.reviewed[name] for name in self._same_audio}

    def unmet(self, alignment: Alignment) -> list[str]:
        """Names the utterance, or its lines, if their words are not at the corrected times."""
        if alignment.id not in self._by_id:
            return []
        found = [word for word in alignment.words if self._pronouncer.is_word(word.label)]
        wanted = alignment.start + self._by_id[alignment.id].spans.seconds
        if len(found) != len(wanted):
            return [] if self._folder else [alignment.id]
        differences = np.array([(word.start, word.end) for word in found]) - wanted
        is_missed = (np.abs(differences) > _MET_WITHIN_SECONDS).any(axis=1)
        missed = set(itertools.compress(found, is_missed))
        if not alignment.parts:
            return [alignment.id] if missed else []
        parts = [part for part in alignment.parts if not missed.isdisjoint(part.words)]
        return [f"{alignment.id} at {part.start:.1f} s" for part in parts]

    def times(self) -> dict[str, list[list[float]]]:
        """The corrected times by utterance, from which a run tells whether its inputs have changed."""
        times = {}
        for name, corrected in self._by_id.items():
            seconds = (corrected.start + corrected.spans.seconds).round(9)
            times[name] = seconds[~np.isnan(seconds).all(axis=1)].tolist()
        return times
