"""Extracts a corpus's frames into shards, on all cores and ranks, and reuses the shards that are up to date."""

import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.base.settings import Settings
from segtrain.core.audio import FrameReader
from segtrain.core.features import Frames
from segtrain.core.team import Team
from segtrain.stages.workers import Workers
from segtrain.storage.dataset import FORMAT
from segtrain.storage.store import Store

_MEAN_UTTERANCES = 48
_MOST_BYTES = 32 * 2**20


@dataclass
class Shard:
    key: str
    """A digest of all that its frames depend on."""
    utterances: Sequence[Utterance]


@dataclass
class Receipt:
    file: str
    entries: list[tuple[int, Sound] | str]
    """For each utterance, its frames and sound, or why it has none."""


def read_or_skip(reader: FrameReader, utterance: Utterance, progress: Progress) -> tuple[Frames, Sound] | Skipped:
    """For the stages that use frames without storing them."""
    try:
        frames, sound = reader.read(utterance.audio, utterance.start, utterance.end)
    except SegtrainError as error:
        return Skipped(utterance.id, str(error))
    if sound.warning:
        progress.warn(sound.warning)
    return frames, sound


def plan_shards(utterances: Sequence[Utterance], settings: Settings) -> Iterator[Shard]:
    """Shards end at ids that their checksum picks, so a new file changes one shard and not all that follow."""
    shared = repr((FORMAT, settings.features.model_dump(), settings.corpus.channel)).encode()
    digest, first, size = hashlib.sha256(shared), 0, 0
    for stop, utterance in enumerate(utterances, 1):
        digest.update(ascii((str(utterance.audio), utterance.start, utterance.end)).encode())
        with suppress(OSError, ValueError):  # Reading the file will say what is wrong.
            status = utterance.audio.stat()
            digest.update(repr((status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
            size += status.st_size * (utterance.end is None)
        if zlib.crc32(utterance.id.encode()) % _MEAN_UTTERANCES == 0 or size > _MOST_BYTES or stop == len(utterances):
            yield Shard(digest.hexdigest()[:32], utterances[first:stop])
            digest, first, size = hashlib.sha256(shared), stop, 0


def read_receipt(store: Store, shard: Shard) -> Receipt:
    file, entries = json.loads(store.receipt(shard.key).read_bytes())
    return Receipt(file, [entry if isinstance(entry, str) else (entry[0], Sound(*entry[1])) for entry in entries])


def extract(store: Store, shards: Sequence[Shard], settings: Settings, team: Team, progress: Progress) -> int:
    """Returns how many utterances were reused."""
    reader, ours = FrameReader(settings.features, settings.corpus.channel), shards[team.rank :: team.size]
    progress.start("Extracting frames", sum(len(shard.utterances) for shard in ours))

    def ensure(shard: Shard) -> bool:
        with suppress(OSError, ValueError, TypeError, LookupError):
            receipt = read_receipt(store, shard)
            if len(receipt.entries) == len(shard.utterances) and store.is_whole(receipt.file, thorough=True):
                return True
        entries: list[object] = []
        with store.create("frames", shard.key) as file:
            for utterance in shard.utterances:
                workers.stop_if_asked()
                try:
                    frames, sound = reader.read(utterance.audio, utterance.start, utterance.end)
                except SegtrainError as error:
                    entries.append(str(error))
                else:
                    file.append(frames)
                    entries.append((len(frames), astuple(sound)))
        store.write_receipt(shard.key, json.dumps([file.name, entries]))
        return False

    reused = 0
    with Workers(team) as workers:
        for shard, was_there in zip(ours, workers.map(ensure, ours)):
            reused += was_there * len(shard.utterances)
            progress.advance(len(shard.utterances))
    return sum(team.gather(reused))
