"""Which settings and data must agree between a dataset, a model and a run.

Each list holds whole sections and single keys. Each comparison describes the differences, or returns "".
"""

from collections.abc import Collection, Mapping

from segtrain.base.settings import Settings, keys_among
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks.registry import task_of
from segtrain.training.runs import RunRecord

DATASET_SECTIONS = ("corpus", "text", "features", "segments")
"""What `prep` uses. A new training takes these from its dataset."""

ENCODER_KEYS = ("features.pretrained", "features.pretrained_layer")
"""An encoder may move, and a model may do without a dataset's. So encoders are compared by checksum, not by these."""

_ONLY_WITH_AN_ENCODER = ("features.pretrained_layer", "model.projection")
_SHAPE_OF_A_SEGMENT = ("segments.max_frames", "segments.resample_to", "segments.method")
_NETWORK = ("model", "aligner.states", "aligner.romanise")
FIXED_BY_TRAINING = ("task", "text.units", "features", *_NETWORK)
_TRAINING = ("task", "text", "features", "model", "train", "augment", "aligner")
_FREE_ON_RESUME = (
    "train.batch_size",
    "train.precision",
    "train.triton",
    "train.checkpoint_seconds",
    "train.tensorboard",
)
_FILES = ("text.lexicon", "aligner.corrected")


def training_against_dataset(training: Settings, dataset: Settings) -> str:
    segments = ["segments"] if task_of(training).needs_segments else []
    return _differences(training, dataset, ["features", *segments], but=ENCODER_KEYS)


def dataset_against_model(dataset: Settings, model: Settings) -> str:
    segments = _SHAPE_OF_A_SEGMENT if task_of(model).needs_segments else ()
    return _differences(dataset, model, ["features", *segments], but=ENCODER_KEYS)


def use_against_model(use: Settings, model: Settings) -> str:
    """Compares the settings for aligning or transcribing with those that the model was trained with."""
    return _differences(use, model, FIXED_BY_TRAINING, but=_moved_encoder(use, model))


def training_against_initial_model(training: Settings, initial: Settings) -> str:
    free = ["model.dropout", *_moved_encoder(training, initial)]
    return _differences(training, initial, (*_NETWORK, *ENCODER_KEYS), but=free)


def _moved_encoder(first: Settings, second: Settings) -> list[str]:
    return ["features.pretrained"] if first.features.pretrained and second.features.pretrained else []


def training_against_run(training: Settings, run: RunRecord, dataset: StoredDataset | None = None) -> str:
    """What would make the training differ from the run's own."""
    # A file may move, where the run has a digest of its content.
    moved = [key for key in _FILES if run.inputs is not None and training.flat()[key] and run.settings.flat()[key]]
    moved += _moved_encoder(training, run.settings)
    free = [*_FREE_ON_RESUME, *moved]
    if training.aligner.mandarin is None:  # The run has settled it by the same text.
        free.append("aligner.mandarin")
    if differences := _differences(training, run.settings, _TRAINING, but=free):
        return differences
    if dataset and data_fingerprint(dataset, training) != run.fingerprint:
        return _changed_data(training)
    return ""


def run_against_run(new: RunRecord, earlier: RunRecord) -> str:
    """What keeps a training from going on with the state of an earlier one."""
    if differences := training_against_run(new.settings, earlier):
        return differences
    if new.fingerprint != earlier.fingerprint:
        return _changed_data(new.settings)
    if new.inputs is None or earlier.inputs is None:  # Format version 1.
        return "" if bool(new.init) == bool(earlier.init) else "it was not adapted from a model"
    return inputs_against_inputs(new.inputs, earlier.inputs)


def _changed_data(training: Settings) -> str:
    if training.features.pretrained:
        return "the recordings, the transcripts or the pretrained encoder have changed"
    return "the recordings or transcripts have changed"


def inputs_against_inputs(found: Mapping[str, str], recorded: Mapping[str, str]) -> str:
    changed = [name for name in {**recorded, **found} if found.get(name) != recorded.get(name)]
    return f"there is a change in {' and '.join(changed)}" if changed else ""


def data_fingerprint(dataset: StoredDataset, training: Settings) -> str:
    """Identifies the data that a training learns from. Segments and an encoder count only if it uses them."""
    manifest = dataset.manifest
    fingerprint = manifest.fingerprint
    if manifest.pretrained and not training.features.pretrained:
        fingerprint = manifest.pretrained.plain_fingerprint
    if task_of(training).needs_segments:
        return fingerprint + manifest.files.segments
    return fingerprint


def _differences(found: Settings, expected: Settings, among: Collection[str], but: Collection[str] = ()) -> str:
    expected_values = expected.flat()
    must_agree = keys_among(*among).difference(but, idle_keys(found), idle_keys(expected))
    phrases = []
    for key, value in found.flat().items():
        if key in must_agree and task_of(found).uses(key) and value != expected_values[key]:
            phrases.append(f"{key} is {value}, not {expected_values[key]}")
    return ", ".join(phrases)


def idle_keys(settings: Settings) -> set[str]:
    """The settings that have no effect, because there is no pretrained encoder."""
    return set() if settings.features.pretrained else set(_ONLY_WITH_AN_ENCODER)
