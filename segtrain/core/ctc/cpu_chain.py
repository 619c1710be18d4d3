"""The two recursions of standard CTC for one item, on the CPU.

Pair i is the blank before label i, and that label. A row of the history holds eight blanks, their eight labels, the
next eight blanks, and so on; so the pairs from `at` begin at `2 * at`. Row 0 holds the frame before the first.
"""

from typing import Any

import numpy as np

from segtrain.core.ctc import simd, wide
from segtrain.core.ctc.simd import LANES, inlined
from segtrain.core.ctc.threads import serial_kernel
from segtrain.core.ctc.wide import Wide

_NORMALISE_EVERY = 8


@inlined
def blank_index(pair: int) -> int:
    return pair + (pair & -LANES)


@inlined
def _band(frame: int, frames: int, size: int) -> tuple[int, int]:
    """The first and last vector with a pair that is reachable and can still finish, and one pair to spare."""
    return max(0, size - (frames - frame) - 1) & -LANES, min(size, frame + 1) & -LANES


@serial_kernel
def forward(scores: Any, item: Any, history: Wide, first: int, stop: int) -> float:
    """Fills the history for the frames from `first` to `stop`. Returns NaN if it met one."""
    labels, skips, size, frames, blank, stride = item
    pitch = 2 * (size & -LANES) + 2 * LANES
    witness = simd.filled(scores, 0)
    for frame in range(first, stop):
        row, before = scores[frame * stride :], (frame - first) * pitch
        low, high = _band(frame, frames, size)
        if frame + 1 == high:
            wide.clear(history, before + 2 * high, before + 2 * high + 2 * LANES)
        blank_emission = wide.exp(simd.filled(scores, row[np.uint64(blank)]))
        witness = witness + blank_emission[0]
        lower = wide.zero(scores)
        for at in range(low, high + 1, LANES):
            source = before + 2 * at
            blanks, letters = wide.load(history, source), wide.load(history, source + LANES)
            entered = wide.add(blanks, wide.from_lane_below(lower, letters))
            lower = letters
            emission = wide.exp(simd.gather(row, labels, at))
            witness = witness + emission[0]
            letters = wide.add(letters, wide.choose(simd.load(skips, at) > 0, entered, blanks))
            blanks, letters = wide.multiply(entered, blank_emission), wide.multiply(letters, emission)
            if frame % _NORMALISE_EVERY == 0:
                blanks, letters = wide.normalise(blanks), wide.normalise(letters)
            wide.store(history, source + pitch, blanks)
            wide.store(history, source + pitch + LANES, letters)
    return simd.lane_sum(witness)


@serial_kernel
def backward(
    scores: Any, item: Any, history: Wide, first: int, stop: int, state: Wide, live: Any, scale: float, gradient: Any
) -> tuple[int, int]:
    """Subtracts scale * posterior from the gradient. `state` is one row, then the total, then a spare vector.

    The forward pass was exact, so each posterior is known as soon as it is met. Pairs whose posterior is far below
    rounding pass nothing on, and only the vectors from live[0] to live[1] are visited. Returns the new range.
    """
    labels, skips, size, frames, blank, stride = item
    pitch = 2 * (size & -LANES) + 2 * LANES
    inverse, spare = wide.log_and_inverse(state, pitch)[1], pitch + LANES
    negligible = 1e-24 if simd.is_double(scores) else 1e-11
    low, high = live
    for frame in range(stop - 1, first - 1, -1):
        row, out, now = scores[frame * stride :], gradient[frame * stride :], (frame - first + 1) * pitch
        floor, ceiling = _band(frame, frames, size)
        top, bottom = min(high, ceiling), max(low - LANES, floor)
        blank_emission = wide.exp(simd.filled(scores, row[np.uint64(blank)]))
        higher, paused = wide.zero(scores), simd.filled(scores, 0)
        low, high = top, -1
        for at in range(top, bottom - 1, -LANES):
            blanks, letters = wide.load(state, 2 * at), wide.load(state, 2 * at + LANES)
            left = wide.add(blanks, letters)
            onward = wide.choose(simd.load(skips, at) > 0, left, blanks)
            letters = wide.add(letters, wide.from_lane_above(onward, higher))
            higher = onward
            in_blank = wide.share(wide.load(history, now + 2 * at), left, inverse)
            in_letter = wide.share(wide.load(history, now + 2 * at + LANES), letters, inverse)
            if not simd.any_lane(in_blank + in_letter > negligible):
                wide.clear(state, 2 * at, 2 * at + 2 * LANES)
                continue
            low, high, paused = at, max(high, at), paused + in_blank
            simd.store(state[0], spare, in_letter * scale)
            for lane in range(LANES):
                out[np.uint32(labels[np.uint64(at + lane)])] -= state[0][np.uint64(spare + lane)]
            blanks = wide.multiply(left, blank_emission)
            letters = wide.multiply(letters, wide.exp(simd.gather(row, labels, at)))
            if frame % _NORMALISE_EVERY == 0:
                blanks, letters = wide.normalise(blanks), wide.normalise(letters)
            wide.store(state, 2 * at, blanks)
            wide.store(state, 2 * at + LANES, letters)
        out[np.uint64(blank)] -= simd.lane_sum(paused * scale)
    return low, high
