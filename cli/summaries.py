"""The lines that commands end with."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segtrain.base.errors import SegtrainError
from segtrain.base.wording import corpus_facts, counted, duration, segment_facts

from .terminal import say

_NAMED = 5


def command_line(*words: object) -> str:
    return shlex.join(["segtrain", *map(str, words)])


def show_facts(facts: list[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in facts)
    say(*(f"  {name:<{width}}  {value}" for name, value in facts))


def show_dataset(manifest: Mapping[str, Any], path: Path) -> None:
    say(f"Dataset: {path}")
    reused = [("frames reused", counted(manifest["reused"], "utterance"))] * bool(manifest.get("reused"))
    show_facts(corpus_facts(manifest["summary"]) + reused)
    for key, title in (("skipped", "Skipped"), ("uncut", "Not cut into segments")):
        if manifest[key]:
            say(f"{title}: {len(manifest[key])}, listed in {path / 'skipped.csv'}")
            say(*(f"  {reason}" for _, reason in manifest[key][:_NAMED]))
    if manifest["statistics"]:
        say("Word segments:")
        show_facts(segment_facts(manifest["statistics"], manifest["settings"]))


def show_run(summary: Mapping[str, Any], path: Path) -> None:
    best, last = summary["best"], summary["history"][-1]
    effort = f"{counted(last['epoch'], 'epoch')} in {duration(last['seconds'])}"
    say(f"Model: {path}, trained for {effort} on {summary['device']}")
    facts = [(name.replace("_", " "), str(value)) for name, value in best.items() if name.startswith("validation")]
    if facts:
        speakers = summary["validation_speakers"]
        held = counted(summary["validation_examples"], "example") + f" of {counted(speakers, 'unseen speaker')}" * bool(
            speakers
        )
        show_facts([("kept", f"epoch {best['epoch']}, the best on {held}"), *facts])
    if summary.get("words_too_long"):
        fit = f"a segment length of {summary['length_that_fits_all']} would fit all"
        say(f"  {counted(summary['words_too_long'], 'word')} had more labels than frames; {fit}")
    if "lexicon_coverage" in summary:
        say(f"  the lexicon has {summary['lexicon_coverage']}% of the words")
    if "corrected_utterances" in summary:
        say(f"  corrected times constrained {counted(summary['corrected_utterances'], 'utterance')}")
    if "aligned" in summary:
        show_alignment(summary["aligned"], path / "aligned")


def show_alignment(counts: Mapping[str, int], path: Path) -> None:
    statuses = ", ".join(f"{counts[status]} {status}" for status in ("ok", "doubtful", "skipped"))
    say(f"Word times: {counted(counts['words'], 'word')} in {path / 'words.ctm'} and {path / 'textgrids'}")
    say(f"  utterances: {statuses}; each is listed, with the reason, in {path / 'utterances.csv'}")


def show_boundaries(scores: Mapping[str, float]) -> None:
    say(f"Boundary error: mean {scores['mean_ms']} ms, median {scores['median_ms']} ms")
    shares = ", ".join(f"{scores[f'within_{limit}ms']}% within {limit} ms" for limit in (20, 50, 100))
    say(f"  {shares}; {scores['coverage']}% of the reference's words were paired")


def enforce(strict: bool, skipped: int, listing: Path) -> None:
    if strict and skipped:
        raise SegtrainError(
            f"{listing}: it lists {counted(skipped, 'skipped input')}; mend them, or leave out --strict"
        )
