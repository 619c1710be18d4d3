"""A dataset's frames and word segments as a network takes them: with a pretrained encoder's columns, if it has any."""

import bisect
import functools
import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np

from segtrain.acoustic.pretrained.projection import Projection
from segtrain.base.arrays import Frames
from segtrain.base.errors import WriteError
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.frame_spans import spoken_words
from segtrain.corpus.segments import CutWords
from segtrain.text.pronunciation import Pronouncer

_NOT_YET_FOUND = -1


class PlainFeatures:
    """A dataset's frames and segments as they are stored."""

    def __init__(self, dataset: StoredDataset) -> None:
        self._dataset = dataset

    def frames(self, number: int) -> Frames:
        return np.asarray(self._dataset.frames(number))  # A plain array is quicker to index than a memmap.

    def segment(self, number: int) -> Frames:
        return np.asarray(self._dataset.segments[number])


class ProjectedFeatures(PlainFeatures):
    """A dataset's frames and segments, joined with a pretrained encoder's projected layer. Threads may share one."""

    def __init__(self, dataset: StoredDataset, projection: Projection, scratch: Path | None = None) -> None:
        """With a `scratch` folder, each utterance is projected once. Without one, ask for them in order."""
        super().__init__(dataset)
        self._projection = projection
        self._pronouncer = Pronouncer(dataset.settings.text)
        self._word_starts = np.full(len(dataset.words), _NOT_YET_FOUND)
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
        return self._projection.joined(super().frames(number), self._dataset.front_end.clock, [layer_frames])

    def segment(self, number: int) -> Frames:
        """The projected columns are cut as `prep` cut the others."""
        row = self._dataset.word_row(number)
        if self._word_starts[number] == _NOT_YET_FOUND:
            self._find_words(row.utterance)
        start = self._word_starts[number]
        word = self.frames(row.utterance)[start : start + row.length, -self._projection.columns :]
        settings = self._dataset.settings.segments
        firsts, sizes = np.array([0]), np.array([row.length])
        cut = CutWords.of(word, firsts, sizes, settings.max_frames, settings.resample_to, settings.method)
        return np.hstack([super().segment(number), cut.segments[0]])

    def _find_words(self, utterance: int) -> None:
        dataset = self._dataset
        frame_count = dataset.index_row(utterance).frame_count
        _, spans = spoken_words(dataset.utterance(utterance), frame_count, self._pronouncer, dataset.front_end.clock)
        owners = dataset.words["utterance"]
        first, stop = bisect.bisect_left(owners, utterance), bisect.bisect_right(owners, utterance)
        self._word_starts[first:stop] = spans.starts[: stop - first]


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
