"""Runs a task's phases in order, and keeps their state so that a resumed run repeats none.

Every rank reads a phase's state before a barrier, and rank 0 writes it only after that barrier.
"""

import functools
from collections.abc import Callable
from typing import Any

from segtrain.acoustic.model import Model
from segtrain.base.errors import SegtrainError, UnusableDataError
from segtrain.training import runs
from segtrain.training.checkpoints import saving_checkpoints
from segtrain.training.job import Job
from segtrain.training.loop import Checkpoint, Trainer
from segtrain.training.runs import RunRecord, RunSummary
from segtrain.training.task import MAIN_PHASE, Preparation, Task, Training
from segtrain.training.workspace import Workspace


class PhaseRunner:
    """Takes a task through its phases, and gives the trained model with the run's summary."""

    def __init__(self, job: Job, workspace: Workspace, change_since: Callable[[RunRecord], str]) -> None:
        """`change_since` says how this training differs from that of a stored phase, or gives ""."""
        self._change_since = change_since
        self._job = job
        self._workspace = workspace

    def run(self, task: Task[Any]) -> tuple[Model, RunSummary]:
        self._job.group.barrier()
        if not self._workspace.resumes and runs.phase_files(self._workspace.path):
            self._job.progress.warn(f"{self._workspace.path}: without --resume, the phases saved there are done again")
        earlier_phases: list[str] = []
        try:
            for phase in task.phases(self._job):
                if isinstance(phase, Preparation):
                    self._prepare(phase)
                elif phase.name != MAIN_PHASE:
                    self._train_earlier_model(phase)
                else:
                    return phase.objective.model, self._train_main_model(phase, earlier_phases)
                earlier_phases.append(phase.name)
        except UnusableDataError:
            self._workspace.abandon()
            raise
        raise NotImplementedError(f"the task {task.name} has no main training among its phases")

    def _prepare(self, phase: Preparation) -> None:
        if state := self._begin(phase.name):
            phase.result = state.notes["result"]
            return
        phase.result = phase.compute()
        self._workspace.save_phase(phase.name, Checkpoint(arrays={}, notes={"result": phase.result}))

    def _train_earlier_model(self, phase: Training) -> None:
        """The phase's last checkpoint stays, so a resumed run finds no step left to take."""
        trainer = Trainer(phase.objective, self._job.device)
        if state := self._begin(phase.name):
            trainer.restore(state)
        trainer.run(functools.partial(self._workspace.save_phase, phase.name), phase.label)

    def _begin(self, phase: str) -> Checkpoint | None:
        """Names the phase on the screen, and returns the state to go on from, if there is one."""
        saved = self._workspace.phase(phase)
        self._job.group.barrier()
        self._workspace.start()
        if saved is None:
            self._job.progress.tell(f"Phase {phase}")
            return None
        if change := self._change_since(saved.record):
            self._job.progress.tell(f"Phase {phase}: done again, because {change}")
            return None
        self._job.progress.tell(f"Phase {phase}: resumed")
        return saved.state

    def _train_main_model(self, phase: Training, earlier_phases: list[str]) -> RunSummary:
        trainer = Trainer(phase.objective, self._job.device)
        if checkpoint := self._workspace.checkpoint():
            if not trainer.fits(checkpoint):  # Format version 1 has no digest of the lexicon.
                cause = "it cannot be resumed, because its letters or phones have changed, as an edited lexicon does"
                raise SegtrainError(f"{self._workspace.path}: {cause}; undo that, or use --overwrite")
            trainer.restore(checkpoint)
        self._job.group.barrier()

        has_board = self._job.settings.train.tensorboard and self._job.group.is_rank_zero
        with saving_checkpoints(self._workspace, has_board) as save:
            self._workspace.start()
            best = trainer.run(save, phase.label)
        return RunSummary(phase.objective.facts, best, trainer.history, str(self._job.device), earlier_phases)
