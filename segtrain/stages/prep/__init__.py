"""From a corpus to a dataset: frames, and word segments where there are times."""

from dataclasses import dataclass
from pathlib import Path

from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.stages import compatibility
from segtrain.stages.choices import Choices
from segtrain.stages.outputs import SETTINGS
from segtrain.stages.prep.draft import drafting, settings_with_encoder
from segtrain.stages.prep.encoding import EncodingPlan
from segtrain.stages.reading import require_none_skipped
from segtrain.storage.dataset import DatasetManifest, StoredDataset


@dataclass
class Prepared:
    manifest: DatasetManifest
    reused: int
    """The utterances whose frames were up to date."""


def prep_settings(choices: Choices, output: Path) -> Settings:
    """A dataset keeps its pretrained encoder, whose frames are dear to compute again. Nothing else is inherited."""
    earlier = settings_with_encoder(output)
    return (choices.with_encoder_of(earlier) if earlier else choices).resolve()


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


def how_it_was_made(path: Path) -> list[str]:
    """The corpus of a dataset, and the option that gives `prep` its settings again if they are not the defaults."""
    stored = StoredDataset(path)
    arguments = [stored.manifest.corpus]
    if compatibility.dataset_against_defaults(stored.settings):
        arguments += ["-c", str(path / SETTINGS)]
    return arguments
