"""Splits the time of ctc_loss on the CPU into its parts, and sets it beside the floor.

python -m benchmarks.ctc_parts [--threads 2]

Each part is the difference between two calls, of which one stops before it. The floor reads the logits once, and
writes as many numbers into new memory.
"""

import argparse
import itertools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch

from benchmarks.common import header, race, row
from benchmarks.ctc import BLANK, LONG, MANY_CLASSES, SHAPE_HEADING, SHORT, WORDS, Shape, contenders, make_batch
from segtrain.ctc import cpu, cpu_scaled, scaled_emissions, scaled_trellis
from segtrain.ctc.cpu_trellis import trellis_of
from segtrain.ctc.labels import FIRST_LABEL, LabelBatch
from segtrain.ctc.options import Options

PARTS = ["checks", "softmax", "recursion", "gradient", "autograd"]


@numba.njit
def _share(scores: Any, table: Any, start: int, stop: int, with_recursion: bool, gradient: Any) -> None:
    time, items, classes = scores.shape
    emissions, workspace = cpu_scaled.allocate(time, classes, table.shape[1] - FIRST_LABEL)
    for item in range(start, stop):
        trellis = trellis_of(table[item], BLANK, items * classes)
        item_scores = scores.reshape(-1)[item * classes :]
        item_gradient = gradient[item * classes :]
        scaled_emissions.from_logits(
            item_scores, classes, trellis, start * time // items, emissions, 1.0, item_gradient
        )
        if with_recursion:
            scaled_trellis.forward(trellis, emissions, workspace)


@numba.njit(parallel=True)
def first_stages(workers: int, scores: Any, table: Any, with_recursion: bool, gradient: Any) -> None:
    """The quick kernel as far as the softmax, which it writes into the gradient, or as far as the alphas."""
    items = len(table)
    for worker in numba.prange(workers):
        start = np.int64(worker) * items // workers
        stop = (np.int64(worker) + 1) * items // workers
        _share(scores, table, start, stop, with_recursion, gradient)


def calls(shape: Shape, threads: int) -> list[Callable[[], object]]:
    """One that ends with each part, and then the floor."""
    batch = make_batch(shape, "random", "cpu")
    logits = batch.logits.detach()
    scores = logits.transpose(0, 1)

    def checked() -> LabelBatch:
        return LabelBatch.of(batch.targets, batch.input_lengths, batch.target_lengths, scores.shape, BLANK)

    def new_gradient() -> np.ndarray:
        return np.empty(logits.numel(), np.float32)

    return [
        checked,
        lambda: first_stages(threads, logits.numpy(), checked().table.numpy(), False, new_gradient()),
        lambda: first_stages(threads, logits.numpy(), checked().table.numpy(), True, new_gradient()),
        lambda: cpu.standard(scores, checked(), Options(from_logits=True, reduction="mean"), with_gradient=True),
        contenders(batch)["segtrain"],
        lambda: torch.neg(logits.view(-1), out=torch.from_numpy(new_gradient())),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=2)
    threads = parser.parse_args().threads
    numba.set_num_threads(threads)
    torch.set_num_threads(threads)
    header(SHAPE_HEADING, *PARTS, "all (µs)", "floor", "times the floor")
    for shape in (SHORT, LONG, WORDS, MANY_CLASSES):
        *ends, floor = race(*calls(shape, threads), seconds=6)
        parts = [end - start for start, end in itertools.pairwise([0, *ends])]
        row(shape, *(round(1e6 * seconds) for seconds in [*parts, ends[-1], floor]), ends[-1] / floor)


if __name__ == "__main__":
    main()
