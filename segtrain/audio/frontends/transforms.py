"""What is done to any front end's static features: filling digital silence, deltas and CMVN."""

import math

import numpy as np

from segtrain.base.arrays import Frames

DECIBEL = math.log(10) / 10  # In units of the natural logarithm of energy.
_SILENT_DB = 80  # Below the loudest frame.
_OVERLAPPING_FRAMES = 2  # On each side of a frame, these share samples with it.
_QUIET_RANK = 20  # The quietest frame in so many is the room's sound.
_LEAST_VARIANCE = 1e-6


def fill_digital_silence(static: Frames, energy_column: int) -> None:
    """Gives frames of digital silence the recording's own quietest sound, so that they look like any other pause."""
    energy = static[:, energy_column]
    is_silent = energy < energy.max() - _SILENT_DB * DECIBEL
    if not is_silent.any():
        return
    # Frames that are partly silence are no example of the room either.
    silent_nearby = np.convolve(is_silent, np.ones(2 * _OVERLAPPING_FRAMES + 1))
    touches_silence = silent_nearby[_OVERLAPPING_FRAMES:-_OVERLAPPING_FRAMES] > 0
    if touches_silence.all():
        return
    sounding = static[~touches_silence]
    by_level = np.argsort(sounding[:, energy_column])
    quietest = by_level[: max(1, len(sounding) // _QUIET_RANK)]
    room = sounding[quietest].mean(axis=0)
    static[touches_silence & (energy < room[energy_column])] = room


def with_deltas(static: Frames, orders: int) -> Frames:
    blocks = [static]
    for _ in range(orders):
        blocks.append(_deltas(blocks[-1]))
    return np.hstack(blocks)


def _deltas(frames: Frames) -> Frames:
    """The regression over two frames on each side. The first and last frame are repeated."""
    padded = np.concatenate([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    near_difference = padded[3:-1] - padded[1:-3]
    far_difference = padded[4:] - padded[:-4]
    return (near_difference + 2 * far_difference) / np.float32(10)


def cmvn(frames: Frames, span: slice, out: Frames | None = None) -> Frames:
    """Shifts and scales all frames so that those in the span have zero mean and unit variance."""
    sample = frames[span]
    mean = sample.mean(axis=0, dtype=np.float64)
    mean_square = np.einsum("tf,tf->f", sample, sample, dtype=np.float64) / len(sample)
    variance = np.maximum(mean_square - mean**2, _LEAST_VARIANCE)
    normalised = np.subtract(frames, mean.astype(np.float32), out=out)
    normalised /= np.sqrt(variance).astype(np.float32)
    return normalised
