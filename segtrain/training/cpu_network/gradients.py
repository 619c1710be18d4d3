"""The kernels of the backward pass. Each undoes a step of acoustic/layers.py, and has that step's layout."""

import math
from typing import TYPE_CHECKING

from segtrain.acoustic.layers import NORM_EPSILON, TILE_OUTPUTS
from segtrain.acoustic.products import ROWS_AT_ONCE, VECTOR
from segtrain.base.arrays import Frames
from segtrain.compiled.kernel import kernel, part

if TYPE_CHECKING:
    from typing import Any

    from segtrain.compiled import simd, simd_rows


@part
def _add(sums: Frames, place: int, vector: "Any") -> None:
    simd.store(sums, place, simd_rows.load(sums, place) + vector)


@part
def _through_relu(gradients: Frames, before: Frames, after: Frames, place: int) -> "Any":
    is_active = simd_rows.load(after, place) > simd_rows.load(before, place)
    return simd.where(is_active, simd_rows.load(gradients, place), simd_rows.zeros())


@kernel
def to_product_gradients(
    gradients: Frames,
    before: Frames,
    after: Frames,
    dilation: int,
    first_tile: int,
    count: int,
    products: Frames,
    bias_sums: Frames,
) -> None:
    """From the outputs' gradients to the tiles'. The outputs `before` and `after` show where the ReLU was active."""
    _, room, channels = products.shape
    step, plane = dilation * channels, room * channels
    for tile in range(count):
        phase = (first_tile + tile) % dilation
        first_frame = TILE_OUTPUTS * (first_tile + tile - phase) + phase
        for channel in range(0, channels, VECTOR):
            source, target = first_frame * channels + channel, tile * channels + channel
            y0 = _through_relu(gradients, before, after, source)
            y1 = _through_relu(gradients, before, after, source + step)
            y2 = _through_relu(gradients, before, after, source + 2 * step)
            y3 = _through_relu(gradients, before, after, source + 3 * step)
            simd.store(products, target, y0)
            even, odd = y0 + y2, y1 + y3
            _add(bias_sums, channel, even + odd)
            simd.store(products, target + plane, even + odd)
            simd.store(products, target + 2 * plane, even - odd)
            even, odd = y0 + y2 * 4, y1 * 2 + y3 * 8
            simd.store(products, target + 3 * plane, even + odd)
            simd.store(products, target + 4 * plane, even - odd)
            simd.store(products, target + 5 * plane, y3)


@kernel
def add_input_gradients(tiles: Frames, dilation: int, first_tile: int, count: int, inputs: Frames) -> None:
    """From the tiles' gradients to those of their frames. Neighbouring tiles share two frames."""
    _, room, channels = tiles.shape
    step, plane = dilation * channels, room * channels
    for tile in range(count):
        phase = (first_tile + tile) % dilation
        first_frame = TILE_OUTPUTS * (first_tile + tile - phase) + phase
        for channel in range(0, channels, VECTOR):
            source, target = tile * channels + channel, first_frame * channels + channel
            t0, t1 = simd_rows.load(tiles, source), simd_rows.load(tiles, source + plane)
            t2, t3 = simd_rows.load(tiles, source + 2 * plane), simd_rows.load(tiles, source + 3 * plane)
            t4, t5 = simd_rows.load(tiles, source + 4 * plane), simd_rows.load(tiles, source + 5 * plane)
            _add(inputs, target, t0 * 4)
            _add(inputs, target + step, (t5 - (t1 - t2)) * 4 - (t3 - t4) * 2)
            _add(inputs, target + 2 * step, t0 * -5 - (t1 + t2) * 4 - (t3 + t4))
            _add(inputs, target + 3 * step, (t1 - t2) + (t3 - t4) * 2 - t5 * 5)
            _add(inputs, target + 4 * step, t0 + (t1 + t2) + (t3 + t4))
            _add(inputs, target + 5 * step, t5)


@kernel
def add_panel_gradients(tiles: Frames, products: Frames, count: int, panels: Frames) -> None:
    """Adds each tile's outer product with its product's gradient. The channels are a multiple of ROWS_AT_ONCE."""
    matrix_count, room, channels = tiles.shape
    panel_count = panels.shape[1]
    for matrix in range(matrix_count):
        for panel in range(panel_count):
            for channel in range(0, channels, ROWS_AT_ONCE):
                s0 = s1 = s2 = s3 = s4 = s5 = simd_rows.zeros()
                for tile in range(count):
                    row = (matrix * room + tile) * channels
                    gradient = simd_rows.load(products, row + panel * VECTOR)
                    s0 = s0 + gradient * simd_rows.repeated(tiles, row + channel)
                    s1 = s1 + gradient * simd_rows.repeated(tiles, row + channel + 1)
                    s2 = s2 + gradient * simd_rows.repeated(tiles, row + channel + 2)
                    s3 = s3 + gradient * simd_rows.repeated(tiles, row + channel + 3)
                    s4 = s4 + gradient * simd_rows.repeated(tiles, row + channel + 4)
                    s5 = s5 + gradient * simd_rows.repeated(tiles, row + channel + 5)
                target = ((matrix * panel_count + panel) * channels + channel) * VECTOR
                sums = s0, s1, s2, s3, s4, s5
                for number in range(ROWS_AT_ONCE):
                    _add(panels, target + number * VECTOR, sums[number])
                    simd_rows.prefetch(panels, target + (ROWS_AT_ONCE + number) * VECTOR)


@kernel
def add_norm_gradients(
    values: Frames, gains: Frames, upstream: Frames, gradients: Frames, gain_sums: Frames, bias_sums: Frames
) -> None:
    """From the gradients of a layer norm's outputs, `upstream`, to those of its `values`, gains and biases."""
    channels = len(gains)
    for frame in range(len(upstream)):
        row = frame * channels
        sums = squares = scaled_sums = correlations = simd_rows.zeros()
        for channel in range(0, channels, VECTOR):
            sums = sums + simd_rows.load(values, row + channel)
        mean = simd.lane_sum(sums) / channels
        for channel in range(0, channels, VECTOR):
            deviations = simd_rows.load(values, row + channel) - mean
            scaled = simd_rows.load(upstream, row + channel) * simd_rows.load(gains, channel)
            squares = squares + deviations * deviations
            scaled_sums = scaled_sums + scaled
            correlations = correlations + scaled * deviations
        scale = 1 / math.sqrt(simd.lane_sum(squares) / channels + NORM_EPSILON)
        scaled_mean = simd.lane_sum(scaled_sums) / channels
        correlation = scale * simd.lane_sum(correlations) / channels
        for channel in range(0, channels, VECTOR):
            standardised = (simd_rows.load(values, row + channel) - mean) * scale
            arriving = simd_rows.load(upstream, row + channel)
            scaled = arriving * simd_rows.load(gains, channel)
            _add(gradients, row + channel, (scaled - scaled_mean - standardised * correlation) * scale)
            _add(gain_sums, channel, arriving * standardised)
            _add(bias_sums, channel, arriving)
