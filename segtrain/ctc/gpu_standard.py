"""Triton kernels for standard CTC. gpu.py describes the arguments that all share.

Pair i is two states: the blank before label i, and that label. The pair after the last label holds the final blank.

    table           a `LabelBatch`'s, with `row_size` padded labels
    history         [batch, directions, time, row_size]: the labels' alphas and betas, both with their frame's emission.
                    The blanks need none, since their posterior is what the labels leave.
    denominators    [batch, time]: the softmax's, or None if the scores are not logits
"""

import triton
import triton.language as tl

from segtrain.ctc import gpu_wide, labels
from segtrain.ctc.gpu_wide import BACKWARD, FORWARD, PACKED_ZERO, ZERO

INPUT_LENGTH = tl.constexpr(labels.INPUT_LENGTH)
TARGET_LENGTH = tl.constexpr(labels.TARGET_LENGTH)
FIRST_LABEL = tl.constexpr(labels.FIRST_LABEL)

# These change from batch to batch, and Triton would compile anew whenever one became 1 or a multiple of 16.
_VARYING = ["time", "row_size", "blank", "items"]


@triton.jit(do_not_specialize=_VARYING)
def softmax_denominators(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    time: int,
    table: tl.tensor,
    row_size: int,
    denominators: tl.tensor,
    classes: int,
    BLOCK: tl.constexpr,
) -> None:
    """Fills the softmax's denominators, with one program for each frame of each item. The padding is left alone."""
    program = tl.program_id(0).to(tl.int64)
    item = program // time
    frame = program % time
    if frame < tl.load(table + item * (FIRST_LABEL + row_size) + INPUT_LENGTH):
        frame_scores = scores + (item * item_stride + frame * frame_stride)
        sum_mantissa = tl.zeros([BLOCK], tl.float32)
        sum_exponent = tl.full([BLOCK], ZERO, tl.int32)
        block_start = 0
        while block_start < classes:
            column = block_start + tl.arange(0, BLOCK)
            address = frame_scores + column.to(tl.int64) * class_stride
            score = tl.load(address, mask=column < classes, other=float("-inf")).to(tl.float32)
            mantissa, exponent = gpu_wide.exp(score)
            mantissa = tl.where(gpu_wide.is_nan(score), score, mantissa)  # A NaN reaches the sum.
            sum_mantissa, sum_exponent = gpu_wide.add(sum_mantissa, sum_exponent, mantissa, exponent)
            block_start += BLOCK
        denominator_mantissa, denominator_exponent = gpu_wide.block_sum(sum_mantissa.to(tl.float64), sum_exponent)
        tl.store(denominators + program, gpu_wide.pack(denominator_mantissa.to(tl.float32), denominator_exponent))


