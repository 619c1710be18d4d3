"""Datasets as Python programs see them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segtrain.base.arrays import Frames
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.segments import in_slots


class Words:
    """The word segments of a dataset, for torch's DataLoader."""

    def __init__(self, stored: StoredDataset) -> None:
        self._stored = stored

    def __len__(self) -> int:
        return len(self._stored.words)

    def __getitem__(self, number: int) -> dict[str, Any]:
        row = self._stored.word_row(number)
        source = self._stored.word_labels(row.utterance)
        return {
            "segment": np.array(self._stored.segments[number]),
            "word": source.labels[row.position],
            "utterance": source.utterance,
            "speaker": source.speaker,
            "start": row.start,
            "end": row.end,
            "length": row.length,
            "deleted": row.deleted,
            "doubtful": source.doubtful,
        }


class Dataset:
    """The utterances of a dataset, for torch's DataLoader."""

    def __init__(self, stored: StoredDataset) -> None:
        self._stored = stored
        self.words = Words(stored)

    @property
    def segments(self) -> Frames:
        """[words, length, features], memory-mapped."""
        return self._stored.segments

    @property
    def settings(self) -> dict[str, Any]:
        return self._stored.settings.model_dump(mode="json")

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, number: int) -> dict[str, Any]:
        utterance = self._stored.utterance(number)
        frames = self._stored.frames(number)
        return {"id": utterance.id, "speaker": utterance.speaker, "text": utterance.text, "frames": frames}

    def padded(self, number: int) -> dict[str, NDArray[Any]]:
        """One utterance's words as `cut_segments` lays them out, without the batch axis."""
        stored = self._stored
        number = range(len(self))[number]  # Counts a negative number from the end, and refuses one out of range.
        stored.require_segments()
        assert stored.manifest.statistics is not None
        first, stop = np.searchsorted(stored.words["utterance"], [number, number + 1])
        rows = stored.words[first:stop]
        slot_count = stored.settings.segments.max_words or stored.manifest.statistics.most_words
        is_used = np.arange(slot_count) >= slot_count - len(rows)
        lengths = in_slots(rows["length"], is_used)
        dropped_per_slot = stored.index_row(number).dropped_frames / slot_count
        deleted = in_slots(rows["deleted"], is_used) + dropped_per_slot
        return {
            "segments": in_slots(stored.segments[first:stop], is_used),
            "deleted": deleted.astype(np.float32),
            "one_letter": (lengths == 1).astype(np.float32),
            "lengths": lengths,
        }

    @staticmethod
    def collate(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """A `collate_fn`: `frames` is [batch, time, features] with zeros behind, `lengths` counts the real ones."""
        from torch.utils.data import default_collate  # Nothing else here needs torch.

        longest = max(len(item["frames"]) for item in items)
        padded_items = []
        for item in items:
            frame_count = len(item["frames"])
            frames = np.pad(item["frames"], ((0, longest - frame_count), (0, 0)))
            padded_items.append(item | {"frames": frames, "lengths": frame_count})
        return default_collate(padded_items)


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Opens the folder that `segtrain prep` wrote."""
    return Dataset(StoredDataset(Path(path)))
