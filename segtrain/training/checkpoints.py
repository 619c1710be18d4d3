"""Saves the main training's checkpoints, and the figures of each new epoch."""

from pathlib import Path
from typing import Any, Self

from segtrain.base.errors import SegtrainError
from segtrain.base.statistics import EpochFigures
from segtrain.training import runs
from segtrain.training.loop import Checkpoint
from segtrain.training.workspace import Workspace


class CheckpointWriter:
    def __init__(self, workspace: Workspace, tensorboard: bool) -> None:
        self._workspace = workspace
        self._board = _summary_writer(workspace.path / runs.TENSORBOARD) if tensorboard else None
        self._epochs_logged = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._board:
            self._board.close()

    def save(self, checkpoint: Checkpoint) -> None:
        self._workspace.save_checkpoint(checkpoint)
        new_epochs = checkpoint.history[self._epochs_logged :]
        if new_epochs:
            self._workspace.save_metrics(checkpoint.history)
        for figures in new_epochs:
            self._plot(figures)
        self._epochs_logged = len(checkpoint.history)

    def _plot(self, figures: EpochFigures) -> None:
        if self._board is None:
            return
        for name, value in figures.items():
            if name != "epoch":
                self._board.add_scalar(name, value, figures["epoch"])


def _summary_writer(path: Path) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise SegtrainError("train.tensorboard is on, but TensorBoard is missing; pip install tensorboard") from error
    return SummaryWriter(str(path))
