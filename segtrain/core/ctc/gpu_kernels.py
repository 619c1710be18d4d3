"""Triton kernels for standard CTC and for graphs, in wide numbers.

Loops with run-time bounds are `while` loops, which Triton's interpreter runs on any NumPy. Sums across states go
through integer atomics, whose order cannot change the result, so every run gives the same bits.

The kernels share these arguments. All but the scores and the gradient are contiguous.

    scores          [batch, time, classes], with three strides
    input_lengths   [batch]
    sizes           [batch]: each graph's states or, for standard CTC, each item's labels
    state_classes   [batch, table_width]: each state's class or, for standard CTC, the labels
    history_*       [batch, directions, time, row_size]: alphas and betas. Both include their frame's emission.
    total_*         [batch]: the sum over all paths
    denominator_*   [batch, time]: the softmax's denominators

In standard CTC the even states are blanks, and state 2i + 1 is label i.
"""

import triton
import triton.language as tl

from segtrain.core.ctc import gpu_wide, graph_axes
from segtrain.core.ctc.gpu_wide import IMPOSSIBLE, ZERO

FORWARD = tl.constexpr(graph_axes.FORWARD)
BACKWARD = tl.constexpr(graph_axes.BACKWARD)
OPENS = tl.constexpr(graph_axes.OPENS)
CLOSES = tl.constexpr(graph_axes.CLOSES)
FIXED_POINT_ONE = tl.constexpr(2.0**30)


@triton.jit
def denominators(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    input_lengths: tl.tensor,
    denominator_mantissas: tl.tensor,
    denominator_exponents: tl.tensor,
    time: int,
    classes: int,
    BLOCK: tl.constexpr,
) -> None:
    """One program for each frame of each item: the softmax's denominator, and 1 in the padding."""
    program = tl.program_id(0).to(tl.int64)
    item = program // time
    frame = program % time
    is_input = frame < tl.load(input_lengths + item)
    frame_scores = scores + (item * item_stride + frame * frame_stride)

    sum_mantissa = tl.zeros([BLOCK], tl.float32)
    sum_exponent = tl.full([BLOCK], ZERO, tl.int32)
    block_start = 0
    while block_start < classes:
        column = block_start + tl.arange(0, BLOCK).to(tl.int64)
        score = tl.load(frame_scores + column * class_stride, mask=is_input & (column < classes), other=float("-inf"))
        score = score.to(tl.float32)
        mantissa, exponent = gpu_wide.exp(score)
        mantissa = tl.where(gpu_wide.is_nan(score), score, mantissa)  # A NaN reaches the sum.
        sum_mantissa, sum_exponent = gpu_wide.add(sum_mantissa, sum_exponent, mantissa, exponent)
        block_start += BLOCK

    denominator_mantissa, denominator_exponent = gpu_wide.block_sum(sum_mantissa.to(tl.float64), sum_exponent)
    tl.store(denominator_mantissas + program, tl.where(is_input, denominator_mantissa, 1.0))
    tl.store(denominator_exponents + program, tl.where(is_input, denominator_exponent, 0))


