"""What a task gives the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from segtrain.acoustic.sizes import activations_per_frame, output_frames
from segtrain.base.arrays import Integers
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.statistics import EpochFigures
from segtrain.training.examples import Examples
from segtrain.training.task import ModelT

Forward = Callable[[Tensor, Tensor | None], tuple[Tensor, Any]]
"""From frames and their output lengths to the network's logits and vectors."""

_KERNEL_TOLERANCE = 1e-3


@dataclass
class Batch:
    """The input of one training step. A subclass adds the targets, as tensors or dataclasses of tensors."""

    frames: Tensor
    """Augmented, except for the noise, which is added on the device."""


BatchT = TypeVar("BatchT", bound=Batch)


class Objective(ABC, Generic[ModelT, BatchT]):
    """What a task optimises: it makes batches from its examples, and gives the training loop their loss."""

    batches_by_length = True
    """Whether a batch holds examples of similar length."""
    logit_copies = 3
    """How many tensors of the logits' size a step holds at once."""
    may_skip_padding = False
    """Whether its loss always gives the network the lengths, and ignores the logits beyond them."""
    network: torch.nn.Module
    """The model's, in the form in which the loop runs it. The loop sets it before the first step."""

    def __init__(self, model: ModelT, examples: Examples, group: ProcessGroup, progress: Progress) -> None:
        self.model = model
        self.settings = model.settings
        self.examples = examples
        self.group = group
        self.progress = progress
        self.state: dict[str, Tensor] = {}
        """Saved with each checkpoint."""
        self.facts: dict[str, Any] = {"examples": len(examples)}
        """For the run's summary."""

    def limit_epochs(self, most: int) -> None:
        """Makes this phase train more briefly than the settings say."""
        self.change_training(epochs=min(self.settings.train.epochs, most))

    def change_training(self, **changes: object) -> None:
        """Changes `train` settings for this phase alone."""
        train = self.settings.train.model_copy(update=changes)
        self.settings = self.settings.model_copy(update={"train": train})

    def step_bytes(self, example_count: int, frame_count: int, precision: torch.dtype) -> int:
        """About what a step takes beside the weights, for a batch of that many examples of that length."""
        activation_bytes = activations_per_frame(self.settings.model) * precision.itemsize
        logit_bytes = self.logit_copies * self.model.class_count * torch.float32.itemsize
        frames = example_count * output_frames(frame_count, self.settings.model.subsampling)
        return frames * (activation_bytes + logit_bytes)

    def begin(self) -> None:
        """Runs once, before the first step, and not on resuming."""

    def check_device(self, batch: BatchT) -> None:
        """Runs before the first step on a device other than the CPU."""

    @abstractmethod
    def batch(self, indices: Integers, random: np.random.Generator) -> BatchT:
        """Makes a batch of these examples. It runs on the CPU, perhaps in another thread."""

    @abstractmethod
    def loss(self, forward: Forward, batch: BatchT, share_done: float) -> Tensor:
        """Runs the network on a batch, and gives the loss to minimise. Nothing here may wait for the device."""

    def validate(self, model: ModelT) -> dict[str, float]:
        """Figures for the metrics file. The run keeps the weights with the lowest first figure."""
        return {}

    def watch(self, model: ModelT, share_done: float) -> dict[str, float]:
        """Further figures for the metrics file, which choose no weights."""
        return {}

    def has_settled(self, history: list[EpochFigures]) -> bool:
        """Whether training can stop before its last epoch."""
        return False

    def finish(self) -> None:
        """Runs once the model has its final weights."""


class CtcObjective(Objective[ModelT, BatchT]):
    """An objective on the CTC kernels. On a GPU, it trusts Triton's only once they have agreed with the CPU's."""

    @abstractmethod
    def run_kernel(self, logits: Tensor, batch: BatchT, triton: bool) -> tuple[Tensor, Tensor]:
        """The kernel's totals and gradient."""

    def check_device(self, batch: BatchT) -> None:
        from segtrain.ctc import backend  # It starts numba, which an aligner on the CPU does without.

        uses_triton = self.settings.train.triton
        reason = backend.why_not_triton(batch.frames.device) if uses_triton else "train.triton is off"
        if reason:
            self.progress.warn(f"{reason}, so the CTC loss is computed on the CPU, which is slower")
            self.change_training(triton=False)  # Or else the loss would say so again.
        else:
            self.check_kernel(batch)

    def check_kernel(self, batch: BatchT) -> None:
        with torch.no_grad():
            logits, _ = self.model.network(batch.frames)
        from_triton = self.run_kernel(logits.float(), batch, triton=True)
        from_cpu = self.run_kernel(logits.float(), batch, triton=False)
        for found, expected in zip(from_triton, from_cpu):
            if torch.allclose(found.double(), expected.double(), rtol=_KERNEL_TOLERANCE, atol=_KERNEL_TOLERANCE):
                continue
            differences = (found.double() - expected.double()).nan_to_num(posinf=0).abs()
            raise SegtrainError(
                f"the GPU's CTC kernel differs from the CPU's by {float(differences.max()):.3g} on the first batch; "
                "train with --set train.triton=false, and report this with your GPU and Triton version"
            )
