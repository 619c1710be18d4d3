"""The quick kernel of standard CTC on the CPU, for float32. It gives up any item that it cannot prove exact.

Its arithmetic is that of scaled.py. It goes through the trellis in tiles: one vector of eight pairs stays in registers
for a block of eight frames. Rescaling, and dropping what is negligible, happen between blocks.

Its rows are laid out as those of cpu_trellis.py, except that a vector has its even pairs first and then its odd ones.
A vector fills two registers of AVX2, so half of the pairs find their neighbours in the same lanes of the other one.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import int64, prange

from segtrain.compiled import simd, simd_tiles
from segtrain.compiled.simd import LANES, aligned, inlined
from segtrain.compiled.simd_rows import ROW_LANES
from segtrain.compiled.simd_tiles import TILE
from segtrain.ctc import scaled, scaled_emissions
from segtrain.ctc.cpu_trellis import Trellis, row_size_for
from segtrain.ctc.labels import FIRST_LABEL, INPUT_LENGTH, TARGET_LENGTH
from segtrain.ctc.scaled import FLOOR, LOST_EMISSION, TOP_EXPONENT
from segtrain.ctc.scaled_emissions import Emissions, Item
from segtrain.ctc.threads import Kernel, next_turn, parallel_kernel, worker_kernel

# Added to each posterior while it becomes a float32, so that none is denormal.
_POSTERIOR_OFFSET = 2.0**-60

_from_pair_before = simd.lane_picker(7, 12, 13, 14, 8, 9, 10, 11)  # Takes the vector below, and the vector itself.
_from_pair_after = simd.lane_picker(4, 5, 6, 7, 1, 2, 3, 8)  # Takes the vector itself, and the vector above.


class _Workspace(NamedTuple):
    """Memory that serves one item after another. All but the last three are float64."""

    history: Any  # The labels' alphas, in tiles of [frame, pair]: one of zeros, and then [blocks, vectors] of them.
    checkpoints: Any  # [(1 + blocks) * row size]: the start, and then the alphas on each block's last frame
    rescalings: Any  # [blocks]: the power of two by which each block multiplies the checkpoint before it
    betas: Any  # One row, updated in place. They do not include their own frame's emission.
    can_skip: Any  # [padded labels]: 1 where a label may follow the one before it with no blank between
    blank_emissions: Any  # [frame], of one block
    entries: Any  # [frame, pair], of one tile: what the tile below needs of its betas
    slots: Any  # [padded labels], int32: where each label's emissions start, in a block
    label_emissions: Any  # [frame, pair], float32, of one tile
    posteriors: Any  # [frame, pair], float32, of one tile's labels


@worker_kernel
def scaled_forward_backward(
    worker: int,
    workers: int,
    scores: Any,
    time: int,
    classes: int,
    item_stride: int,
    frame_stride: int,
    table: Any,
    blank: int,
    from_logits: bool,
    scales: Any,
    losses: Any,
    gradient: Any,
    turns_taken: Any,
) -> None:
    """Fills `losses` [batch], with NaN for an item that it gives up, and the gradient unless that is empty.

    The scores and the gradient are flat. A frame's classes, at least LANES of them, start at
    item * item_stride + frame * frame_stride. `turns_taken` [batch] starts as zeros: see `next_turn`.
    """
    padded_labels = table.shape[1] - FIRST_LABEL
    blocks = (time + LANES - 1) // LANES
    slots = scaled_emissions.most_slots(classes, padded_labels)
    lanes = np.int64(LANES)  # A constant would compile `aligned` once more.
    emissions = Emissions(
        numerators=aligned(blocks * slots * LANES, np.float32),
        factors=aligned(blocks * LANES, np.float32),
        slopes=aligned(slots * LANES, np.float32),
        row=aligned(classes + ROW_LANES, np.float32),
    )
    workspace = _Workspace(
        history=aligned(TILE + blocks * padded_labels * LANES, np.float64),
        checkpoints=aligned((1 + blocks) * 2 * padded_labels, np.float64),
        rescalings=aligned(blocks, np.float64),
        betas=aligned(2 * padded_labels, np.float64),
        can_skip=aligned(padded_labels, np.float64),
        blank_emissions=aligned(lanes, np.float64),
        entries=aligned(lanes * lanes, np.float64),
        slots=np.empty(padded_labels, np.int32),
        label_emissions=aligned(lanes * lanes, np.float32),
        posteriors=aligned(lanes * lanes, np.float32),
    )
    _clear(workspace.history, 0, lanes * lanes)

    index = stop = 0
    while True:
        if index == stop:
            index, stop = next_turn(turns_taken, worker, workers)
        if index == stop:
            return
        label_length, input_length = int64(table[index, TARGET_LENGTH]), int64(table[index, INPUT_LENGTH])
        trellis = Trellis(table[index, FIRST_LABEL:], label_length, input_length, blank, frame_stride)
        offset = index * item_stride
        item = Item(scores[offset:], gradient[offset:], classes, from_logits, scales[index], item_stride)
        for frame in range(input_length, time):
            scaled_emissions.clear_row(item.gradient, frame * frame_stride, classes)
        if input_length == 0:
            losses[index] = math.inf if label_length > 0 else 0.0
        elif label_length > input_length:
            losses[index] = math.nan
        else:
            log_denominator = scaled_emissions.fill(item, trellis, emissions)
            _describe_labels(item, trellis, workspace)
            exponent = _forward(item, trellis, emissions, workspace)
            upper_total = _turn_round(trellis, workspace)
            lower_share = _backward(item, trellis, emissions, workspace)
            losses[index] = log_denominator - scaled.proven_log_total(upper_total, exponent, lower_share)
        index += 1


@inlined
def _describe_labels(item: Item, trellis: Trellis, workspace: _Workspace) -> None:
    label_before = trellis.blank
    for pair in range(row_size_for(trellis.label_length) // 2):
        place = np.uint64(simd.round_down(pair) + _lane_of(pair))
        label = trellis.labels[np.uint64(pair)]
        workspace.can_skip[place] = label != label_before
        workspace.slots[place] = scaled_emissions.slot_start(item, trellis, pair)
        label_before = label


@inlined
def _forward(item: Item, trellis: Trellis, emissions: Emissions, workspace: _Workspace) -> int:
    """Fills the history and the checkpoints. Returns the power of two that the rescalings come to."""
    history, checkpoints = workspace.history, workspace.checkpoints
    row_size = row_size_for(trellis.label_length)
    block_size = scaled_emissions.block_size(item, trellis)
    blank_slot = scaled_emissions.slot_start(item, trellis, trellis.label_length)
    _clear(checkpoints, 0, 2 * LANES)
    checkpoints[0] = 2.0**TOP_EXPONENT
    exponent = TOP_EXPONENT
    rescaling = 1.0
    for block in range(_blocks(trellis)):
        frames = min(LANES, trellis.input_length - block * LANES)
        numerators = emissions.numerators[np.uint64(block * block_size) :]
        simd.store(workspace.blank_emissions, 0, simd.to_double(simd.load(numerators, blank_slot) + LOST_EMISSION))
        workspace.rescalings[np.uint64(block)] = rescaling
        source = block * row_size
        destination = source + row_size
        low, high = _reachable(block, trellis)

        tile_below = 0
        first_labels_below = simd.filled(history, 0)
        for pair in range(low, high + 1, LANES):
            label_emissions = simd_tiles.gather(numerators, workspace.slots, pair) + LOST_EMISSION
            simd.store(workspace.label_emissions, 0, simd_tiles.transposed(label_emissions))
            can_skip = simd.load(workspace.can_skip, pair)
            blanks = simd.load(checkpoints, source + 2 * pair) * rescaling
            labels = simd.load(checkpoints, source + 2 * pair + LANES) * rescaling
            labels_below = first_labels_below
            first_labels_below = labels
            tile = _tile_start(block, pair, row_size)
            for frame in range(frames):
                cell = frame * LANES
                labels_before = _from_pair_before(labels_below, labels)
                # A blank is reached from itself or from the label before it.
                into_blanks = blanks + labels_before
                # A label is reached from itself, from its blank and, if it can skip that, from the label before it.
                into_labels = labels + blanks + labels_before * can_skip
                blanks = into_blanks * workspace.blank_emissions[np.uint64(frame)] + FLOOR
                labels = into_labels * simd.to_double(simd.load(workspace.label_emissions, cell)) + FLOOR
                simd.store(history, tile + cell, labels)
                labels_below = simd.load(history, tile_below + cell)
            tile_below = tile
            simd.store(checkpoints, destination + 2 * pair, blanks)
            simd.store(checkpoints, destination + 2 * pair + LANES, labels)

        stop = 2 * (high + LANES)
        if stop < row_size:  # The next vector is about to be reached.
            _clear(checkpoints, destination + stop, 2 * LANES)
        if block + 1 < _blocks(trellis):
            rescaling, shortfall = scaled.rescaling(checkpoints, destination + 2 * low, destination + stop)
            exponent += shortfall
    return exponent


@inlined
def _turn_round(trellis: Trellis, workspace: _Workspace) -> float:
    """Returns the forward pass's total, and starts the betas. Divided by it, alpha * beta is a posterior."""
    label_length = trellis.label_length
    row_size = row_size_for(label_length)
    last_row = _blocks(trellis) * row_size
    # A path ends in the final blank or in the last label.
    final_blank = _blank_cell(label_length)
    last_label = _blank_cell(label_length - 1) + LANES
    total = workspace.checkpoints[last_row + final_blank]
    if label_length > 0:
        total += workspace.checkpoints[last_row + last_label]
    _clear(workspace.betas, 0, row_size)
    workspace.betas[final_blank] = 1 / total
    if label_length > 0:
        workspace.betas[last_label] = 1 / total
    return total


