"""From a corpus to a dataset: frames, and word segments where there are times."""

from dataclasses import dataclass
from pathlib import Path

from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.commands.prep import inheritance
from segtrain.commands.prep.draft import drafting
from segtrain.commands.prep.encoding import EncodingPlan
from segtrain.corpus.dataset import DatasetManifest
from segtrain.corpus.reading import require_none_skipped
from segtrain.tasks import compatibility
from segtrain.tasks.choices import Choices


@dataclass
class Prepared:
    manifest: DatasetManifest
    reused: int
    """The utterances whose frames were up to date."""


def prep_settings(choices: Choices, corpus: Path, output: Path, times: Path | None, progress: Progress) -> Settings:
    """The dataset that is there outranks the run that gave the times."""
    of_run = inheritance.of_run_behind(times) if times else None
    of_dataset = inheritance.of_dataset(output, corpus, ("task", *compatibility.DATASET_SECTIONS))
    return inheritance.inherit(choices, [of_run, of_dataset], progress)


def prep(
    corpus: Path,
    output: Path,
    settings: Settings,
    group: ProcessGroup,
    progress: Progress,
    times: Path | None = None,
    strict: bool = False,
    device: str | None = None,
) -> Prepared | None:
    """Returns None on every rank but 0."""
    if device and not settings.features.pretrained:
        progress.warn("prep uses --device only for a pretrained encoder")
    with drafting(output, settings, EncodingPlan(device), group, progress) as draft:
        manifest = draft.build(corpus, times, strict=strict)
        if strict and draft.replaces_dataset:
            require_none_skipped(manifest.skipped + manifest.uncut, output)
        draft.publish(manifest)
    return Prepared(manifest, draft.reused) if group.is_rank_zero else None
