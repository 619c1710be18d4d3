"""The report of a dataset: how much of its corpus it has kept, what to do next, and pictures of its segments."""

from typing import Any

import numpy as np

from segtrain.base.formatting import counted
from segtrain.base.statistics import SegmentStatistics
from segtrain.corpus.dataset import DatasetManifest, StoredDataset
from segtrain.corpus.frame_spans import spoken_words
from segtrain.corpus.summary_table import corpus_facts, segment_facts
from segtrain.review.reports import charts
from segtrain.review.reports.verdict import MOST_SUSPECT_SHARE, Step, Verdict, command
from segtrain.tasks.registry import task_of
from segtrain.text.pronunciation import Pronouncer

_SAMPLES = 8
_MOST_LISTED = 500
_CHART_PIXELS = 860
_CHART_REACH = 1.3  # Times the longest duration of interest.

_MOST_LOST_SHARE = 0.05  # Of the words, or of the inputs.
_MOST_DOUBTFUL_SHARE = 0.75  # Of the words. In good field recordings, half of the lines may be doubtful.
_AGAIN = "repeat the command that made this dataset, and add:"
_CHECK_TRANSCRIPTS = "Check that the transcripts belong to these recordings; the unsaid words are listed below."


def content(dataset: StoredDataset) -> dict[str, Any]:
    """Gathers the values for the template dataset.html."""
    manifest = dataset.manifest
    problems = manifest.skipped + manifest.uncut
    page: dict[str, Any] = {
        "verdict": _verdict_on(manifest),
        "corpus": corpus_facts(manifest.summary),
        "skipped": problems[:_MOST_LISTED],
        "skipped_total": len(problems),
        "unsaid": manifest.unsaid[:_MOST_LISTED],
        "unsaid_total": len(manifest.unsaid),
        "warnings": manifest.summary.warnings[:_MOST_LISTED],
        "segments": None,
    }
    if manifest.statistics:
        by_duration = np.argsort(dataset.words["length"] + dataset.words["deleted"], kind="stable")
        ranks = np.unique(np.linspace(0, len(by_duration) - 1, _SAMPLES).astype(int))
        page["segments"] = segment_facts(manifest.statistics, dataset.settings.segments, dataset.front_end.clock)
        page["chart"] = _duration_chart(manifest.statistics, dataset.settings.segments.max_frames)
        page["samples"] = [_sample(dataset, number) for number in by_duration[ranks]]
    return page


def _duration_chart(statistics: SegmentStatistics, max_frames: int) -> str:
    durations, word_counts = np.array(statistics.durations).T
    last_bar = int(_CHART_REACH * max(max_frames, statistics.max_frames_for_99_percent)) + 1
    heights = np.bincount(np.minimum(durations, last_bar), word_counts, last_bar + 1)
    first_clipped = max_frames + 1

    x_label = "word duration in frames (the last bar holds all longer words)"
    chart = charts.Chart(x_label, "words", [0, last_bar + 1], [0, heights.max()], _CHART_PIXELS)
    chart.bars(0, heights[:first_clipped].tolist(), charts.INK, "whole")
    chart.bars(first_clipped, heights[first_clipped:].tolist(), charts.ACCENT, "clipped")
    chart.mark(max_frames + 0.5, "black", f"max_frames = {max_frames}")
    return chart.url()


def _sample(dataset: StoredDataset, number: int) -> dict[str, Any]:
    """Pictures one word's frames before and after they were cut into a segment."""
    row = dataset.word_row(number)
    utterance = dataset.utterance(row.utterance)
    frames = dataset.frames(row.utterance)
    positions, spans = spoken_words(utterance, len(frames), Pronouncer(dataset.settings.text), dataset.front_end.clock)
    start = spans.starts[positions.index(row.position)]
    segment = dataset.segments[number]
    static = slice(dataset.front_end.static_size)
    return {
        "word": utterance.words[row.position].label,
        "utterance": utterance.id,
        "length": row.length,
        "deleted": row.deleted,
        "before": charts.frames_url(frames[start : start + row.length, static]),
        "after": charts.frames_url(segment[:, static]),
        "size": len(segment),
    }


def _verdict_on(manifest: DatasetManifest) -> Verdict:
    remedies = {}  # By what was found.
    lost_count = len(manifest.skipped) + len(manifest.uncut)
    total = manifest.summary.utterances + len(manifest.skipped)
    if lost_count > _MOST_LOST_SHARE * total:
        mend = Step("Mend the skipped files, whose reasons are below, and repeat the command that made this dataset.")
        remedies[f"{lost_count:,} of {counted(total, 'input')} could not be used"] = mend
    if manifest.unsaid and not manifest.statistics:
        remedies["none of the words is said"] = Step(_CHECK_TRANSCRIPTS)
    if manifest.statistics:
        remedies |= _remedies_for_segments(manifest.statistics)
        ready = f"{counted(manifest.statistics.words, 'word segment')} cut, and ready for use."
        train = Step("Learn a vector for each word:", command("train", ".", "-c", "words", "-o", "../words"))
    else:
        ready = "The frames are ready for training. There are no word segments yet."
        preset = [] if task_of(manifest.settings).needs_text else ["-c", manifest.settings.task]
        train = Step("Train a model, to time the words:", command("train", ".", *preset, "-o", "../run"))
    summary = f"It needs a look: {'; '.join(remedies)}." if remedies else ready
    return Verdict(not remedies, summary, [*remedies.values(), train])


def _remedies_for_segments(statistics: SegmentStatistics) -> dict[str, Step]:
    remedies = {}
    if (share := statistics.clipped_words / statistics.words) > _MOST_LOST_SHARE:
        option = f"--set segments.max_frames={statistics.max_frames_for_99_percent}"
        remedies[f"{share:.0%} of the words are clipped"] = Step(f"To keep 99% of them whole, {_AGAIN}", option)
    if (share := statistics.dropped_words / (statistics.words + statistics.dropped_words)) > _MOST_LOST_SHARE:
        option = "--set segments.max_words=null"
        remedies[f"{share:.0%} of the words are dropped"] = Step(f"To cut them all, {_AGAIN}", option)
    if (share := statistics.one_letter_words / statistics.words) > _MOST_LOST_SHARE:
        check = Step("Check that the word times are in seconds, and belong to these recordings.")
        remedies[f"{share:.0%} of the words last a single frame"] = check
    written_count = statistics.words + statistics.dropped_words + statistics.unsaid_words
    if (share := statistics.unsaid_words / written_count) > MOST_SUSPECT_SHARE:
        remedies[f"{share:.0%} of the words are not said"] = Step(_CHECK_TRANSCRIPTS)
    if (share := statistics.doubtful_words / statistics.words) > _MOST_DOUBTFUL_SHARE:
        review = Step("Correct the alignment with segtrain review, and then cut the words again.")
        remedies[f"{share:.0%} of the words are in doubtful utterances"] = review
    return remedies
