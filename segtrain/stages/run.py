"""The whole job in one folder: prep, train, cut and report."""

from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.base.statistics import AlignmentCounts
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.learning.tasks import task_of
from segtrain.stages import compatibility
from segtrain.stages.choices import Choices
from segtrain.stages.outputs import rank_zero_folder
from segtrain.stages.prep import prep
from segtrain.stages.report import report
from segtrain.stages.train import Plan, train
from segtrain.storage import runs
from segtrain.storage.dataset import DatasetManifest, StoredDataset


@dataclass
class Outcome:
    dataset: Path
    manifest: DatasetManifest
    run: Path
    record: runs.RunRecord
    report: Path

    @property
    def aligned(self) -> AlignmentCounts | None:
        return self.record.summary.aligned if self.record.summary else None


def run(
    corpus: Path,
    output: Path,
    choices: Choices,
    plan: Plan,
    group: ProcessGroup,
    progress: Progress,
    reference: Path | None = None,
) -> Outcome | None:
    """Goes on from where an earlier call stopped. Returns the outcome on rank 0."""
    if not corpus.exists():
        raise SegtrainError(f"{corpus}: there is no such folder or file; check the path")
    dataset = output / "dataset"
    run_folder = output / runs.WITHIN_RESULTS
    finished = None if plan.overwrite else _finished_run(run_folder)
    settings = choices.resolve(finished.settings if finished else None)
    task = task_of(settings)

    with rank_zero_folder(output, group):
        if finished:
            _require_unchanged(run_folder, finished, settings)
        prepared = prep(corpus, dataset, settings, group, progress, cut=not task.writes_alignment)
        if finished:
            _require_unchanged(run_folder, finished, settings, StoredDataset(dataset))
        record = train(dataset, run_folder, choices, replace(plan, resume=True), group, progress)
        references: dict[Path, Path | None] = {dataset: None, run_folder: None}
        if task.writes_alignment:
            prepared = prep(corpus, dataset, settings, group, progress, times=run_folder / runs.ALIGNED)
            references[run_folder / runs.ALIGNED] = reference
        if prepared is None:
            return None

        progress.start("Writing the reports", len(references))
        for folder, shown_beside in references.items():
            last_page = report(folder, settings.corpus, shown_beside)
            progress.advance()
    return Outcome(dataset, prepared.manifest, run_folder, record, last_page)


def _finished_run(folder: Path) -> runs.RunRecord | None:
    record = runs.read_record(folder)
    return record if record and record.summary else None


def _require_unchanged(
    folder: Path, finished: runs.RunRecord, settings: Settings, dataset: StoredDataset | None = None
) -> None:
    if change := compatibility.training_against_run(settings, finished, dataset):
        raise SegtrainError(f"{folder}: it holds a finished run, but {change}; choose another -o, or use --overwrite")