@inlined
def _backward(item: Item, trellis: Trellis, emissions: Emissions, workspace: _Workspace) -> float:
    """Writes the gradient, and returns its own total as a share of the forward pass's.

    Only the vectors that were live at the start of the next block, and the one below them, are visited.
    """
    history, checkpoints, betas, entries = workspace.history, workspace.checkpoints, workspace.betas, workspace.entries
    with_gradient = len(item.gradient) > 0
    row_size = row_size_for(trellis.label_length)
    block_size = scaled_emissions.block_size(item, trellis)
    blank_slot = scaled_emissions.slot_start(item, trellis, trellis.label_length)
    negligible = scaled.negligible_posterior(_blocks(trellis))
    live_low = simd.round_down(max(0, trellis.label_length - 1))
    live_high = simd.round_down(trellis.label_length)
    for block in range(_blocks(trellis) - 1, -1, -1):
        first = block * LANES
        frames = min(LANES, trellis.input_length - first)
        numerators = emissions.numerators[np.uint64(block * block_size) :]
        blank_numerators = simd.load(numerators, blank_slot)
        simd.store(workspace.blank_emissions, 0, simd.to_double(blank_numerators))
        rescaling = workspace.rescalings[np.uint64(block)]
        if with_gradient:
            scaled_emissions.begin_slopes(emissions, first, numerators, block_size)
        low, high = _reachable(block, trellis)
        low = max(low, live_low - LANES)
        high = min(high, live_high)
        # Empty, until a vector proves to be live.
        live_low = high
        live_high = -1

        _clear(entries, 0, TILE)
        label_share = simd.filled(numerators, 0)
        for pair in range(high, low - 1, -LANES):
            label_emissions = simd_tiles.gather(numerators, workspace.slots, pair)
            simd.store(workspace.label_emissions, 0, simd_tiles.transposed(label_emissions))
            can_skip = simd.load(workspace.can_skip, pair)
            blanks = simd.load(betas, 2 * pair)
            labels = simd.load(betas, 2 * pair + LANES)
            tile = _tile_start(block, pair, row_size)
            for frame in range(frames - 1, -1, -1):
                cell = frame * LANES
                posteriors = simd.load(history, tile + cell) * labels + _POSTERIOR_OFFSET
                simd.store(workspace.posteriors, cell, simd.to_single(posteriors))
                next_blanks = blanks * workspace.blank_emissions[np.uint64(frame)]
                next_labels = labels * simd.to_double(simd.load(workspace.label_emissions, cell))
                # A blank goes on to itself or to its label.
                blanks = next_blanks + next_labels
                # A label goes on to itself, or enters the next pair: at its blank or, if it can skip, at either state.
                own_entries = next_labels * can_skip + next_blanks
                labels = next_labels + _from_pair_after(own_entries, simd.load(entries, cell))
                simd.store(entries, cell, own_entries)

            if with_gradient:
                by_label = simd_tiles.transposed(simd_tiles.load(workspace.posteriors, 0, LANES, LANES))
                by_label = by_label - _POSTERIOR_OFFSET
                label_share = label_share + simd_tiles.sum_of_rows(by_label)
                simd_tiles.scatter_subtract(emissions.slopes, workspace.slots, pair, by_label * item.scale)

            blanks = blanks * rescaling
            labels = labels * rescaling
            checkpoint = block * row_size + 2 * pair
            posteriors = blanks * simd.load(checkpoints, checkpoint) + labels * simd.load(
                checkpoints, checkpoint + LANES
            )
            if simd.any_lane(posteriors > negligible):
                live_low = pair
                live_high = max(live_high, pair)
            else:
                blanks = labels = simd.filled(betas, 0)
            simd.store(betas, 2 * pair, blanks)
            simd.store(betas, 2 * pair + LANES, labels)

        if with_gradient:
            # The blank has what the labels leave, which spares the history its alphas. A masked one has exactly none.
            blank_share = simd.at_least(simd.filled(numerators, 1) - label_share, simd.filled(numerators, 0))
            blank_share = simd.where(blank_numerators < LOST_EMISSION / 2, 0, blank_share)
            simd.store(emissions.slopes, blank_slot, simd.load(emissions.slopes, blank_slot) - blank_share * item.scale)
            scaled_emissions.write_slopes(item, trellis, emissions.slopes, first, frames, low, high + LANES)

    # Before its first frame, every path is in the first blank.
    return checkpoints[0] * betas[0]


