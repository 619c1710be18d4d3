"""Cuts frames into fixed-length word segments, and checks that nothing was lost on the way."""

import functools
import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Counts = NDArray[np.int64]

_ROUNDING = 1e-4


class ReconstitutionError(ValueError):
    """The cut words do not add up to the frames that they came from."""


@dataclass
class CutWords:
    """The words of any number of utterances, in order."""

    kept: Floats  # [kept frames, features]: the words before resampling, end to end
    segments: Floats  # [words, length, features]
    lengths: Counts
    deleted: Counts
    method: str | None  # None if they are padded and not resampled

    @classmethod
    def of(
        cls, frames: Floats, firsts: Counts, sizes: Counts, max_frames: int, resample_to: int | None, method: str
    ) -> "CutWords":
        """Word w is frames[firsts[w] : firsts[w] + sizes[w]]."""
        lengths = np.minimum(sizes, max_frames)
        kept, method_used = frames.take(ranges(firsts, lengths), axis=0), method if resample_to else None
        segments = _lay_out(kept, lengths, np.ones(len(sizes), bool), resample_to or max_frames, method_used)
        return cls(kept, segments, lengths, sizes - lengths, method_used)

    def first_difference(self, source: Floats, dropped: Counts) -> int | None:
        """Joins the words again, and finds the first frame of `source` that is neither back nor counted as deleted.

        `source` holds the frames without pauses, and `dropped[w]` counts those of dropped words after word w.
        """
        steps = self.lengths + self.deleted + dropped
        places = ranges(steps.cumsum() - steps, self.lengths)
        joined = self.kept
        if self.method is None:
            width = self.segments.shape[1]
            joined = self.segments[np.arange(width) >= width - self.lengths[:, None]]
        count = min(len(joined), int(np.searchsorted(places, len(source))))
        ours, theirs = joined[:count], source[places[:count]]
        differs = ((ours != theirs) & ((ours == ours) | (theirs == theirs))).any(axis=1)  # NaN equals NaN here.
        if differs.any():
            return int(places[differs.argmax()])
        return None if steps.sum() == len(source) else max(0, min(int(steps.sum()), len(source) - 1))

    def resampling_errors(self) -> tuple[Floats, Floats]:
        """For each word: the squared error after resampling back, and its own squared size."""
        errors, sizes = np.zeros((2, len(self.lengths)))
        offsets = self.lengths.cumsum() - self.lengths
        for length in np.unique(self.lengths) if self.method else ():
            chosen = np.flatnonzero(self.lengths == length)
            original = self.kept[offsets[chosen, None] + np.arange(length)]
            matrix = resampling_matrix(self.segments.shape[1], length, self.method).astype(original.dtype)
            errors[chosen] = np.square(matrix @ self.segments[chosen] - original).sum(axis=(1, 2))
            sizes[chosen] = np.square(original).sum(axis=(1, 2))
        return errors, sizes

    def first_not_inverted(self, errors: Floats, sizes: Floats) -> int | None:
        """The first word that Fourier upsampling changed by more than rounding."""
        wrong = (self.lengths <= self.segments.shape[1]) & (errors > _ROUNDING**2 * sizes)
        return int(wrong.argmax()) if self.method == "fourier" and wrong.any() else None


def at_least_one_long(edges: Counts, latest_start: int) -> Counts:
    """From start, end, start, ... to [spans, 2], in order and each at least 1 long.

    `latest_start` is where the first would start if all were 1 long and packed against the end.
    """
    needed = (np.arange(len(edges)) + 1) // 2  # By the spans before each edge.
    return (np.maximum.accumulate(edges - needed).clip(0, latest_start) + needed).reshape(-1, 2)


def ranges(firsts: Counts, counts: Counts) -> Counts:
    """All of arange(first, first + count), joined."""
    return np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())


def _lay_out(kept: Floats, lengths: Counts, used: NDArray[np.bool_], length: int, method: str | None) -> Floats:
    """[*used.shape, length, features], with the words in the used slots: resampled, or else padded in front."""
    slots, offsets = np.flatnonzero(used), lengths.cumsum() - lengths
    segments = np.zeros((used.size, length, kept.shape[1]), kept.dtype)
    if method is None:
        segments.reshape(-1, kept.shape[1])[ranges((slots + 1) * length - lengths, lengths)] = kept
    for size in np.unique(lengths).tolist() if method else ():
        chosen = np.flatnonzero(lengths == size)
        matrix = resampling_matrix(size, length, method).astype(kept.dtype)
        segments[slots[chosen]] = matrix @ kept.take(offsets[chosen, None] + np.arange(size), axis=0)
    return segments.reshape(*used.shape, length, kept.shape[1])


