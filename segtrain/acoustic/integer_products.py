"""The products of products.py in 16-bit integers, of which AVX2 multiplies twice as many at once.

Each row is scaled to one length, and each matrix so that no sum can overflow. That keeps about four digits of a
product, and moves a word's edge seldom and by a millisecond. A row's result still depends on no other row.
"""

import math
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from segtrain.acoustic.products import ROWS_AT_ONCE, VECTOR
from segtrain.base.arrays import Frames
from segtrain.compiled.kernel import aligned, kernel

if TYPE_CHECKING:
    from segtrain.compiled import simd, simd_rows

Shorts = NDArray[np.int16]

# Their product is below 2**31, with room for the rounding.
_ROW_LENGTH = 32_000
_COLUMN_LENGTH = 64_000
_LEAST_LENGTH = 1e-20


class IntegerPanels(NamedTuple):
    pairs: Shorts
    """[matrices, panels, depth / 2, VECTOR, 2]: each lane has two weights that follow each other in depth."""
    units: Frames
    """What a 1 stands for in each matrix."""

    @classmethod
    def of(cls, panels: Frames) -> Self:
        count, panel_count, depth, _ = panels.shape
        longest = np.sqrt(np.einsum("mpdv,mpdv->mpv", panels, panels).max(axis=(1, 2)))
        largest = np.abs(panels).max(axis=(1, 2, 3))
        units = np.maximum(np.maximum(longest / _COLUMN_LENGTH, largest / _ROW_LENGTH), _LEAST_LENGTH)
        whole = np.rint(panels / units[:, None, None, None])
        pairs = aligned((count, panel_count, depth // 2, VECTOR, 2), np.int16)
        pairs[..., 0], pairs[..., 1] = whole[:, :, ::2], whole[:, :, 1::2]
        return cls(pairs, units)


@kernel
def multiply_integers(
    rows: Frames, pairs: Shorts, units: Frames, row_count: int, shorts: Shorts, factors: Frames, products: Frames
) -> None:
    """As `multiply`. `shorts` and `factors` are room for one matrix's rows, and for what a 1 means in their sums."""
    matrix_count, panel_count, half_depth, _, _ = pairs.shape
    _, room, depth = rows.shape
    columns = products.shape[2]
    pace = 2 * (1 + VECTOR * ROWS_AT_ONCE // row_count)
    for matrix in range(matrix_count):
        for row in range(row_count):
            start = (matrix * room + row) * depth
            squares = simd_rows.zeros()
            for channel in range(0, depth, VECTOR):
                values = simd_rows.load(rows, start + channel)
                squares = squares + values * values
            factors[row] = math.sqrt(simd.lane_sum(squares)) * (1 / _ROW_LENGTH) + _LEAST_LENGTH
        for row in range(row_count):
            start, scale = (matrix * room + row) * depth, 1 / factors[row]
            for channel in range(0, depth, VECTOR):
                simd.store(
                    shorts, row * depth + channel, simd_rows.to_shorts(simd_rows.load(rows, start + channel) * scale)
                )
            factors[row] *= units[matrix]

        for panel in range(panel_count):
            panel_start = (matrix * panel_count + panel) * depth * VECTOR
            for row in range(0, row_count, ROWS_AT_ONCE):
                ahead = panel_start + depth * VECTOR + row // ROWS_AT_ONCE * half_depth * pace
                s0 = s1 = s2 = s3 = s4 = s5 = simd_rows.integer_zeros()
                for step in range(half_depth):
                    simd_rows.prefetch(pairs, ahead + step * pace)
                    weights, source = panel_start + 2 * step * VECTOR, row * depth + 2 * step
                    s0 = s0 + simd_rows.pair_products(pairs, weights, shorts, source)
                    s1 = s1 + simd_rows.pair_products(pairs, weights, shorts, source + depth)
                    s2 = s2 + simd_rows.pair_products(pairs, weights, shorts, source + 2 * depth)
                    s3 = s3 + simd_rows.pair_products(pairs, weights, shorts, source + 3 * depth)
                    s4 = s4 + simd_rows.pair_products(pairs, weights, shorts, source + 4 * depth)
                    s5 = s5 + simd_rows.pair_products(pairs, weights, shorts, source + 5 * depth)
                target = (matrix * room + row) * columns + panel * VECTOR
                sums = s0, s1, s2, s3, s4, s5
                for number in range(ROWS_AT_ONCE):
                    simd.store(
                        products, target + number * columns, simd_rows.to_floats(sums[number]) * factors[row + number]
                    )
