"""Opens a dataset. Frames, segments and records stay on disk until they are asked for."""

import functools
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtrain.acoustic.pretrained.spec import EncoderSpec
from segtrain.audio.frontends import front_end_for
from segtrain.base.arrays import Frames, LayerFrames
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Line, Skipped, Sound, Span, Utterance
from segtrain.base.settings import Settings
from segtrain.base.shell import shell_command
from segtrain.base.statistics import CorpusSummary, SegmentStatistics
from segtrain.base.storage.files import damage_in, damaged
from segtrain.base.storage.folder import finish_interrupted
from segtrain.base.storage.manifests import fields_of, read_fields, read_manifest
from segtrain.corpus.store import Store

FORMAT = 2
MANIFEST = "dataset.json"
FRAME_TYPE = "<f4"
LAYER_TYPE = "<f2"
LAYER_ROW_TYPE = np.dtype([("first", "<i8"), ("stop", "<i8")])
"""Where an utterance lies in each layer's shard."""

_REMEDY = "run segtrain prep again, which repairs it"
_OPEN_SHARDS = 128
_OPEN_LAYER_SHARDS = 16
_LARGE_RECORD_BYTES = 4096


@dataclass
class DatasetFiles:
    """The names that a dataset's index, records, segments and word rows have in the store."""

    index: str
    records: str
    segments: str
    words: str


@dataclass
class StoredLayers:
    """The frames of a pretrained encoder."""

    encoder: EncoderSpec
    index: str
    shards: dict[int, list[str]]
    """By layer. Each has the utterances of the dataset's shard of the same number."""
    plain_fingerprint: str
    """What the dataset's would be without them, for the models that do not use them."""


@dataclass
class AddedFolder:
    """A draft, an alignment or an export whose checked utterances are in a dataset."""

    path: str
    utterances: int = 0
    seconds: float = 0
    unchecked: int = 0
    unread: int = 0
    """Those of the unchecked that have edits, such as a new speaker."""
    unusable: int = 0
    """Checked ones that were skipped."""


@dataclass
class DatasetManifest:
    """What `dataset.json` holds: how the dataset was made, its figures, and the names of its files."""

    format: int
    corpus: str
    settings: Settings
    fingerprint: str
    """A digest of the frames, ids, speakers, transcripts and languages, and of the pretrained encoder."""
    files: DatasetFiles
    shards: list[str]
    summary: CorpusSummary
    statistics: SegmentStatistics | None
    """None if no words were cut."""
    skipped: list[Skipped]
    uncut: list[Skipped]
    """The utterances that have frames, but whose word times could not be used."""
    receipts: list[str] = field(default_factory=list)
    """For each shard, the file that says what is in it."""
    reading: list[str] = field(default_factory=list)
    """How the corpus was read."""
    guesses: list[str] = field(default_factory=list)
    """Those of its reader that may have dropped speech."""
    pretrained: StoredLayers | None = None
    spare_files: list[str] = field(default_factory=list)
    """The frames of long recordings before they were divided into lines. Another `run` reuses them."""
    unsaid: list[Skipped] = field(default_factory=list)
    """The utterances and lines with words that were not cut, because they are not said."""
    added: list[AddedFolder] = field(default_factory=list)
    unchecked_drafts: int = 0
    """The utterances whose text is a recogniser's guess, because `--times` gave a draft."""

    @property
    def frame_files(self) -> list[str]:
        by_layer = self.pretrained.shards.values() if self.pretrained else ()
        return [*self.shards, *(name for shards in by_layer for name in shards)]

    @property
    def large_files(self) -> list[str]:
        return [*self.frame_files, self.files.segments]

    @property
    def small_files(self) -> list[str]:
        names = [self.files.index, self.files.records, self.files.words]
        return [*names, self.pretrained.index] if self.pretrained else names


class IndexRow(NamedTuple):
    """Where an utterance's frames lie in their shard, and its record in the file of records."""

    shard: int
    first_frame: int
    frame_count: int
    record_offset: int
    record_size: int
    dropped_frames: int
    """Those of its words past `segments.max_words`."""


