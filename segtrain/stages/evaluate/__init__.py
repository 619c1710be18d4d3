"""Scores times or transcripts against a reference."""

from pathlib import Path
from typing import Any

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Level
from segtrain.base.settings import CorpusSettings, Settings
from segtrain.stages.evaluate.times import score_times
from segtrain.stages.evaluate.transcripts import score_transcripts
from segtrain.storage.times import holds_times
from segtrain.storage.transcripts import TRANSCRIPTS


def evaluate(
    reference: Path, hypothesis: Path, settings: Settings, progress: Progress, level: Level = "words"
) -> dict[str, Any]:
    """The hypothesis decides which of the two is scored. The result is what `--json` prints."""
    for path in (reference, hypothesis):
        if not path.exists():
            raise SegtrainError(f"{path}: there is no such file or folder; check the path")
    if not _holds_transcripts(hypothesis, settings.corpus):
        return score_times(reference, hypothesis, settings, progress, level)
    if level == "units":
        cause = "it holds transcripts, and --level units scores times"
        raise SegtrainError(f"{hypothesis}: {cause}; leave the option out, and read the CER for letters")
    return score_transcripts(reference, hypothesis, settings, progress)


def _holds_transcripts(path: Path, settings: CorpusSettings) -> bool:
    if path.is_file():
        return not holds_times(path, settings)
    return (path / TRANSCRIPTS).is_file()
