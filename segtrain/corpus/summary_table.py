"""A dataset's figures as rows of a table, for the screen and for its report."""

from collections.abc import Sequence

from segtrain.base.clock import Clock
from segtrain.base.formatting import TWO_HOURS, Fact, counted, duration
from segtrain.base.settings import SegmentSettings
from segtrain.base.statistics import CorpusSummary, SegmentStatistics

_LETTERS_SHOWN = 120


def corpus_facts(summary: CorpusSummary) -> list[Fact]:
    audio = f"{summary.seconds / 3600:.2f} hours"
    if summary.seconds < TWO_HOURS:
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


def segment_facts(statistics: SegmentStatistics, settings: SegmentSettings, clock: Clock) -> list[Fact]:
    words = f"{statistics.words:,} segments of {settings.length} frames"
    if statistics.doubtful_words:
        words += f", {statistics.doubtful_words:,} of them doubtful"
    if statistics.unsaid_words:
        words += f"; {counted(statistics.unsaid_words, 'unsaid word')} left out, listed in skipped.csv"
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
