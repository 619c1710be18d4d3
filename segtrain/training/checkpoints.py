"""Saves the main training's checkpoints, and the figures of each new epoch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from segtrain.base.errors import SegtrainError
from segtrain.training import runs
from segtrain.training.loop import Checkpoint, Save
from segtrain.training.workspace import Workspace


@contextmanager
def saving_checkpoints(workspace: Workspace, tensorboard: bool) -> Iterator[Save]:
    """Gives the function that the training loop calls with each checkpoint."""
    epochs_logged = 0

    def save(checkpoint: Checkpoint) -> None:
        nonlocal epochs_logged
        workspace.save_checkpoint(checkpoint)
        new_epochs = checkpoint.history[epochs_logged:]
        epochs_logged = len(checkpoint.history)
        if new_epochs:
            workspace.save_metrics(checkpoint.history)
        if board:
            for figures in new_epochs:
                for name in figures.keys() - {"epoch"}:
                    board.add_scalar(name, figures[name], figures["epoch"])

    with _summary_writer(workspace.path / runs.TENSORBOARD) if tensorboard else nullcontext() as board:
        yield save


def _summary_writer(path: Path) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise SegtrainError("train.tensorboard is on, but TensorBoard is missing; pip install tensorboard") from error
    return SummaryWriter(str(path))