@triton.jit(do_not_specialize=[*_VARYING, "item_stride", "frame_stride"])
def standard_recursions(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    time: int,
    table: tl.tensor,
    row_size: int,
    denominators: tl.tensor,
    history: tl.tensor,
    totals: tl.tensor,
    losses: tl.tensor,
    blank: int,
    items: int,
    MEAN: tl.constexpr,
    ZERO_INFINITY: tl.constexpr,
    STRIPS: tl.constexpr,
    AHEAD: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Fills the history, the totals and the losses, which with MEAN have their weights.

    One program for each item and direction. The betas are the alphas of the reversed frames and labels. With STRIPS,
    the pairs may be more than BLOCK, and one strip of them after another goes through all frames.
    """
    item = tl.program_id(0).to(tl.int64)
    direction = tl.program_id(1)
    is_forward = direction == FORWARD
    entry = table + item * (FIRST_LABEL + row_size)
    input_length = tl.load(entry + INPUT_LENGTH)
    label_length = tl.load(entry + TARGET_LENGTH)

    heading = tl.where(is_forward, 1, -1).to(tl.int64)
    first_frame = tl.where(is_forward, 0, input_length - 1).to(tl.int64)
    first_label = tl.where(is_forward, 0, label_length - 1)
    first_scores = scores + (item * item_stride + first_frame * frame_stride)
    first_row = history + ((item * tl.num_programs(1) + direction) * time + first_frame) * row_size
    scores_step = heading * frame_stride
    row_step = heading * row_size
    blank_scores = first_scores + tl.cast(blank, tl.int64) * class_stride

    lane = tl.arange(0, BLOCK)
    end_mantissa = tl.zeros([BLOCK], tl.float32)
    end_exponent = tl.full([BLOCK], ZERO, tl.int32)
    strip_start = 0
    while strip_start <= label_length:
        pair = strip_start + lane
        is_label = pair < label_length
        position = first_label + heading * pair
        label = tl.load(entry + FIRST_LABEL + position, mask=is_label, other=0)
        label_before = tl.load(entry + FIRST_LABEL + position - heading, mask=is_label & (pair > 0), other=-1)
        blank_mantissa, blank_exponent, met_nan = _strip(
            blank_scores,
            first_scores + label.to(tl.int64) * class_stride,
            scores_step,
            first_row + position,
            row_step,
            first_row + (first_label + heading * (strip_start - 1)),
            input_length,
            strip_start,
            is_label,
            label != label_before,
            STRIPS,
            AHEAD,
            BLOCK,
        )
        end_mantissa += tl.where(pair == label_length, blank_mantissa, 0.0) + tl.where(met_nan, float("nan"), 0.0)
        end_exponent = tl.where(pair == label_length, blank_exponent, end_exponent)
        tl.debug_barrier()  # The next strip reads this one's last label.
        strip_start += BLOCK

    if is_forward:
        total_mantissa = tl.sum(end_mantissa)
        total_exponent = tl.max(end_exponent)
        tl.store(totals + item, gpu_wide.pack(total_mantissa, total_exponent))
        log_mantissas = tl.zeros([], tl.float64)
        exponents = tl.zeros([], tl.int64)
        if denominators is not None:
            log_mantissas, exponents = _sum_of_logs(denominators + item * time, input_length, BLOCK)
        # The exponents are subtracted first, so that large scores cancel exactly.
        loss = log_mantissas - gpu_wide.log(total_mantissa, total_exponent - exponents)
        if MEAN:
            loss /= tl.maximum(label_length, 1).to(tl.float64) * items
        impossible_loss = 0.0 if ZERO_INFINITY else float("inf")
        is_impossible = gpu_wide.is_impossible(total_mantissa, total_exponent)
        tl.store(losses + item, tl.where(is_impossible, impossible_loss, loss.to(tl.float32)))


@triton.jit
def _strip(
    blank_scores: tl.tensor,
    label_scores: tl.tensor,
    scores_step: tl.tensor,
    label_cells: tl.tensor,
    row_step: tl.tensor,
    cell_below: tl.tensor,
    input_length: tl.tensor,
    strip_start: tl.tensor,
    is_label: tl.tensor,
    can_skip: tl.tensor,
    STRIPS: tl.constexpr,
    AHEAD: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Takes BLOCK pairs through all frames, in registers. The addresses are those of the first step.

    It goes on for some steps past the end, where only the blank can be emitted, so that the final blank gathers the
    total. Returns the blanks, and which lanes met a NaN.
    """
    lane = tl.arange(0, BLOCK)
    lane_below = tl.maximum(lane - 1, 0)
    blank_mantissa = tl.full([BLOCK], 1.0, tl.float32)
    blank_exponent = tl.where(strip_start + lane == 0, 0, ZERO)
    label_mantissa = tl.full([BLOCK], 1.0, tl.float32)
    label_exponent = tl.full([BLOCK], ZERO, tl.int32)
    met_nan = lane < 0

    # A load takes longer than several steps, so the scores are asked for AHEAD steps early.
    first_step = 0
    next_blanks = _scores_ahead(blank_scores, scores_step, first_step, input_length, True, 0.0, AHEAD)
    next_labels = _scores_ahead(label_scores, scores_step, first_step, input_length, is_label, float("-inf"), AHEAD)
    while first_step <= input_length:
        blanks_now = next_blanks
        labels_now = next_labels
        next_step = first_step + AHEAD
        next_blanks = _scores_ahead(blank_scores, scores_step, next_step, input_length, True, 0.0, AHEAD)
        next_labels = _scores_ahead(label_scores, scores_step, next_step, input_length, is_label, float("-inf"), AHEAD)
        for offset in tl.static_range(AHEAD):
            step = first_step + offset
            below = tl.gather(gpu_wide.pack(label_mantissa, label_exponent), lane_below, 0)
            if STRIPS:
                has_below = (strip_start > 0) & (step > 0) & (step <= input_length)
                below_strip = tl.load(cell_below + (step - 1) * row_step, mask=has_below, other=PACKED_ZERO)
                below = tl.where(lane == 0, below_strip, below)
            else:
                below = tl.where(lane == 0, PACKED_ZERO, below)
            below_mantissa, below_exponent = gpu_wide.unpack(below)

            # A blank is reached from itself or from the label before it.
            into_mantissa, into_exponent = gpu_wide.add(blank_mantissa, blank_exponent, below_mantissa, below_exponent)
            # A label is reached from itself, from its blank and, if it can skip that, from the label before it.
            label_mantissa, label_exponent = gpu_wide.add(
                label_mantissa,
                label_exponent,
                tl.where(can_skip, into_mantissa, blank_mantissa),
                tl.where(can_skip, into_exponent, blank_exponent),
            )

            blank_score = blanks_now[offset].to(tl.float32)
            label_score = labels_now[offset].to(tl.float32)
            met_nan |= gpu_wide.is_nan(label_score + blank_score)
            mantissa, exponent = gpu_wide.exp(blank_score)
            blank_mantissa, blank_exponent = gpu_wide.multiply(into_mantissa, into_exponent, mantissa, exponent)
            mantissa, exponent = gpu_wide.exp(label_score)
            label_mantissa, label_exponent = gpu_wide.multiply(label_mantissa, label_exponent, mantissa, exponent)
            packed = gpu_wide.pack(label_mantissa, label_exponent)
            tl.store(label_cells + step * row_step, packed, mask=is_label & (step < input_length))
        first_step = next_step
    return blank_mantissa, blank_exponent, met_nan


@triton.jit
def _scores_ahead(
    first_scores: tl.tensor,
    scores_step: tl.tensor,
    first_step: tl.tensor,
    input_length: tl.tensor,
    mask: tl.tensor,
    other: tl.constexpr,
    AHEAD: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """The scores of AHEAD steps, with `other` past the end."""
    loaded = ()
    for offset in tl.static_range(AHEAD):
        step = first_step + offset
        score = tl.load(first_scores + step * scores_step, mask=(step < input_length) & mask, other=other)
        loaded = loaded + (score,)  # type: ignore[assignment]  # noqa: RUF005 (Triton has no other way to grow it.)
    return loaded


@triton.jit
def _sum_of_logs(numbers: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Of packed wide numbers: the sum of their mantissas' logarithms, and that of their exponents."""
    log_mantissas = tl.zeros([BLOCK], tl.float64)
    exponents = tl.zeros([BLOCK], tl.int64)
    block_start = 0
    while block_start < count:
        index = block_start + tl.arange(0, BLOCK)
        mantissa, exponent = gpu_wide.load(numbers + index, index < count)
        log_mantissas += tl.log(mantissa.to(tl.float64))
        exponents += tl.where(index < count, exponent, 0)
        block_start += BLOCK
    return tl.sum(log_mantissas), tl.sum(exponents)


@triton.jit(do_not_specialize=[*_VARYING, "upstream_stride"])
def standard_gradient(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    time: int,
    table: tl.tensor,
    row_size: int,
    denominators: tl.tensor,
    history: tl.tensor,
    totals: tl.tensor,
    upstream: tl.tensor,
    upstream_stride: int,
    gradient: tl.tensor,
    gradient_item_stride: int,
    gradient_frame_stride: int,
    classes: int,
    blank: int,
    items: int,
    MEAN: tl.constexpr,
    NORM_BY_TIMES: tl.constexpr,
    LABEL_BLOCK: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program for each frame of each item: softmax - posterior, or only -posterior, times the item's scale.

    `gradient` is [batch, time, classes], in float32. The padding and impossible items get zeros.
    """
    program = tl.program_id(0).to(tl.int64)
    item = program // time
    frame = program % time
    frame_gradient = gradient + (item * gradient_item_stride + frame * gradient_frame_stride)
    block_start = 0
    while block_start < classes:
        column = block_start + tl.arange(0, BLOCK)
        tl.store(frame_gradient + column, 0.0, mask=column < classes)
        block_start += BLOCK

    entry = table + item * (FIRST_LABEL + row_size)
    input_length = tl.load(entry + INPUT_LENGTH)
    label_length = tl.load(entry + TARGET_LENGTH)
    total_mantissa, total_exponent = gpu_wide.unpack(tl.load(totals + item))
    if (frame < input_length) & ~gpu_wide.is_impossible(total_mantissa, total_exponent):
        tl.debug_barrier()  # The zeros are in place.
        frame_scores = scores + (item * item_stride + frame * frame_stride)
        labels_posterior = gpu_wide.add_posteriors(
            frame_gradient,
            frame_scores,
            class_stride,
            entry + FIRST_LABEL,
            label_length,
            history + ((item * 2 + FORWARD) * time + frame) * row_size,
            history + ((item * 2 + BACKWARD) * time + frame) * row_size,
            total_mantissa,
            total_exponent,
            LABEL_BLOCK,
        )
        blank_posterior = tl.maximum(1 - labels_posterior, 0.0)

        zero_or_nan = total_mantissa - total_mantissa  # A NaN total spoils the whole gradient, without a branch.
        scale = tl.load(upstream + item * upstream_stride) + zero_or_nan
        if MEAN:
            scale /= tl.maximum(label_length, 1).to(tl.float32) * items
        if NORM_BY_TIMES:
            scale /= input_length.to(tl.float32)
        if denominators is not None:
            denominator_mantissa, denominator_exponent = gpu_wide.unpack(tl.load(denominators + program))
            inverse_mantissa = 1 / denominator_mantissa

        block_start = 0
        while block_start < classes:
            column = block_start + tl.arange(0, BLOCK)
            is_class = column < classes
            posterior = gpu_wide.read_posteriors(frame_gradient + column, is_class)
            derivative = -tl.where(column == blank, blank_posterior, posterior)
            if denominators is not None:
                logit = tl.load(frame_scores + column.to(tl.int64) * class_stride, mask=is_class, other=0.0)
                mantissa, exponent = gpu_wide.exp(logit.to(tl.float32))
                derivative += mantissa * gpu_wide.power_of_two(exponent - denominator_exponent) * inverse_mantissa
            tl.store(frame_gradient + column, derivative * scale, mask=is_class)
            block_start += BLOCK
