"""Builds a dataset beside the one that it will replace.

The earlier dataset stays whole until the new one is published.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from segtrain.base.errors import DamagedError, SegtrainError, WriteError
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.base.settings_files import preset_entries, validated
from segtrain.base.storage.folder import REPORT, SETTINGS, SKIPPED, OutputFolder, save_skipped
from segtrain.base.storage.manifests import read_manifest, to_json, to_manifest
from segtrain.corpus import dataset
from segtrain.corpus.dataset import DatasetManifest
from segtrain.corpus.layouts import Corpus
from segtrain.corpus.preparation.assembly import AlignedAudio, Assembler
from segtrain.corpus.preparation.encoder_layers import EncodingPlan, LayerExtractor
from segtrain.corpus.preparation.extraction import extract, plan_shards
from segtrain.corpus.store import Store

STATISTICS = "statistics.json"

_NAMED_WARNINGS = 10


class DatasetBuilder:
    """Runs the steps that make a dataset: extraction, a pretrained encoder's layers, and assembly."""

    def __init__(
        self,
        path: Path,
        folder: OutputFolder | None,
        settings: Settings,
        encoding: EncodingPlan,
        group: ProcessGroup,
        progress: Progress,
    ) -> None:
        """`folder` is the opened `path` on rank 0, and None on the other ranks."""
        self._path = path
        self._folder = folder
        self.settings = settings
        self._group = group
        self._progress = progress
        self._store = Store(path)
        self._earlier = earlier_manifest(path)
        self.replaces_dataset = self._earlier is not None
        self._lasting_files = self._store.names()
        self._warned: set[str] = set()
        self._extracted_files: set[str] = set()
        self.reused = 0
        self.has_built = False
        self._layers = None
        if settings.features.pretrained:
            # A dataset keeps its encoder's revision, whatever the hub has come to offer under that name.
            earlier_encoder = self._earlier.pretrained.encoder if self._earlier and self._earlier.pretrained else None
            self._layers = LayerExtractor(self._store, settings, encoding, earlier_encoder, group, progress)

    def build(
        self, corpus: Corpus, needs_text: bool, cuts: bool, aligned: AlignedAudio | None = None
    ) -> DatasetManifest:
        """Writes the data files, and returns the manifest that would publish them. Without `cuts`, it has no words."""
        self.has_built = True
        shards = list(plan_shards(corpus.utterances, self.settings))
        # Machines may see different change times on a shared disk, so rank 0's keys hold for all.
        for shard, key in zip(shards, self._group.broadcast([shard.key for shard in shards])):
            shard.key = key
        self.reused = extract(self._store, shards, self.settings, self._group, self._progress)
        if self._layers:
            self._layers.extract(shards)

        manifest = None
        if self._folder:
            assembler = Assembler(corpus, self._store, self.settings, needs_text, cuts, aligned)
            manifest = assembler.assemble(shards, self._progress)
            if self._layers:
                manifest = self._layers.added_to(manifest, shards, assembler.places)
            self.warn_once(manifest.summary.warnings)
            in_use = {*manifest.frame_files, *manifest.receipts}
            manifest.spare_files = sorted(self._extracted_files - in_use)
            self._extracted_files |= in_use
        built = self._group.broadcast(manifest)
        assert built is not None
        return built

    def warn_once(self, warnings: list[str]) -> None:
        for warning in list(dict.fromkeys(warnings))[:_NAMED_WARNINGS]:
            if warning not in self._warned:
                self._progress.warn(warning)
            self._warned.add(warning)

    def publish(self, manifest: DatasetManifest) -> None:
        """Makes the manifest that was built last the folder's dataset, and removes the earlier dataset's files."""
        if self._folder is None:
            return
        if self._earlier:
            self._warn_of_losses(self._earlier, manifest)
        with self._folder.together():
            self._folder.write(dataset.MANIFEST, to_manifest(manifest))
            self._folder.write(SETTINGS, _settings_file(manifest.settings))
            save_skipped(self._folder, manifest.skipped + manifest.uncut + manifest.unsaid)
            figures = {"corpus": manifest.summary, "segments": manifest.statistics}
            self._folder.write(STATISTICS, to_json(figures, indent=1, ensure_ascii=False) + "\n")
            self._folder.remove(REPORT)
        self._lasting_files = {*manifest.large_files, *manifest.small_files, *manifest.receipts, *manifest.spare_files}
        self.clear_up()

    def _warn_of_losses(self, earlier: DatasetManifest, new: DatasetManifest) -> None:
        warn = self._progress.warn
        if earlier.statistics and not new.statistics:
            warn(f"{self._path} had word segments, and now has none; give --times again to cut them")
        if earlier.pretrained and not new.pretrained:
            name = earlier.pretrained.encoder.name
            warn(f"{self._path} had frames from {name}, and now has none; --pretrained adds them")
        if is_another_corpus(Path(earlier.corpus), Path(new.corpus)):
            warn(f"{self._path} was made from {earlier.corpus}, and now holds only {new.corpus}")

    def clear_up(self) -> None:
        """Removes the files that have joined the store and were not published."""
        if self._folder:
            self._store.keep_only(self._lasting_files)


@contextmanager
def building_dataset(
    path: Path, settings: Settings, encoding: EncodingPlan, group: ProcessGroup, progress: Progress
) -> Iterator[DatasetBuilder]:
    """Locks a dataset's folder, and gives its builder.

    A refusal removes what the builder has added. After an interruption that stays, to be reused.
    """
    with rank_zero_folder(path, group, [dataset.MANIFEST, SETTINGS, SKIPPED, STATISTICS]) as folder:
        builder = DatasetBuilder(path, folder, settings, encoding, group, progress)
        try:
            yield builder
        except WriteError:
            raise
        except SegtrainError as error:
            traceback.clear_frames(error.__traceback__)  # Their variables keep the store's files mapped.
            builder.clear_up()
            raise


def is_another_corpus(earlier: Path, corpus: Path) -> bool:
    """Whether these are two corpora. An earlier one that is no longer at its place has probably just moved."""
    return earlier.resolve() != corpus.resolve() and earlier.exists()


def earlier_manifest(path: Path) -> DatasetManifest | None:
    """Describes the dataset that is about to be replaced. A damaged one counts as none, but a newer one is refused."""
    with suppress(FileNotFoundError, DamagedError):
        return read_manifest(DatasetManifest, path / dataset.MANIFEST, dataset.FORMAT, remedy="")
    return None


def _settings_file(settings: Settings) -> str:
    """A training's settings are left out where they repeat the preset, or `-c` would rule out the built-in model."""
    values = settings.model_dump(mode="json")
    preset = validated(preset_entries(settings.task, bool(settings.features.pretrained))).model_dump(mode="json")
    for section in ("model", "train", "augment", "aligner"):
        values[section] = {key: value for key, value in values[section].items() if value != preset[section][key]}
    return yaml.safe_dump({name: value for name, value in values.items() if value}, allow_unicode=True, sort_keys=False)
