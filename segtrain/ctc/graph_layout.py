"""One graph of a `GraphBatch` as the CPU kernels see it."""

from typing import Any, NamedTuple

from segtrain.ctc import simd
from segtrain.ctc.simd import LANES, inlined

FRAME_OVERHEAD = 2 * LANES  # A frame's fixed cost, in states.


class Direction(NamedTuple):
    """One graph's arcs, as the forward or the backward recursion follows them."""

    neighbours: Any  # [arcs a state, states]: sources going forward, destinations going backward
    weights: Any  # like neighbours
    is_entry: Any  # [states]: 1 on the initial states going forward, on the final ones going backward


class States(NamedTuple):
    """One graph's states. Each field is [states], padded to whole vectors."""

    classes: Any
    posterior_columns: Any
    opens: Any  # A state may hold the frames [opens, closes).
    closes: Any


class Bands(NamedTuple):
    """On each frame, the states [start, stop): whole vectors that cover the open ones. Neither edge moves back."""

    starts: Any  # [frames]
    stops: Any


@inlined
def find_bands(states: States, state_count: int, bands: Bands) -> int:
    """Fills `bands`, and returns their total size."""
    frames = len(bands.starts)
    open_start = 0
    for frame in range(frames):
        while open_start < state_count and states.closes[open_start] <= frame:
            open_start += 1
        bands.starts[frame] = simd.round_down(open_start)

    open_stop = state_count
    cells = 0
    for frame in range(frames - 1, -1, -1):
        while open_stop > 0 and states.opens[open_stop - 1] > frame:
            open_stop -= 1
        rounded_up = simd.round_down(open_stop + LANES - 1)
        bands.stops[frame] = max(bands.starts[frame], rounded_up)
        cells += bands.stops[frame] - bands.starts[frame]
    return cells


@inlined
def is_open(states: States, state: int, frame: int) -> Any:
    """For each lane of the vector of states that starts at `state`."""
    has_opened = simd.load(states.opens, state) < frame + 1  # Vectors have no <=.
    has_not_closed = simd.load(states.closes, state) > frame
    return has_opened & has_not_closed
