"""Times ctc_loss, forward and backward from time-major logits, against torch's log_softmax and ctc_loss.

The calls take turns, so each one meets the caches and threads as other work has left them, as it does in training.

python -m benchmarks.ctc [--device cuda] [--threads 2]
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn import functional

from benchmarks.common import argument_parser, header, race, row
from segtrain import ctc_loss


class Shape(NamedTuple):
    frames: int
    labels: int
    classes: int
    batch: int


SHAPES = [
    Shape(frames=150, labels=40, classes=28, batch=64),
    Shape(frames=800, labels=150, classes=32, batch=32),
    Shape(frames=32, labels=6, classes=32, batch=512),
    Shape(frames=150, labels=20, classes=5000, batch=32),
]
SECONDS_A_SHAPE = 5

Step = Callable[[], tuple[torch.Tensor, torch.Tensor]]
"""Gives the loss and its gradient."""


def contenders(shape: Shape, device: str) -> dict[str, Step]:
    """One forward and backward pass of each implementation, on the same random batch."""
    torch.manual_seed(0)
    logits = torch.randn(shape.frames, shape.batch, shape.classes).to(device).requires_grad_()
    targets = torch.randint(1, shape.classes, (shape.batch, shape.labels))
    input_lengths = torch.full((shape.batch,), shape.frames)
    target_lengths = torch.full((shape.batch,), shape.labels)
    device_targets = targets.to(device)
    flat_targets = targets.flatten().int()

    def segtrain_loss() -> torch.Tensor:
        return ctc_loss(logits, targets, input_lengths, target_lengths, from_logits=True)

    def native_loss() -> torch.Tensor:
        with torch.backends.cudnn.flags(enabled=False):
            return functional.ctc_loss(logits.log_softmax(2), device_targets, input_lengths, target_lengths)

    def cudnn_loss() -> torch.Tensor:
        return functional.ctc_loss(logits.log_softmax(2), flat_targets, input_lengths.int(), target_lengths.int())

    def step(loss_function: Callable[[], torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        loss = loss_function()
        loss.backward()
        gradient, logits.grad = logits.grad, None  # So each side pays for freeing its own.
        if logits.is_cuda:
            torch.cuda.synchronize()
        return loss, gradient

    losses = {"segtrain": segtrain_loss, "torch": native_loss}
    if logits.is_cuda:
        losses["cuDNN"] = cudnn_loss
    return {name: functools.partial(step, loss) for name, loss in losses.items()}


def plain_copy(shape: Shape, device: str) -> Callable[[], None]:
    """The floor that memory sets: reading the logits once, and writing as many numbers into pages that are at hand."""
    source = torch.ones(shape.frames, shape.batch, shape.classes, device=device)
    destination = torch.empty_like(source)

    def copy() -> None:
        destination.copy_(source)
        if source.is_cuda:
            torch.cuda.synchronize()

    return copy


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.2f} ms"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(f"torch {torch.__version__} on {options.device}, {options.threads} threads")

    for shape in SHAPES:
        steps = contenders(shape, options.device)
        if shape == SHAPES[0]:
            header(*Shape._fields, *steps, "times as fast", "plain copy")
        our_step, *peers_steps = steps.values()
        ours, floor, *peers = race(our_step, plain_copy(shape, options.device), *peers_steps, seconds=SECONDS_A_SHAPE)
        row(*shape, *map(milliseconds, (ours, *peers)), min(peers) / ours, milliseconds(floor))


if __name__ == "__main__":
    main()
