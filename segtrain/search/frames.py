"""The frames that a search goes through."""

from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.audio.frontends import front_end_for
from segtrain.audio.windows import Window, windows
from segtrain.base.arrays import Frames
from segtrain.corpus.dataset import StoredDataset


class SearchFrames:
    """Reads a dataset's frames a window at a time, so that a long recording needs little memory. It is thread-safe."""

    def __init__(self, dataset: StoredDataset, projection: Projection | None) -> None:
        self.dataset = dataset
        self.projection = projection
        self.front_end = front_end_for(dataset.settings.features, projection.columns if projection else 0)
        self.windows = [
            (number, window)
            for number, frame_count in enumerate(dataset.index["frame_count"].tolist())
            for window in windows(frame_count, self.front_end.clock)
        ]
        """Every window of the dataset, with the number of its utterance."""

    def heard(self, utterance: int, window: Window) -> Frames:
        """Reads a window's frames, normalised by themselves, with a pretrained encoder's columns if there is one."""
        frames = self.dataset.read_frames(utterance, window.heard)
        if window.heard != window.own:
            frames = self.front_end.renormalised(frames)
        if self.projection is None:
            return frames
        clock = self.front_end.clock
        ratio = clock.frame_seconds * SAMPLE_RATE / self.projection.encoder.hop
        span = slice(round(window.heard.start * ratio), round(window.heard.stop * ratio) + 2)
        layer_frames = self.dataset.read_layer_frames(utterance, self.projection.layer, span)
        return self.projection.joined(frames, clock, [layer_frames])
