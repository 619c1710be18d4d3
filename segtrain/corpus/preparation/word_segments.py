"""Cuts a dataset's timed words into segments, a batch at a time, and checks that they add up to their frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segtrain.base.arrays import Frames, Integers
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Sound, Utterance
from segtrain.base.settings import SegmentSettings
from segtrain.corpus.dataset import WORD_ROW_TYPE
from segtrain.corpus.frame_spans import FrameSpans, spoken_words
from segtrain.corpus.preparation.statistics import SegmentTally
from segtrain.corpus.segments import CutWords, ranges
from segtrain.corpus.store import NewFile
from segtrain.text.pronunciation import Pronouncer

_PAST_THE_END_SECONDS = 0.5
_WORDS_AT_ONCE = 512


@dataclass
class _Stretch:
    """Consecutive words of one utterance."""

    utterance_id: str
    frames: Frames
    """Of the whole utterance."""
    spans: FrameSpans
    """Of the words to cut, and in an utterance's last stretch also of the dropped words after them."""
    rows: np.ndarray
    """One for each word to cut."""

    @property
    def frame_numbers(self) -> Integers:
        return ranges(self.spans.starts, self.spans.lengths)

    @property
    def durations(self) -> Integers:
        return self.spans.lengths[: len(self.rows)]

    @property
    def dropped_after(self) -> Integers:
        """The frames of dropped words after each word to cut."""
        dropped = np.zeros(len(self.rows), np.int64)
        dropped[-1] = self.spans.lengths[len(self.rows) :].sum()
        return dropped


class Cutter:
    def __init__(
        self, settings: SegmentSettings, clock: Clock, pronouncer: Pronouncer, segments: NewFile, word_rows: NewFile
    ) -> None:
        self.tally = SegmentTally()
        self._settings = settings
        self._clock = clock
        self._pronouncer = pronouncer
        self._segments = segments
        self._word_rows = word_rows
        self._pending: list[_Stretch] = []
        self._pending_words = 0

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
        """Returns the frames of the words that were dropped."""
        positions, spans = spoken_words(utterance, len(frames), self._pronouncer, self._clock)
        if not positions:
            return 0
        kept_positions = positions[: self._settings.max_words]
        kept_count = len(kept_positions)
        self.tally.add_utterance(len(frames), spans.lengths, kept_count, utterance.doubtful)

        rows = np.zeros(kept_count, WORD_ROW_TYPE)
        rows["utterance"] = number
        rows["position"] = kept_positions
        rows["start"] = [utterance.words[position].start for position in kept_positions]
        rows["end"] = [utterance.words[position].end for position in kept_positions]
        for first in range(0, kept_count, _WORDS_AT_ONCE):
            stop = first + _WORDS_AT_ONCE
            is_last = stop >= kept_count
            own_spans = spans[first:] if is_last else spans[first:stop]
            self._queue(_Stretch(utterance.id, frames, own_spans, rows[first:stop]))
        return int(spans.lengths[kept_count:].sum())

    def _queue(self, stretch: _Stretch) -> None:
        self._pending.append(stretch)
        self._pending_words += len(stretch.rows)
        if self._pending_words >= _WORDS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if self._pending:
            self._cut(self._pending)
        self._pending = []
        self._pending_words = 0

    def _cut(self, stretches: Sequence[_Stretch]) -> None:
        """The words' frames are laid end to end, without the pauses, and cut in one call."""
        source = np.concatenate([stretch.frames[stretch.frame_numbers] for stretch in stretches])
        durations = np.concatenate([stretch.durations for stretch in stretches])
        dropped_after = np.concatenate([stretch.dropped_after for stretch in stretches])
        strides = durations + dropped_after
        starts = strides.cumsum() - strides
        settings = self._settings
        words = CutWords.of(source, starts, durations, settings.max_frames, settings.resample_to, settings.method)

        squared_errors, squared_sizes = words.resampling_errors()
        differing_frame = words.first_difference(source, dropped_after)
        if differing_frame is not None:
            raise _reconstitution_error(stretches, differing_frame)
        differing_word = words.first_not_inverted(squared_errors, squared_sizes)
        if differing_word is not None:
            raise _reconstitution_error(stretches, int(starts[differing_word]))

        rows = np.concatenate([stretch.rows for stretch in stretches])
        rows["length"] = words.lengths
        rows["deleted"] = words.deleted
        self._segments.append(words.segments)
        self._word_rows.append(rows)
        self.tally.add_segments(words, float(squared_errors.sum()), float(squared_sizes.sum()))


def _reconstitution_error(stretches: Sequence[_Stretch], source_frame: int) -> SegtrainError:
    frame_numbers = [stretch.frame_numbers for stretch in stretches]
    stretch_stops = np.cumsum(list(map(len, frame_numbers)))
    stretch = stretches[int(np.searchsorted(stretch_stops, source_frame, "right"))]
    frame = np.concatenate(frame_numbers)[source_frame]
    return SegtrainError(f"reconstitution failed: {stretch.utterance_id} differs first at frame {frame}")
