"""The names in an alignment folder."""

from collections.abc import Iterable
from pathlib import Path

from segtrain.annotation.line_formats import OWN_CTM
from segtrain.base.ids import earlier_file_name, file_name

FORMAT = 3
MANIFEST = "alignment.json"
RECORDS = "alignment.jsonl"
CTM = OWN_CTM
UTTERANCE_TABLE = "utterances.csv"
MISMATCH_TABLE = "mismatches.csv"
MISSING_WORDS = "missing_words.csv"
TEXTGRIDS = "textgrids"
HISTORY = ".segtrain-history"
WITHIN_RUN = "aligned"
"""The alignment's own name in the folder of an aligner's run."""
RUN_WITHIN_RESULTS = "run"
"""The run's own name in the folder of `segtrain run`."""


def within_results(results: Path) -> Path:
    """The alignment in the folder of `segtrain run`."""
    return results / RUN_WITHIN_RESULTS / WITHIN_RUN


def places_within(path: Path) -> tuple[Path, ...]:
    """Where the alignment may be that a user means by this folder: itself, a run's, or that of `segtrain run`."""
    return path, within_results(path), path / WITHIN_RUN


def textgrid_name(recording: str) -> str:
    return f"{TEXTGRIDS}/{file_name(recording)}.TextGrid"


def textgrid_names(recording: str) -> list[str]:
    """Its name, and any other that it had in format versions 1 and 2."""
    return list(dict.fromkeys([textgrid_name(recording), f"{TEXTGRIDS}/{earlier_file_name(recording)}.TextGrid"]))


def tier_prefixes(speakers: Iterable[str]) -> dict[str, str]:
    """What the names of each speaker's tiers begin with."""
    distinct = list(dict.fromkeys(speakers))
    return {speaker: f"{speaker} - " if len(distinct) > 1 else "" for speaker in distinct}


def kind_of_tier(name: str) -> str:
    """`words` for `Ana - Words`."""
    return name.rpartition(" - ")[2].strip().casefold()
