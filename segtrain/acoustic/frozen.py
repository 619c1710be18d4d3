"""An aligner's network with fixed weights, for the CPU and without torch. encoder.py defines what it computes.

Nearly all of its arithmetic is in convolutions with three taps. Winograd's algorithm F(4, 3) halves that: a tile of six
inputs is transformed, multiplied by six matrices, and transformed back into four outputs. See Lavin and Gray, "Fast
algorithms for convolutional neural networks" (2016).
"""

import functools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segtrain.base.arrays import Frames, NamedArrays
from segtrain.base.settings import ModelSettings
from segtrain.compiled.kernel import kernel

_TAPS = 3
_TILE_INPUTS = 6
_TILE_OUTPUTS = 4
_TAP_TRANSFORM = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_MOST_TILES_AT_ONCE = 192  # Enough for a quick product, and few enough to stay in the cache.
_NORM_EPSILON = 1e-5
_TWO, _FOUR, _FIVE = map(np.float32, (2, 4, 5))  # Plain numbers would turn the sums into float64.


class FrozenNetwork:
    """Has the convolutions and the dilated blocks of a `Network`. Weights of other shapes raise a ValueError."""

    def __init__(self, settings: ModelSettings, features: int, classes: int, weights: NamedArrays) -> None:
        shapes = {name: array.shape for name, array in weights.items()}
        if settings.blocks or settings.subsampling > 1 or shapes != _shapes(settings, features, classes):
            raise ValueError("the weights do not fit the network's settings")
        self.weights = {name: np.array(array, np.float32) for name, array in weights.items()}
        self._settings = settings
        self._taps = functools.cache(self._laid_out_taps)

    def logits(self, frames: Frames) -> Frames:
        """From [time, features] to [time, classes]. Each utterance goes alone, so no other can change its result."""
        settings, weights = self._settings, self.weights
        margin = sum(size // 2 for size in settings.kernels)
        values = frames[np.arange(-margin, len(frames) + margin).clip(0, len(frames) - 1)].astype(np.float32)
        for number, size in enumerate(settings.kernels):
            name = f"convolutions.{number}"
            if size == _TAPS:
                inputs, values = values, np.zeros((len(values) - size + 1, settings.width), np.float32)
                self._add_convolved(name, inputs, values, dilation=1, padding=0)
            else:
                windows = sliding_window_view(values.ravel(), size * values.shape[1])[:: values.shape[1]]
                values = np.ascontiguousarray(windows) @ self._taps(name) + weights[f"{name}.bias"]
                np.maximum(values, 0, out=values)
        normalised = np.empty_like(values)
        for number, dilation in enumerate(settings.dilations):
            name = f"dilated.{number}"
            _layer_norm(values, weights[f"{name}.norm.weight"], weights[f"{name}.norm.bias"], normalised)
            self._add_convolved(f"{name}.convolution", normalised, values, dilation, padding=dilation)
        if settings.dilations:
            _layer_norm(values, weights["norm.weight"], weights["norm.bias"], normalised)
            values = normalised
        logits = values @ weights["output.weight"].T
        logits += weights["output.bias"]
        return logits

    def _laid_out_taps(self, name: str) -> Frames:
        """[tile inputs, inputs, outputs] for three taps, and otherwise [taps * inputs, outputs]."""
        taps = self.weights[f"{name}.weight"][:, :, 0].T
        if len(taps) == _TAPS:
            return np.tensordot(_TAP_TRANSFORM, taps, axes=1).astype(np.float32)
        return np.ascontiguousarray(taps).reshape(-1, taps.shape[2])

    def _add_convolved(self, name: str, inputs: Frames, outputs: Frames, dilation: int, padding: int) -> None:
        """Adds a convolution with three taps to the outputs, after its ReLU."""
        tile_count = dilation * math.ceil(len(outputs) / (_TILE_OUTPUTS * dilation))
        at_once = math.ceil(tile_count / math.ceil(tile_count / _MOST_TILES_AT_ONCE))
        zeros = np.zeros(inputs.shape[1], np.float32)
        for first_tile in range(0, tile_count, at_once):
            tiles = np.empty((_TILE_INPUTS, min(at_once, tile_count - first_tile), inputs.shape[1]), np.float32)
            _into_tiles(inputs, zeros, dilation, padding, first_tile, tiles)
            _add_from_tiles(tiles @ self._taps(name), self.weights[f"{name}.bias"], dilation, first_tile, outputs)


def _shapes(settings: ModelSettings, features: int, classes: int) -> dict[str, tuple[int, ...]]:
    width = settings.width
    layers: dict[str, tuple[int, ...]] = {"output": (classes, width)}
    for number, size in enumerate(settings.kernels):
        layers[f"convolutions.{number}"] = (width, width if number else features, 1, size)
    for number in range(len(settings.dilations)):
        layers[f"dilated.{number}.convolution"] = (width, width, 1, _TAPS)
        layers[f"dilated.{number}.norm"] = layers["norm"] = (width,)
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    return shapes | {f"{name}.bias": shape[:1] for name, shape in layers.items()} | {"prior": (classes,)}


@kernel
def _layer_norm(values: Frames, gains: Frames, biases: Frames, normalised: Frames) -> None:
    width = len(gains)
    for frame in range(len(values)):
        total = np.float32(0)
        for channel in range(width):
            total += values[frame, channel]
        mean = np.float32(total / width)
        squares = np.float32(0)
        for channel in range(width):
            deviation = values[frame, channel] - mean
            squares += deviation * deviation
        scale = np.float32(1 / math.sqrt(squares / width + _NORM_EPSILON))
        for channel in range(width):
            normalised[frame, channel] = (values[frame, channel] - mean) * scale * gains[channel] + biases[channel]


@kernel
def _into_tiles(inputs: Frames, zeros: Frames, dilation: int, padding: int, first_tile: int, tiles: Frames) -> None:
    """A tile's frames lie `dilation` apart, so that many tiles interleave. Two loops keep the compiler's checks few."""
    frame_count = len(inputs)
    for tile in range(tiles.shape[1]):
        block, phase = divmod(first_tile + tile, dilation)
        first = _TILE_OUTPUTS * dilation * block + phase - padding
        x0 = inputs[first] if 0 <= first < frame_count else zeros
        x1 = inputs[first + dilation] if first + dilation < frame_count else zeros
        x2 = inputs[first + 2 * dilation] if first + 2 * dilation < frame_count else zeros
        x3 = inputs[first + 3 * dilation] if first + 3 * dilation < frame_count else zeros
        x4 = inputs[first + 4 * dilation] if first + 4 * dilation < frame_count else zeros
        x5 = inputs[first + 5 * dilation] if first + 5 * dilation < frame_count else zeros
        for channel in range(len(zeros)):
            even, odd = x4[channel] - _FOUR * x2[channel], x3[channel] - _FOUR * x1[channel]
            tiles[0, tile, channel] = _FOUR * x0[channel] - _FIVE * x2[channel] + x4[channel]
            tiles[1, tile, channel] = even + odd
            tiles[2, tile, channel] = even - odd
        for channel in range(len(zeros)):
            even, odd = x4[channel] - x2[channel], _TWO * (x3[channel] - x1[channel])
            tiles[3, tile, channel] = even + odd
            tiles[4, tile, channel] = even - odd
            tiles[5, tile, channel] = _FOUR * x1[channel] - _FIVE * x3[channel] + x5[channel]


@kernel
def _add_from_tiles(products: Frames, biases: Frames, dilation: int, first_tile: int, outputs: Frames) -> None:
    for tile in range(products.shape[1]):
        block, phase = divmod(first_tile + tile, dilation)
        first = _TILE_OUTPUTS * dilation * block + phase
        for step in range(_TILE_OUTPUTS):
            frame = first + step * dilation
            if frame >= len(outputs):
                break
            # The products are a polynomial's values at 0, 1, -1, 2, -2 and infinity.
            sign, power = np.float32(1 - 2 * (step % 2)), np.float32(1 << step)
            at_end, end_share = products[5 * (step > 0), tile], np.float32(step == 0 or step == _TILE_OUTPUTS - 1)
            for channel in range(len(biases)):
                at_ones = products[1, tile, channel] + sign * products[2, tile, channel]
                at_twos = products[3, tile, channel] + sign * products[4, tile, channel]
                value = at_ones + power * at_twos + end_share * at_end[channel] + biases[channel]
                outputs[frame, channel] += np.float32(0) if value < 0 else value
