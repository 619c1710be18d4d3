"""Reads many excerpts of one recording in a single pass, which is quick in any format and needs little memory."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtrain.audio.reading.opening import with_source
from segtrain.audio.reading.reader import to_mono
from segtrain.audio.reading.sources import Source
from segtrain.base.arrays import Samples
from segtrain.base.clock import to_samples


class Excerpt(NamedTuple):
    start: float
    end: float
    channel: int | None
    """None mixes the channels."""


def read_excerpts(path: Path, excerpts: Sequence[Excerpt], take: Callable[[int, Samples, int], None]) -> None:
    """Calls `take` once for each excerpt, in the order of time, with its index, its mono samples and their rate."""
    waiting = sorted(range(len(excerpts)), key=lambda number: excerpts[number].start, reverse=True)

    def read(source: Source) -> None:
        blocks = source.blocks(0, None)
        held = np.zeros((0, source.channels), np.float32)
        held_from = 0
        while waiting:  # If another decoder must take over, it goes on with those that are left.
            start, end, channel = excerpts[waiting[-1]]
            first, stop = to_samples(start, source.rate), to_samples(end, source.rate)
            while held_from + len(held) < stop and (block := next(blocks, None)) is not None:
                passed = min(len(held), first - held_from)
                held = np.concatenate([held[passed:], block])
                held_from += passed
            samples = np.nan_to_num(held[first - held_from : stop - held_from])
            mono = samples[:, channel - 1] if channel and channel <= source.channels else to_mono(samples)
            take(waiting.pop(), mono, source.rate)

    if waiting:
        with_source(path, read)
