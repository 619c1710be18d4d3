"""Which settings must agree between a dataset, a model and a run.

Each list holds whole sections and single keys. Each function describes the differences, or returns "".
"""

from collections.abc import Collection

from segtrain.base.settings import Settings, section_of
from segtrain.learning.tasks import task_of
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.runs import RunRecord

DATASET_SECTIONS = ("corpus", "text", "features", "segments")
"""What `prep` uses. A new training takes these from its dataset."""

_FRAMES = ("features",)
_SEGMENTS = ("segments",)
_SHAPE_OF_A_SEGMENT = ("segments.max_frames", "segments.resample_to", "segments.method")
_NETWORK = ("model", "aligner.states")
_FREE_IN_ADAPTING = ("model.dropout",)
_FIXED_BY_TRAINING = ("task", "text.units", *_FRAMES, *_NETWORK)
_TRAINING = ("task", "text", "features", "model", "train", "augment", "aligner")
_FREE_ON_RESUME = (
    "train.batch_size",
    "train.precision",
    "train.triton",
    "train.checkpoint_seconds",
    "train.tensorboard",
)


def frame_inputs(settings: Settings) -> tuple[object, ...]:
    """The settings that stored frames depend on. While they stay the same, `prep` reuses the frames."""
    return settings.features.model_dump(), settings.corpus.channel


def dataset_against_defaults(dataset: Settings) -> str:
    return _differences(dataset, Settings(), DATASET_SECTIONS)


def training_against_dataset(training: Settings, dataset: Settings) -> str:
    if task_of(training).needs_segments:
        return _differences(training, dataset, _FRAMES + _SEGMENTS)
    return _differences(training, dataset, _FRAMES)


def dataset_against_model(dataset: Settings, model: Settings) -> str:
    if task_of(model).needs_segments:
        return _differences(dataset, model, _FRAMES + _SHAPE_OF_A_SEGMENT)
    return _differences(dataset, model, _FRAMES)


def use_against_model(use: Settings, model: Settings) -> str:
    """For aligning or transcribing with a trained model."""
    return _differences(use, model, _FIXED_BY_TRAINING)


def training_against_initial_model(training: Settings, initial: Settings) -> str:
    return _differences(training, initial, _NETWORK, but=_FREE_IN_ADAPTING)


def training_against_run(training: Settings, run: RunRecord, dataset: StoredDataset | None = None) -> str:
    """What would make the training differ from the run's own."""
    if differences := _differences(training, run.settings, _TRAINING, but=_FREE_ON_RESUME):
        return differences
    if dataset and data_fingerprint(dataset, training) != run.fingerprint:
        return "the recordings or transcripts have changed"
    return ""


def data_fingerprint(dataset: StoredDataset, training: Settings) -> str:
    """Cutting segments disturbs only the runs that learn from them."""
    if task_of(training).needs_segments:
        return dataset.manifest.fingerprint + dataset.manifest.files.segments
    return dataset.manifest.fingerprint


def _differences(found: Settings, expected: Settings, among: Collection[str], but: Collection[str] = ()) -> str:
    expected_values = expected.flat()
    phrases = []
    for key, value in found.flat().items():
        must_agree = (key in among or section_of(key) in among) and key not in but
        if must_agree and value != expected_values[key]:
            phrases.append(f"{key} is {value}, not {expected_values[key]}")
    return ", ".join(phrases)
