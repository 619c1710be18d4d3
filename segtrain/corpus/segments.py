"""Cuts frames into fixed-length word segments, and checks that nothing was lost on the way."""

import functools
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]

_ROUNDING = 1e-4  # The relative error that a round trip in float32 may leave.


class ReconstitutionError(ValueError):
    """The cut words do not add up to the frames that they came from."""


@dataclass
class CutWords:
    """Words that have been cut to one length, of any number of utterances, with what is needed to check them."""

    kept: Floats  # [kept frames, features]: the words before resampling, end to end
    segments: Floats  # [words, length, features]
    lengths: Counts  # [words]: the frames that each keeps
    deleted: Counts  # [words]: the frames that each loses at its end
    method: str | None  # None if they are padded and not resampled

    @classmethod
    def of(
        cls, frames: Floats, firsts: Counts, sizes: Counts, max_frames: int, resample_to: int | None, method: str
    ) -> "CutWords":
        """Cuts words from `frames`, which is [time, features]. Word w has `sizes[w]` frames, from `firsts[w]` on."""
        lengths = np.minimum(sizes, max_frames)
        kept = frames.take(ranges(firsts, lengths), axis=0)
        method_used = method if resample_to else None
        every_slot = np.ones(len(sizes), bool)
        segments = _lay_out(kept, lengths, every_slot, resample_to or max_frames, method_used)
        return cls(kept, segments, lengths, deleted=sizes - lengths, method=method_used)

    def first_difference(self, source: Floats, dropped: Counts | int = 0) -> int | None:
        """Joins the words again, and finds the first frame of `source` that is neither back nor counted as deleted.

        `source` holds the frames without pauses, and `dropped[w]` counts those of dropped words after word w.
        """
        source_sizes = self.lengths + self.deleted + dropped
        source_indices = ranges(_offsets(source_sizes), self.lengths)
        joined = self.kept
        if self.method is None:  # Padded words are read back from the segments, so that those are checked too.
            segment_length = self.segments.shape[1]
            joined = self.segments[np.arange(segment_length) >= segment_length - self.lengths[:, None]]
        compared = min(len(joined), int(np.searchsorted(source_indices, len(source))))
        found, expected = joined[:compared], source[source_indices[:compared]]
        both_nan = np.isnan(found) & np.isnan(expected)
        differs = ((found != expected) & ~both_nan).any(axis=1)
        if differs.any():
            return int(source_indices[differs.argmax()])

        accounted_for = int(source_sizes.sum())
        if accounted_for == len(source):
            return None
        last_frame = len(source) - 1
        return max(0, min(accounted_for, last_frame))

    def resampling_errors(self) -> tuple[Floats, Floats]:
        """Two arrays of [words]: the squared error after resampling back, and the word's own squared norm."""
        squared_errors = np.zeros(len(self.lengths))
        squared_norms = np.zeros(len(self.lengths))
        if not self.method:
            return squared_errors, squared_norms
        offsets = _offsets(self.lengths)
        for length in np.unique(self.lengths):
            words = np.flatnonzero(self.lengths == length)
            original = self.kept[offsets[words, None] + np.arange(length)]
            matrix = resampling_matrix(self.segments.shape[1], length, self.method).astype(original.dtype)
            squared_errors[words] = np.square(matrix @ self.segments[words] - original).sum(axis=(1, 2))
            squared_norms[words] = np.square(original).sum(axis=(1, 2))
        return squared_errors, squared_norms

    def first_not_inverted(self, errors: Floats, sizes: Floats) -> int | None:
        """The first word that Fourier upsampling changed by more than rounding, given `resampling_errors()`."""
        if self.method != "fourier":
            return None
        is_upsampled = self.lengths <= self.segments.shape[1]
        is_changed = errors > _ROUNDING**2 * sizes
        is_wrong = is_upsampled & is_changed
        return int(is_wrong.argmax()) if is_wrong.any() else None


def at_least_one_long(edges: Counts, latest_start: int) -> Counts:
    """From start, end, start, ... to half-open spans [spans, 2], in order and each at least 1 long.

    `latest_start` is where the first would start if all were 1 long and packed against the end.
    """
    # With 1 taken off for each span that ends at or before an edge, the edges only have to be in order.
    spans_ended = (np.arange(len(edges)) + 1) // 2
    slack = np.maximum.accumulate(edges - spans_ended)
    slack = slack.clip(0, latest_start)
    return (slack + spans_ended).reshape(-1, 2)


def ranges(firsts: Counts, counts: Counts) -> Counts:
    """All of arange(first, first + count), joined."""
    shifts = firsts - _offsets(counts)
    return np.repeat(shifts, counts) + np.arange(counts.sum())


