"""The projection of a pretrained encoder's layer that a training uses: inherited, resumed or fitted."""

from collections.abc import Iterator

import numpy as np

from segtrain.acoustic.pretrained.projection import MEAN_SECONDS, Projection
from segtrain.base.arrays import LayerFrames
from segtrain.base.settings import Settings
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks import compatibility
from segtrain.tasks.registry import task_of
from segtrain.training.job import Job
from segtrain.training.loop import Checkpoint
from segtrain.training.workspace import Workspace

SAMPLE_SECONDS = 1200
"""A projection is fitted on this much."""

_MOST_EXCERPTS = 5_000
_PHASE = "projection"


def training_projection(job: Job, dataset: StoredDataset, workspace: Workspace) -> Projection:
    """The projection of the model to adapt, or the one that the run has saved, or else a new one.

    The run saves a new one, since another machine's arithmetic would fit a slightly different one on resuming.
    """
    encoder = dataset.layers.encoder
    if job.initial and job.initial.projection:
        return Projection(encoder, job.initial.projection.layer, job.initial.projection.matrix)
    projection = None
    if job.group.is_rank_zero:
        saved = workspace.phase(_PHASE)
        if saved and not compatibility.run_against_run(workspace.record, saved.record):
            projection = Projection(encoder, saved.state.notes["layer"], saved.state.arrays["matrix"])
        else:
            projection = fit_projection(dataset, layer_for(job.settings, dataset), job.settings.projected_size)
            workspace.save_on_start(_PHASE, Checkpoint({"matrix": projection.matrix}, {"layer": projection.layer}))
    shared = job.group.broadcast(projection)
    assert shared is not None
    return shared


def layer_for(settings: Settings, dataset: StoredDataset) -> int:
    """The encoder's layer that a new model takes. A dataset that lacks the task's own layer gives the nearest."""
    preferred = dataset.layers.encoder.layer_at(task_of(settings).encoder_depth)
    return settings.features.pretrained_layer or min(dataset.layers.shards, key=lambda layer: abs(layer - preferred))


def fit_projection(dataset: StoredDataset, layer: int, columns: int) -> Projection:
    return Projection.fit(dataset.layers.encoder, layer, _sample(dataset, layer), columns)


def _sample(dataset: StoredDataset, layer: int) -> Iterator[LayerFrames]:
    """The layer's frames in random utterances and random stretches of long recordings."""
    encoder = dataset.layers.encoder
    longest = encoder.frames_in(MEAN_SECONDS)
    frame_counts = dataset.layer_index["stop"] - dataset.layer_index["first"]
    excerpt_counts = np.ceil(frame_counts / longest).astype(int)
    first_excerpts = excerpt_counts.cumsum() - excerpt_counts
    total = excerpt_counts.sum()
    frames_wanted = encoder.frames_in(SAMPLE_SECONDS)
    for excerpt in np.random.default_rng(0).choice(total, min(total, _MOST_EXCERPTS), replace=False):
        number = int(np.searchsorted(first_excerpts, excerpt, "right")) - 1
        first = (excerpt - first_excerpts[number]) * longest
        frames = dataset.read_layer_frames(number, layer, slice(first, first + longest))
        yield frames
        frames_wanted -= len(frames)
        if frames_wanted <= 0:
            return
