"""The projection of a pretrained encoder's layer that a training uses: inherited, resumed or fitted."""

from segtrain.acoustic.pretrained.projection import Projection
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks import compatibility
from segtrain.tasks.features import fit_projection, layer_for
from segtrain.training.job import Job
from segtrain.training.runs import PhaseState
from segtrain.training.workspace import Workspace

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
