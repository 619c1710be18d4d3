"""From a corpus to a dataset: frames, and word segments where there are times."""

from dataclasses import dataclass
from pathlib import Path

from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.stages import compatibility
from segtrain.stages.outputs import SETTINGS
from segtrain.stages.prep.draft import drafting
from segtrain.stages.reading import require_none_skipped
from segtrain.storage.dataset import DatasetManifest, StoredDataset


@dataclass
class Prepared:
    manifest: DatasetManifest
    reused: int
    """The utterances whose frames were up to date."""


def prep(
    corpus: Path,
    output: Path,
    settings: Settings,
    group: ProcessGroup,
    progress: Progress,
    times: Path | None = None,
    strict: bool = False,
) -> Prepared | None:
    """Returns None on every rank but 0."""
    with drafting(output, settings, group, progress) as draft:
        manifest = draft.build(corpus, times, strict=strict)
        if strict and draft.replaces_dataset:
            require_none_skipped(manifest.skipped + manifest.uncut, output)
        draft.publish(manifest)
    return Prepared(manifest, draft.reused) if group.is_rank_zero else None


def how_it_was_made(path: Path) -> list[str]:
    """The corpus of a dataset, and the option that gives `prep` its settings again if they are not the defaults."""
    stored = StoredDataset(path)
    arguments = [stored.manifest.corpus]
    if compatibility.dataset_against_defaults(stored.settings):
        arguments += ["-c", str(path / SETTINGS)]
    return arguments
