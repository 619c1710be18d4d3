"""The kernels of a network's layers on the CPU: a convolution with three taps, and a layer norm.

Nearly all of an aligner's arithmetic is in those convolutions. Winograd's algorithm F(4, 3) halves that: a tile of six
inputs is transformed, multiplied by six matrices, and transformed back into four outputs. See Lavin and Gray, "Fast
algorithms for convolutional neural networks" (2016).

The kernels check no edges. So each row of channels is padded with zeros to whole vectors, and spare rows follow the
last frame.
"""

import math
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from segtrain.acoustic.integer_products import IntegerPanels, multiply_integers
from segtrain.acoustic.products import ROWS_AT_ONCE, VECTOR, multiply, rounded_up
from segtrain.base.arrays import Frames
from segtrain.compiled.kernel import aligned_zeros, kernel

if TYPE_CHECKING:
    from segtrain.compiled import simd, simd_rows

TAPS = 3
TILE_INPUTS = 6
TILE_OUTPUTS = 4
TAP_TRANSFORM = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32) / 24
_TILES_AT_ONCE = 19 * ROWS_AT_ONCE  # Few enough to stay in the cache. A rounder number would collide there.
NORM_EPSILON = 1e-5

_this_thread = threading.local()


def add_convolved(
    inputs: Frames, panels: Frames | IntegerPanels, biases: Frames, dilation: int, length: int, outputs: Frames
) -> None:
    """Adds a convolution, after its ReLU, to that many outputs. Output t hears input t first."""
    tiles, products = room_for("tiles", inputs.shape[1]), room_for("products", outputs.shape[1])
    for first, count in runs_of_tiles(length, dilation):
        into_tiles(inputs, dilation, first, count, tiles)
        if isinstance(panels, IntegerPanels):
            room = room_for("integers", inputs.shape[1])
            multiply_integers(tiles, *panels, count, room[0].view(np.int16), room[1].ravel(), products)
        else:
            multiply(tiles, panels, count, products)
        _add_from_tiles(products, biases, dilation, first, count, outputs)


def runs_of_tiles(length: int, dilation: int) -> Iterator[tuple[int, int]]:
    """Divides the tiles of that many outputs evenly. Gives each run's first tile and its number of tiles."""
    tile_count = dilation * math.ceil(length / (TILE_OUTPUTS * dilation))
    at_once = rounded_up(math.ceil(tile_count / math.ceil(tile_count / _TILES_AT_ONCE)), ROWS_AT_ONCE)
    for first in range(0, tile_count, at_once):
        yield first, min(at_once, tile_count - first)


def room_for(use: str, channels: int) -> Frames:
    """Memory for one run of tiles, which a thread uses again in every convolution."""
    arrays, name = vars(_this_thread), f"{use} {channels}"
    if name not in arrays:
        arrays[name] = aligned_zeros((TILE_INPUTS, _TILES_AT_ONCE, channels), np.float32)
    return arrays[name]


@kernel
def layer_norm(values: Frames, width: int, gains: Frames, biases: Frames, normalised: Frames) -> None:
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
        scale = 1 / math.sqrt(variance + NORM_EPSILON)
        for channel in range(0, channels, VECTOR):
            scaled = (simd_rows.load(values, row + channel) - mean) * scale
            simd.store(
                normalised, row + channel, scaled * simd_rows.load(gains, channel) + simd_rows.load(biases, channel)
            )


@kernel
def into_tiles(inputs: Frames, dilation: int, first_tile: int, count: int, tiles: Frames) -> None:
    """A tile's frames lie `dilation` apart, so that many tiles interleave."""
    _, room, channels = tiles.shape
    step, plane = dilation * channels, room * channels
    for tile in range(count):
        phase = (first_tile + tile) % dilation
        first_frame = TILE_OUTPUTS * (first_tile + tile - phase) + phase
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
        first_frame = TILE_OUTPUTS * (first_tile + tile - phase) + phase
        for channel in range(0, channels, VECTOR):
            source, target = tile * channels + channel, first_frame * channels + channel
            m0, m1 = simd_rows.load(products, source), simd_rows.load(products, source + plane)
            m2, m3 = simd_rows.load(products, source + 2 * plane), simd_rows.load(products, source + 3 * plane)
            m4, m5 = simd_rows.load(products, source + 4 * plane), simd_rows.load(products, source + 5 * plane)
            bias = simd_rows.load(biases, channel)
            even, odd = m1 + m2 + bias, m1 - m2 + bias
            sums = (m0 + even + (m3 + m4), odd + (m3 - m4) * 2, even + (m3 + m4) * 4, odd + (m3 - m4) * 8 + m5)
            for number in range(TILE_OUTPUTS):
                place = target + number * step
                simd.store(outputs, place, simd_rows.load(outputs, place) + simd.at_least(sums[number], 0))
