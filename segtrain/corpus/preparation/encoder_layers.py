"""Adds a pretrained encoder's layers to a dataset's shards, and reuses those that are up to date."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from segtrain.acoustic.pretrained.files import locate, require_same
from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spec import EncoderSpec
from segtrain.acoustic.pretrained.spool import Spool, spooled
from segtrain.audio.reading.reader import AudioReader
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.threads import Workers, cores_for, single_threaded_torch
from segtrain.base.progress import Progress
from segtrain.base.records import Utterance
from segtrain.base.settings import Settings
from segtrain.base.storage.checksums import digest_of
from segtrain.base.storage.manifests import read_fields
from segtrain.corpus.dataset import FORMAT, LAYER_ROW_TYPE, DatasetManifest, StoredLayers
from segtrain.corpus.preparation.extraction import Shard, read_receipt
from segtrain.corpus.store import Store

if TYPE_CHECKING:
    from segtrain.acoustic.pretrained.encoder import Encoder

_METHOD = 1  # Raise it when the same encoder comes to give other frames, so that none are reused.


@dataclass(frozen=True)
class EncodingPlan:
    """Which of a pretrained encoder's layers a dataset stores, and where the encoder runs."""

    device: str | None
    depths: Sequence[float]
    """The layers, as shares of the encoder's depth. The setting `features.pretrained_layer` outranks them."""
    adapted: Projection | None = None
    """Of the model to adapt, whose revision and layer the dataset must have."""


class LayerExtractor:
    """Runs a pretrained encoder over a dataset's shards, and stores the layers that the tasks need.

    Making one fetches and checks the encoder's files. The network is loaded only if a shard needs it.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        plan: EncodingPlan,
        earlier: EncoderSpec | None,
        group: ProcessGroup,
        progress: Progress,
    ) -> None:
        """`earlier` is the encoder of the dataset that is there."""
        name = settings.features.pretrained
        assert name
        self._store = store
        self._plan = plan
        self._group = group
        self._progress = progress
        self._reader = AudioReader(spooled, settings.corpus.channel)
        self._files = locate(name, progress, plan.adapted.encoder if plan.adapted else earlier)
        self.spec = group.broadcast(self._files.spec)
        if self._files.spec != self.spec:  # Another machine's cache may have another revision.
            self._files = locate(name, progress, self.spec)
        if self._files.spec != self.spec:
            raise SegtrainError(f"{name}: the machines have different files there; copy the same model to all")
        if plan.adapted:
            require_same(self.spec, plan.adapted.encoder)
        chosen = settings.features.pretrained_layer
        if chosen and chosen > self.spec.depth:
            cause = f"it has only {self.spec.depth} layers"
            raise SegtrainError(f"{self.spec.name}: {cause}; lower features.pretrained_layer from {chosen}")
        layers = {chosen} if chosen else set(map(self.spec.layer_at, plan.depths))
        if plan.adapted:
            layers.add(plan.adapted.layer)
        self._layers = sorted(layers)

    def extract(self, shards: Sequence[Shard]) -> None:
        """Stores the layers that the shards lack. The front end's frames must have been extracted."""
        with Workers(self._group) as workers:
            own_shards = self._group.own_share(shards)
            missing_by_shard = zip(own_shards, workers.map(self._missing_layers, own_shards))
            outdated = [(shard, missing) for shard, missing in missing_by_shard if missing]
            if outdated:
                self._encode(outdated, workers)
        self._group.barrier()

    def _key(self, shard: Shard, layer: int) -> str:
        return digest_of([shard.key, self.spec.checksum, layer, _METHOD])

    def _receipt(self, shard: Shard, layer: int) -> dict[str, Any]:
        """The `file` of a shard's layer, and its utterances' `frame_counts`. One that was skipped has no frames."""
        return read_fields(self._store.receipt(self._key(shard, layer)), FORMAT, "run segtrain prep again")

    def _missing_layers(self, shard: Shard) -> list[int]:
        return [layer for layer in self._layers if not self._is_up_to_date(shard, layer)]

    def _is_up_to_date(self, shard: Shard, layer: int) -> bool:
        with suppress(OSError, SegtrainError):  # The receipt is missing or damaged.
            receipt = self._receipt(shard, layer)
            covers_the_same = list(map(bool, receipt["frame_counts"])) == list(map(bool, self._seconds(shard)))
            return covers_the_same and self._store.is_whole(receipt["file"], thorough=True)
        return False

    def _seconds(self, shard: Shard) -> list[float]:
        """The length of each utterance of the shard, and 0 for one that could not be read."""
        _, entries = read_receipt(self._store, shard)
        return [0 if isinstance(entry, str) else entry[1].seconds for entry in entries]

    def _encode(self, outdated: Sequence[tuple[Shard, list[int]]], workers: Workers) -> None:
        seconds = sum(sum(self._seconds(shard)) for shard, _ in outdated)
        self._progress.start("Running the pretrained encoder", seconds)
        from segtrain.acoustic.pretrained.encoder import Encoder
        from segtrain.base.devices import choose_device

        layers = {layer for _, missing in outdated for layer in missing}
        with single_threaded_torch():
            device = choose_device(self._plan.device, self._group, self._progress.warn)
            encoder = Encoder(self._files, layers, device, cores_for(self._group))
            for shard, missing in outdated:
                self._encode_shard(shard, missing, encoder, workers)

    def _encode_shard(self, shard: Shard, layers: list[int], encoder: "Encoder", workers: Workers) -> None:
        seconds = self._seconds(shard)
        readable = np.flatnonzero(seconds).tolist()
        spools = workers.map(self._read, [shard.utterances[number] for number in readable])
        frame_counts = [0] * len(seconds)
        with ExitStack() as stack:
            files = {
                layer: stack.enter_context(self._store.create("layer", self._key(shard, layer))) for layer in layers
            }
            for encoded in encoder.encode(spools):
                number = readable[encoded.utterance]
                for layer, file in files.items():
                    file.append(encoded.layers[layer])
                frame_counts[number] += len(encoded.layers[layers[0]])
                self._progress.advance(encoded.share * seconds[number])
        for layer, file in files.items():
            fields = {"format": FORMAT, "file": file.name, "frame_counts": frame_counts}
            self._store.write_receipt(self._key(shard, layer), fields)

    def _read(self, utterance: Utterance) -> Spool:
        spool, _ = self._reader.read(utterance.audio, utterance.start, utterance.end, utterance.channel)
        return spool

    def added_to(
        self, manifest: DatasetManifest, shards: Sequence[Shard], places: Iterable[tuple[int, int]]
    ) -> DatasetManifest:
        """The manifest with the stored layers. `places` gives each utterance's shard, and its position there."""
        edges = [np.cumsum([0, *self._receipt(shard, self._layers[0])["frame_counts"]]) for shard in shards]
        rows = [(edges[shard][position], edges[shard][position + 1]) for shard, position in places]
        with self._store.create("layerindex") as index:
            index.append(np.array(rows, LAYER_ROW_TYPE))
        files = {layer: [self._receipt(shard, layer)["file"] for shard in shards] for layer in self._layers}
        receipts = [self._store.receipt(self._key(shard, layer)).name for layer in self._layers for shard in shards]
        return replace(
            manifest,
            fingerprint=digest_of([manifest.fingerprint, self.spec.checksum]),
            receipts=manifest.receipts + receipts,
            pretrained=StoredLayers(self.spec, index.name, files, plain_fingerprint=manifest.fingerprint),
        )
