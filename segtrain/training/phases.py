"""Runs a task's phases in order, and keeps their state in the run's folder, so that a resumed run repeats none.

Every rank reads a phase's state before a barrier, and rank 0 writes it only after that barrier.
"""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segtrain.acoustic.model import Model
from segtrain.base.errors import SegtrainError, UnusableDataError
from segtrain.base.settings_files import to_yaml
from segtrain.base.storage.files import damage_in
from segtrain.base.storage.folder import REPORT, SETTINGS, OutputFolder
from segtrain.base.storage.tensors import load_arrays, save_arrays
from segtrain.training import runs
from segtrain.training.job import Job
from segtrain.training.loop import Checkpoint, Trainer
from segtrain.training.runs import RunRecord, RunSummary
from segtrain.training.task import MAIN_PHASE, Preparation, Task, Training

_START_AFRESH = "delete it to start afresh, or use --overwrite"


@dataclass
class Workspace:
    """Saves an unfinished training's state, and reads it back on resuming. A finished run beside it stays whole."""

    path: Path
    folder: OutputFolder | None
    """Only rank 0 has it, and writes."""
    record: RunRecord
    resumes: bool
    change_since: Callable[[RunRecord], str]
    """Says how this training differs from that of a stored phase, or gives ""."""
    on_start: Callable[[], None] | None

    def __post_init__(self) -> None:
        self.waiting_phases: dict[str, Checkpoint] = {}
        """Saved by `start`, since nothing is written before the task has accepted its data."""
        self._replaces_model = (self.path / runs.MODEL).exists()
        self._manifest = runs.NEXT_MANIFEST if self._replaces_model else runs.MANIFEST
        self._has_started = False
        self._epochs_logged = 0

    def start(self) -> None:
        """Writes the run's record, in the place of any earlier unfinished run. Later calls do nothing."""
        if self.folder is None or self._has_started:
            return
        self._has_started = True
        if self.on_start:
            self.on_start()
        with self.folder.together():
            if not self.resumes:
                _discard_state(self.folder)
            self.record.save(self.folder, self._manifest)
            if not self._replaces_model:
                self.folder.write(SETTINGS, to_yaml(self.record.settings))
                self.folder.remove(runs.NEXT_MANIFEST, REPORT)
        for name, state in self.waiting_phases.items():
            self.save_phase(name, state)

    def phase(self, name: str) -> tuple[Checkpoint | None, str]:
        """The state from which a phase can go on, if any, and the change that has outdated a saved state, if any."""
        path = self.path / runs.PHASE.format(name)
        if not (self.resumes and path.is_file()):
            return None, ""
        arrays, notes = load_arrays(path, _START_AFRESH)
        with damage_in(path, _START_AFRESH):
            record, state = runs.record_of(notes["record"]), Checkpoint(arrays, notes["state"])
        change = self.change_since(record)
        return None if change else state, change

    def save_phase(self, name: str, state: Checkpoint) -> None:
        if self.folder:
            notes = {"record": self.record, "state": state.notes}
            save_arrays(self.folder, runs.PHASE.format(name), state.arrays, notes)

    def save_checkpoint(self, checkpoint: Checkpoint, board: Any) -> None:
        """Saves the main training's state, and logs each new epoch's figures, also to any TensorBoard writer."""
        assert self.folder
        save_arrays(self.folder, runs.CHECKPOINT, checkpoint.arrays, checkpoint.notes)
        history = checkpoint.notes["history"]
        new_epochs = history[self._epochs_logged :]
        self._epochs_logged = len(history)
        if new_epochs and not self._replaces_model:
            runs.save_metrics(self.folder, history)
        if board:
            for figures in new_epochs:
                for name in figures.keys() - {"epoch"}:
                    board.add_scalar(name, figures[name], figures["epoch"])

    def abandon(self) -> None:
        """Removes what was saved, for a training that resuming would not help."""
        if self.folder and self._has_started:
            with self.folder.together():
                _discard_state(self.folder)
                self.folder.discard(self._manifest)
                if not self._replaces_model:
                    self.folder.discard(SETTINGS)

    def finish(self, summary: RunSummary) -> None:
        """Marks the run as finished, and removes its state. Call it in one `together` with the saving of the model."""
        assert self.folder
        self.record.summary = summary
        self.record.save(self.folder)
        runs.save_metrics(self.folder, summary.history)
        self.folder.write(SETTINGS, to_yaml(self.record.settings))
        self.folder.discard(runs.NEXT_MANIFEST)
        _discard_state(self.folder)
        self.folder.remove(REPORT)


