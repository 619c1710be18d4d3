"""A training's settings: from the run that it resumes, or from its dataset and the model that it adapts."""

from pathlib import Path

from segtrain.acoustic.model import Model
from segtrain.acoustic.pretrained import projection
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings, TextSettings
from segtrain.base.settings_files import saved_entries
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks.builtin_start import new_settings
from segtrain.tasks.compatibility import DATASET_SECTIONS, ENCODER_KEYS, NETWORK, differences
from segtrain.tasks.loading import require_encoder, require_language_usable, require_layer, require_same_frames
from segtrain.tasks.projection import layer_for
from segtrain.tasks.registry import task_of
from segtrain.tasks.user_settings import Choices
from segtrain.training.runs import RunRecord


def training_settings(
    choices: Choices,
    dataset: StoredDataset,
    earlier: RunRecord | None,
    initial: Model | None,
    init: Path | None,
    progress: Progress,
) -> Settings:
    """Resolves a training's settings, and refuses those that its dataset or its initial model cannot serve.

    `earlier` is the run to resume, and `initial` the model to adapt, which lies at `init`.
    """
    if earlier:
        settings = choices.resolve(earlier.settings)
    elif initial and choices.task in (None, initial.settings.task):
        settings = _adapting_settings(choices, dataset, initial)
    elif initial:
        settings = choices.resolve(dataset.settings, DATASET_SECTIONS)
    else:
        settings = new_settings(choices, dataset, progress)
    if initial and init:
        _require_adaptable(initial, init, settings, dataset)
    among = ["features", "segments"] if task_of(settings).needs_segments else ["features"]
    if change := differences(settings, dataset.settings, among, but=ENCODER_KEYS):
        raise SegtrainError(f"{dataset.path}: it was made with other settings ({change}); run prep with them first")
    if settings.features.pretrained:
        return _with_encoder(settings, choices, dataset, initial)
    return settings


def _with_encoder(settings: Settings, choices: Choices, dataset: StoredDataset, initial: Model | None) -> Settings:
    """Names the dataset's encoder, which may have moved since an earlier run, and settles the projection's size."""
    name = settings.features.pretrained
    assert name
    if dataset.manifest.pretrained is None or "features.pretrained" in choices.entries:
        require_encoder(name, dataset)
    stored = dataset.layers
    if initial is None:
        require_layer(layer_for(settings, dataset), dataset)
    most = projection.most_columns(stored.encoder)
    columns = settings.model.projection or min(projection.MOST_COLUMNS, most)
    if columns > most:
        raise SegtrainError(f"{name}: it gives at most {most} columns; lower model.projection from {columns}")
    return settings.with_values({"features.pretrained": stored.encoder.name, "model.projection": columns})


def _adapting_settings(choices: Choices, dataset: StoredDataset, initial: Model) -> Settings:
    """The model gives its task, encoder and network, and its spelling rules unless the dataset has its own."""
    from_model = ["task", "model", "aligner", *ENCODER_KEYS]
    if dataset.settings.text == TextSettings():
        from_model.append("text")
    inherited = saved_entries(dataset.settings, DATASET_SECTIONS)
    inherited |= saved_entries(initial.settings, from_model)
    del inherited["aligner.corrected"], inherited["aligner.from_scratch"], inherited["aligner.learn_spelling"]
    if initial.settings.aligner.mandarin:
        del inherited["aligner.mandarin"]  # The new text may be Japanese.
    return choices.resolve_over(inherited)


def _require_adaptable(initial: Model, init: Path, settings: Settings, dataset: StoredDataset) -> None:
    if settings.task != initial.settings.task:
        cause = f"its task is {initial.settings.task}, and --init cannot turn that into {settings.task}"
        raise SegtrainError(
            f"{init}: {cause}; leave --init out, or give it a run that was trained with -c {settings.task}"
        )
    if settings.aligner.from_scratch and initial.settings.model.dilations:  # It would get a new network's rate.
        raise SegtrainError(f"{init}: --init adapts it, and aligner.from_scratch trains a new one; leave out either")
    require_same_frames(initial, init, dataset)
    require_language_usable(settings, init)
    if change := differences(settings, initial.settings, (*NETWORK, *ENCODER_KEYS), but=["model.dropout"]):
        raise SegtrainError(f"{init}: its network has another shape ({change}); leave these settings out")
