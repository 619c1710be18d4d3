"""How a dataset's figures are put into words, on screen and in its report."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from segtrain.base.clock import Clock
from segtrain.base.statistics import AlignmentCounts, CorpusSummary, SegmentStatistics

if TYPE_CHECKING:
    from segtrain.base.settings import SegmentSettings

_LETTERS_SHOWN = 120
_NAMES_SHOWN = 5
_TWO_MINUTES = 120
_TWO_HOURS = 7200


class Fact(NamedTuple):
    name: str
    value: object


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def one_of(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def first_few(names: Sequence[str], most: int = _NAMES_SHOWN) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def duration(seconds: float) -> str:
    if seconds < _TWO_MINUTES:
        return f"{seconds:.0f} s"
    if seconds < _TWO_HOURS:
        return f"{seconds / 60:.1f} minutes"
    return f"{seconds / 3600:.1f} hours"


def sound_without_text(counts: AlignmentCounts) -> str:
    return f"{duration(counts.untranscribed_seconds)} in {counted(counts.untranscribed_stretches, 'place')}"


def corpus_facts(summary: CorpusSummary) -> list[Fact]:
    audio = f"{summary.seconds / 3600:.2f} hours"
    if summary.seconds < _TWO_HOURS:
        audio += f" ({duration(summary.seconds)})"
    sample_rates = [f"{rate} Hz ({count})" for rate, count in summary.sample_rates.items()]
    rare_letters = [f"{letter} ({summary.alphabet[letter]})" for letter in summary.rare_letters]

    facts = [
        Fact("layout", summary.layout),
        Fact("audio", audio),
        Fact("utterances", f"{summary.utterances:,}, with {counted(summary.words, 'word')}"),
    ]
    if summary.long_recordings:
        facts.append(Fact("long recordings", summary.long_recordings))
    facts.append(Fact("speakers", summary.speakers))
    facts.append(Fact("sample rates", ", ".join(sample_rates)))
    if summary.alphabet:
        facts.append(Fact("alphabet", _letters(list(summary.alphabet))))
    facts.append(Fact("rare symbols", _letters(rare_letters) or "none"))
    if summary.unspelt:
        facts.append(Fact("digits and tags", f"{summary.unspelt}, which get estimated times"))
    if summary.warnings:
        facts.append(Fact("warnings", f"{len(summary.warnings)}, listed in statistics.json"))
    return facts


def _letters(names: Sequence[str]) -> str:
    shown = " ".join(names[:_LETTERS_SHOWN])
    return f"{shown} ..." if len(names) > _LETTERS_SHOWN else shown


def segment_facts(statistics: SegmentStatistics, settings: "SegmentSettings", clock: Clock) -> list[Fact]:
    words = f"{statistics.words:,} segments of {settings.length} frames"
    if statistics.doubtful_words:
        words += f", {statistics.doubtful_words:,} of them doubtful"
    frame_ms = round(1000 * clock.frame_seconds, 1)
    percentiles = [f"{rank}%: {frames}" for rank, frames in statistics.duration_percentiles.items()]
    clipped = f"in {counted(statistics.clipped_words, 'word')} longer than max_frames={settings.max_frames}"
    balance = (
        f"{statistics.frames:,} frames = {statistics.kept_frames:,} kept + {statistics.deleted_frames:,} clipped"
        f" + {statistics.dropped_frames:,} dropped + {statistics.pause_frames:,} in pauses"
    )
    resampling = "none; zeros in front"
    if settings.resample_to:
        resampling = f"{settings.method}; resampling back differs by {statistics.resampling_error:.1%} (RMS)"
    cover = f"max_frames={statistics.max_frames_for_99_percent}, max_words={statistics.max_words_for_99_percent}"
    return [
        Fact("words", words),
        Fact(f"duration percentiles ({frame_ms:g} ms frames)", ", ".join(percentiles)),
        Fact("deleted characters (clipped frames)", f"{statistics.deleted_frames:,}, {clipped}"),
        Fact("one-letter words (one frame long)", f"{statistics.one_letter_words:,}"),
        Fact("dropped words (past max_words)", f"{statistics.dropped_words:,}"),
        Fact("reconstitution", f"{statistics.reconstitution}: {balance}"),
        Fact("resampling", resampling),
        Fact("to cover 99% of the corpus", cover),
    ]
