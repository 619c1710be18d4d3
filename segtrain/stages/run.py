"""The whole job in one folder: prep, train, cut and report."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.core.team import Team
from segtrain.stages.outputs import leaders_folder
from segtrain.stages.prep import prep
from segtrain.stages.report import report
from segtrain.stages.train import Plan, changes, train
from segtrain.storage import runs
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.settings import Choices


@dataclass
class Outcome:
    manifest: dict[str, Any]
    record: runs.RunRecord
    report: Path


def run(
    corpus: Path,
    output: Path,
    choices: Choices,
    plan: Plan,
    team: Team,
    progress: Progress,
    reference: Path | None = None,
) -> Outcome | None:
    """Goes on from where an earlier call stopped. Returns the outcome on the leading rank."""
    dataset, folder = output / "dataset", output / "run"
    if not corpus.exists():
        raise SegtrainError(f"{corpus}: there is no such folder or file; check the path")
    earlier = None if plan.overwrite else runs.read_record(folder)
    settings = choices.resolve(earlier.settings if earlier and earlier.summary else None)
    aligns = settings.task == "aligner"
    with leaders_folder(output, team):
        if earlier and earlier.summary:
            _require_unchanged(folder, changes(earlier, settings))
        manifest = prep(corpus, dataset, settings, team, progress, cut=not aligns)
        if earlier and earlier.summary:
            _require_unchanged(folder, changes(earlier, settings, StoredDataset(dataset)))
        record = train(dataset, folder, choices, replace(plan, resume=True), team, progress)
        if aligns:
            manifest = prep(corpus, dataset, settings, team, progress, folder / runs.ALIGNED)
        if manifest is None:
            return None
        progress.start("Writing the reports", 2 + aligns)
        for path in (dataset, folder, *[folder / runs.ALIGNED] * aligns):
            page = report(path, settings.corpus, reference if path.name == runs.ALIGNED else None)
            progress.advance()
    return Outcome(manifest, record, page)


def _require_unchanged(folder: Path, change: str) -> None:
    if change:
        raise SegtrainError(f"{folder}: it holds a finished run, but {change}; choose another -o, or use --overwrite")
