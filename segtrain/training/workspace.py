"""The files of a training that has not finished. A finished run in the same folder stays whole beside them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from segtrain.base.settings_files import to_yaml
from segtrain.base.statistics import EpochFigures
from segtrain.base.storage.files import damage_in
from segtrain.base.storage.folder import REPORT, SETTINGS, OutputFolder
from segtrain.base.storage.tensors import load_arrays, save_arrays
from segtrain.training import runs
from segtrain.training.loop import Checkpoint
from segtrain.training.runs import RunRecord


class SavedPhase(NamedTuple):
    """How far a phase before the main training has come, and the run that it belongs to."""

    record: RunRecord
    state: Checkpoint


class Workspace:
    """Saves a training's state as it goes, and reads it back on resuming. Only rank 0, which has `folder`, writes."""

    def __init__(
        self,
        path: Path,
        folder: OutputFolder | None,
        record: RunRecord,
        resumes: bool,
        on_start: Callable[[], None] | None,
    ) -> None:
        self.path = path
        self.record = record
        self.resumes = resumes
        self._folder = folder
        self._on_start = on_start
        self._replaces_model = (path / runs.MODEL).exists()
        self._manifest = runs.NEXT_MANIFEST if self._replaces_model else runs.MANIFEST
        self._has_started = False
        self._waiting_phases: dict[str, Checkpoint] = {}

    def start(self) -> None:
        """Writes the run's record, in the place of any earlier unfinished run. Later calls do nothing."""
        if self._folder is None or self._has_started:
            return
        self._has_started = True
        if self._on_start:
            self._on_start()
        with self._folder.together():
            if not self.resumes:
                self._discard_state(self._folder)
            self.record.save(self._folder, self._manifest)
            if not self._replaces_model:
                self._folder.write(SETTINGS, to_yaml(self.record.settings))
                self._folder.remove(runs.NEXT_MANIFEST, REPORT)
        for name, state in self._waiting_phases.items():
            self.save_phase(name, state)

    def save_on_start(self, name: str, state: Checkpoint) -> None:
        """Holds a phase's state back until `start`, since nothing is written before the task has accepted its data."""
        self._waiting_phases[name] = state

    def phase(self, name: str) -> SavedPhase | None:
        """What an earlier attempt saved of this phase, if the run resumes."""
        path = self.path / runs.phase_file_name(name)
        if not (self.resumes and path.is_file()):
            return None
        arrays, notes = load_arrays(path, runs.START_AFRESH)
        with damage_in(path, runs.START_AFRESH):
            return SavedPhase(runs.record_of(notes["record"]), Checkpoint(arrays, notes["state"]))

    def save_phase(self, name: str, state: Checkpoint) -> None:
        if self._folder:
            notes = {"record": self.record, "state": state.notes}
            save_arrays(self._folder, runs.phase_file_name(name), state.arrays, notes)

    def checkpoint(self) -> Checkpoint | None:
        """The main training's last checkpoint, if the run resumes."""
        path = self.path / runs.CHECKPOINT
        return Checkpoint(*load_arrays(path, runs.START_AFRESH)) if self.resumes and path.is_file() else None

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        if self._folder:
            save_arrays(self._folder, runs.CHECKPOINT, checkpoint.arrays, checkpoint.notes)

    def save_metrics(self, history: list[EpochFigures]) -> None:
        if self._folder and not self._replaces_model:
            runs.save_metrics(self._folder, history)

    def abandon(self) -> None:
        """Removes what was saved, for a training that resuming would not help."""
        if self._folder and self._has_started:
            with self._folder.together():
                self._discard_state(self._folder)
                self._folder.discard(self._manifest)
                if not self._replaces_model:
                    self._folder.discard(SETTINGS)

    def finish(self, record: RunRecord) -> None:
        """Marks the run as finished, and removes its state. Call it in one `together` with the saving of the model."""
        assert self._folder and record.summary
        record.save(self._folder)
        runs.save_metrics(self._folder, record.summary.history)
        self._folder.write(SETTINGS, to_yaml(record.settings))
        self._folder.discard(runs.NEXT_MANIFEST)
        self._discard_state(self._folder)
        self._folder.remove(REPORT)

    def _discard_state(self, folder: OutputFolder) -> None:
        folder.discard(runs.CHECKPOINT)
        for path in runs.phase_files(self.path):
            folder.discard(path.name)
