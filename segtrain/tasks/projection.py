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
from segtrain.training.runs import PhaseState
from segtrain.training.workspace import Workspace

SAMPLE_SECONDS = 1200
"""A projection is fitted on this much."""

_MOST_EXCERPTS = 5_000
_PHASE = "projection"


def training_projection(job: Job, dataset: StoredDataset, workspace: Workspace) -> Projection:
    """The run keeps a fitted one, since another machine's arithmetic would give a slightly different one."""
    encoder = dataset.layers.encoder
    if job.initial and job.initial.projection:
        return Projection(encoder, job.initial.projection.layer, job.initial.projection.matrix)
    projection = None
    if job.group.is_rank_zero:
        state = workspace.phase(_PHASE)
        if state and not compatibility.run_against_run(workspace.record, state.record):
            projection = Projection(encoder, state.notes["layer"], state.arrays["matrix"])
        else:
            projection = _fitted(job, dataset)
            notes = {"layer": projection.layer}
            workspace.save_on_start(_PHASE, PhaseState(workspace.record, notes, {"matrix": projection.matrix}))
    shared = job.group.broadcast(projection)
    assert shared is not None
    return shared


def _fitted(job: Job, dataset: StoredDataset) -> Projection:
    layer = layer_for(job.settings, dataset)
    assert job.settings.model.projection
    return fit_projection(dataset, layer, job.settings.model.projection)


def layer_for(settings: Settings, dataset: StoredDataset) -> int:
    """Of a new model. A dataset that lacks the task's own layer gives the nearest that it has."""
    preferred = dataset.layers.encoder.layer_at(task_of(settings).encoder_depth)
    return settings.features.pretrained_layer or min(dataset.layers.shards, key=lambda layer: abs(layer - preferred))


def fit_projection(dataset: StoredDataset, layer: int, columns: int) -> Projection:
    return Projection.fit(dataset.layers.encoder, layer, _sample(dataset, layer), columns)


def _sample(dataset: StoredDataset, layer: int) -> Iterator[LayerFrames]:
    """Utterances and stretches of long recordings, at random."""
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
