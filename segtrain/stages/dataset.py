"""Datasets as Python programs see them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segtrain.core.features import Frames
from segtrain.core.segments import in_slots
from segtrain.storage.dataset import StoredDataset


class Words:
    """The word segments of a dataset, for torch's DataLoader."""

    def __init__(self, stored: StoredDataset) -> None:
        self._stored = stored

    def __len__(self) -> int:
        return len(self._stored.words)

    def __getitem__(self, number: int) -> dict[str, Any]:
        owner, position, length, deleted, start, end = self._stored.words[number].item()
        utterance = self._stored.utterance(owner)
        return {
            "segment": np.array(self._stored.segments[number]),
            "word": utterance.words[position].label,
            "utterance": utterance.id,
            "speaker": utterance.speaker,
            "start": start,
            "end": end,
            "length": length,
            "deleted": deleted,
            "doubtful": utterance.doubtful,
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
        utterance, frames = self._stored.utterance(number), self._stored.frames(number)
        return {"id": utterance.id, "speaker": utterance.speaker, "text": utterance.text, "frames": frames}

    def padded(self, number: int) -> dict[str, NDArray[Any]]:
        """One utterance's words as `cut_segments` lays them out, without the batch axis."""
        stored, number = self._stored, range(len(self))[number]
        stored.require_segments()
        first, stop = np.searchsorted(stored.words["utterance"], [number, number + 1])
        slots = stored.settings.segments.max_words or stored.manifest["statistics"]["most_words"]
        used, rows = np.arange(slots) >= slots - (stop - first), stored.words[first:stop]
        lengths, deleted = in_slots(rows["length"], used), in_slots(rows["deleted"], used)
        return {
            "segments": in_slots(stored.segments[first:stop], used),
            "deleted": (deleted + stored.index["dropped"][number] / slots).astype(np.float32),
            "one_letter": (lengths == 1).astype(np.float32),
            "lengths": lengths,
        }

    @staticmethod
    def collate(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """A `collate_fn`: `frames` is [batch, time, features] with zeros behind, `lengths` counts the real ones."""
        from torch.utils.data import default_collate  # Nothing else here needs torch.

        longest = max(len(item["frames"]) for item in items)
        padded = [np.pad(item["frames"], ((0, longest - len(item["frames"])), (0, 0))) for item in items]
        batch: dict[str, Any] = default_collate(
            [item | {"frames": frames, "lengths": len(item["frames"])} for item, frames in zip(items, padded)]
        )
        return batch


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Opens the folder that `segtrain prep` wrote."""
    return Dataset(StoredDataset(Path(path)))