@functools.lru_cache(maxsize=512)
def resampling_matrix(source: int, target: int, method: str) -> Floats:
    """[target, source]. The Fourier matrix does what scipy.signal.resample does."""
    if method == "linear":
        places = np.linspace(0, source - 1, target) if target > 1 else np.array([(source - 1) / 2])
        return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(source)))
    shared = min(source, target)
    spectrum = np.fft.rfft(np.eye(source), axis=0)[: shared // 2 + 1]
    if shared % 2 == 0 and source != target:  # The shorter signal's last bin stands for two bins of the longer.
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
    _dropped: Counts = field(repr=False)

    def check(self, frames: Any, padding: Any) -> None:
        """Raises a ValueError that names the utterance and the first frame that does not come back."""
        real, lengths = ~_array(padding).astype(bool), _array(self.lengths)
        used = lengths > 0
        deleted = np.rint(_array(self.deleted) - self._dropped[:, None] / lengths.shape[1]).astype(np.int64)
        words = CutWords(self._kept, _array(self.segments)[used], lengths[used], deleted[used], self._method)
        dropped = np.zeros_like(lengths)
        dropped[:, -1] = self._dropped
        place = words.first_difference(_floats(frames)[real], dropped[used])
        if place is not None:
            utterance, frame = np.argwhere(real)[place]
            raise ReconstitutionError(f"reconstitution failed: utterance {utterance} differs first at frame {frame}")
        word = words.first_not_inverted(*words.resampling_errors())
        if word is not None:
            utterance, frame = np.argwhere(real)[(words.lengths + words.deleted + dropped[used])[:word].sum()]
            raise ReconstitutionError(f"resampling does not invert: utterance {utterance}, the word at frame {frame}")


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
    values, real, flags = _floats(frames), ~_array(padding).astype(bool), _array(starts).astype(bool)
    if values.ndim != 3 or not values.shape[:2] == real.shape == flags.shape:
        shapes = f"{values.shape}, {real.shape} and {flags.shape}"
        raise ValueError(f"frames, padding and starts are {shapes}; expected [batch, time, features] and [batch, time]")
    if min(max_words, max_frames, 1 if resample_to is None else resample_to) < 1:
        raise ValueError("max_words, max_frames and resample_to must be at least 1")
    if method not in ("fourier", "linear"):
        raise ValueError(f"method is {method!r}; expected fourier or linear")

    batch, counts = len(values), real.sum(axis=1)
    flags[:, :1] = True
    flags &= np.arange(values.shape[1]) < counts[:, None]
    owners, positions = np.nonzero(flags)
    firsts, found = (counts.cumsum() - counts)[owners] + positions, flags.sum(axis=1)
    sizes, ranks = np.diff(firsts, append=counts.sum()), np.arange(len(owners)) - (found.cumsum() - found)[owners]
    fits = ranks < max_words
    dropped = np.bincount(owners[~fits], sizes[~fits], batch).astype(np.int64)
    counted, method_used = np.minimum(sizes[fits], max_frames), method if resample_to else None
    kept = values.reshape(-1, values.shape[2]).take(np.flatnonzero(real)[ranges(firsts[fits], counted)], axis=0)

    used = np.arange(max_words) >= max_words - found[:, None]
    segments = _lay_out(kept, counted, used, resample_to or max_frames, method_used)
    lengths, deleted = in_slots(counted, used), in_slots(sizes[fits] - counted, used)
    outputs = [segments, (deleted + dropped[:, None] / max_words).astype(values.dtype)]
    outputs += [(lengths == 1).astype(values.dtype), lengths]
    if _is_tensor(frames):
        outputs = [sys.modules["torch"].from_numpy(part).to(frames.device) for part in outputs]
    result = Segments(outputs[0], outputs[1], outputs[2], outputs[3], kept, method_used, dropped)
    if check:
        result.check(frames, padding)
    return result


def in_slots(values: NDArray[Any], used: NDArray[np.bool_]) -> NDArray[Any]:
    slots = np.zeros(used.shape + values.shape[1:], values.dtype)
    slots[used] = values
    return slots


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _array(value: Any) -> NDArray[Any]:
    if _is_tensor(value):
        return (value.float() if value.is_floating_point() and value.element_size() < 4 else value).numpy(force=True)
    return np.asarray(value)


def _floats(value: Any) -> Floats:
    array = _array(value)
    return array.astype(np.result_type(array.dtype, np.float32), copy=False)