def _discard_state(folder: OutputFolder) -> None:
    folder.discard(runs.CHECKPOINT)
    for path in runs.phase_files(folder.path):
        folder.discard(path.name)


def run_phases(task: Task[Any], job: Job, workspace: Workspace) -> tuple[Model, RunSummary]:
    """Takes a task through its phases, and gives the trained model with the run's summary."""
    job.group.barrier()
    if not workspace.resumes and runs.phase_files(workspace.path):
        job.progress.warn(f"{workspace.path}: without --resume, the phases saved there are done again")
    earlier_phases: list[str] = []
    try:
        for phase in task.phases(job):
            if isinstance(phase, Training) and phase.name == MAIN_PHASE:
                summary = _run_main_phase(phase, job, workspace, earlier_phases)
                return phase.objective.model, summary
            _run_earlier_phase(phase, job, workspace)
            earlier_phases.append(phase.name)
    except UnusableDataError:
        workspace.abandon()
        raise
    raise NotImplementedError(f"the task {task.name} has no main training among its phases")


def _run_earlier_phase(phase: Preparation | Training, job: Job, workspace: Workspace) -> None:
    if isinstance(phase, Training):
        trainer = Trainer(phase.objective, job)  # It may refuse, and so comes before anything is written.
    state, change = workspace.phase(phase.name)
    job.group.barrier()
    workspace.start()
    if change:
        job.progress.tell(f"Phase {phase.name}: done again, because {change}")
    else:
        job.progress.tell(f"Phase {phase.name}: resumed" if state else f"Phase {phase.name}")

    if isinstance(phase, Training):
        if state:  # The phase's last checkpoint stays, so a resumed run may find no step left to take.
            trainer.restore(state)
        trainer.run(functools.partial(workspace.save_phase, phase.name), phase.label)
    elif state:
        phase.result = state.notes["result"]
    else:
        phase.result = phase.compute()
        workspace.save_phase(phase.name, Checkpoint(arrays={}, notes={"result": phase.result}))


def _run_main_phase(phase: Training, job: Job, workspace: Workspace, earlier_phases: list[str]) -> RunSummary:
    trainer = Trainer(phase.objective, job)
    path = workspace.path / runs.CHECKPOINT
    if workspace.resumes and path.is_file():
        checkpoint = Checkpoint(*load_arrays(path, _START_AFRESH))
        # Format version 1 has no digest of the lexicon, so only the number of classes can tell.
        if checkpoint.arrays["network/prior"].shape != phase.objective.model.network.prior.shape:
            cause = "it cannot be resumed, because its letters or phones have changed, as an edited lexicon does"
            raise SegtrainError(f"{workspace.path}: {cause}; undo that, or use --overwrite")
        trainer.restore(checkpoint)
    job.group.barrier()

    has_board = job.settings.train.tensorboard and job.group.is_rank_zero
    with _summary_writer(workspace.path / runs.TENSORBOARD) if has_board else nullcontext() as board:
        workspace.start()
        best = trainer.run(lambda checkpoint: workspace.save_checkpoint(checkpoint, board), phase.label)
    return RunSummary(phase.objective.facts, best, trainer.history, str(job.device), earlier_phases)


def _summary_writer(path: Path) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise SegtrainError("train.tensorboard is on, but TensorBoard is missing; pip install tensorboard") from error
    return SummaryWriter(str(path))
