"""An aligner's network with fixed weights, for the CPU and without torch. encoder.py defines what it computes.

Nearly all of its arithmetic is in convolutions with three taps. Winograd's algorithm F(4, 3) halves that: a tile of six
inputs is transformed, multiplied by six matrices, and transformed back into four outputs. See Lavin and Gray, "Fast
algorithms for convolutional neural networks" (2016).

The kernels check no edges. So each row of channels is padded with zeros to whole vectors, and spare rows follow the
last frame.
"""

import functools
import math
import threading
from typing import TYPE_CHECKING

import numpy as np

from segtrain.acoustic.products import ROWS_AT_ONCE, VECTOR, in_panels, multiply, rounded_up
from segtrain.base.arrays import Frames, NamedArrays
from segtrain.base.settings import ModelSettings
from segtrain.compiled.kernel import aligned_zeros, kernel

if TYPE_CHECKING:
    from segtrain.compiled import simd, simd_rows

_TAPS = 3
_TILE_INPUTS = 6
_TILE_OUTPUTS = 4
_TAP_TRANSFORM = np.float32([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_TILES_AT_ONCE = 19 * ROWS_AT_ONCE  # Few enough to stay in the cache. A rounder number would collide there.
_NORM_EPSILON = 1e-5

_this_thread = threading.local()


class FrozenNetwork:
    """Has the convolutions and the dilated blocks of a `Network`. Weights of other shapes raise a ValueError."""

    def __init__(self, settings: ModelSettings, features: int, classes: int, weights: NamedArrays) -> None:
        shapes = {name: array.shape for name, array in weights.items()}
        if settings.blocks or settings.subsampling > 1 or shapes != _shapes(settings, features, classes):
            raise ValueError("the weights do not fit the network's settings")
        self.weights = {name: np.array(array, np.float32) for name, array in weights.items()}
        self._settings = settings
        self._classes = classes

    def logits(self, frames: Frames) -> Frames:
        """From [time, features] to [time, classes]. Each utterance goes alone, so no other can change its result."""
        settings, laid_out = self._settings, self._laid_out
        margin = sum(size // 2 for size in settings.kernels)
        reach = max(settings.dilations, default=1)
        row_count = len(frames) + 2 * margin + _TILE_INPUTS * reach + ROWS_AT_ONCE
        channels = rounded_up(settings.width, VECTOR)

        length = len(frames) + 2 * margin
        features = frames.shape[1]
        values = np.zeros((row_count, _row_length(features, settings.kernels[0])), np.float32)
        values[:margin, :features] = frames[0]
        values[margin : length - margin, :features] = frames
        values[length - margin : length, :features] = frames[-1]
        for number, size in enumerate(settings.kernels):
            name = f"convolutions.{number}"
            length -= size - 1
            inputs, values = values, aligned_zeros((row_count, channels), np.float32)
            if size == _TAPS:
                self._add_convolved(name, inputs, 1, length, values)
            else:
                multiply(inputs[None], laid_out[f"{name}.weight"], length, values[None])
                values += laid_out[f"{name}.bias"]
                np.maximum(values, 0, out=values)

        if settings.dilations:
            padded = aligned_zeros((reach + row_count, channels), np.float32)
            normalised = padded[reach : reach + length]
            for number, dilation in enumerate(settings.dilations):
                self._normalise(f"dilated.{number}.norm", values, normalised)
                self._add_convolved(
                    f"dilated.{number}.convolution", padded[reach - dilation :], dilation, length, values
                )
            self._normalise("norm", values, normalised)
            values = padded[reach:]

        logits = np.empty((rounded_up(length, ROWS_AT_ONCE), rounded_up(self._classes, VECTOR)), np.float32)
        multiply(values[None], laid_out["output.weight"], length, logits[None])
        return logits[:length, : self._classes] + self.weights["output.bias"]

    @functools.cached_property
    def _laid_out(self) -> NamedArrays:
        """The weights as the kernels take them."""
        laid_out = {}
        for name, array in self.weights.items():
            if array.ndim == 1:
                laid_out[name] = np.zeros(rounded_up(len(array), VECTOR), np.float32)
                laid_out[name][: len(array)] = array
                continue
            outputs, inputs, *_ = array.shape
            size = array.size // (outputs * inputs)
            row_length = _row_length(inputs, size) if name == "convolutions.0.weight" else rounded_up(inputs, VECTOR)
            taps = np.zeros((size, row_length, outputs), np.float32)
            taps[:, :inputs] = array.reshape(outputs, inputs, -1).T
            matrices = np.tensordot(_TAP_TRANSFORM, taps, 1) if len(taps) == _TAPS else taps.reshape(1, -1, outputs)
            laid_out[name] = in_panels(matrices)
        return laid_out

    def _normalise(self, name: str, values: Frames, normalised: Frames) -> None:
        gains, biases = self._laid_out[f"{name}.weight"], self._laid_out[f"{name}.bias"]
        _layer_norm(values, self._settings.width, gains, biases, normalised)

    def _add_convolved(self, name: str, inputs: Frames, dilation: int, length: int, outputs: Frames) -> None:
        """Adds a convolution with three taps, after its ReLU, to that many outputs. Output t hears input t first."""
        tile_count = dilation * math.ceil(length / (_TILE_OUTPUTS * dilation))
        tiles = _scratch("tiles", inputs.shape[1])
        products = _scratch("products", outputs.shape[1])
        at_once = rounded_up(math.ceil(tile_count / math.ceil(tile_count / _TILES_AT_ONCE)), ROWS_AT_ONCE)
        for first in range(0, tile_count, at_once):
            count = min(at_once, tile_count - first)
            _into_tiles(inputs, dilation, first, count, tiles)
            multiply(tiles, self._laid_out[f"{name}.weight"], count, products)
            _add_from_tiles(products, self._laid_out[f"{name}.bias"], dilation, first, count, outputs)


def _scratch(use: str, channels: int) -> Frames:
    """Room for the tiles that go at once, which a thread uses again in every convolution."""
    arrays, name = vars(_this_thread), f"{use} {channels}"
    if name not in arrays:
        arrays[name] = aligned_zeros((_TILE_INPUTS, _TILES_AT_ONCE, channels), np.float32)
    return arrays[name]


def _row_length(features: int, taps: int) -> int:
    """Of the first convolution's inputs. Only tiles need whole vectors."""
    return rounded_up(features, VECTOR) if taps == _TAPS else features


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
def _layer_norm(values: Frames, width: int, gains: Frames, biases: Frames, normalised: Frames) -> None:
    channels = len(gains)
    for frame in range(len(normalised)):
        row = frame * channels
        sums = squares = simd_rows.zeros()
        for channel in range(0, channels, VECTOR):
            sums = sums + simd_rows.load(values, row + channel)
        mean = simd.lane_sum(sums) / width
        for channel in range(0, channels, VECTOR):
            deviations = simd_rows.load(values, row + channel) - mean
            squares = squares + deviations * deviations
        variance = max(0.0, simd.lane_sum(squares) - (channels - width) * mean * mean) / width
        scale = 1 / math.sqrt(variance + _NORM_EPSILON)
        for channel in range(0, channels, VECTOR):
            scaled = (simd_rows.load(values, row + channel) - mean) * scale
            simd.store(
                normalised, row + channel, scaled * simd_rows.load(gains, channel) + simd_rows.load(biases, channel)
            )


@kernel
def _into_tiles(inputs: Frames, dilation: int, first_tile: int, count: int, tiles: Frames) -> None:
    """A tile's frames lie `dilation` apart, so that many tiles interleave."""
    _, room, channels = tiles.shape
    step, plane = dilation * channels, room * channels
    for tile in range(count):
        phase = (first_tile + tile) % dilation
        first_frame = _TILE_OUTPUTS * (first_tile + tile - phase) + phase
        for channel in range(0, channels, VECTOR):
            source, target = first_frame * channels + channel, tile * channels + channel
            x0, x1 = simd_rows.load(inputs, source), simd_rows.load(inputs, source + step)
            x2, x3 = simd_rows.load(inputs, source + 2 * step), simd_rows.load(inputs, source + 3 * step)
            x4, x5 = simd_rows.load(inputs, source + 4 * step), simd_rows.load(inputs, source + 5 * step)
            simd.store(tiles, target, x0 * 4 - x2 * 5 + x4)
            even, odd = x4 - x2 * 4, x3 - x1 * 4
            simd.store(tiles, target + plane, even + odd)
            simd.store(tiles, target + 2 * plane, even - odd)
            even, odd = x4 - x2, (x3 - x1) * 2
            simd.store(tiles, target + 3 * plane, even + odd)
            simd.store(tiles, target + 4 * plane, even - odd)
            simd.store(tiles, target + 5 * plane, x1 * 4 - x3 * 5 + x5)


@kernel
def _add_from_tiles(
    products: Frames, biases: Frames, dilation: int, first_tile: int, count: int, outputs: Frames
) -> None:
    _, room, channels = products.shape
    step, plane = dilation * channels, room * channels
    for tile in range(count):
        phase = (first_tile + tile) % dilation
        first_frame = _TILE_OUTPUTS * (first_tile + tile - phase) + phase
        for channel in range(0, channels, VECTOR):
            source, target = tile * channels + channel, first_frame * channels + channel
            m0, m1 = simd_rows.load(products, source), simd_rows.load(products, source + plane)
            m2, m3 = simd_rows.load(products, source + 2 * plane), simd_rows.load(products, source + 3 * plane)
            m4, m5 = simd_rows.load(products, source + 4 * plane), simd_rows.load(products, source + 5 * plane)
            bias = simd_rows.load(biases, channel)
            even, odd = m1 + m2 + bias, m1 - m2 + bias
            sums = (m0 + even + (m3 + m4), odd + (m3 - m4) * 2, even + (m3 + m4) * 4, odd + (m3 - m4) * 8 + m5)
            for number in range(_TILE_OUTPUTS):
                place = target + number * step
                simd.store(outputs, place, simd_rows.load(outputs, place) + simd.at_least(sums[number], 0))