def _offsets(sizes: Counts) -> Counts:
    """Where each item starts when they are laid end to end."""
    return sizes.cumsum() - sizes


def _lay_out(kept: Floats, lengths: Counts, used: Mask, segment_length: int, method: str | None) -> Floats:
    """[*used.shape, segment_length, features], with the words in the used slots: resampled, or else padded in front."""
    features = kept.shape[1]
    slots = np.flatnonzero(used)
    segments = np.zeros((used.size, segment_length, features), kept.dtype)
    if method is None:
        slot_ends = (slots + 1) * segment_length
        segment_frames = segments.reshape(-1, features)
        segment_frames[ranges(slot_ends - lengths, lengths)] = kept
    else:
        offsets = _offsets(lengths)
        for length in np.unique(lengths).tolist():
            words = np.flatnonzero(lengths == length)
            frame_indices = offsets[words, None] + np.arange(length)
            matrix = resampling_matrix(length, segment_length, method).astype(kept.dtype)
            segments[slots[words]] = matrix @ kept.take(frame_indices, axis=0)
    return segments.reshape(*used.shape, segment_length, features)


@functools.lru_cache(maxsize=512)
def resampling_matrix(source: int, target: int, method: str) -> Floats:
    """[target, source], which takes a signal of `source` frames to one of `target` frames."""
    if method == "linear":  # The first and last frames stay in place. A single target frame lies in the middle.
        last = source - 1
        positions = np.linspace(0, last, target) if target > 1 else np.array([last / 2])
        return np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(source)))

    # This does what scipy.signal.resample does.
    shorter = min(source, target)
    shared_bins = shorter // 2 + 1
    spectrum = np.fft.rfft(np.eye(source), axis=0)[:shared_bins]
    if shorter % 2 == 0 and source != target:  # The shorter signal's Nyquist bin stands for two bins of the longer.
        spectrum[-1] *= 2 if target < source else 0.5
    return np.fft.irfft(spectrum, target, axis=0) * (target / source)


@dataclass
class Segments:
    """What `cut_segments` returns: tensors if it was given a tensor, and arrays otherwise."""

    segments: Any  # [batch, max_words, length, features]
    deleted: Any  # [batch, max_words]
    one_letter: Any  # [batch, max_words]
    lengths: Any  # [batch, max_words]
    _kept: Floats = field(repr=False)
    _method: str | None = field(repr=False)
    _dropped: Counts = field(repr=False)  # [batch]: the frames of the words beyond max_words

    def check(self, frames: Any, padding: Any) -> None:
        """Raises a ValueError that names the utterance and the first frame that does not come back."""
        real = ~_mask(padding)
        words, dropped = self._as_cut_words()
        differing_frame = words.first_difference(_floats(frames)[real], dropped)
        if differing_frame is not None and not real.any():
            raise ReconstitutionError("reconstitution failed: there are words, but the padding leaves no real frame")
        if differing_frame is not None:
            utterance, frame = np.argwhere(real)[differing_frame]
            raise ReconstitutionError(f"reconstitution failed: utterance {utterance} differs first at frame {frame}")

        squared_errors, squared_norms = words.resampling_errors()
        changed_word = words.first_not_inverted(squared_errors, squared_norms)
        if changed_word is not None:
            word_firsts = _offsets(words.lengths + words.deleted + dropped)
            utterance, frame = np.argwhere(real)[word_firsts[changed_word]]
            raise ReconstitutionError(f"resampling does not invert: utterance {utterance}, the word at frame {frame}")

    def _as_cut_words(self) -> tuple[CutWords, Counts]:
        """The words in the used slots, and for each the frames that were dropped after it."""
        lengths = _array(self.lengths)
        max_words = lengths.shape[1]
        used = lengths > 0
        dropped_per_slot = self._dropped[:, None] / max_words
        clipped = np.rint(_array(self.deleted) - dropped_per_slot).astype(np.int64)
        words = CutWords(self._kept, _array(self.segments)[used], lengths[used], clipped[used], self._method)
        dropped_after = np.zeros_like(lengths)
        dropped_after[:, -1] = self._dropped
        return words, dropped_after[used]