class WordRow(NamedTuple):
    """Describes the segment of the same number."""

    utterance: int
    position: int
    """Among the utterance's timed tokens."""
    length: int
    deleted: int
    start: float
    end: float


class WordLabels(NamedTuple):
    """What describes the segments of one utterance."""

    utterance: str
    speaker: str
    doubtful: bool
    labels: tuple[str, ...]
    """By `WordRow.position`."""


def _row_type(row: type[IndexRow] | type[WordRow]) -> np.dtype:
    stored_types = {int: "<i8", float: "<f8"}
    return np.dtype([(name, stored_types[kind]) for name, kind in row.__annotations__.items()])


INDEX_ROW_TYPE = _row_type(IndexRow)
WORD_ROW_TYPE = _row_type(WordRow)


def encode_record(utterance: Utterance, sound: Sound) -> bytes:
    """An utterance as a line of the dataset's file of records."""
    fields = fields_of(utterance)
    fields["words"] = [(word.label, word.start, word.end, word.confidence) for word in utterance.words]
    fields["lines"] = [(line.tokens, line.speaker, line.start, line.end) for line in utterance.lines]
    fields["sound"] = astuple(sound)
    return (json.dumps(fields, default=str) + "\n").encode()


def decode_record(line: bytes) -> tuple[Utterance, Sound]:
    fields = json.loads(line)
    sound = Sound(*fields.pop("sound"))
    fields["words"] = tuple(Span(*word) for word in fields["words"])
    fields["lines"] = tuple(Line(tuple(tokens), *rest) for tokens, *rest in fields.get("lines", ()))
    fields["audio"] = Path(fields["audio"])
    if fields["annotation"]:
        fields["annotation"] = Path(fields["annotation"])
    return Utterance(**fields), sound


def _within(first: int, stop: int, span: slice) -> slice:
    """From a span of an utterance to that of its shard, in which the utterance has the rows from `first` to `stop`."""
    return slice(first + span.start, min(stop, first + span.stop))


def is_dataset(path: Path) -> bool:
    """Whether the folder holds a dataset, even one that `prep` did not finish."""
    return (path / MANIFEST).is_file() or Store(path).path.is_dir()


