"""Cuts a dataset's timed words into segments, checks them, and keeps their statistics."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Sound, Span, Utterance
from segtrain.base.settings import Settings
from segtrain.core.features import Frames
from segtrain.core.segments import Counts, CutWords, at_least_one_long, ranges
from segtrain.core.text import Speller
from segtrain.storage.dataset import WORDS
from segtrain.storage.store import NewFile

_PAST_THE_END_SECONDS = 0.5
_WORDS_AT_ONCE = 512
_COVER = 99


def word_edges(words: Sequence[Span], offset: float, frames: int, clock: Clock) -> Counts:
    """[words, 2]: each word's first frame and end. There must be no more words than frames.

    Neighbours that overlap meet in the middle of the overlap, nothing runs past the audio, and a word has a frame.
    """
    edges = np.array([[clock.nearest_edge(time - offset) for time in (word.start, word.end)] for word in words])
    edges = edges.reshape(-1, 2).astype(np.int64)
    starts, ends = edges[1:, 0], edges[:-1, 1]
    overlaps, middles = ends > starts, (starts + np.minimum(ends, edges[1:, 1])) // 2
    starts[overlaps] = ends[overlaps] = middles[overlaps]
    return at_least_one_long(edges.ravel(), frames - len(words))


class _Part(NamedTuple):
    """Consecutive words of one utterance. The last part's edges also hold the dropped words."""

    utterance: Utterance
    frames: Frames
    edges: Counts
    rows: np.ndarray
    dropped: int


class Cutter:
    def __init__(self, settings: Settings, segments: NewFile, index: NewFile) -> None:
        self._settings, self._clock, self._speller = settings.segments, settings.features.clock, Speller(settings.text)
        self._segments, self._index = segments, index
        self._durations: Counter[int] = Counter()
        self._words_each: Counter[int] = Counter()
        self._totals: Counter[str] = Counter()
        self._squares = np.zeros(2)
        self._pending: list[_Part] = []
        self._pending_words = 0

    def problem(self, utterance: Utterance, sound: Sound, frames: int) -> str | None:
        """Why the utterance's times cannot be used."""
        if not utterance.words:
            return "it has no word times"
        last = max(word.start for word in utterance.words)
        if last > utterance.start + sound.seconds + _PAST_THE_END_SECONDS or len(utterance.words) > frames:
            return f"its {len(utterance.words)} words reach {last:.2f} s, which does not fit the audio; check the times"
        return None

    def add(self, number: int, utterance: Utterance, frames: Frames) -> int:
        """Returns the frames of the words that were dropped."""
        positions = [at for at, word in enumerate(utterance.words) if self._speller.is_word(word.label)]
        words = [utterance.words[at] for at in positions]
        if not words:
            return 0
        edges = word_edges(words, utterance.start, len(frames), self._clock)
        sizes, count = edges[:, 1] - edges[:, 0], min(len(words), self._settings.max_words or len(words))
        self._durations.update(sizes.tolist())
        self._words_each[len(words)] += 1
        dropped = int(sizes[count:].sum())
        self._totals.update(dropped_words=len(words) - count, dropped_frames=dropped, frames=len(frames))
        self._totals.update(pause_frames=len(frames) - int(sizes.sum()), doubtful_words=count * utterance.doubtful)
        rows = np.zeros(count, WORDS)
        rows["utterance"], rows["position"] = number, positions[:count]
        rows["start"], rows["end"] = np.array([(word.start, word.end) for word in words[:count]]).T
        for first in range(0, count, _WORDS_AT_ONCE):
            stop = first + _WORDS_AT_ONCE
            last = stop >= count
            self._pending.append(
                _Part(utterance, frames, edges[first : None if last else stop], rows[first:stop], dropped * last)
            )
            self._pending_words += len(rows[first:stop])
            if self._pending_words >= _WORDS_AT_ONCE:
                self.flush()
        return dropped

    def flush(self) -> None:
        if not self._pending:
            return
        utterances, frames, edges, rows, dropped = zip(*self._pending)
        self._pending, self._pending_words = [], 0
        places = [ranges(pairs[:, 0], pairs[:, 1] - pairs[:, 0]) for pairs in edges]
        source, index = np.concatenate([item[chosen] for item, chosen in zip(frames, places)]), np.concatenate(rows)
        sizes = np.concatenate([np.diff(pairs[: len(part)]).ravel() for pairs, part in zip(edges, rows)])
        gaps = np.zeros_like(sizes)
        gaps[np.cumsum(list(map(len, rows))) - 1] = dropped
        firsts, settings = (sizes + gaps).cumsum() - sizes - gaps, self._settings
        words = CutWords.of(source, firsts, sizes, settings.max_frames, settings.resample_to, settings.method)
        errors, squares = words.resampling_errors()
        place, word = words.first_difference(source, gaps), words.first_not_inverted(errors, squares)
        if word is not None and place is None:
            place = int(firsts[word])
        if place is not None:
            owner = utterances[np.searchsorted(np.cumsum(list(map(len, places))), place, "right")]
            raise SegtrainError(
                f"reconstitution failed: {owner.id} differs first at frame {np.concatenate(places)[place]}"
            )
        index["length"], index["deleted"] = words.lengths, words.deleted
        self._segments.append(words.segments)
        self._index.append(index)
        self._squares += errors.sum(), squares.sum()
        self._totals.update(
            words=len(index), kept_frames=int(words.lengths.sum()), deleted_frames=int(words.deleted.sum())
        )
        self._totals.update(
            clipped_words=int((words.deleted > 0).sum()), one_letter_words=int((words.lengths == 1).sum())
        )

    def statistics(self) -> dict[str, Any] | None:
        if not self._totals["words"]:
            return None
        return {
            **self._totals,
            "duration_percentiles": {
                str(rank): _percentile(self._durations, rank) for rank in (1, 5, 25, 50, 75, 95, 99, 100)
            },
            "durations": sorted(self._durations.items()),
            "most_words": max(self._words_each),
            "max_frames_for_99_percent": _percentile(self._durations, _COVER),
            "max_words_for_99_percent": _percentile(self._words_each, _COVER),
            "reconstitution": "passed",
            "resampling_error": round(math.sqrt(self._squares[0] / max(self._squares[1], 1e-30)), 6),
        }


def _percentile(counts: Counter[int], rank: int) -> int:
    """The smallest value that covers that percentage."""
    values = sorted(counts)
    return values[np.searchsorted(np.cumsum([counts[value] for value in values]) * 100, rank * counts.total())]
