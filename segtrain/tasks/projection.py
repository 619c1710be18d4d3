"""Chooses the projection of a pretrained encoder's layer, and joins its columns to a dataset's frames and segments."""

import bisect
import functools
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from segtrain.acoustic.pretrained.projection import MEAN_SECONDS, Projection
from segtrain.base.arrays import Frames, Integers, LayerFrames
from segtrain.base.errors import WriteError
from segtrain.base.settings import Settings
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.frame_spans import spoken_words
from segtrain.corpus.segments import CutWords
from segtrain.tasks.registry import task_of
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.job import Job
from segtrain.training.loop import Checkpoint
from segtrain.training.phases import Workspace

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
        saved, _ = workspace.phase(_PHASE)
        if saved:
            projection = Projection(encoder, saved.notes["layer"], saved.arrays["matrix"])
        else:
            projection = fit_projection(dataset, layer_for(job.settings, dataset), job.settings.projected_size)
            workspace.waiting_phases[_PHASE] = Checkpoint({"matrix": projection.matrix}, {"layer": projection.layer})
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


class ProjectedFeatures:
    """A dataset's frames and segments, joined with a pretrained encoder's projected layer. Threads may share one."""

    def __init__(self, dataset: StoredDataset, projection: Projection, scratch: Path | None = None) -> None:
        """With a `scratch` folder, each utterance is projected once. Without one, ask for them in order."""
        self._dataset = dataset
        self._projection = projection
        self._pronouncer = Pronouncer(dataset.settings.text)
        self._words_of = functools.cache(self._find_words)
        self._latest = functools.lru_cache(maxsize=1)(self._project)
        self._scratch = None
        if scratch:
            size = dataset.front_end.size + projection.columns
            self._scratch = _ScratchFrames(scratch, dataset.index["frame_count"], size)

    def frames(self, number: int) -> Frames:
        if self._scratch is None:
            return self._latest(number)
        if not self._scratch.has[number]:
            self._scratch.put(number, self._project(number))
        return self._scratch.get(number)

    def _project(self, number: int) -> Frames:
        layer_frames = self._dataset.layer_frames(number, self._projection.layer)
        frames = np.asarray(self._dataset.frames(number))
        return self._projection.joined(frames, self._dataset.front_end.clock, [layer_frames])

    def segment(self, number: int) -> Frames:
        """The projected columns are cut as `prep` cut the others."""
        row = self._dataset.word_row(number)
        first_segment, starts = self._words_of(row.utterance)
        start = starts[number - first_segment]
        word = self.frames(row.utterance)[start : start + row.length, -self._projection.columns :]
        settings = self._dataset.settings.segments
        firsts, sizes = np.array([0]), np.array([row.length])
        cut = CutWords.of(word, firsts, sizes, settings.max_frames, settings.resample_to, settings.method)
        return np.hstack([self._dataset.segment(number), cut.segments[0]])

    def _find_words(self, utterance: int) -> tuple[int, Integers]:
        """The number of an utterance's first segment, and the first frame of each of its words."""
        dataset = self._dataset
        frame_count = dataset.index_row(utterance).frame_count
        _, spans = spoken_words(dataset.utterance(utterance), frame_count, self._pronouncer, dataset.front_end.clock)
        return bisect.bisect_left(dataset.words["utterance"], utterance), spans.starts


class _ScratchFrames:
    """Each utterance's frames in a mapped file without a name, so that neither memory nor a crash keeps them."""

    def __init__(self, folder: Path, frame_counts: np.ndarray, size: int) -> None:
        self.has = np.zeros(len(frame_counts), bool)
        self._folder = folder
        self._edges = np.concatenate([[0], np.cumsum(frame_counts)])
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)
        self._frames = np.asarray(np.memmap(self._file, np.float32, "w+", shape=(int(self._edges[-1]), size)))

    def put(self, number: int, frames: Frames) -> None:
        """Not through the map, where a full disk would end the process without a word."""
        try:
            with self._lock:
                self._file.seek(int(self._edges[number]) * self._frames.strides[0])
                self._file.write(frames.data)
                self._file.flush()
        except OSError as error:
            cause = f"the projected frames cannot be kept there while training ({error.strerror})"
            raise WriteError(f"{self._folder}: {cause}; make room, and go on with --resume") from error
        self.has[number] = True

    def get(self, number: int) -> Frames:
        return self._frames[self._edges[number] : self._edges[number + 1]]
