"""The whole job in one folder: prep, train, cut and report."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.reader import StoredAlignment
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.base.settings_files import saved_entries
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.folder import REPORT, OutputFolder, require_none_skipped
from segtrain.commands.prep import Adding, build_dataset, inherit, settings_of_dataset
from segtrain.commands.report import report
from segtrain.commands.train import TrainingPlan, train_on
from segtrain.commands.train.aligning import refresh_alignment
from segtrain.corpus.dataset import DatasetManifest, StoredDataset
from segtrain.corpus.preparation.builder import DatasetBuilder, building_dataset
from segtrain.corpus.preparation.encoder_layers import EncodingPlan
from segtrain.tasks import compatibility, settings_by_command
from segtrain.tasks.loading import open_model
from segtrain.tasks.registry import encoder_depths, task_of
from segtrain.tasks.training_data import change_since_finishing
from segtrain.tasks.user_settings import Choices
from segtrain.training import runs


@dataclass
class Outcome:
    """Where `run` has left its results."""

    dataset: Path
    manifest: DatasetManifest
    run: Path
    record: runs.RunRecord
    report: Path

    @property
    def aligned(self) -> AlignmentCounts | None:
        return self.record.summary.aligned if self.record.summary else None


class Pipeline:
    """Runs prep, train, prep with the new times, and the reports, going on from where an earlier attempt stopped.

    The earlier dataset stays until the new one has its segments.
    """

    def __init__(
        self, corpus: Path, output: Path, choices: Choices, plan: TrainingPlan, group: ProcessGroup, progress: Progress
    ) -> None:
        if not corpus.exists():
            raise SegtrainError(f"{corpus}: there is no such folder or file; check the path")
        self._corpus = corpus
        self._output = output
        self._choices = choices
        self._plan = replace(plan, resume=True)
        self._group = group
        self._progress = progress
        self._dataset = output / "dataset"
        self._run = output / layout.RUN_WITHIN_RESULTS
        self._aligned = self._run / layout.WITHIN_RUN
        self._earlier = None if plan.overwrite else runs.latest_record(self._run)
        self._initial = open_model(plan.init) if plan.init and not self._earlier else None
        self._settings = self._chosen_settings()
        self._task = task_of(self._settings)
        plan.require_alignment_for_outputs(self._settings)

    def _chosen_settings(self) -> Settings:
        choices = self._choices
        if self._earlier:
            inherited = saved_entries(self._earlier.settings, place=self._run)
            if self._earlier.summary:  # Since then, `prep` may have read or cut the corpus in another way.
                inherited |= settings_of_dataset(self._dataset, self._corpus, ("corpus", "features", "segments"))
        else:
            inherited = settings_of_dataset(self._dataset, self._corpus, compatibility.DATASET_SECTIONS)
        if self._initial:
            if "features.pretrained" not in choices.entries:  # The model brings its encoder, or the lack of one.
                choices = Choices(saved_entries(self._initial.settings, compatibility.ENCODER_KEYS) | choices.entries)
            inherited |= saved_entries(self._initial.settings, ["task"], self._plan.init)
        return inherit(choices, inherited, self._progress)

    def _encoding_plan(self) -> EncodingPlan:
        """Plans the pretrained encoder's work, and refuses what would otherwise be refused only after it."""
        name = self._settings.features.pretrained
        if name and self._earlier and self._earlier.summary:
            self._require_no_change(compatibility.training_against_run(self._settings, self._earlier))
        if not name or not self._initial:
            return EncodingPlan(self._plan.device, encoder_depths())
        projection = self._initial.projection
        if projection is None:
            cause = "it was trained without a pretrained encoder"
            raise SegtrainError(f"{self._plan.init}: {cause}; leave out either --init or --pretrained")
        return EncodingPlan(self._plan.device, encoder_depths(), projection)

    def run(self, reference: Path | None = None, adding: Adding | None = None) -> Outcome | None:
        """Does the work, and returns the outcome on rank 0. The report shows the `reference` times beside its own."""
        used = settings_by_command.used_by_run(self._settings)
        self._choices.name_unused(self._settings, used, f"the task {self._task.name}", self._progress)
        references: dict[Path, Path | None] = {self._dataset: None, self._run: None}
        if self._task.writes_alignment:
            references[self._aligned] = reference

        encoding = self._encoding_plan()
        additions = (adding or Adding()).read(self._dataset, self._corpus, self._settings, self._progress)
        with rank_zero_folder(self._output, self._group):
            for folder in references:
                OutputFolder(folder).claim([REPORT])
            with building_dataset(self._dataset, self._settings, encoding, self._group, self._progress) as builder:
                build = functools.partial(build_dataset, builder, self._corpus, self._progress, additions=additions)
                manifest = build(cut=not self._task.writes_alignment, strict=self._plan.strict)
                record = self._train(builder, manifest)
                if self._task.writes_alignment:
                    manifest = build(self._aligned)
                builder.publish(manifest)
            if not self._group.is_rank_zero:
                return None

            self._progress.start("Writing the reports", len(references))
            for folder, shown_beside in references.items():
                last_page = report(folder, self._settings.corpus, self._progress, shown_beside, keep_sound=False)
                self._progress.advance()
        return Outcome(self._dataset, manifest, self._run, record, last_page)

    def _train(self, builder: DatasetBuilder, manifest: DatasetManifest) -> runs.RunRecord:
        dataset = StoredDataset(self._dataset, manifest)
        if self._plan.strict and builder.replaces_dataset:
            require_none_skipped(manifest.skipped, self._output)
        if self._earlier and self._earlier.summary:
            self._reuse_finished_run(dataset, self._earlier)
            return self._earlier
        publish = None if builder.replaces_dataset else lambda: builder.publish(manifest)
        return train_on(dataset, self._run, self._choices, self._plan, self._group, self._progress, on_start=publish)

    def _require_no_change(self, change: str) -> None:
        if change:
            cause = f"it holds a finished run, but {change}"
            raise SegtrainError(f"{self._run}: {cause}; choose another -o, or use --overwrite")

    def _reuse_finished_run(self, dataset: StoredDataset, finished: runs.RunRecord) -> None:
        change = change_since_finishing(self._run, finished, dataset, self._choices, self._plan.init)
        if change and dataset.manifest.added and dataset.manifest.fingerprint != finished.fingerprint:
            change += ", as they do when more is checked or added"
        self._require_no_change(change)
        self._progress.warn(f"{self._run} was finished already, so nothing was trained; --overwrite trains anew")
        if self._task.writes_alignment:
            refresh_alignment(dataset, self._aligned, self._plan.also, self._group, self._progress)
            if finished.summary:  # The user may have edited the times since.
                finished.summary.aligned = StoredAlignment(self._aligned).manifest.counts
