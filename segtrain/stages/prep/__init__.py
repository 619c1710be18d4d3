"""From a corpus to a dataset: frames, and word segments where there are times."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from segtrain.base.errors import DamagedError
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.learning.tasks import task_of
from segtrain.stages import compatibility
from segtrain.stages.outputs import SETTINGS, SKIPPED, rank_zero_folder, save_skipped
from segtrain.stages.prep.assembly import Assembler
from segtrain.stages.prep.extraction import Shard, extract, plan_shards
from segtrain.storage import dataset
from segtrain.storage.alignments.times import read_times
from segtrain.storage.corpora import Corpus, read_corpus
from segtrain.storage.dataset import DatasetManifest
from segtrain.storage.folder import REPORT, OutputFolder
from segtrain.storage.manifests import parse_versioned, to_json
from segtrain.storage.settings import to_yaml
from segtrain.storage.store import Store

STATISTICS = "statistics.json"

_NAMED_WARNINGS = 10


@dataclass
class Prepared:
    manifest: DatasetManifest
    reused: int
    """The utterances whose frames were up to date."""


def prep(
    corpus_path: Path,
    output: Path,
    settings: Settings,
    group: ProcessGroup,
    progress: Progress,
    times: Path | None = None,
    cut: bool = True,
) -> Prepared | None:
    """Returns None on every rank but 0. Without `cut`, word times are left out."""
    corpus = _read_timed_corpus(corpus_path, times, settings, progress)
    has_times = any(utterance.words for utterance in corpus.utterances)
    with rank_zero_folder(output, group, [dataset.MANIFEST, SETTINGS, SKIPPED, STATISTICS]) as folder:
        had_segments = _has_segments(output / dataset.MANIFEST)
        store = Store(output)
        shards = list(plan_shards(corpus.utterances, settings))
        # Machines may see different change times on a shared disk, so rank 0's keys hold for all.
        for shard, key in zip(shards, group.broadcast([shard.key for shard in shards])):
            shard.key = key
        reused = extract(store, shards, settings, group, progress)
        if folder is None:
            return None

        if had_segments and cut and not has_times:
            progress.warn(f"{output} had word segments, and now has none; give --times again to cut them")
        manifest = Assembler(corpus, store, settings, cuts=cut and has_times).assemble(shards, progress)
        for warning in manifest.summary.warnings[:_NAMED_WARNINGS]:
            progress.warn(warning)
        _publish(folder, store, shards, manifest)
    return Prepared(manifest, reused)


def _read_timed_corpus(path: Path, times_path: Path | None, settings: Settings, progress: Progress) -> Corpus:
    needs_text = task_of(settings).needs_text
    if times_path is None:
        return read_corpus(path, settings.corpus, need_text=needs_text)
    times = read_times(times_path, settings.corpus)
    for problem in times.unreadable[:_NAMED_WARNINGS]:
        progress.warn(problem)
    corpus = read_corpus(path, settings.corpus, times, need_text=needs_text)
    if not any(utterance.words for utterance in corpus.utterances):
        raise times.mismatch(times_path, corpus.utterances[0])
    return corpus


def _has_segments(manifest: Path) -> bool:
    """Of the dataset about to be replaced. A damaged one is simply written anew, but a newer one is refused."""
    with suppress(FileNotFoundError, DamagedError):
        fields = parse_versioned(manifest.read_bytes(), manifest, dataset.FORMAT, remedy="")
        return bool(fields.get("statistics"))
    return False


def _publish(folder: OutputFolder, store: Store, shards: list[Shard], manifest: DatasetManifest) -> None:
    """Until the manifest is replaced, the dataset that was there before is whole."""
    folder.write(dataset.MANIFEST, to_json(manifest) + "\n")
    folder.write(SETTINGS, to_yaml(manifest.settings))
    save_skipped(folder, manifest.skipped + manifest.uncut)
    figures = {"corpus": manifest.summary, "segments": manifest.statistics}
    folder.write(STATISTICS, to_json(figures, indent=1, ensure_ascii=False) + "\n")
    folder.remove(REPORT)
    receipts = [store.receipt(shard.key).name for shard in shards]
    store.keep_only([*manifest.shards, *vars(manifest.files).values(), *receipts])


def how_it_was_made(path: Path) -> list[str]:
    """The corpus of a dataset, and the option that gives `prep` its settings again if they are not the defaults."""
    stored = dataset.StoredDataset(path)
    arguments = [stored.manifest.corpus]
    if compatibility.dataset_against_defaults(stored.settings):
        arguments += ["-c", str(path / SETTINGS)]
    return arguments
