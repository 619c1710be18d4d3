"""How a dataset's figures are put into words, on screen and in its report."""

from collections.abc import Mapping
from typing import Any

_LETTERS_SHOWN = 120


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def corpus_facts(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    def letters(names: list[str]) -> str:
        return " ".join(names[:_LETTERS_SHOWN]) + " ..." * (len(names) > _LETTERS_SHOWN)

    rare = [f"{letter} ({summary['alphabet'][letter]})" for letter in summary["rare_letters"]]
    facts = [
        ("layout", summary["layout"]),
        (
            "audio",
            f"{summary['seconds'] / 3600:.2f} hours"
            + f" ({duration(summary['seconds'])})" * (summary["seconds"] < 7200),
        ),
        ("utterances", f"{summary['utterances']:,}, with {counted(summary['words'], 'word')}"),
        ("long recordings", str(summary["long_recordings"] or "")),
        ("speakers", str(summary["speakers"])),
        ("sample rates", ", ".join(f"{rate} Hz ({count})" for rate, count in summary["sample_rates"].items())),
        ("alphabet", letters(list(summary["alphabet"]))),
        ("rare symbols", letters(rare) or "none"),
        ("digits and tags", f"{summary['unspelt']}, which get estimated times" * bool(summary["unspelt"])),
        ("warnings", f"{len(summary['warnings'])}, listed in statistics.json" * bool(summary["warnings"])),
    ]
    return [fact for fact in facts if fact[1]]


def segment_facts(statistics: Mapping[str, Any], settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    cut, hop = settings["segments"], settings["features"]["hop_ms"]
    percentiles = ", ".join(f"{rank}%: {frames}" for rank, frames in statistics["duration_percentiles"].items())
    shape = f"{statistics['words']:,} segments of {cut['resample_to'] or cut['max_frames']} frames"
    clipped = f"in {counted(statistics['clipped_words'], 'word')} longer than max_frames={cut['max_frames']}"
    parts = (f"{statistics[f'{kind}_frames']:,} {name}" for kind, name in _FATES.items())
    loss = f"{cut['method']}; resampling back differs by {statistics['resampling_error']:.1%} (RMS)"
    cover = f"max_frames={statistics['max_frames_for_99_percent']}, max_words={statistics['max_words_for_99_percent']}"
    return [
        ("words", shape + f", {statistics['doubtful_words']:,} of them doubtful" * bool(statistics["doubtful_words"])),
        (f"duration percentiles ({hop:g} ms frames)", percentiles),
        ("deleted characters (clipped frames)", f"{statistics['deleted_frames']:,}, {clipped}"),
        ("one-letter words (one frame long)", f"{statistics['one_letter_words']:,}"),
        ("dropped words (past max_words)", f"{statistics['dropped_words']:,}"),
        ("reconstitution", f"{statistics['reconstitution']}: {statistics['frames']:,} frames = {' + '.join(parts)}"),
        ("resampling", loss if cut["resample_to"] else "none; zeros in front"),
        ("to cover 99% of the corpus", cover),
    ]


_FATES = {"kept": "kept", "deleted": "clipped", "dropped": "dropped", "pause": "in pauses"}
