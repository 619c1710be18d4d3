"""What the report of a dataset shows."""

from typing import Any

import numpy as np

from segtrain.base.wording import corpus_facts, segment_facts
from segtrain.core.text import Speller
from segtrain.stages.cutting import word_edges
from segtrain.stages.report import media
from segtrain.storage.dataset import StoredDataset

_SAMPLES = 8
_MOST_LISTED = 500


def content(dataset: StoredDataset) -> dict[str, Any]:
    manifest = dataset.manifest
    statistics, problems = manifest["statistics"], manifest["skipped"] + manifest["uncut"]
    page = {
        "corpus": corpus_facts(manifest["summary"]),
        "skipped": problems[:_MOST_LISTED],
        "skipped_total": len(problems),
        "warnings": manifest["summary"]["warnings"][:_MOST_LISTED],
        "segments": None,
    }
    if statistics:
        by_length = np.argsort(dataset.words["length"] + dataset.words["deleted"], kind="stable")
        chosen = np.unique(np.linspace(0, len(by_length) - 1, _SAMPLES).astype(int))
        page["segments"] = segment_facts(statistics, manifest["settings"])
        page["chart"] = _durations(statistics, dataset.settings.segments.max_frames)
        page["samples"] = [_sample(dataset, number) for number in by_length[chosen]]
    return page


def _durations(statistics: dict[str, Any], max_frames: int) -> str:
    frames, counts = np.array(statistics["durations"]).T
    limit = int(1.3 * max(max_frames, statistics["max_frames_for_99_percent"])) + 1
    figure, axes = media.new_chart("word duration in frames (the last bar holds all longer words)", "words", 9)
    heights = np.bincount(np.minimum(frames, limit), counts, limit + 1)
    for label, part, colour in (
        ("whole", slice(max_frames + 1), media.INK),
        ("clipped", slice(max_frames + 1, None), media.ACCENT),
    ):
        places = np.arange(limit + 1)[part]
        axes.stairs(heights[part], np.r_[places, places[-1] + 1] - 0.5, fill=True, color=colour, label=label)
    axes.axvline(max_frames + 0.5, color="black", linestyle="--", linewidth=1, label=f"max_frames = {max_frames}")
    axes.legend(frameon=False)
    return media.chart_url(figure)


def _sample(dataset: StoredDataset, number: int) -> dict[str, Any]:
    owner, position, length, deleted, _, _ = dataset.words[number].item()
    utterance, frames, features = dataset.utterance(owner), dataset.frames(owner), dataset.settings.features
    speller = Speller(dataset.settings.text)
    spoken = [at for at, word in enumerate(utterance.words) if speller.is_word(word.label)]
    edges = word_edges([utterance.words[at] for at in spoken], utterance.start, len(frames), features.clock)
    first, segment = edges[spoken.index(position), 0], dataset.segments[number]
    return {
        "word": utterance.words[position].label,
        "utterance": utterance.id,
        "length": length,
        "deleted": deleted,
        "before": media.frames_url(frames[first : first + length, : features.cepstra]),
        "after": media.frames_url(segment[:, : features.cepstra]),
        "size": len(segment),
    }
