"""The aligner: a monophone HMM, started flat with Gaussians and then scored by a hybrid network.

timing.py takes an utterance from its frames to its word times, and training/phases.py takes a dataset to a model.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from segtrain.base.formatting import counted
from segtrain.training.task import Phase, Task

if TYPE_CHECKING:
    from segtrain.aligner.model import AlignerModel
    from segtrain.aligner.parameters import Parameters
    from segtrain.audio.fine_spectrum import FineSpectrum
    from segtrain.base.alignment import Alignment
    from segtrain.base.arrays import Frames
    from segtrain.base.records import Line
    from segtrain.base.settings import Settings
    from segtrain.corpus.frame_spans import FrameSpans
    from segtrain.training.job import Job


class AlignerTask(Task["AlignerModel"]):
    name = "aligner"
    verb = "align"
    writes_alignment = True
    encoder_depth = 4 / 6
    unused_settings = (
        "decode",
        "train.validation",
        "train.contrast",
        "augment.speed",
        "model.heads",
        "model.embedding",
    )

    def __init__(self, parameters: "Parameters | None" = None) -> None:
        if parameters:
            self.parameters = parameters

    @functools.cached_property
    def parameters(self) -> "Parameters":
        """Those that it trains and aligns with. The defaults are imported late, to keep --help quick."""
        from segtrain.aligner.parameters import Parameters

        return Parameters()

    def problem_with(self, settings: "Settings") -> str | None:
        if settings.model.subsampling > 1 or settings.model.blocks:
            return "an aligner needs model.subsampling 1 and model.blocks 0, to keep its frames local"
        return None

    def model_class(self) -> type["AlignerModel"]:
        from segtrain.aligner.model import AlignerModel

        return AlignerModel

    def phases(self, job: "Job") -> Iterator[Phase]:
        from segtrain.aligner.training.phases import AlignerPhases

        return iter(AlignerPhases(job, self.parameters))

    def align(
        self,
        model: "AlignerModel",
        frames: "Frames",
        lines: Sequence["Line"],
        start: float,
        seconds: float,
        corrected: "FrameSpans | None" = None,
        spectrum: "FineSpectrum | None" = None,
    ) -> "Alignment":
        from segtrain.aligner.timing import Aligner

        return Aligner(model, self.parameters).align(frames, lines, start, seconds, corrected, spectrum)

    def describe(self, facts: Mapping[str, Any]) -> list[str]:
        lines = []
        if "lexicon_coverage" in facts:
            lines.append(f"the lexicon has {facts['lexicon_coverage']}% of the words")
        if "corrected_utterances" in facts:
            lines.append(f"corrected times constrained {counted(facts['corrected_utterances'], 'utterance')}")
        if "habits" in facts:
            lines.append(_describe_adaptation(facts["habits"]))
        return lines


def _describe_adaptation(report: Mapping[str, Any]) -> str:
    edges = f"the {counted(report['edges'], 'edge')} of what you reviewed"
    if report["before_ms"] is None:
        return f"{edges} are too few to learn where you put edges; check ten utterances or more"
    change = f"from {report['before_ms']} to {report['after_ms']} ms"
    if report["is_applied"]:
        return f"it learnt where you put edges, from {edges}: cross-validated, their mean error falls {change}"
    return f"{edges} move no others, as that gains nothing: cross-validated, their mean error goes {change}"


ALIGNER = AlignerTask()
