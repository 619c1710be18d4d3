"""Runs an encoder over audio of any length: in overlapping chunks, on all cores or in batches on a GPU."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from segtrain.acoustic.encoder import attention_for_any_shape
from segtrain.acoustic.pretrained.files import FETCH_AGAIN, EncoderFiles
from segtrain.acoustic.pretrained.networks import load_network
from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.acoustic.pretrained.spool import Spool
from segtrain.audio.frontends.base import FrontEnd
from segtrain.audio.reading.reader import front_end_frames
from segtrain.base import memory
from segtrain.base.arrays import Frames, LayerFrames, Samples
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.threads import map_ahead
from segtrain.base.progress import Progress

CHUNK_SECONDS = 20
CONTEXT_SECONDS = 2
"""The overlap at each inner end of a chunk. These frames are heard, but taken from the neighbouring chunk."""
GPU_BATCH_SECONDS = 160
"""The most audio in one batch, with its padding."""


class Chunk(NamedTuple):
    """As much of an utterance as the encoder hears at once."""

    utterance: int
    samples: Samples
    kept: slice
    """The chunk's frames without the context."""
    share: float
    """The kept frames, as a share of the utterance's."""


class Encoded(NamedTuple):
    """The encoder's frames for one `Chunk`."""

    utterance: int
    """Counted from 0, in the order of the spools."""
    share: float
    layers: dict[int, LayerFrames]
    """The utterance's next frames, each standardised."""


class Encoder:
    """Turns audio into the frames of some layers of a pretrained encoder.

    Threads may share one. However many do, no more than `threads` chunks are computed at a time.
    """

    def __init__(self, files: EncoderFiles, layers: Iterable[int], device: torch.device, threads: int = 1) -> None:
        self.spec = files.spec
        self._layers = sorted(layers)
        is_cuda = device.type == "cuda"
        if not is_cuda:  # Torch may abort if a second thread uses Apple's GPU, where the model's own network runs.
            device = torch.device("cpu")
        with memory.raising_memory_error():
            self._network = load_network(files, max(self._layers), device)
        self.batch_seconds = GPU_BATCH_SECONDS if is_cuda else 0
        self._threads = 1 if is_cuda else threads
        self._pool = ThreadPoolExecutor(self._threads)

    def encode(self, spools: Iterable[Spool]) -> Iterator[Encoded]:
        """The frames of each spool's audio, a chunk at a time and in order."""
        chunks = (chunk for number, spool in enumerate(spools) for chunk in self._chunks(number, spool))
        for batch in map_ahead(self._pool, self._encode_batch, self._batches(chunks), ahead=2 * self._threads):
            yield from batch

    def projected_frames(
        self, front_end: FrontEnd, projection: Projection, progress: Progress, blocks: Iterator[Samples], rate: int
    ) -> Frames:
        """New audio's frames with their projected columns, as training gets them from a dataset."""
        spool = Spool()
        frames = front_end_frames(front_end, spool.tap(blocks, rate), rate)

        def layer_chunks() -> Iterator[LayerFrames]:
            share_done = 0.0
            for encoded in self.encode([spool]):
                share_done += encoded.share
                if encoded.share < 1:
                    progress.advance(0, f"{share_done:.0%} of a long recording encoded")
                yield encoded.layers[projection.layer]

        return projection.joined(frames, front_end.clock, layer_chunks())

    def _chunks(self, utterance: int, spool: Spool) -> Iterator[Chunk]:
        """Cuts an utterance into chunks of even length, so that the last is not too short to have any context."""
        network = self._network
        sample_count = max(spool.length, network.sample_count(1))
        frame_count = network.frame_count(sample_count)
        longest = self.spec.frames_in(CHUNK_SECONDS)
        longest = min(longest, network.most_frames or longest)
        context = min(self.spec.frames_in(CONTEXT_SECONDS), longest // 4)
        chunk_count = 1 if frame_count <= longest else math.ceil(frame_count / (longest - 2 * context))
        edges = [frame_count * number // chunk_count for number in range(chunk_count + 1)]
        for first_kept, stop_kept in itertools.pairwise(edges):
            first = max(0, first_kept - context)
            stop = stop_kept + context
            first_sample = first * self.spec.hop
            stop_sample = sample_count if stop >= frame_count else network.sample_count(stop)
            kept = slice(first_kept - first, stop_kept - first)
            share = (stop_kept - first_kept) / frame_count
            yield Chunk(utterance, spool.read(first_sample, stop_sample), kept, share)

    def _batches(self, chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
        most_samples = self.batch_seconds * SAMPLE_RATE if self._network.masks_padding else 0
        batch: list[Chunk] = []
        for chunk in chunks:
            longest = max(len(member.samples) for member in [*batch, chunk])
            if batch and longest * (len(batch) + 1) > most_samples:
                yield batch
                batch = []
            batch.append(chunk)
        if batch:
            yield batch

    def _encode_batch(self, chunks: Sequence[Chunk]) -> list[Encoded]:
        try:
            with torch.inference_mode(), memory.raising_memory_error():
                by_layer = self._standardised_layers(chunks)
        except MemoryError:
            if len(chunks) == 1:
                raise
        else:
            return [
                Encoded(chunk.utterance, chunk.share, {layer: by_layer[layer][row, chunk.kept] for layer in by_layer})
                for row, chunk in enumerate(chunks)
            ]
        half = len(chunks) // 2  # For a small GPU.
        return self._encode_batch(chunks[:half]) + self._encode_batch(chunks[half:])

    def _standardised_layers(self, chunks: Sequence[Chunk]) -> dict[int, LayerFrames]:
        """Each wanted layer's output, as [batch, time, width]."""
        embedded = [self._network.embed(chunk.samples) for chunk in chunks]
        padded = pad_sequence(embedded, batch_first=True)
        is_real = None
        if len(chunks) > 1:
            is_real = pad_sequence([torch.ones_like(one[:, 0], dtype=torch.bool) for one in embedded], batch_first=True)
        with attention_for_any_shape(padded.device):
            outputs = self._network.layer_outputs(padded, is_real)
        by_layer = {}
        for layer in self._layers:
            standardised = functional.layer_norm(outputs[layer - 1], [self.spec.width])
            if not standardised.isfinite().all():
                raise SegtrainError(f"{self.spec.name}: its layer {layer} gives NaN or infinity; {FETCH_AGAIN}")
            by_layer[layer] = np.asarray(standardised.half().cpu())
        return by_layer