class StoredDataset:
    """Reads a dataset's utterances, frames and word segments by their numbers."""

    def __init__(self, path: Path, unpublished: DatasetManifest | None = None) -> None:
        """`unpublished` describes files in the store that are not yet the folder's dataset."""
        self.path = path
        self._store = Store(path)
        self.manifest = unpublished or self._read_manifest()
        self.settings = self.manifest.settings
        self.front_end = front_end_for(self.settings.features)

        files = self.manifest.files
        with damage_in(path / MANIFEST, _REMEDY):
            self._verify(self.manifest.large_files, thorough=False)
            self._verify(self.manifest.small_files, thorough=True)
            self.index = self._store.map(files.index, INDEX_ROW_TYPE)
            self.words = self._store.map(files.words, WORD_ROW_TYPE)
            self._records = self._store.map(files.records, np.uint8)
            segment_shape = self.settings.segments.length, self.front_end.size
            self.segments: Frames = self._store.map(files.segments, FRAME_TYPE, *segment_shape)
            if self.manifest.pretrained:
                self.layer_index = self._store.map(self.manifest.pretrained.index, LAYER_ROW_TYPE)
        self._map_shard = functools.lru_cache(_OPEN_SHARDS)(self._store.map)  # Each holds a file open.
        self._map_layer_shard = functools.lru_cache(_OPEN_LAYER_SHARDS)(self._store.map)
        self._labels_of_large_records: dict[int, WordLabels] = {}

    def _read_manifest(self) -> DatasetManifest:
        finish_interrupted(self.path)
        if (self.path / MANIFEST).is_file():
            return read_manifest(DatasetManifest, self.path / MANIFEST, FORMAT, _REMEDY)
        if is_dataset(self.path):
            raise SegtrainError(f"{self.path}: this dataset is incomplete, because prep did not finish; {_REMEDY}")
        cause = "it is not a dataset" if self.path.exists() else "there is no such folder"
        raise SegtrainError(f"{self.path}: {cause}; make a dataset with segtrain prep CORPUS -o DATASET")

    def _verify(self, names: Sequence[str], thorough: bool) -> None:
        for name in names:
            if not self._store.is_whole(name, thorough):
                raise damaged(self._store.path / name, _REMEDY)

    def verify(self) -> None:
        """Checks every byte against its checksum. Opening checks only the sizes of the large files."""
        self._verify(self.manifest.large_files, thorough=True)
        for name in self.manifest.receipts:
            with suppress(FileNotFoundError):  # Only prep needs it, and does without.
                read_fields(self._store.path / name, FORMAT, _REMEDY)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """A DataLoader's worker maps the files itself."""
        return type(self), (self.path,)

    def __len__(self) -> int:
        return len(self.index)

    def index_row(self, number: int) -> IndexRow:
        return IndexRow(*self.index[number].item())

    def word_row(self, number: int) -> WordRow:
        return WordRow(*self.words[number].item())

    def frames(self, number: int) -> Frames:
        row = self.index_row(number)
        shard = self._map_shard(self.manifest.shards[row.shard], FRAME_TYPE, self.front_end.size)
        return shard[row.first_frame : row.first_frame + row.frame_count]

    def segment(self, number: int) -> Frames:
        return self.segments[number]

    @property
    def layers(self) -> StoredLayers:
        assert self.manifest.pretrained, "only for a dataset with a pretrained encoder"
        return self.manifest.pretrained

    def layer_frames(self, number: int, layer: int) -> LayerFrames:
        first, stop = self.layer_index[number].item()
        name = self.layers.shards[layer][self.index_row(number).shard]
        return self._map_layer_shard(name, LAYER_TYPE, self.layers.encoder.width)[first:stop]

    def read_frames(self, number: int, span: slice) -> Frames:
        """A copy of part of an utterance, for one pass over more audio than memory holds."""
        row = self.index_row(number)
        rows = _within(row.first_frame, row.first_frame + row.frame_count, span)
        return self._store.read(self.manifest.shards[row.shard], FRAME_TYPE, self.front_end.size, rows)

    def read_layer_frames(self, number: int, layer: int, span: slice) -> LayerFrames:
        """As `read_frames`. The span counts the encoder's frames."""
        first, stop = self.layer_index[number].item()
        name = self.layers.shards[layer][self.index_row(number).shard]
        return self._store.read(name, LAYER_TYPE, self.layers.encoder.width, _within(first, stop, span))

    def record(self, number: int) -> tuple[Utterance, Sound]:
        row = self.index_row(number)
        line = self._records[row.record_offset : row.record_offset + row.record_size]
        return decode_record(line.tobytes())

    def utterance(self, number: int) -> Utterance:
        utterance, _ = self.record(number)
        return utterance

    def utterances(self) -> Iterator[Utterance]:
        return map(self.utterance, range(len(self)))

    def records(self) -> Iterator[tuple[Utterance, Sound]]:
        return map(self.record, range(len(self)))

    def word_labels(self, number: int) -> WordLabels:
        """The labels of an utterance's segments. A long recording's record is decoded once, and not for each word."""
        if number in self._labels_of_large_records:
            return self._labels_of_large_records[number]
        utterance = self.utterance(number)
        labels = tuple(sys.intern(word.label) for word in utterance.words)
        found = WordLabels(utterance.id, utterance.speaker, utterance.doubtful, labels)
        if self.index_row(number).record_size > _LARGE_RECORD_BYTES:
            self._labels_of_large_records[number] = found
        return found

    def timed_words(self) -> Iterator[tuple[Utterance, Span]]:
        """The utterance and the word of each segment."""
        latest_utterance = functools.lru_cache(maxsize=1)(self.utterance)
        for number, position in zip(self.words["utterance"], self.words["position"]):
            utterance = latest_utterance(number)
            yield utterance, utterance.words[position]

    def require_segments(self) -> None:
        if not len(self.words):
            remedy = f"cut them with segtrain prep CORPUS -o {shell_command(self.path)} --times RUN/aligned"
            raise SegtrainError(f"{self.path}: it has no word segments; {remedy}")
