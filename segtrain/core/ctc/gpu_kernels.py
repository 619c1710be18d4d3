"""Triton kernels for both chains. They use the CPU kernels' wide numbers: a float32 mantissa and an int32 exponent.

Loops with run-time bounds are `while` loops, which Triton's interpreter runs on any NumPy. Sums across states go
through integer atomics, whose order cannot change the result, so every run gives the same bits.
"""

import triton
import triton.language as tl

from segtrain.core.ctc import wide

ZERO = tl.constexpr(wide.ZERO)
IMPOSSIBLE = tl.constexpr(wide.IMPOSSIBLE)
LOWEST_SCORE = tl.constexpr(wide.LOWEST_SCORE)
LOG2_E = tl.constexpr(1 / wide.LN2)
LN2_HEAD = tl.constexpr(wide.LN2_HEAD)
LN2_TAIL = tl.constexpr(wide.LN2_TAIL)
UNIT = tl.constexpr(2.0**30)
"""A posterior of one, in fixed point."""


@triton.jit
def _power_of_two(exponent: tl.tensor) -> tl.tensor:
    """Exactly zero for a negligible one."""
    return tl.where(exponent < -100, 0, (tl.minimum(exponent, 100) + 127) << 23).to(tl.float32, bitcast=True)


@triton.jit
def _exp(score: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    possible = score >= LOWEST_SCORE
    bounded = tl.where(possible, score, 0.0)
    whole = tl.floor(bounded * LOG2_E + 0.5)
    rest = bounded - whole * LN2_HEAD - whole * LN2_TAIL
    series = ((rest * (1 / 720) + 1 / 120) * rest + 1 / 24) * rest + 1 / 6
    return ((series * rest + 0.5) * rest + 1) * rest + 1, tl.where(possible, whole.to(tl.int32), ZERO)


@triton.jit
def _add(
    mantissa: tl.tensor, exponent: tl.tensor, other: tl.tensor, other_exponent: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    top = tl.maximum(exponent, other_exponent)
    return mantissa * _power_of_two(exponent - top) + other * _power_of_two(other_exponent - top), top


@triton.jit
def _standard_class(labels: tl.tensor, state: tl.tensor, inside: tl.tensor, blank: int) -> tl.tensor:
    return tl.load(labels + state // 2, inside & (state % 2 == 1), blank)


@triton.jit
def denominators(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    lengths: tl.tensor,
    sums: tl.tensor,
    shifts: tl.tensor,
    time: int,
    classes: int,
    BLOCK: tl.constexpr,
) -> None:
    """One program for each frame of each item: the softmax's denominator as a wide number, and 1 in the padding."""
    row = tl.program_id(0).to(tl.int64)
    item, frame = row // time, row % time
    real = frame < tl.load(lengths + item)
    scores += item * item_stride + frame * frame_stride
    mantissa, exponent = tl.zeros([BLOCK], tl.float32), tl.full([BLOCK], ZERO, tl.int32)
    first = 0
    while first < classes:
        columns = first + tl.arange(0, BLOCK).to(tl.int64)
        score = tl.load(scores + columns * class_stride, real & (columns < classes), float("-inf")).to(tl.float32)
        value, power = _exp(score)
        mantissa, exponent = _add(mantissa, exponent, tl.where(score == score, value, score), power)
        first += BLOCK
    top = tl.max(exponent)
    total = tl.sum(mantissa.to(tl.float64) * _power_of_two(exponent - top))
    tl.store(sums + row, tl.where(real, total, 1.0))
    tl.store(shifts + row, tl.where(real, top, 0))


@triton.jit
def recursions(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    lengths: tl.tensor,
    sizes: tl.tensor,
    classes: tl.tensor,
    neighbours: tl.tensor,
    weights: tl.tensor,
    ends: tl.tensor,
    windows: tl.tensor,
    mantissas: tl.tensor,
    exponents: tl.tensor,
    totals: tl.tensor,
    total_exponents: tl.tensor,
    time: int,
    pitch: int,
    width: int,
    blank: int,
    ARCS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program for each item and direction, so the two recursions run side by side. Both include the emission.

    ARCS is 0 for the standard chain, whose arcs follow from its labels, given as `classes`. The history is
    [batch, directions, time, pitch], and neighbouring states pass their values through it.
    """
    item, direction = tl.program_id(0).to(tl.int64), tl.program_id(1)
    frames, size = tl.load(lengths + item).to(tl.int32), tl.load(sizes + item).to(tl.int32)
    if ARCS == 0:
        size = 2 * size + 1
    way, history = 1 - 2 * direction, (item * tl.num_programs(1) + direction) * time * pitch
    scores += item * item_stride
    classes += item * width
    total, total_exponent = tl.zeros([BLOCK], tl.float32), tl.full([BLOCK], ZERO, tl.int32)
    step = 0
    while step < frames:
        frame = (step + direction * (frames - 1 - 2 * step)).to(tl.int64)
        before, now = history + (frame - way) * pitch, history + frame * pitch
        first = 0
        while first < size:
            state = first + tl.arange(0, BLOCK)
            inside = state < size
            goes_on = inside & (step > 0)
            mantissa = tl.load(mantissas + before + state, goes_on, 1.0)
            exponent = tl.load(exponents + before + state, goes_on, ZERO)
            if ARCS == 0:
                column, is_open = _standard_class(classes, state, inside, blank), inside
                begins = tl.where(direction == 0, state < 2, state >= size - 2)
                final = state >= size - 2
                for distance in tl.static_range(1, 3):
                    source = state - distance * way
                    linked = goes_on & (source >= 0) & (source < size)
                    if distance == 2:
                        linked = linked & (_standard_class(classes, source, linked, blank) != column)
                    other = tl.load(mantissas + before + source, linked, 1.0)
                    mantissa, exponent = _add(
                        mantissa, exponent, other, tl.load(exponents + before + source, linked, ZERO)
                    )
            else:
                column, pair = tl.load(classes + state, inside, 0), item * 2 * width + state
                is_open = (tl.load(windows + pair, inside, 0) <= frame) & (
                    frame < tl.load(windows + pair + width, inside, 0)
                )
                begins = tl.load(ends + pair + direction * width, inside, 0) > 0
                final = tl.load(ends + pair + width, inside, 0) > 0
                for arc in tl.static_range(ARCS):
                    place = ((item * 2 + direction) * ARCS + arc) * width + state
                    source = tl.load(neighbours + place, inside, 0)
                    linked = goes_on & (source < size)
                    other = tl.load(mantissas + before + source, linked, 1.0) * tl.load(weights + place, linked, 1.0)
                    mantissa, exponent = _add(
                        mantissa, exponent, other, tl.load(exponents + before + source, linked, ZERO)
                    )
            score = tl.load(scores + frame * frame_stride + column.to(tl.int64) * class_stride, is_open, float("-inf"))
            score = score.to(tl.float32)
            emission, power = _exp(score)
            starts = begins & (step == 0)
            bits = (tl.where(starts, 1.0, mantissa) * emission).to(tl.int32, bitcast=True)
            mantissa = ((bits & 0x7FFFFF) | 0x3F800000).to(tl.float32, bitcast=True)
            exponent = tl.maximum(tl.where(starts, 0, exponent) + power + (bits >> 23) - 127, ZERO)
            exponent = tl.where(exponent > IMPOSSIBLE, exponent, ZERO)
            tl.store(mantissas + now + state, mantissa, inside)
            tl.store(exponents + now + state, exponent, inside)
            counts = final & inside & (step == frames - 1)
            gain = tl.where(score == score, tl.where(counts, mantissa, 0.0), score)  # A NaN reaches the total.
            total, total_exponent = _add(total, total_exponent, gain, tl.where(counts, exponent, ZERO))
            first += BLOCK
        tl.debug_barrier()
        step += 1
    top = tl.max(total_exponent)
    tl.store(totals + item, tl.sum(total * _power_of_two(total_exponent - top)), direction == 0)
    tl.store(total_exponents + item, top, direction == 0)


@triton.jit
def posteriors(
    scores: tl.tensor,
    item_stride: int,
    frame_stride: int,
    class_stride: int,
    lengths: tl.tensor,
    sizes: tl.tensor,
    classes: tl.tensor,
    mantissas: tl.tensor,
    exponents: tl.tensor,
    totals: tl.tensor,
    total_exponents: tl.tensor,
    sums: tl.tensor,
    shifts: tl.tensor,
    scales: tl.tensor,
    out: tl.tensor,
    out_item_stride: int,
    out_frame_stride: int,
    time: int,
    pitch: int,
    width: int,
    columns: int,
    blank: int,
    STANDARD: tl.constexpr,
    SOFTMAX: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program for each frame of each item: scale * (softmax - posterior), over zeros that it first counts in."""
    row = tl.program_id(0).to(tl.int64)
    item, frame = row // time, row % time
    total, total_exponent = tl.load(totals + item), tl.load(total_exponents + item)
    if (frame < tl.load(lengths + item)) & ((total_exponent > IMPOSSIBLE) | (total != total)):
        size = tl.load(sizes + item).to(tl.int32)
        if STANDARD:
            size = 2 * size + 1
        scores += item * item_stride + frame * frame_stride
        classes += item * width
        out += item * out_item_stride + frame * out_frame_stride
        forward, backward = (item * 2 * time + frame) * pitch, ((item * 2 + 1) * time + frame) * pitch
        first = 0
        while first < size:
            state = first + tl.arange(0, BLOCK)
            inside = state < size
            column = _standard_class(classes, state, inside, blank) if STANDARD else tl.load(classes + state, inside, 0)
            emission, power = _exp(tl.load(scores + column.to(tl.int64) * class_stride, inside, 0.0).to(tl.float32))
            ahead, behind = (
                tl.load(exponents + forward + state, inside, ZERO),
                tl.load(exponents + backward + state, inside, ZERO),
            )
            both = tl.load(mantissas + forward + state, inside, 1.0) * tl.load(
                mantissas + backward + state, inside, 1.0
            )
            share = both / (emission * total) * _power_of_two(ahead + behind - power - total_exponent)
            reached = (ahead > IMPOSSIBLE) & (behind > IMPOSSIBLE) & (share == share)
            units = tl.where(reached, share * UNIT + 0.5, 0.0).to(tl.int32)
            tl.atomic_add(out + column, units, units > 0)
            first += BLOCK
        tl.debug_barrier()
        scale = tl.load(scales + item) + (total - total)
        first = 0
        while first < columns:
            places = first + tl.arange(0, BLOCK).to(tl.int64)
            used = places < columns
            value = tl.load(out + places, used, 0, volatile=True).to(tl.float32) * (-1 / UNIT)
            if SOFTMAX:
                mantissa, exponent = _exp(tl.load(scores + places * class_stride, used, 0.0).to(tl.float32))
                value += mantissa * _power_of_two(exponent - tl.load(shifts + row)) / tl.load(sums + row).to(tl.float32)
            tl.store(out + places, (value * scale).to(tl.int32, bitcast=True), used)
            first += BLOCK
