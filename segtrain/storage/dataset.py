"""Opens a dataset. Frames, segments and records stay on disk until they are asked for."""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Sound, Span, Utterance
from segtrain.base.settings import Settings
from segtrain.core.features import Frames
from segtrain.storage.files import damage_in, damaged, parse_manifest
from segtrain.storage.store import Store

FORMAT = 1
MANIFEST = "dataset.json"
INDEX = np.dtype([(name, "<i8") for name in ("shard", "first", "frames", "record", "record_size", "dropped")])
WORDS = np.dtype(
    [*((name, "<i8") for name in ("utterance", "position", "length", "deleted")), ("start", "<f8"), ("end", "<f8")]
)

_REMEDY = "run segtrain prep again, which repairs it"
_OPEN_SHARDS = 128


def encode_record(utterance: Utterance, sound: Sound) -> bytes:
    fields = {name: getattr(utterance, name) for name in Utterance.__slots__}
    fields |= {"words": [(word.label, word.start, word.end, word.confidence) for word in utterance.words]}
    return (json.dumps(fields | {"sound": astuple(sound)}, default=str) + "\n").encode()


def decode_record(line: bytes) -> tuple[Utterance, Sound]:
    fields = json.loads(line)
    sound, words = Sound(*fields.pop("sound")), tuple(Span(*word) for word in fields["words"])
    paths = {name: fields[name] and Path(fields[name]) for name in ("audio", "annotation")}
    return Utterance(**fields | paths | {"words": words}), sound


class StoredDataset:
    def __init__(self, path: Path) -> None:
        self.path, self._store, manifest = path, Store(path), path / MANIFEST
        if not manifest.is_file():
            if self._store.path.is_dir():
                raise SegtrainError(f"{path}: this dataset is incomplete, because prep did not finish; {_REMEDY}")
            cause = "it is not a dataset" if path.exists() else "there is no such folder"
            raise SegtrainError(f"{path}: {cause}; make a dataset with segtrain prep CORPUS -o DATASET")
        self.manifest = parse_manifest(manifest.read_bytes(), manifest, FORMAT, _REMEDY)
        with damage_in(manifest, _REMEDY):
            self.settings = Settings.model_validate(self.manifest["settings"])
            self.fingerprint: str = self.manifest["fingerprint"]
            files = self.manifest["files"]
            self._verify(self.manifest["shards"], thorough=False)
            self._verify([files["segments"]], thorough=False)
            self._verify([files["index"], files["records"], files["words"]], thorough=True)
            self.index, self.words = self._store.map(files["index"], INDEX), self._store.map(files["words"], WORDS)
            self._records = self._store.map(files["records"], np.uint8)
            shape = self.settings.segments.length, self.settings.features.size
            self.segments: Frames = self._store.map(files["segments"], "<f4", *shape)
        self._shard = functools.lru_cache(_OPEN_SHARDS)(self._map_shard)  # Each holds a file open.

    def _verify(self, names: Sequence[str], thorough: bool) -> None:
        for name in names:
            if not self._store.is_whole(name, thorough):
                raise damaged(self._store.path / name, _REMEDY)

    def verify(self) -> None:
        """Reads every byte, which opening does not."""
        self._verify([*self.manifest["shards"], self.manifest["files"]["segments"]], thorough=True)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """A DataLoader's worker maps the files itself."""
        return type(self), (self.path,)

    def __len__(self) -> int:
        return len(self.index)

    def frames(self, number: int) -> Frames:
        shard, first, count = self.index[number].item()[:3]
        return self._shard(shard)[first : first + count]

    def _map_shard(self, shard: int) -> Frames:
        return self._store.map(self.manifest["shards"][shard], "<f4", self.settings.features.size)

    def record(self, number: int) -> tuple[Utterance, Sound]:
        first, size = self.index[number].item()[3:5]
        return decode_record(self._records[first : first + size].tobytes())

    def utterance(self, number: int) -> Utterance:
        return self.record(number)[0]

    def utterances(self) -> Iterator[Utterance]:
        return map(self.utterance, range(len(self)))

    def timed_words(self) -> Iterator[tuple[Utterance, Span]]:
        """One for each segment."""
        owner, utterance = -1, None
        for number, position in zip(self.words["utterance"], self.words["position"]):
            if utterance is None or number != owner:
                owner, utterance = number, self.utterance(number)
            yield utterance, utterance.words[position]

    def skipped(self) -> list[Skipped]:
        return [Skipped(*entry) for entry in self.manifest["skipped"]]

    def require_segments(self) -> None:
        if not len(self.words):
            remedy = f"cut them with segtrain prep CORPUS -o {self.path} --times RUN/aligned"
            raise SegtrainError(f"{self.path}: it has no word segments; {remedy}")
