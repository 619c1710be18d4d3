"""The `embed` command: writes a vector for each word segment of a dataset."""

import zipfile
from pathlib import Path

import numpy as np

from segtrain.base.devices import choose_device
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.storage.files import seal, writing
from segtrain.corpus.dataset import StoredDataset
from segtrain.embeddings import WORDS
from segtrain.tasks.loading import open_model, require_same_frames, require_task
from segtrain.tasks.projection import ProjectedFeatures

_ARRAYS = {"embeddings", "words", "utterances", "speakers", "starts", "ends"}


def embed(path: Path, run: Path, output: Path, progress: Progress, device: str | None = None) -> tuple[int, int]:
    """Writes the vectors, with their words and times, to an .npz file. Returns their number and their size."""
    any_model = open_model(run)
    dataset = StoredDataset(path)
    model = require_task(any_model, WORDS, run)
    dataset.require_segments()
    require_same_frames(model, run, dataset)
    dataset.verify()
    if output.exists() and not _holds_embeddings(output):
        cause = "it holds something other than embeddings, so it is not replaced"
        raise SegtrainError(f"{output}: {cause}; choose another -o")

    model.move_to(choose_device(device, warn=progress.warn))
    features = ProjectedFeatures(dataset, model.projection) if model.projection else dataset
    vectors = model.embed(map(features.segment, range(len(dataset.words))))
    words = []
    utterances = []
    speakers = []
    for utterance, word in dataset.timed_words():
        words.append(word.label)
        utterances.append(utterance.id)
        speakers.append(utterance.speaker)
    with writing(output) as (file, partial):
        np.savez(
            file,
            embeddings=vectors,
            words=words,
            utterances=utterances,
            speakers=speakers,
            starts=dataset.words["start"],
            ends=dataset.words["end"],
        )
        seal(file)
        partial.replace(output)
    count, size = vectors.shape
    return count, size


def _holds_embeddings(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {Path(name).stem for name in archive.namelist()} == _ARRAYS
    except (OSError, zipfile.BadZipFile):
        return False
