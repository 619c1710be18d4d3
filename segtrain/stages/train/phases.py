"""Runs a task's phases in order, and keeps their state so that a resumed run repeats none.

An earlier run in the same folder stays whole until the main training begins. Every rank reads a phase's state before
a barrier, and rank 0 writes it only after that barrier.
"""

from pathlib import Path
from typing import Any

from segtrain.base.errors import SegtrainError, UnusableDataError
from segtrain.learning.model import Model
from segtrain.learning.task import MAIN_PHASE, Preparation, Task, Training
from segtrain.learning.training.job import Job
from segtrain.learning.training.loop import Checkpoint, Trainer
from segtrain.stages import compatibility
from segtrain.stages.outputs import SETTINGS
from segtrain.stages.train.checkpoints import CheckpointWriter
from segtrain.storage import runs
from segtrain.storage.alignments import writers
from segtrain.storage.folder import REPORT, OutputFolder, output_folder
from segtrain.storage.runs import PhaseState, RunRecord, RunSummary
from segtrain.storage.settings import to_yaml
from segtrain.storage.tensors import load_arrays


class PhaseRunner:
    def __init__(self, job: Job, record: RunRecord, output: Path, folder: OutputFolder | None, resumes: bool) -> None:
        """`folder` is `output`, on rank 0."""
        self._job = job
        self._record = record
        self._output = output
        self._folder = folder
        self._resumes = resumes

    def run(self, task: Task[Any]) -> tuple[Model, RunSummary]:
        self._job.group.barrier()
        if not self._resumes:
            self._start_afresh()
        earlier_phases: list[str] = []
        try:
            for phase in task.phases(self._job):
                if isinstance(phase, Preparation):
                    self._prepare(phase)
                elif phase.name != MAIN_PHASE:
                    self._train_earlier_model(phase)
                else:
                    return phase.objective.model, self._train_main_model(task, phase, earlier_phases)
                earlier_phases.append(phase.name)
        except UnusableDataError:
            self.discard_phases()
            raise
        raise NotImplementedError(f"the task {task.name} has no main training among its phases")

    def discard_phases(self) -> None:
        if self._folder:
            for path in runs.phase_files(self._output):
                self._folder.discard(path.name)

    def _start_afresh(self) -> None:
        if runs.phase_files(self._output):
            self._job.progress.warn(f"{self._output}: without --resume, the phases saved there are done again")
        self.discard_phases()

    def _prepare(self, phase: Preparation) -> None:
        if state := self._begin(phase.name):
            phase.result = state.notes["result"]
            return
        phase.result = phase.compute()
        self._store(phase.name, PhaseState(self._record, {"result": phase.result}, arrays={}))

    def _train_earlier_model(self, phase: Training) -> None:
        """Its last checkpoint stays, and from that no step is left."""
        trainer = Trainer(phase.objective, self._job.device)
        if state := self._begin(phase.name):
            self._restore(trainer, Checkpoint(state.arrays, state.notes))

        def save(checkpoint: Checkpoint) -> None:
            self._store(phase.name, PhaseState(self._record, checkpoint.notes, checkpoint.arrays))

        trainer.run(save, phase.label)

    def _begin(self, phase: str) -> PhaseState | None:
        """Names the phase on the screen, and returns the state to go on from, if there is one."""
        path = self._output / runs.phase_file_name(phase)
        state = runs.read_phase(path) if self._resumes and path.is_file() else None
        self._job.group.barrier()
        if state is None:
            self._job.progress.tell(f"Phase {phase}")
            return None
        if not self._is_same_training(state.record):
            self._job.progress.tell(f"Phase {phase}: done again, because the data or settings have changed")
            return None
        self._job.progress.tell(f"Phase {phase}: resumed")
        return state

    def _is_same_training(self, other: RunRecord) -> bool:
        has_same_inputs = other.fingerprint == self._record.fingerprint and other.init == self._record.init
        return has_same_inputs and not compatibility.training_against_run(self._record.settings, other)

    def _store(self, phase: str, state: PhaseState) -> None:
        if self._folder:
            runs.save_phase(self._folder, phase, state)

    def _restore(self, trainer: Trainer, checkpoint: Checkpoint) -> None:
        if not trainer.fits(checkpoint):
            cause = "its letters or phones have changed, as an edited lexicon does"
            raise SegtrainError(f"{self._output}: it cannot be resumed, because {cause}; undo that, or use --overwrite")
        trainer.restore(checkpoint)

    def _train_main_model(self, task: Task[Any], phase: Training, earlier_phases: list[str]) -> RunSummary:
        trainer = Trainer(phase.objective, self._job.device)
        checkpoint_path = self._output / runs.CHECKPOINT
        has_checkpoint = self._resumes and checkpoint_path.is_file()
        if has_checkpoint:
            self._restore(trainer, Checkpoint(*load_arrays(checkpoint_path, runs.START_AFRESH)))
        self._job.group.barrier()

        if self._folder is None:
            best = trainer.run(lambda _: None, phase.label)
        else:
            if task.writes_alignment:
                self._claim_alignment()
            with CheckpointWriter(self._folder, self._record.settings.train.tensorboard) as checkpoints:
                self._replace_earlier_run(self._folder, keep_checkpoint=has_checkpoint)
                best = trainer.run(checkpoints.save, phase.label)
        return RunSummary(phase.objective.facts, best, trainer.history, str(self._job.device), earlier_phases)

    def _claim_alignment(self) -> None:
        recordings = dict.fromkeys(utterance.recording for utterance in self._job.data.utterances())
        with output_folder(self._output / runs.ALIGNED) as aligned:
            writers.claim(aligned, recordings, requested=())

    def _replace_earlier_run(self, folder: OutputFolder, keep_checkpoint: bool) -> None:
        if not keep_checkpoint:
            folder.discard(runs.CHECKPOINT)
        self._record.save(folder)
        folder.remove(runs.MODEL, REPORT)
        folder.write(SETTINGS, to_yaml(self._record.settings))
