"""A front end's frames and an encoder's projected columns, from one pass over the samples."""

from collections.abc import Iterator
from dataclasses import dataclass

from segtrain.acoustic.pretrained.encoder import Encoder
from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spool import Spool
from segtrain.audio.frontends.base import FrontEnd
from segtrain.audio.reading.reader import front_end_frames
from segtrain.base.arrays import Frames, LayerFrames, Samples
from segtrain.base.progress import Progress


@dataclass
class ProjectedAnalysis:
    """The analysis by which an `AudioReader` gives new audio the frames that training gets from a dataset."""

    front_end: FrontEnd
    encoder: Encoder
    projection: Projection
    progress: Progress

    def __call__(self, blocks: Iterator[Samples], rate: int) -> Frames:
        spool = Spool()
        frames = front_end_frames(self.front_end, spool.tap(blocks, rate), rate)
        return self.projection.joined(frames, self.front_end.clock, self._layer_chunks(spool))

    def _layer_chunks(self, spool: Spool) -> Iterator[LayerFrames]:
        share_done = 0.0
        for encoded in self.encoder.encode([spool]):
            share_done += encoded.share
            if encoded.share < 1:
                self.progress.advance(0, f"{share_done:.0%} of a long recording encoded")
            yield encoded.layers[self.projection.layer]
