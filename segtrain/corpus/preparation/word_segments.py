"""Cuts a dataset's timed words into segments, a batch at a time, and checks that they add up to their frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segtrain.base.arrays import Frames, Integers
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Sound, Utterance
from segtrain.base.settings import SegmentSettings
from segtrain.corpus.dataset import WORD_ROW_TYPE
from segtrain.corpus.frame_spans import spoken_words
from segtrain.corpus.preparation.statistics import SegmentTally
from segtrain.corpus.segments import CutWords, ranges
from segtrain.corpus.store import NewFile
from segtrain.text.pronunciation import Pronouncer

_PAST_THE_END_SECONDS = 0.5
_WORDS_AT_ONCE = 512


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
        self.tally = SegmentTally(settings.max_frames)
        self._settings = settings
        self._clock = clock
        self._pronouncer = pronouncer
        self._segments = segments
        self._word_rows = word_rows
        self._pending: list[_Chunk] = []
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
        """Queues an utterance's words for cutting, and returns the frames of those past `segments.max_words`."""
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
            chunk = slice(first, min(kept_count, first + _WORDS_AT_ONCE))
            starts, durations = spans.starts[chunk], spans.lengths[chunk]
            self._pending.append(_Chunk(utterance.id, frames, ranges(starts, durations), durations, rows[chunk]))
            self._pending_words += len(durations)
            if self._pending_words >= _WORDS_AT_ONCE:
                self.flush()
        return int(spans.lengths[kept_count:].sum())

    def flush(self) -> None:
        """Cuts the words that are waiting."""
        if self._pending:
            self._cut(self._pending)
        self._pending = []
        self._pending_words = 0

    def _cut(self, chunks: Sequence[_Chunk]) -> None:
        """The words' frames are laid end to end, without the pauses, and cut in one call."""
        source = np.concatenate([chunk.frames[chunk.frame_numbers] for chunk in chunks])
        durations = np.concatenate([chunk.durations for chunk in chunks])
        starts = durations.cumsum() - durations
        settings = self._settings
        words = CutWords.of(source, starts, durations, settings.max_frames, settings.resample_to, settings.method)

        squared_errors, squared_sizes = words.resampling_errors()
        differing_frame = words.first_difference(source)
        if differing_frame is not None:
            raise _reconstitution_error(chunks, differing_frame)
        differing_word = words.first_not_inverted(squared_errors, squared_sizes)
        if differing_word is not None:
            raise _reconstitution_error(chunks, int(starts[differing_word]))

        rows = np.concatenate([chunk.rows for chunk in chunks])
        rows["length"] = words.lengths
        rows["deleted"] = words.deleted
        self._segments.append(words.segments)
        self._word_rows.append(rows)
        self.tally.squared_resampling_error += float(squared_errors.sum())
        self.tally.squared_size += float(squared_sizes.sum())


def _reconstitution_error(chunks: Sequence[_Chunk], source_frame: int) -> SegtrainError:
    places = [(chunk.utterance_id, frame) for chunk in chunks for frame in chunk.frame_numbers]
    utterance_id, frame = places[source_frame]
    return SegtrainError(f"reconstitution failed: {utterance_id} differs first at frame {frame}")