@inlined
def _blocks(trellis: Trellis) -> int:
    return (trellis.input_length + LANES - 1) // LANES


@inlined
def _reachable(block: int, trellis: Trellis) -> tuple[int, int]:
    """The first pairs of the lowest vector that can still finish, and of the highest that this block can reach."""
    first = block * LANES
    lowest_pair = max(0, trellis.label_length - (trellis.input_length - first) - 1)
    return simd.round_down(lowest_pair), min(first, simd.round_down(trellis.label_length))


@inlined
def _lane_of(pair: int) -> int:
    return pair % LANES // 2 + pair % 2 * (LANES // 2)


@inlined
def _blank_cell(pair: int) -> int:
    return 2 * simd.round_down(pair) + _lane_of(pair)


@inlined
def _tile_start(block: int, pair: int, row_size: int) -> int:
    return TILE + (block * row_size // 2 + pair) * LANES


@inlined
def _clear(array: Any, start: int, size: int) -> None:
    for cell in range(start, start + size, LANES):
        simd.store(array, cell, simd.filled(array, 0))


@parallel_kernel
def _on_threads(workers: int, *arguments: Any) -> None:
    for worker in prange(workers):
        scaled_forward_backward(np.int64(worker), workers, *arguments)


KERNEL = Kernel(scaled_forward_backward, _on_threads)
