"""The figures of `evaluate`, on screen."""

from collections.abc import Mapping
from typing import Any

from segtrain.base.formatting import counted
from segtrain.base.records import Level

from .terminal import say

_LOW_COVERAGE_PERCENT = 90
_EDGE_KINDS = {
    "joins": "at joins",
    "starts_after_pause": "starts after a pause",
    "ends_before_pause": "ends before a pause",
    "unclassified": "beside unpaired speech",
}


def show_boundaries(scores: Mapping[str, Any], level: Level = "words") -> None:
    if "boundary_f1" in scores:
        parts = f"precision {scores['boundary_precision']}%, recall {scores['boundary_recall']}%"
        say(f"Boundary F1 at 20 ms, whatever the labels: {scores['boundary_f1']}% ({parts})")
    if not scores["paired"]:
        say("No label is in both, so there are no boundary errors; write both in one notation to get them")
        return
    coverage = f"{scores['coverage']}% of the reference's {level} were paired"
    shares = ", ".join(f"{scores[f'within_{limit}ms']}% within {limit} ms" for limit in (20, 50, 100))
    errors = f"mean {scores['mean_ms']} ms, median {scores['median_ms']} ms"
    if scores["coverage"] < _LOW_COVERAGE_PERCENT:
        say(f"Only {coverage}; the others count as misses, and are not in the means")
        say(f"Boundary error of the paired {level}: {errors}", f"  {shares}")
    else:
        say(f"Boundary error: {errors}", f"  {shares}; {coverage}")
    _show_edge_kinds(scores)
    if scores["unpaired_reference"] or scores["unpaired_hypothesis"]:
        in_reference = counted(scores["unpaired_reference"], level.removesuffix("s"))
        say(f"  unpaired: {in_reference} of the reference, {scores['unpaired_hypothesis']:,} of the hypothesis")


def _show_edge_kinds(scores: Mapping[str, Any]) -> None:
    kinds = {title: scores[key] for key, title in _EDGE_KINDS.items() if scores[key]["count"]}
    width = max(map(len, kinds))
    for title, kind in kinds.items():
        means = f"mean {kind['mean_ms']} ms, signed {kind['mean_signed_ms']:+} ms"
        say(f"  {title:<{width}}  {means}, {kind['within_20ms']}% of {counted(kind['count'], 'edge')} within 20 ms")


def show_error_rates(scores: Mapping[str, Any]) -> None:
    for rate, unit in (("wer", "words"), ("cer", "characters")):
        counts = scores[unit]
        edits = ", ".join(f"{counts[kind]} {kind}" for kind in ("substitutions", "insertions", "deletions"))
        say(f"{rate.upper()}: {scores[rate]}% of {counts['length']:,} {unit} ({edits})")
    say(f"  {scores['utterances']:,} utterances, of which {scores['missing']} had no hypothesis")


def show_cuts(scores: Mapping[str, Any], tolerance_ms: float) -> None:
    parts = f"precision {scores['precision']}%, recall {scores['recall']}%"
    say(f"Boundary F1 at {tolerance_ms:g} ms: {scores['boundary_f1']}% ({parts})", f"Token F1: {scores['token_f1']}%")
