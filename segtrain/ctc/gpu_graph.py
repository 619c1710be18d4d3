"""Triton kernels for forward-backward over any left-to-right graph. gpu.py describes the arguments that all share.

state_counts    [batch]
state_classes   [batch, row_size]
history         [batch, 2, time, row_size]: alphas and betas. Both include their frame's emission.
"""

import triton
import triton.language as tl

from segtrain.ctc import gpu_wide, graph
from segtrain.ctc.gpu_wide import BACKWARD, FORWARD, ZERO

OPENS = tl.constexpr(graph.OPENS)
CLOSES = tl.constexpr(graph.CLOSES)


@triton.jit(do_not_specialize=["item_stride", "frame_stride", "time", "row_size"])
def graph_recursions(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    time: int,
    input_lengths: tl.tensor,
    state_counts: tl.tensor,
    state_classes: tl.tensor,
    neighbours: tl.tensor,
    weights: tl.tensor,
    ends: tl.tensor,
    windows: tl.tensor,
    history: tl.tensor,
    totals: tl.tensor,
    log_totals: tl.tensor,
    row_size: int,
    ARCS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Fills the history and the totals. One program for each item and direction, so alphas and betas run side by side.

    `neighbours`, `weights`, `ends` and `windows` are a `GraphBatch`'s, with ARCS arcs a state. Neighbouring states
    pass their values through the history.
    """
    item = tl.program_id(0).to(tl.int64)
    direction = tl.program_id(1)
    is_forward = direction == FORWARD
    input_length = tl.load(input_lengths + item).to(tl.int32)
    state_count = tl.load(state_counts + item).to(tl.int32)
    own_history = history + (item * 2 + direction) * time * row_size

    sum_mantissa = tl.zeros([BLOCK], tl.float32)
    sum_exponent = tl.full([BLOCK], ZERO, tl.int32)
    step = 0
    while step < input_length:
        frame = tl.where(is_forward, step, input_length - 1 - step).to(tl.int64)
        frame_scores = scores + (item * item_stride + frame * frame_stride)
        row = own_history + frame * row_size
        previous_row = row + tl.where(is_forward, -row_size, row_size)
        block_start = 0
        while block_start < state_count:
            state = block_start + tl.arange(0, BLOCK)
            is_state = state < state_count
            has_previous = is_state & (step > 0)
            cell = item * 2 * row_size + state  # In `windows` and `ends`, which are [batch, 2, row_size].
            opens = tl.load(windows + cell + OPENS * row_size, mask=is_state, other=0)
            closes = tl.load(windows + cell + CLOSES * row_size, mask=is_state, other=0)
            is_entry = tl.load(ends + cell + direction * row_size, mask=is_state, other=0) > 0
            is_final = tl.load(ends + cell + BACKWARD * row_size, mask=is_state, other=0) > 0
            state_class = tl.load(state_classes + item * row_size + state, mask=is_state, other=0)
            is_open = (opens <= frame) & (frame < closes)
            score_address = frame_scores + state_class.to(tl.int64) * class_stride
            score = tl.load(score_address, mask=is_open, other=float("-inf")).to(tl.float32)

            # What arrives by the self-loop, and then by each arc.
            mantissa, exponent = gpu_wide.load(previous_row + state, has_previous)
            for arc in tl.static_range(ARCS):
                arc_cell = ((item * 2 + direction) * ARCS + arc) * row_size + state
                neighbour = tl.load(neighbours + arc_cell, mask=is_state, other=0)
                has_arc = has_previous & (neighbour < state_count)
                arc_mantissa, arc_exponent = gpu_wide.load(previous_row + neighbour, has_arc)
                arc_mantissa *= tl.load(weights + arc_cell, mask=has_arc, other=1.0)
                mantissa, exponent = gpu_wide.add(mantissa, exponent, arc_mantissa, arc_exponent)

            starts_path = is_entry & (step == 0)
            mantissa = tl.where(starts_path, 1.0, mantissa)
            exponent = tl.where(starts_path, 0, exponent)
            emission_mantissa, emission_exponent = gpu_wide.exp(score)
            mantissa, exponent = gpu_wide.multiply(mantissa, exponent, emission_mantissa, emission_exponent)
            tl.store(row + state, gpu_wide.pack(mantissa, exponent), mask=is_state)

            ends_path = is_final & (step == input_length - 1)
            end_mantissa = tl.where(ends_path, mantissa, 0.0)
            end_mantissa = tl.where(gpu_wide.is_nan(score), score, end_mantissa)  # A NaN reaches the total.
            end_exponent = tl.where(ends_path, exponent, ZERO)
            sum_mantissa, sum_exponent = gpu_wide.add(sum_mantissa, sum_exponent, end_mantissa, end_exponent)
            block_start += BLOCK
        tl.debug_barrier()  # The next frame reads what other threads have stored.
        step += 1

    total_mantissa, total_exponent = gpu_wide.block_sum(sum_mantissa, sum_exponent)
    tl.store(totals + item, gpu_wide.pack(total_mantissa, total_exponent), mask=is_forward)
    log_total = gpu_wide.log(total_mantissa, total_exponent)
    log_total = tl.where(gpu_wide.is_impossible(total_mantissa, total_exponent), float("-inf"), log_total)
    tl.store(log_totals + item, log_total, mask=is_forward)


@triton.jit(do_not_specialize=["item_stride", "frame_stride", "time", "row_size", "classes"])
def graph_posteriors(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    time: int,
    input_lengths: tl.tensor,
    state_counts: tl.tensor,
    state_classes: tl.tensor,
    history: tl.tensor,
    totals: tl.tensor,
    posteriors: tl.tensor,
    row_size: int,
    classes: int,
    BLOCK: tl.constexpr,
) -> None:
    """Adds to `posteriors` [batch, time, classes], which comes as zeros. One program for each frame of each item."""
    program = tl.program_id(0).to(tl.int64)
    item = program // time
    frame = program % time
    total_mantissa, total_exponent = gpu_wide.unpack(tl.load(totals + item))
    is_input = frame < tl.load(input_lengths + item)
    if is_input & ~gpu_wide.is_impossible(total_mantissa, total_exponent):
        frame_posteriors = posteriors + program * classes
        gpu_wide.add_posteriors(
            frame_posteriors,
            scores + (item * item_stride + frame * frame_stride),
            class_stride,
            state_classes + item * row_size,
            tl.load(state_counts + item).to(tl.int32),
            history + ((item * 2 + FORWARD) * time + frame) * row_size,
            history + ((item * 2 + BACKWARD) * time + frame) * row_size,
            total_mantissa,
            total_exponent,
            BLOCK,
        )
        zero_or_nan = total_mantissa - total_mantissa  # A NaN total spoils all posteriors, without a branch.
        block_start = 0
        while block_start < classes:
            column = block_start + tl.arange(0, BLOCK)
            is_class = column < classes
            posterior = gpu_wide.read_posteriors(frame_posteriors + column, is_class)
            tl.store(frame_posteriors + column, posterior + zero_or_nan, mask=is_class)
            block_start += BLOCK
