"""Times ctc_loss, forward and backward from time-major logits, against torch's log_softmax and ctc_loss.

python -m benchmarks.ctc [--device cuda] [--threads 2]
"""

import argparse
import functools
import multiprocessing
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn import functional

from benchmarks.common import header, race, row
from segtrain import ctc_loss

SHAPES = [(150, 40, 28, 64), (800, 150, 32, 32), (32, 6, 32, 512), (150, 20, 5000, 32)]
CASES = [(shape, "random") for shape in SHAPES] + [
    (shape, kind) for kind in ("ragged", "trained") for shape in SHAPES[:2]
]
CASES += [((3000, 1100, 32, 4), kind) for kind in ("random", "spread 60", "blank +12", "blank -12")]


def make(shape: tuple[int, ...], kind: str, device: str) -> tuple:
    time, labels, classes, batch = shape
    torch.manual_seed(0)
    logits, targets = torch.randn(time, batch, classes), torch.randint(1, classes, (batch, labels))
    frames, sizes = torch.full((batch,), time), torch.full((batch,), labels)
    if kind == "ragged":
        shares = 0.3 + 0.7 * torch.rand(batch)
        frames, sizes = (shares * time).long(), (shares * labels).long()
    elif kind == "trained":  # Logits fitted to their targets are as peaked and as sure as a converged model's.
        optimiser = torch.optim.Adam([logits.requires_grad_()], 0.5, betas=(0.8, 0.9))
        for _ in range(16):
            optimiser.zero_grad()
            ctc_loss(logits, targets, frames, sizes, reduction="sum", from_logits=True).backward()
            optimiser.step()
    elif kind.startswith("spread"):
        logits *= 60
    elif kind.startswith("blank"):
        logits[..., 0] += int(kind.split()[1])
    return logits.detach().to(device).requires_grad_(), targets, frames, sizes


def contenders(
    logits: torch.Tensor, targets: torch.Tensor, frames: torch.Tensor, sizes: torch.Tensor
) -> dict[str, Callable]:
    def step(loss: Callable[[], torch.Tensor]) -> None:
        logits.grad = None
        loss().backward()
        if logits.is_cuda:
            torch.cuda.synchronize()

    def native() -> torch.Tensor:
        with torch.backends.cudnn.flags(enabled=False):
            return functional.ctc_loss(logits.log_softmax(2), on_device, frames, sizes)

    on_device, joined = targets.to(logits.device), targets.flatten().int()
    losses = {"segtrain": lambda: ctc_loss(logits, targets, frames, sizes, from_logits=True), "torch": native}
    if logits.is_cuda and (frames == len(logits)).all() and sizes.max() < 256:  # Otherwise torch does not call cuDNN.
        losses["cuDNN"] = lambda: functional.ctc_loss(logits.log_softmax(2), joined, frames.int(), sizes.int())
    return {name: functools.partial(step, loss) for name, loss in losses.items()}


def peak_megabytes(shape: tuple[int, ...], name: str, device: str, threads: int) -> int:
    """Beyond the input, in a process of its own. On a CPU it needs Linux."""
    torch.set_num_threads(threads)
    contenders(*make((9, 2, 9, 2), "random", device))[name]()
    step = contenders(*make(shape, "random", device))[name]
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return (torch.cuda.max_memory_allocated() - before) >> 20

    def peak() -> int:
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10

    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    before = peak()
    step()
    return peak() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--no-memory", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    names = ["segtrain", "torch", *["cuDNN"] * (options.device != "cpu")]
    print(f"torch {torch.__version__} on {options.device}, {options.threads} threads")
    header("frames, labels, classes, batch", "logits", *(f"{name} (ms)" for name in names), "times as fast")
    for shape, kind in CASES:
        steps = contenders(*make(shape, kind, options.device))
        times = dict(zip(steps, race(*steps.values())))
        cells = (f"{1000 * times[name]:.2f}" if name in times else "" for name in names)
        row(
            str(shape)[1:-1], kind, *cells, min(times[name] for name in times if name != "segtrain") / times["segtrain"]
        )
    if options.no_memory or (options.device == "cpu" and not Path("/proc/self/clear_refs").exists()):
        return
    header("frames, labels, classes, batch", "segtrain (MB)", "torch (MB)")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for shape in (SHAPES[1], SHAPES[3], CASES[-1][0]):
            row(
                str(shape)[1:-1],
                *(pool.apply(peak_megabytes, (shape, name, options.device, options.threads)) for name in names[:2]),
            )


if __name__ == "__main__":
    main()
