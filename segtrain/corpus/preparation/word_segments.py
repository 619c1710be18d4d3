"""Cuts a dataset's timed words into segments, a batch at a time, and checks and counts where their frames went."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from segtrain.base.arrays import Frames, Integers
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Sound, Utterance
from segtrain.base.settings import SegmentSettings
from segtrain.base.statistics import SegmentStatistics
from segtrain.corpus.dataset import WORD_ROW_TYPE
from segtrain.corpus.frame_spans import spoken_words
from segtrain.corpus.segments import CutWords, ranges
from segtrain.corpus.store import NewFile
from segtrain.text.pronunciation import Pronouncer

_PAST_THE_END_SECONDS = 0.5
_WORDS_AT_ONCE = 512
_PERCENTILES = (1, 5, 25, 50, 75, 95, 99, 100)


class _Chunk(NamedTuple):
    """Consecutive words of one utterance."""

    utterance_id: str
    frames: Frames
    """Of the whole utterance."""
    frame_numbers: Integers
    """Of the words' frames, without the pauses."""
    durations: Integers
    rows: np.ndarray


class Cutter:
    """Cuts the words of one utterance after another, and appends the segments and their rows to the store's files."""

    def __init__(
        self, settings: SegmentSettings, clock: Clock, pronouncer: Pronouncer, segments: NewFile, word_rows: NewFile
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._pronouncer = pronouncer
        self._segments = segments
        self._word_rows = word_rows
        self._pending: list[_Chunk] = []
        self._pending_words = 0

        self._frame_count = 0
        self._doubtful_words = 0
        self._cut_durations: Counter[int] = Counter()
        self._dropped_durations: Counter[int] = Counter()
        self._words_per_utterance: Counter[int] = Counter()
        self._squared_error = 0.0
        self._squared_size = 0.0

    def problem(self, utterance: Utterance, sound: Sound, frame_count: int) -> str | None:
        """Why the utterance's times cannot be used."""
        if not utterance.words:
            return "it has no word times"
        word_count = len(utterance.words)
        last_start = max(word.start for word in utterance.words)
        if last_start > utterance.start + sound.seconds + _PAST_THE_END_SECONDS or word_count > frame_count:
            return f"its {word_count} words reach {last_start:.2f} s, which does not fit the audio; check the times"
        return None

    def add(self, number: int, utterance: Utterance, frames: Frames) -> int:
        """Queues an utterance's words for cutting, and returns the frames of those past `segments.max_words`."""
        positions, spans = spoken_words(utterance, len(frames), self._pronouncer, self._clock)
        if not positions:
            return 0
        kept_positions = positions[: self._settings.max_words]
        kept_count = len(kept_positions)
        self._frame_count += len(frames)
        if utterance.doubtful:
            self._doubtful_words += kept_count
        self._cut_durations.update(spans.lengths[:kept_count].tolist())
        self._dropped_durations.update(spans.lengths[kept_count:].tolist())
        self._words_per_utterance[len(positions)] += 1

        rows = np.zeros(kept_count, WORD_ROW_TYPE)
        rows["utterance"] = number
        rows["position"] = kept_positions
        rows["start"] = [utterance.words[position].start for position in kept_positions]
        rows["end"] = [utterance.words[position].end for position in kept_positions]
        for first in range(0, kept_count, _WORDS_AT_ONCE):
            chunk = slice(first, min(kept_count, first + _WORDS_AT_ONCE))
            starts, durations = spans.starts[chunk], spans.lengths[chunk]
            self._pending.append(_Chunk(utterance.id, frames, ranges(starts, durations), durations, rows[chunk]))
            self._pending_words += len(durations)
            if self._pending_words >= _WORDS_AT_ONCE:
                self.flush()
        return int(spans.lengths[kept_count:].sum())

    def flush(self) -> None:
        """Cuts the words that are waiting in one call, with their frames laid end to end."""
        chunks = self._pending
        self._pending = []
        self._pending_words = 0
        if not chunks:
            return
        source = np.concatenate([chunk.frames[chunk.frame_numbers] for chunk in chunks])
        durations = np.concatenate([chunk.durations for chunk in chunks])
        starts = durations.cumsum() - durations
        settings = self._settings
        words = CutWords.of(source, starts, durations, settings.max_frames, settings.resample_to, settings.method)

        squared_errors, squared_sizes = words.resampling_errors()
        differing_frame = words.first_difference(source)
        differing_word = words.first_not_inverted(squared_errors, squared_sizes)
        if differing_frame is None and differing_word is not None:
            differing_frame = int(starts[differing_word])
        if differing_frame is not None:
            places = [(chunk.utterance_id, frame) for chunk in chunks for frame in chunk.frame_numbers]
            utterance_id, frame = places[differing_frame]
            raise SegtrainError(f"reconstitution failed: {utterance_id} differs first at frame {frame}")

        rows = np.concatenate([chunk.rows for chunk in chunks])
        rows["length"] = words.lengths
        rows["deleted"] = words.deleted
        self._segments.append(words.segments)
        self._word_rows.append(rows)
        self._squared_error += float(squared_errors.sum())
        self._squared_size += float(squared_sizes.sum())

    def statistics(self, unsaid_words: int) -> SegmentStatistics | None:
        if not self._cut_durations:
            return None
        sizes, counts = np.array(list(self._cut_durations.items())).T
        lengths = np.minimum(sizes, self._settings.max_frames)
        dropped_frames = sum(self._dropped_durations.elements())
        durations = self._cut_durations + self._dropped_durations
        relative_error = math.sqrt(self._squared_error / max(self._squared_size, 1e-30))
        return SegmentStatistics(
            dropped_words=self._dropped_durations.total(),
            dropped_frames=dropped_frames,
            frames=self._frame_count,
            pause_frames=self._frame_count - int(counts @ sizes) - dropped_frames,
            doubtful_words=self._doubtful_words,
            words=self._cut_durations.total(),
            kept_frames=int(counts @ lengths),
            deleted_frames=int(counts @ (sizes - lengths)),
            clipped_words=int(counts[sizes > lengths].sum()),
            one_letter_words=int(counts[lengths == 1].sum()),
            duration_percentiles={str(rank): _percentile(durations, rank) for rank in _PERCENTILES},
            durations=sorted(durations.items()),
            most_words=max(self._words_per_utterance),
            max_frames_for_99_percent=_percentile(durations, 99),
            max_words_for_99_percent=_percentile(self._words_per_utterance, 99),
            reconstitution="passed",  # A failed check has stopped the command.
            resampling_error=round(relative_error, 6),
            unsaid_words=unsaid_words,
        )


def _percentile(counts: Counter[int], rank: int) -> int:
    """The smallest value that covers that percentage."""
    values = sorted(counts)
    covered = np.cumsum([counts[value] for value in values])
    return values[np.searchsorted(100 * covered, rank * counts.total())]
