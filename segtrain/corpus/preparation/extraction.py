"""Extracts a corpus's frames into shards, on all cores and ranks, and reuses the shards that are up to date."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

from segtrain.audio.frontends import front_end_for
from segtrain.audio.reading.reader import FrameReader
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.threads import Workers
from segtrain.base.progress import Progress
from segtrain.base.records import Sound, Utterance
from segtrain.base.settings import Settings
from segtrain.base.storage.checksums import audio_checksum
from segtrain.base.storage.files import damaged
from segtrain.base.storage.manifests import read_fields
from segtrain.corpus.dataset import FORMAT
from segtrain.corpus.store import Store

_MEAN_UTTERANCES = 48
_MOST_BYTES = 32 * 2**20
_KEY_DIGITS = 32
_REMEDY = "run segtrain prep again"


@dataclass
class Shard:
    """Consecutive utterances whose frames are stored in one file."""

    key: str
    """A digest of all that its frames depend on."""
    utterances: Sequence[Utterance]


def plan_shards(utterances: Sequence[Utterance], settings: Settings) -> Iterator[Shard]:
    """Divides the utterances into shards.

    Shards end at ids that their checksum picks, so a new file changes one shard and not all that follow.
    """
    settings_digest = hashlib.sha256(repr((FORMAT, *_frame_inputs(settings))).encode())
    digest = settings_digest.copy()
    first = 0
    audio_bytes = 0
    for stop, utterance in enumerate(utterances, 1):
        digest.update(ascii((str(utterance.audio), utterance.start, utterance.end, utterance.channel)).encode())
        with suppress(OSError, ValueError):  # Reading the file will say what is wrong.
            status = utterance.audio.stat()
            digest.update(repr((status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
            if utterance.end is None:
                audio_bytes += status.st_size
        is_picked = zlib.crc32(utterance.id.encode()) % _MEAN_UTTERANCES == 0
        if is_picked or audio_bytes > _MOST_BYTES or stop == len(utterances):
            yield Shard(digest.hexdigest()[:_KEY_DIGITS], utterances[first:stop])
            digest = settings_digest.copy()
            first = stop
            audio_bytes = 0


def _frame_inputs(settings: Settings) -> tuple[object, ...]:
    """The settings that stored frames depend on. Any change to this value makes `prep` extract all frames again."""
    features = settings.features.model_dump(exclude={"pretrained", "pretrained_layer"})
    if features["front_end"] == "mfcc":  # The keys of stored shards do not name it.
        del features["front_end"]
    return features, settings.corpus.channel


def read_receipt(store: Store, shard: Shard) -> tuple[str, list[tuple[int, Sound] | str]]:
    """The file of an extracted shard, and for each utterance its frame count and sound, or why it has no frames."""
    path = store.receipt(shard.key)
    fields = read_fields(path, FORMAT, _REMEDY)
    if fields.get("key") != shard.key:
        raise damaged(path, _REMEDY)
    entries = [one if isinstance(one, str) else (one[0], Sound(*one[1])) for one in fields["entries"]]
    return fields["file"], entries


def extract(store: Store, shards: Sequence[Shard], settings: Settings, group: ProcessGroup, progress: Progress) -> int:
    """Stores the frames of every shard that is not up to date, and returns how many utterances were reused."""
    reader = FrameReader(front_end_for(settings.features), settings.corpus.channel)
    # The largest first, so that no core is left alone with one at the end.
    own_shards = sorted(group.own_share(shards), key=lambda shard: len(shard.utterances), reverse=True)
    progress.start("Extracting frames", sum(len(shard.utterances) for shard in own_shards))

    def reuse_or_extract(shard: Shard) -> int:
        with suppress(OSError, SegtrainError):  # The receipt is missing or damaged.
            file, entries = read_receipt(store, shard)
            if len(entries) == len(shard.utterances) and store.is_whole(file, thorough=True):
                return len(entries)
        _extract_shard(store, shard, reader, workers)
        return 0

    reused = 0
    with Workers(group) as workers:
        for shard, reused_in_shard in zip(own_shards, workers.map(reuse_or_extract, own_shards)):
            reused += reused_in_shard
            progress.advance(len(shard.utterances))
    return sum(group.all_gather(reused))


def _extract_shard(store: Store, shard: Shard, reader: FrameReader, workers: Workers) -> None:
    entries: list[object] = []
    with store.create("frames", shard.key) as file:
        for utterance in shard.utterances:
            workers.stop_if_asked()
            try:
                frames, sound = reader.read(utterance.audio, utterance.start, utterance.end, utterance.channel)
            except SegtrainError as error:
                entries.append(str(error))
                continue
            file.append(frames)
            entries.append((len(frames), astuple(replace(sound, checksum=audio_checksum(utterance.audio)))))
    store.write_receipt(shard.key, {"format": FORMAT, "key": shard.key, "file": file.name, "entries": entries})