@triton.jit
def recursions(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    input_lengths: tl.tensor,
    sizes: tl.tensor,
    state_classes: tl.tensor,
    neighbours: tl.tensor,
    weights: tl.tensor,
    ends: tl.tensor,
    windows: tl.tensor,
    history_mantissas: tl.tensor,
    history_exponents: tl.tensor,
    total_mantissas: tl.tensor,
    total_exponents: tl.tensor,
    time: int,
    row_size: int,
    table_width: int,
    blank: int,
    STANDARD: tl.constexpr,
    ARCS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Fills the history and the totals. One program for each item and direction, so alphas and betas run side by side.

    `neighbours`, `weights`, `ends` and `windows` are a `GraphBatch`'s, with ARCS arcs a state. Standard CTC needs none
    of them: its arcs follow from its labels. Neighbouring states pass their values through the history.
    """
    item = tl.program_id(0).to(tl.int64)
    direction = tl.program_id(1)
    is_forward = direction == FORWARD
    heading = tl.where(is_forward, 1, -1)  # Along both the frames and the states.
    input_length = tl.load(input_lengths + item).to(tl.int32)
    state_count = _state_count(sizes, item, STANDARD)
    history_start = (item * tl.num_programs(1) + direction) * time * row_size
    item_scores = scores + item * item_stride
    item_classes = state_classes + item * table_width

    sum_mantissa = tl.zeros([BLOCK], tl.float32)
    sum_exponent = tl.full([BLOCK], ZERO, tl.int32)
    step = 0
    while step < input_length:
        frame = tl.where(is_forward, step, input_length - 1 - step).to(tl.int64)
        previous_row = history_start + (frame - heading) * row_size
        previous_mantissas = history_mantissas + previous_row
        previous_exponents = history_exponents + previous_row
        row = history_start + frame * row_size
        block_start = 0
        while block_start < state_count:
            state = block_start + tl.arange(0, BLOCK)
            is_state = state < state_count
            has_previous = is_state & (step > 0)

            # What arrives by the self-loop, and then by each arc.
            mantissa, exponent = gpu_wide.load(previous_mantissas, previous_exponents, state, has_previous)
            state_class = _class_of(item_classes, state, is_state, blank, STANDARD)
            if STANDARD:
                is_open = is_state
                is_final = state >= state_count - 2
                is_entry = tl.where(is_forward, state < 2, is_final)
                for distance in tl.static_range(1, 3):
                    neighbour = state - distance * heading
                    has_arc = has_previous & (neighbour >= 0) & (neighbour < state_count)
                    if distance == 2:  # Only a blank between two different labels can be skipped.
                        neighbour_class = _class_of(item_classes, neighbour, has_arc, blank, STANDARD)
                        has_arc = has_arc & (neighbour_class != state_class)
                    arc_mantissa, arc_exponent = gpu_wide.load(
                        previous_mantissas, previous_exponents, neighbour, has_arc
                    )
                    mantissa, exponent = gpu_wide.add(mantissa, exponent, arc_mantissa, arc_exponent)
            else:
                cell = item * 2 * table_width + state  # In `windows` and `ends`, which are [batch, 2, table_width].
                opens = tl.load(windows + cell + OPENS * table_width, mask=is_state, other=0)
                closes = tl.load(windows + cell + CLOSES * table_width, mask=is_state, other=0)
                is_open = (opens <= frame) & (frame < closes)
                is_entry = tl.load(ends + cell + direction * table_width, mask=is_state, other=0) > 0
                is_final = tl.load(ends + cell + BACKWARD * table_width, mask=is_state, other=0) > 0
                for arc in tl.static_range(ARCS):
                    arc_cell = ((item * 2 + direction) * ARCS + arc) * table_width + state
                    neighbour = tl.load(neighbours + arc_cell, mask=is_state, other=0)
                    has_arc = has_previous & (neighbour < state_count)
                    arc_mantissa, arc_exponent = gpu_wide.load(
                        previous_mantissas, previous_exponents, neighbour, has_arc
                    )
                    arc_mantissa *= tl.load(weights + arc_cell, mask=has_arc, other=1.0)
                    mantissa, exponent = gpu_wide.add(mantissa, exponent, arc_mantissa, arc_exponent)

            score_address = item_scores + frame * frame_stride + state_class.to(tl.int64) * class_stride
            score = tl.load(score_address, mask=is_open, other=float("-inf")).to(tl.float32)
            emission_mantissa, emission_exponent = gpu_wide.exp(score)
            starts_path = is_entry & (step == 0)
            mantissa = tl.where(starts_path, 1.0, mantissa)
            exponent = tl.where(starts_path, 0, exponent)
            mantissa, exponent = gpu_wide.multiply(mantissa, exponent, emission_mantissa, emission_exponent)
            tl.store(history_mantissas + row + state, mantissa, mask=is_state)
            tl.store(history_exponents + row + state, exponent, mask=is_state)

            ends_path = is_final & is_state & (step == input_length - 1)
            end_mantissa = tl.where(ends_path, mantissa, 0.0)
            end_mantissa = tl.where(gpu_wide.is_nan(score), score, end_mantissa)  # A NaN reaches the total.
            end_exponent = tl.where(ends_path, exponent, ZERO)
            sum_mantissa, sum_exponent = gpu_wide.add(sum_mantissa, sum_exponent, end_mantissa, end_exponent)
            block_start += BLOCK
        tl.debug_barrier()  # The next frame reads what other threads have stored.
        step += 1

    total_mantissa, total_exponent = gpu_wide.block_sum(sum_mantissa, sum_exponent)
    tl.store(total_mantissas + item, total_mantissa, mask=is_forward)
    tl.store(total_exponents + item, total_exponent, mask=is_forward)


@triton.jit
def posteriors(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    input_lengths: tl.tensor,
    sizes: tl.tensor,
    state_classes: tl.tensor,
    history_mantissas: tl.tensor,
    history_exponents: tl.tensor,
    total_mantissas: tl.tensor,
    total_exponents: tl.tensor,
    denominator_mantissas: tl.tensor,
    denominator_exponents: tl.tensor,
    scales: tl.tensor,
    gradient: tl.tensor,
    gradient_item_stride: int,
    gradient_frame_stride: int,
    time: int,
    row_size: int,
    table_width: int,
    classes: int,
    blank: int,
    STANDARD: tl.constexpr,
    SOFTMAX: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program for each frame of each item: scale * (softmax - posterior), or without SOFTMAX scale * -posterior.

    `gradient` [batch, time, classes] comes as int32 zeros. The posteriors are added up there in fixed point, and then
    replaced by the bits of the float32 result. The padding and impossible items stay zero.
    """
    program = tl.program_id(0).to(tl.int64)
    item = program // time
    frame = program % time
    total_mantissa = tl.load(total_mantissas + item)
    total_exponent = tl.load(total_exponents + item)
    is_input = frame < tl.load(input_lengths + item)
    has_gradient = (total_exponent > IMPOSSIBLE) | gpu_wide.is_nan(total_mantissa)
    if is_input & has_gradient:
        state_count = _state_count(sizes, item, STANDARD)
        frame_scores = scores + (item * item_stride + frame * frame_stride)
        item_classes = state_classes + item * table_width
        frame_gradient = gradient + (item * gradient_item_stride + frame * gradient_frame_stride)
        alpha_row = ((item * 2 + FORWARD) * time + frame) * row_size
        beta_row = ((item * 2 + BACKWARD) * time + frame) * row_size

        block_start = 0
        while block_start < state_count:
            state = block_start + tl.arange(0, BLOCK)
            is_state = state < state_count
            state_class = _class_of(item_classes, state, is_state, blank, STANDARD)
            score = tl.load(frame_scores + state_class.to(tl.int64) * class_stride, mask=is_state, other=0.0)
            emission_mantissa, emission_exponent = gpu_wide.exp(score.to(tl.float32))
            alpha_mantissa, alpha_exponent = gpu_wide.load(
                history_mantissas + alpha_row, history_exponents + alpha_row, state, is_state
            )
            beta_mantissa, beta_exponent = gpu_wide.load(
                history_mantissas + beta_row, history_exponents + beta_row, state, is_state
            )

            # Both alpha and beta include the emission, so it is divided out once.
            mantissa = alpha_mantissa * beta_mantissa / (emission_mantissa * total_mantissa)
            exponent = alpha_exponent + beta_exponent - emission_exponent - total_exponent
            posterior = mantissa * gpu_wide.power_of_two(exponent)
            is_on_a_path = (alpha_exponent > IMPOSSIBLE) & (beta_exponent > IMPOSSIBLE)
            is_counted = is_on_a_path & ~gpu_wide.is_nan(posterior)
            fixed_point = tl.where(is_counted, posterior * FIXED_POINT_ONE + 0.5, 0.0).to(tl.int32)
            tl.atomic_add(frame_gradient + state_class, fixed_point, mask=fixed_point > 0)
            block_start += BLOCK
        tl.debug_barrier()  # The sums are complete.

        zero_or_nan = total_mantissa - total_mantissa  # A NaN total spoils the whole gradient, without a branch.
        scale = tl.load(scales + item) + zero_or_nan
        block_start = 0
        while block_start < classes:
            column = block_start + tl.arange(0, BLOCK).to(tl.int64)
            is_class = column < classes
            class_posterior = tl.load(frame_gradient + column, mask=is_class, other=0, volatile=True)
            derivative = class_posterior.to(tl.float32) * (-1 / FIXED_POINT_ONE)
            if SOFTMAX:
                logit = tl.load(frame_scores + column * class_stride, mask=is_class, other=0.0)
                numerator_mantissa, numerator_exponent = gpu_wide.exp(logit.to(tl.float32))
                denominator_exponent = tl.load(denominator_exponents + program)
                numerator = numerator_mantissa * gpu_wide.power_of_two(numerator_exponent - denominator_exponent)
                derivative += numerator / tl.load(denominator_mantissas + program).to(tl.float32)
            bits = (derivative * scale).to(tl.int32, bitcast=True)
            tl.store(frame_gradient + column, bits, mask=is_class)
            block_start += BLOCK


@triton.jit
def _state_count(sizes: tl.tensor, item: tl.tensor, STANDARD: tl.constexpr) -> tl.tensor:
    size = tl.load(sizes + item).to(tl.int32)
    return 2 * size + 1 if STANDARD else size


@triton.jit
def _class_of(
    item_classes: tl.tensor, state: tl.tensor, mask: tl.tensor, blank: int, STANDARD: tl.constexpr
) -> tl.tensor:
    """Where the mask is off, it is some valid class."""
    if STANDARD:
        is_label = state % 2 == 1
        state_class = tl.load(item_classes + state // 2, mask=mask & is_label, other=blank)
    else:
        state_class = tl.load(item_classes + state, mask=mask, other=0)
    return state_class
