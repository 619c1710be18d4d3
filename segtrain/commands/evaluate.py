"""The `evaluate` command: chooses how to score a hypothesis against a reference."""

from pathlib import Path
from typing import Any

from segtrain.alignments.reader import is_alignment
from segtrain.alignments.transcript_folder import TRANSCRIPTS
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Level
from segtrain.base.settings import Settings
from segtrain.corpus.time_files import holds_times
from segtrain.evaluation.compare import score_cuts, score_times, score_transcripts


def evaluate(
    reference: Path,
    hypothesis: Path,
    settings: Settings,
    progress: Progress,
    level: Level = "words",
    cut_tolerance_ms: float | None = None,
) -> dict[str, Any]:
    """Gives the figures that `--json` prints: for cuts if there is a tolerance, else for what the hypothesis holds."""
    for path in (reference, hypothesis):
        if not path.exists():
            raise SegtrainError(f"{path}: there is no such file or folder; check the path")
    if hypothesis.is_file():
        holds_transcripts = not holds_times(hypothesis, settings.corpus)
    else:
        holds_transcripts = (hypothesis / TRANSCRIPTS).is_file()
    option = "--cuts" if cut_tolerance_ms is not None else "--level units" if level == "units" else None
    if holds_transcripts and not option:
        return score_transcripts(reference, hypothesis, settings, progress)
    if holds_transcripts and not is_alignment(hypothesis):
        cause = f"it holds transcripts, and {option} scores times"
        raise SegtrainError(f"{hypothesis}: {cause}; leave the option out, and read the CER for letters")
    if cut_tolerance_ms is not None:
        return score_cuts(reference, hypothesis, settings, progress, level, cut_tolerance_ms)
    return score_times(reference, hypothesis, settings, progress, level)
