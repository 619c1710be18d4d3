"""Notices changes in what a training learns from besides its frames and transcripts, such as its lexicon."""

from pathlib import Path

from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.base.storage.checksums import digest_of, file_checksum
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks import compatibility
from segtrain.tasks.loading import open_model
from segtrain.tasks.registry import task_of
from segtrain.tasks.training_data import StoredTrainingData
from segtrain.tasks.user_settings import Choices
from segtrain.training.runs import RunRecord, find_model

# Runs store these names, and messages show them.
_LEXICON = "the lexicon"
_CORRECTIONS = "the corrected times"
_INITIAL_MODEL = "the model to adapt"
_WORD_LABELS = "the labels of the word segments"


def input_digests(data: StoredTrainingData, settings: Settings, init: Path | None) -> dict[str, str]:
    """A digest of each input's content, by the input's name. Saving a file again changes none."""
    task = task_of(settings)
    digests = {}
    if task.uses("text.lexicon") and settings.text.lexicon:
        digests[_LEXICON] = digest_of(data.lexicon())
    if task.uses("aligner.corrected") and settings.aligner.corrected:
        digests[_CORRECTIONS] = digest_of(data.corrected_times())
    if task.needs_segments:
        digests[_WORD_LABELS] = digest_of([word.label for _, word in data.timed_words()])
    if init:
        digests[_INITIAL_MODEL] = f"{file_checksum(find_model(init)):08x}"
    return digests


def change_since_finishing(
    run: Path, finished: RunRecord, dataset: StoredDataset, choices: Choices, init: Path | None
) -> str:
    """Says how a new training would differ from the finished run, or gives "" if the run can be reused.

    A file that has gone, and that this command does not name, is no change.
    """
    model = open_model(run)  # A damaged model must not pass for a finished run.
    settings = choices.resolve(finished.settings)
    if change := compatibility.training_against_run(settings, finished, dataset):
        return change

    recorded = dict(finished.inputs or {})
    if finished.inputs is None and model.pronouncer.lexicon:  # Format version 1, where only the model's copy can tell.
        recorded[_LEXICON] = digest_of(model.pronouncer.lexicon)

    corrected = settings.aligner.corrected
    if corrected and not corrected.exists() and "aligner.corrected" not in choices.entries:
        settings = settings.with_values({"aligner.corrected": None})
    if init and finished.init and find_model(init).samefile(find_model(run)):
        init = None  # The finished model has taken the place of the one that it was adapted from.
    found = input_digests(StoredTrainingData(dataset, settings, model, Progress()), settings, init)

    if finished.inputs is None:
        if _INITIAL_MODEL in found and not finished.init:
            return "it was not adapted from a model"
        found = {name: digest for name, digest in found.items() if name in recorded}
    return compatibility.inputs_against_inputs(found, {name: recorded.get(name, "") for name in found})
