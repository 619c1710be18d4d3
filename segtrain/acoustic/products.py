"""Products of a few hundred rows with fixed matrices, as a network makes them for one utterance.

A BLAS rearranges both factors in every call, which takes a third of its time at this size. Here the fixed one is
arranged once. Each sum is also taken in one order, whatever the number of rows or of threads.
"""

from typing import TYPE_CHECKING

import numpy as np

from segtrain.base.arrays import Frames
from segtrain.compiled.kernel import aligned_zeros, kernel

if TYPE_CHECKING:
    from segtrain.compiled import simd, simd_rows

VECTOR = 16  # The lanes of simd_rows.py.
ROWS_AT_ONCE = 6  # Their sums fill the registers of AVX2.
_ROWS_IN_CACHE = 20 * ROWS_AT_ONCE


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def in_panels(matrices: Frames) -> Frames:
    """From [matrices, depth, columns] to [matrices, panels, depth, VECTOR], with zeros in the last panel's rest."""
    count, depth, columns = matrices.shape
    panels = aligned_zeros((count, rounded_up(columns, VECTOR) // VECTOR, depth, VECTOR), np.float32)
    for panel, first in enumerate(range(0, columns, VECTOR)):
        panels[:, panel, :, : columns - first] = matrices[:, :, first : first + VECTOR]
    return panels


@kernel
def multiply(rows: Frames, panels: Frames, row_count: int, products: Frames) -> None:
    """Multiplies the first of each matrix's `rows` [matrices, rows, channels], up to a multiple of ROWS_AT_ONCE.

    Where the panels are deeper than a row is long, the next rows continue it, as in a convolution.
    """
    matrix_count, panel_count, depth, _ = panels.shape
    length, columns = rows.shape[2], products.shape[2]
    for matrix in range(matrix_count):
        for first_row in range(0, row_count, _ROWS_IN_CACHE):
            # The next panel is fetched bit by bit, while all of these rows go through this one.
            pace = 1 + VECTOR * ROWS_AT_ONCE // min(row_count - first_row, _ROWS_IN_CACHE)
            for panel in range(panel_count):
                panel_start = (matrix * panel_count + panel) * depth * VECTOR
                for row in range(first_row, min(row_count, first_row + _ROWS_IN_CACHE), ROWS_AT_ONCE):
                    source = (matrix * rows.shape[1] + row) * length
                    ahead = panel_start + depth * VECTOR + (row - first_row) // ROWS_AT_ONCE * depth * pace
                    s0 = s1 = s2 = s3 = s4 = s5 = simd_rows.zeros()
                    for step in range(depth):
                        simd_rows.prefetch(panels, ahead + step * pace)
                        weights = simd_rows.load(panels, panel_start + step * VECTOR)
                        s0 = s0 + weights * simd_rows.repeated(rows, source + step)
                        s1 = s1 + weights * simd_rows.repeated(rows, source + step + length)
                        s2 = s2 + weights * simd_rows.repeated(rows, source + step + 2 * length)
                        s3 = s3 + weights * simd_rows.repeated(rows, source + step + 3 * length)
                        s4 = s4 + weights * simd_rows.repeated(rows, source + step + 4 * length)
                        s5 = s5 + weights * simd_rows.repeated(rows, source + step + 5 * length)
                    target = (matrix * products.shape[1] + row) * columns + panel * VECTOR
                    sums = s0, s1, s2, s3, s4, s5
                    for number in range(ROWS_AT_ONCE):
                        simd.store(products, target + number * columns, sums[number])
