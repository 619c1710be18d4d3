"""The frames that a search goes through: a dataset of its own, or one that the user names."""

from pathlib import Path

from segtrain.acoustic.pretrained.projection import MOST_COLUMNS, Projection, most_columns
from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.aligner import ALIGNER
from segtrain.aligner.model import AlignerModel
from segtrain.audio.frontends import front_end_for
from segtrain.audio.windows import Window, windows
from segtrain.base.arrays import Frames
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.base.wording import counted
from segtrain.commands.prep.draft import drafting
from segtrain.commands.prep.encoding import EncodingPlan
from segtrain.corpus.dataset import StoredDataset, is_dataset
from segtrain.corpus.layouts import layout_of
from segtrain.segmenter import DISCOVERY
from segtrain.tasks.choices import Choices
from segtrain.tasks.features import fit_projection, layer_for
from segtrain.tasks.loading import require_encoder, require_layer


class SearchFrames:
    """Threads may share one."""

    def __init__(self, dataset: StoredDataset, projection: Projection | None, encoder_name: str | None) -> None:
        self.path = dataset.path
        self.dataset = dataset
        self.projection = projection
        self.encoder_name = encoder_name
        """Where the projection's encoder lies now."""
        self.front_end = front_end_for(dataset.settings.features, projection.columns if projection else 0)
        self.windows = [
            (number, window)
            for number, frame_count in enumerate(dataset.index["frame_count"].tolist())
            for window in windows(frame_count, self.front_end.clock)
        ]
        """Each with its utterance."""

    def heard(self, utterance: int, window: Window) -> Frames:
        frames = self.dataset.read_frames(utterance, window.heard)
        if window.heard != window.own:
            frames = self.front_end.renormalised(frames)
        if self.projection is None:
            return frames
        clock = self.front_end.clock
        ratio = clock.frame_seconds * SAMPLE_RATE / self.projection.encoder.hop
        span = slice(round(window.heard.start * ratio), round(window.heard.stop * ratio) + 2)
        layer_frames = self.dataset.read_layer_frames(utterance, self.projection.layer, span)
        return self.projection.joined(frames, clock, [layer_frames])


def search_settings(audio: Path, aligner: AlignerModel | None, choices: Choices) -> Settings:
    """An aligner has taken the choices already."""
    if aligner:
        return aligner.settings
    if is_dataset(audio):
        return choices.resolve(StoredDataset(audio).settings, ["features"])
    return choices.resolve()


def search_frames(
    audio: Path,
    kept_in: Path,
    settings: Settings,
    aligner: AlignerModel | None,
    group: ProcessGroup,
    progress: Progress,
    device: str | None,
    strict: bool,
) -> SearchFrames:
    projection = aligner.projection if aligner else None
    if is_dataset(audio):
        dataset = StoredDataset(audio)
        dataset.verify()
        progress.note(f"Read {audio}: the frames of {dataset.manifest.corpus}")
    else:
        plan = EncodingPlan(device, adapted=projection, tasks=() if projection else (ALIGNER,))
        dataset = _extracted(audio, kept_in, settings, plan, group, progress, strict)

    if not aligner and (name := settings.features.pretrained):
        require_encoder(name, dataset)
        layer = layer_for(settings.model_copy(update={"task": ALIGNER.name}), dataset)
        require_layer(layer, dataset)
        projection = fit_projection(dataset, layer, min(MOST_COLUMNS, most_columns(dataset.layers.encoder)))
    return SearchFrames(dataset, projection, settings.features.pretrained)


def _extracted(
    audio: Path,
    kept_in: Path,
    settings: Settings,
    plan: EncodingPlan,
    group: ProcessGroup,
    progress: Progress,
    strict: bool,
) -> StoredDataset:
    """A recording is searched whole, even if a part of it has been transcribed."""
    corpus = settings.corpus
    if corpus.format == "auto" and not corpus.tiers and layout_of(audio, corpus) == "folder":
        corpus = corpus.model_copy(update={"format": "audio"})
    of_frames = Settings(task=DISCOVERY.name, corpus=corpus, features=settings.features)
    with drafting(kept_in, of_frames, plan, group, progress) as draft:
        draft.publish(draft.build(audio, cut=False, strict=strict))
    if draft.reused:
        progress.note(f"  frames reused: {counted(draft.reused, 'utterance')}")
    return StoredDataset(kept_in)
