"""Writes a vector for each word segment of a dataset."""

import zipfile
from pathlib import Path

import numpy as np

from segtrain.base.errors import SegtrainError
from segtrain.learning.devices import choose_device
from segtrain.stages.model import embed_segments, open_model, require_same_frames, require_task
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.files import seal, writing

_ARRAYS = {"embeddings", "words", "utterances", "speakers", "starts", "ends"}


def embed(path: Path, run: Path, output: Path, device: str | None = None) -> tuple[int, int]:
    """Returns the shape of the embeddings."""
    model, dataset = open_model(run), StoredDataset(path)
    require_task(model, "words", run)
    dataset.require_segments()
    require_same_frames(model, run, dataset)
    dataset.verify()
    if output.exists() and not _holds_embeddings(output):
        raise SegtrainError(
            f"{output}: it holds something other than embeddings, so it is not replaced; choose another -o"
        )
    model.network.to(choose_device(device))
    vectors = embed_segments(model, dataset.segments)
    rows = ((word.label, utterance.id, utterance.speaker) for utterance, word in dataset.timed_words())
    words, utterances, speakers = map(np.array, zip(*rows))
    starts, ends = dataset.words["start"], dataset.words["end"]
    with writing(output) as (file, partial):
        np.savez(
            file, embeddings=vectors, words=words, utterances=utterances, speakers=speakers, starts=starts, ends=ends
        )
        seal(file)
        partial.replace(output)
    return len(vectors), vectors.shape[1]


def _holds_embeddings(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {Path(name).stem for name in archive.namelist()} == _ARRAYS
    except (OSError, zipfile.BadZipFile):
        return False
