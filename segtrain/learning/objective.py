"""What a preset gives the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.core.team import Team
from segtrain.learning.examples import Examples, Numbers
from segtrain.learning.model import Model

Forward = Callable[[Tensor, Tensor | None], tuple[Tensor, Any]]


@dataclass
class Batch:
    frames: Tensor
    """Augmented, except for the noise, which is added on the device."""
    targets: Any
    """A dataclass of tensors."""


class Objective(ABC):
    by_length = True
    """Whether batches hold examples of similar length."""

    def __init__(self, model: Model, examples: Examples, team: Team, progress: Progress) -> None:
        self.model, self.examples, self.team, self.progress = model, examples, team, progress
        self.settings = model.settings
        self.state: dict[str, Tensor] = {}
        """Saved with each checkpoint."""
        self.facts: dict[str, Any] = {"examples": len(examples)}
        """For the run's summary."""

    def begin(self) -> None:  # noqa: B027
        """Runs once, before the first step of a new run."""

    @abstractmethod
    def batch(self, indices: Numbers, random: np.random.Generator) -> Batch:
        """On the CPU, perhaps in another thread."""

    @abstractmethod
    def loss(self, forward: Forward, batch: Batch, done: float) -> Tensor:
        """`done` is the share of the training that lies behind. Nothing here may wait for the device."""

    @abstractmethod
    def run_kernel(self, logits: Tensor, batch: Batch, triton: bool) -> tuple[Tensor, Any]:
        """The CTC kernel's totals and gradient."""

    def validate(self, model: Model) -> dict[str, float]:
        """Figures for the metrics file. The run keeps the weights with the lowest first figure."""
        return {}

    def finish(self) -> None:  # noqa: B027
        """Runs once the model has its final weights."""

    def check_kernel(self, batch: Batch) -> None:
        with torch.no_grad():
            logits = self.model.network(batch.frames)[0].float()
        for ours, expected in zip(self.run_kernel(logits, batch, True), self.run_kernel(logits, batch, False)):
            if not torch.allclose(ours.double(), expected.double(), rtol=1e-3, atol=1e-3):
                gap = float((ours.double() - expected.double()).nan_to_num(posinf=0).abs().max())
                raise SegtrainError(
                    f"the GPU's CTC kernel differs from the CPU's by {gap:.3g} on the first batch; "
                    "train with --set train.triton=false, and report this with your GPU and Triton version"
                )
