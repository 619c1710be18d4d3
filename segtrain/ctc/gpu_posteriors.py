"""Adds up the states' posteriors by class, for the Triton kernels.

The sums are integer atomics in fixed point, whose order cannot change the result, so every run gives the same bits.
They are made in the float32 row that the result will replace.
"""

import triton
import triton.language as tl

from segtrain.ctc import gpu_wide, graph_axes
from segtrain.ctc.gpu_wide import IMPOSSIBLE

FORWARD = tl.constexpr(graph_axes.FORWARD)
BACKWARD = tl.constexpr(graph_axes.BACKWARD)
_FIXED_POINT_ONE = tl.constexpr(2.0**30)


@triton.jit
def add_up(
    row: tl.tensor,
    frame_scores: tl.tensor,
    class_stride: int,
    state_classes: tl.tensor,
    state_count: tl.tensor,
    alphas: tl.tensor,
    betas: tl.tensor,
    total_mantissa: tl.tensor,
    total_exponent: tl.tensor,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """Adds one frame's posteriors to a `row` of zeros, and returns their sum."""
    class_sums = row.to(tl.pointer_type(tl.int32))
    lane_sums = tl.zeros([BLOCK], tl.int32)
    block_start = 0
    while block_start < state_count:
        state = block_start + tl.arange(0, BLOCK)
        is_state = state < state_count
        state_class = tl.load(state_classes + state, mask=is_state, other=0)
        score = tl.load(frame_scores + state_class.to(tl.int64) * class_stride, mask=is_state, other=0.0)
        emission_mantissa, emission_exponent = gpu_wide.exp(score.to(tl.float32))
        alpha_mantissa, alpha_exponent = gpu_wide.load(alphas + state, is_state)
        beta_mantissa, beta_exponent = gpu_wide.load(betas + state, is_state)

        # Both alpha and beta include the emission, so it is divided out once.
        mantissa = alpha_mantissa * beta_mantissa / (emission_mantissa * total_mantissa)
        exponent = alpha_exponent + beta_exponent - emission_exponent - total_exponent
        posterior = mantissa * gpu_wide.power_of_two(exponent)
        is_on_a_path = (alpha_exponent > IMPOSSIBLE) & (beta_exponent > IMPOSSIBLE)
        is_counted = is_on_a_path & ~gpu_wide.is_nan(posterior)
        fixed_point = tl.where(is_counted, posterior * _FIXED_POINT_ONE + 0.5, 0.0).to(tl.int32)
        tl.atomic_add(class_sums + state_class, fixed_point, mask=fixed_point > 0, sem="relaxed")
        lane_sums += fixed_point
        block_start += BLOCK
    tl.debug_barrier()  # The sums are complete.
    return tl.sum(lane_sums).to(tl.float32) * (1 / _FIXED_POINT_ONE)


@triton.jit
def read(cells: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """What `add_up` left there, as float32."""
    fixed_point = tl.load(cells, mask=mask, other=0.0, volatile=True).to(tl.int32, bitcast=True)
    tl.debug_barrier()  # In a block narrower than the program, several threads read a cell that one then replaces.
    return fixed_point.to(tl.float32) * (1 / _FIXED_POINT_ONE)
