"""Cuts speech into words without a transcript. The segmenter learns that from word times, and discovery from audio."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from segtrain.base.formatting import counted
from segtrain.training.task import Phase, Task

if TYPE_CHECKING:
    from segtrain.audio.fine_spectrum import FineSpectrum
    from segtrain.base.alignment import Alignment
    from segtrain.base.arrays import Frames
    from segtrain.base.records import Line
    from segtrain.base.settings import Settings
    from segtrain.corpus.frame_spans import FrameSpans
    from segtrain.segmenter.model import SegmenterModel
    from segtrain.training.job import Job


class SegmenterTask(Task["SegmenterModel"]):
    name = "segmenter"
    verb = "segment"
    needs_segments = True
    encoder_depth = 1.0
    unused_settings: tuple[str, ...] = (
        "aligner",
        "text.lexicon",
        "text.language",
        "augment.degrade",
        "train.validation",
        "train.contrast",
        "train.settled_ms",
        "train.triton",
        "augment.speed",
        "model.embedding",
    )

    def uses(self, key: str) -> bool:
        return key == "decode.word_bonus" if key.startswith("decode.") else super().uses(key)

    def problem_with(self, settings: "Settings") -> str | None:
        if settings.model.subsampling > 1:
            return f"the task {self.name} needs model.subsampling 1, to place an edge on any frame"
        return None

    def model_class(self) -> type["SegmenterModel"]:
        from segtrain.segmenter.model import SegmenterModel

        return SegmenterModel

    def phases(self, job: "Job") -> Iterator[Phase]:
        from segtrain.segmenter.training import phases

        return phases(job)

    def align(
        self,
        model: "SegmenterModel",
        frames: "Frames",
        lines: Sequence["Line"],
        start: float,
        seconds: float,
        corrected: "FrameSpans | None" = None,
        spectrum: "FineSpectrum | None" = None,
    ) -> "Alignment":
        """Cuts the audio into words. It needs no transcript, so `lines` is ignored."""
        from segtrain.segmenter.model import segment

        return segment(model, frames, start, seconds)

    def describe(self, facts: Mapping[str, Any]) -> list[str]:
        lines = [f"it expects words of {facts['word_ms']} ms on average"]
        if facts.get("types") == 0:
            lines.append("no type of word recurs clearly; more speech, or --pretrained, finds more")
        elif "types" in facts:
            lines.append(f"{counted(facts['types'], 'recurring type')} of word, which are labelled w1, w2 and so on")
        return lines


class DiscoveryTask(SegmenterTask):
    """Learns to cut from audio alone, and groups the words that it finds into types."""

    name = "discovery"
    needs_text = False
    needs_segments = False
    writes_alignment = True

    def model_class(self) -> type["SegmenterModel"]:
        from segtrain.segmenter.discovery import DiscoveryModel

        return DiscoveryModel

    def phases(self, job: "Job") -> Iterator[Phase]:
        from segtrain.segmenter.discovery import phases

        return phases(job)


SEGMENTER = SegmenterTask()
DISCOVERY = DiscoveryTask()
