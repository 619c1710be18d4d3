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

NETWORK = ("model", "aligner.phones", "aligner.states", "aligner.romanise")
FIXED_BY_TRAINING = ("task", "text.units", "features", *NETWORK)
_TRAINING = ("task", "text", "features", "model", "train", "augment", "aligner")
_FREE_ON_RESUME = (
    "train.batch_size",
    "train.precision",
    "train.triton",
    "train.checkpoint_seconds",
    "train.tensorboard",
)
_FILES = ("text.lexicon", "aligner.corrected")


def differences(found: Settings, expected: Settings, among: Collection[str], but: Collection[str] = ()) -> str:
    """Describes the settings `among` these that differ, and that have an effect."""
    expected_values = expected.flat()
    must_agree = keys_among(*among).difference(but, idle_keys(found), idle_keys(expected))
    if found.features.pretrained and expected.features.pretrained:  # The encoder may have moved.
        must_agree.discard("features.pretrained")
    phrases = []
    for key, value in found.flat().items():
        if key in must_agree and task_of(found).uses(key) and value != expected_values[key]:
            phrases.append(f"{key} is {value}, not {expected_values[key]}")
    return ", ".join(phrases)


def training_against_run(training: Settings, run: RunRecord, fingerprint: str | None = None) -> str:
    """What would make a training, on the data of that `fingerprint` if it is known, differ from the run's own."""
    free = list(_FREE_ON_RESUME)
    if run.inputs is not None:  # A file may move, where the run has a digest of its content.
        free += [key for key in _FILES if training.flat()[key] and run.settings.flat()[key]]
    if training.aligner.mandarin is None:  # The run has settled it by the same text.
        free.append("aligner.mandarin")
    change = differences(training, run.settings, _TRAINING, but=free)
    if change or fingerprint in (None, run.fingerprint):
        return change
    if training.features.pretrained:
        return "the recordings, the transcripts or the pretrained encoder have changed"
    return "the recordings or transcripts have changed"


def run_against_run(new: RunRecord, earlier: RunRecord) -> str:
    """What keeps a training from going on with the state of an earlier one."""
    if change := training_against_run(new.settings, earlier, new.fingerprint):
        return change
    if new.inputs is None or earlier.inputs is None:  # Format version 1.
        return "" if bool(new.init) == bool(earlier.init) else "it was not adapted from a model"
    return inputs_against_inputs(new.inputs, earlier.inputs)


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


def idle_keys(settings: Settings) -> set[str]:
    """The settings that have no effect, because there is no pretrained encoder."""
    return set() if settings.features.pretrained else {"features.pretrained_layer", "model.projection"}
