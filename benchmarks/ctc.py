"""Times ctc_loss, forward and backward from time-major logits, against torch's log_softmax and ctc_loss.

python -m benchmarks.ctc [--device cuda] [--threads 2]
"""

import argparse
import functools
import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn import functional

from benchmarks.common import header, memory_kilobytes, race, row
from segtrain import ctc_loss


class Shape(NamedTuple):
    frames: int
    labels: int
    classes: int
    batch: int

    def __str__(self) -> str:
        return f"{self.frames}, {self.labels}, {self.classes}, {self.batch}"


class Batch(NamedTuple):
    logits: torch.Tensor  # [frames, batch, classes]
    targets: torch.Tensor  # [batch, labels]
    input_lengths: torch.Tensor  # [batch]
    target_lengths: torch.Tensor  # [batch]


SHORT = Shape(frames=150, labels=40, classes=28, batch=64)
LONG = Shape(frames=800, labels=150, classes=32, batch=32)
WORDS = Shape(frames=32, labels=6, classes=32, batch=512)
MANY_CLASSES = Shape(frames=150, labels=20, classes=5000, batch=32)
VERY_LONG = Shape(frames=3000, labels=1100, classes=32, batch=4)
WARM_UP = Shape(frames=9, labels=2, classes=9, batch=2)

TIME_CASES = [
    (SHORT, "random"),
    (LONG, "random"),
    (WORDS, "random"),
    (MANY_CLASSES, "random"),
    (SHORT, "ragged"),
    (LONG, "ragged"),
    (SHORT, "trained"),
    (LONG, "trained"),
    (VERY_LONG, "random"),
    (VERY_LONG, "spread 60"),
    (VERY_LONG, "blank +12"),
    (VERY_LONG, "blank -12"),
]
MEMORY_SHAPES = [LONG, MANY_CLASSES, VERY_LONG]
SHAPE_HEADING = "frames, labels, classes, batch"
BLANK = 0
CUDNN_LABEL_LIMIT = 256
CLEAR_REFS = Path("/proc/self/clear_refs")


def make_batch(shape: Shape, kind: str, device: str) -> Batch:
    """Only the logits are on the device."""
    torch.manual_seed(0)
    logits = torch.randn(shape.frames, shape.batch, shape.classes)
    targets = torch.randint(1, shape.classes, (shape.batch, shape.labels))
    input_lengths = torch.full((shape.batch,), shape.frames)
    target_lengths = torch.full((shape.batch,), shape.labels)
    kind_name, _, amount = kind.partition(" ")
    if kind_name == "ragged":
        shares = 0.3 + 0.7 * torch.rand(shape.batch)
        input_lengths = (shares * shape.frames).long()
        target_lengths = (shares * shape.labels).long()
    elif kind_name == "trained":
        fit_logits(Batch(logits, targets, input_lengths, target_lengths))
    elif kind_name == "spread":
        logits *= int(amount)
    elif kind_name == "blank":
        logits[..., BLANK] += int(amount)
    logits = logits.detach().to(device).requires_grad_()
    return Batch(logits, targets, input_lengths, target_lengths)


def fit_logits(batch: Batch) -> None:
    """In place. Logits fitted to their targets are as peaked and as sure as a converged model's."""
    batch.logits.requires_grad_()
    optimiser = torch.optim.Adam([batch.logits], lr=0.5, betas=(0.8, 0.9))
    for _ in range(16):
        optimiser.zero_grad()
        ctc_loss(*batch, reduction="sum", from_logits=True).backward()
        optimiser.step()


def contenders(batch: Batch) -> dict[str, Callable[[], None]]:
    """One forward and backward pass of each implementation that takes the batch."""
    logits, targets, input_lengths, target_lengths = batch
    device_targets = targets.to(logits.device)
    flat_targets = targets.flatten().int()

    def segtrain_loss() -> torch.Tensor:
        return ctc_loss(logits, targets, input_lengths, target_lengths, from_logits=True)

    def native_loss() -> torch.Tensor:
        with torch.backends.cudnn.flags(enabled=False):
            return functional.ctc_loss(logits.log_softmax(2), device_targets, input_lengths, target_lengths)

    def cudnn_loss() -> torch.Tensor:
        return functional.ctc_loss(logits.log_softmax(2), flat_targets, input_lengths.int(), target_lengths.int())

    def step(loss: Callable[[], torch.Tensor]) -> None:
        logits.grad = None
        loss().backward()
        if logits.is_cuda:
            torch.cuda.synchronize()

    losses = {"segtrain": segtrain_loss, "torch": native_loss}
    if torch_calls_cudnn(batch):
        losses["cuDNN"] = cudnn_loss
    return {name: functools.partial(step, loss) for name, loss in losses.items()}


def torch_calls_cudnn(batch: Batch) -> bool:
    is_unpadded = (batch.input_lengths == len(batch.logits)).all()
    labels_fit = batch.target_lengths.max() < CUDNN_LABEL_LIMIT
    return bool(batch.logits.is_cuda and is_unpadded and labels_fit)


def peak_megabytes(shape: Shape, name: str, device: str, threads: int) -> int:
    """Beyond the input, in a process of its own. On a CPU it needs Linux."""
    torch.set_num_threads(threads)
    warm_up = contenders(make_batch(WARM_UP, "random", device))[name]
    warm_up()
    step = contenders(make_batch(shape, "random", device))[name]
    if device == "cpu":
        return cpu_peak_megabytes(step)
    return cuda_peak_megabytes(step)


def cpu_peak_megabytes(step: Callable[[], None]) -> int:
    CLEAR_REFS.write_text("5")  # Resets this process's peak.
    before = memory_kilobytes()["VmHWM"] // 1024
    step()
    after = memory_kilobytes()["VmHWM"] // 1024
    return after - before


def cuda_peak_megabytes(step: Callable[[], None]) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    step()
    return (torch.cuda.max_memory_allocated() - before) // 2**20


def print_times(device: str) -> None:
    names = ["segtrain", "torch"]
    if device != "cpu":
        names.append("cuDNN")
    time_headings = [f"{name} (ms)" for name in names]
    header(SHAPE_HEADING, "logits", *time_headings, "times as fast")
    for shape, kind in TIME_CASES:
        steps = contenders(make_batch(shape, kind, device))
        medians = race(*steps.values())
        seconds = dict(zip(steps, medians))
        cells = [f"{1000 * seconds[name]:.2f}" if name in seconds else "" for name in names]
        best_rival = min(seconds[name] for name in seconds if name != "segtrain")
        row(shape, kind, *cells, best_rival / seconds["segtrain"])


def print_memory(device: str, threads: int) -> None:
    header(SHAPE_HEADING, "segtrain (MB)", "torch (MB)")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for shape in MEMORY_SHAPES:
            peaks = [pool.apply(peak_megabytes, (shape, name, device, threads)) for name in ("segtrain", "torch")]
            row(shape, *peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--no-memory", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(f"torch {torch.__version__} on {options.device}, {options.threads} threads")
    print_times(options.device)
    can_measure_memory = options.device != "cpu" or CLEAR_REFS.exists()
    if can_measure_memory and not options.no_memory:
        print_memory(options.device, options.threads)


if __name__ == "__main__":
    main()