def cut_segments(
    frames: Any,
    padding: Any,
    starts: Any,
    max_words: int,
    max_frames: int,
    resample_to: int | None = None,
    check: bool = False,
    *,
    method: str = "fourier",
) -> Segments:
    """Cuts a batch of utterances into words of one length. No gradient flows through it.

    Args:
        frames: [batch, time, features], as an array or a tensor.
        padding: [batch, time], true on frames that are not speech data, wherever they stand.
        starts: [batch, time], true where a word begins, counted among the real frames only.
        max_words: word slots, with the unused ones in front. Later words are dropped, and count as deleted.
        max_frames: a word keeps this many frames. The rest count as deleted.
        resample_to: resamples the kept frames to this length. Without it, they get zeros in front.
        check: joins the words again and compares them with `frames`, as `Segments.check` does.
        method: "fourier" or "linear".
    """
    values = _floats(frames)
    real = ~_mask(padding)
    is_start = _mask(starts)
    if values.ndim != 3 or not values.shape[:2] == real.shape == is_start.shape:
        shapes = f"{values.shape}, {real.shape} and {is_start.shape}"
        raise ValueError(f"frames, padding and starts are {shapes}; expected [batch, time, features] and [batch, time]")
    if max_words < 1 or max_frames < 1 or (resample_to is not None and resample_to < 1):
        raise ValueError("max_words, max_frames and resample_to must be at least 1")
    if method not in ("fourier", "linear"):
        raise ValueError(f"method is {method!r}; expected fourier or linear")

    words = _find_words(real, is_start, max_words)
    kept_lengths = np.minimum(words.sizes, max_frames)
    kept_indices = np.flatnonzero(real)[ranges(words.firsts, kept_lengths)]
    kept = values.reshape(-1, values.shape[2]).take(kept_indices, axis=0)
    method_used = method if resample_to else None
    segments = _lay_out(kept, kept_lengths, words.used, resample_to or max_frames, method_used)

    lengths = in_slots(kept_lengths, words.used)
    clipped = in_slots(words.sizes - kept_lengths, words.used)
    # Dropped words have no slot, so their frames are shared among all of the utterance's slots.
    deleted = clipped + words.dropped[:, None] / max_words
    one_letter = lengths == 1
    result = Segments(
        segments=_like(frames, segments),
        deleted=_like(frames, deleted.astype(values.dtype)),
        one_letter=_like(frames, one_letter.astype(values.dtype)),
        lengths=_like(frames, lengths),
        _kept=kept,
        _method=method_used,
        _dropped=words.dropped,
    )
    if check:
        result.check(frames, padding)
    return result


class _SlottedWords(NamedTuple):
    """The words of a batch that get a slot. Frames are counted among the batch's real frames, laid end to end."""

    firsts: Counts  # [words]
    sizes: Counts  # [words]
    used: Mask  # [batch, max_words]: the slots that hold a word
    dropped: Counts  # [batch]: the frames of the words that get no slot


def _find_words(real: Mask, is_start: Mask, max_words: int) -> _SlottedWords:
    """Both masks are [batch, time]. An utterance's first frame always begins a word."""
    batch, time = real.shape
    frame_counts = real.sum(axis=1)
    within_utterance = np.arange(time) < frame_counts[:, None]
    begins_word = is_start & within_utterance
    begins_word[:, :1] = within_utterance[:, :1]
    word_counts = begins_word.sum(axis=1)

    utterance_of_word, first_in_utterance = np.nonzero(begins_word)
    firsts = _offsets(frame_counts)[utterance_of_word] + first_in_utterance
    sizes = np.diff(firsts, append=frame_counts.sum())

    index_in_utterance = np.arange(len(firsts)) - _offsets(word_counts)[utterance_of_word]
    has_slot = index_in_utterance < max_words
    dropped = np.bincount(utterance_of_word[~has_slot], weights=sizes[~has_slot], minlength=batch)
    used = np.arange(max_words) >= max_words - word_counts[:, None]
    return _SlottedWords(firsts[has_slot], sizes[has_slot], used, dropped.astype(np.int64))


def in_slots(values: NDArray[Any], used: Mask) -> NDArray[Any]:
    """From [words, ...] to [*used.shape, ...], with zeros in the unused slots."""
    slots = np.zeros(used.shape + values.shape[1:], values.dtype)
    slots[used] = values
    return slots


def _is_tensor(value: Any) -> bool:
    """Importing torch is slow, and a caller who has a tensor has done it already."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _like(example: Any, array: NDArray[Any]) -> Any:
    """A tensor on the example's device if that is a tensor, and otherwise the array itself."""
    if _is_tensor(example):
        return sys.modules["torch"].from_numpy(array).to(example.device)
    return array


def _array(value: Any) -> NDArray[Any]:
    if not _is_tensor(value):
        return np.asarray(value)
    if value.is_floating_point() and value.element_size() < 4:  # NumPy has no bfloat16.
        value = value.float()
    return value.numpy(force=True)


def _mask(value: Any) -> Mask:
    return _array(value).astype(bool)


def _floats(value: Any) -> Floats:
    """In float32 or wider."""
    array = _array(value)
    return array.astype(np.result_type(array.dtype, np.float32), copy=False)
