"""Measures the errors at the starts and ends of paired spans, over all and by the kind of edge."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segtrain.base.records import Span
from segtrain.evaluation.pairing import Pairing

_JOINS = "joins"
_STARTS = "starts_after_pause"
_ENDS = "ends_before_pause"
_UNCLASSIFIED = "unclassified"

_TOLERANCES_MS = (20, 50, 100)
_SHORTEST_PAUSE_MS = 20


def edge_scores(pairings: Sequence[Pairing]) -> dict[str, Any]:
    """Gives the figures of `evaluate --json` for times. A figure that has nothing to be computed from is None.

    An unpaired span of the reference is a miss at every tolerance, and is not in the mean.
    """
    by_kind: dict[str, list[float]] = {kind: [] for kind in (_JOINS, _STARTS, _ENDS, _UNCLASSIFIED)}
    for pairing in pairings:
        for kind, error in _signed_errors(pairing):
            by_kind[kind].append(error)
    errors = np.abs([error for of_kind in by_kind.values() for error in of_kind])
    paired = sum(len(pairing.pairs) for pairing in pairings)
    reference_count = sum(len(pairing.reference) for pairing in pairings)
    hypothesis_count = sum(len(pairing.hypothesis) for pairing in pairings)

    scores: dict[str, Any] = {
        "coverage": _percent(paired, reference_count),
        "mean_ms": _mean(errors),
        "median_ms": round(float(np.median(errors)), 1) if paired else None,
    }
    for tolerance in _TOLERANCES_MS:
        scores[f"within_{tolerance}ms"] = _percent(int((errors <= tolerance).sum()), 2 * reference_count)
    scores["paired"] = paired
    scores["unpaired_reference"] = reference_count - paired
    scores["unpaired_hypothesis"] = hypothesis_count - paired
    return scores | {kind: _kind_scores(np.array(of_kind)) for kind, of_kind in by_kind.items()}


def _kind_scores(errors: NDArray[np.float64]) -> dict[str, float | None]:
    return {
        "count": len(errors),
        "mean_ms": _mean(np.abs(errors)),
        "mean_signed_ms": _mean(errors),
        "within_20ms": _percent(int((np.abs(errors) <= 20).sum()), len(errors)),
    }


def _signed_errors(pairing: Pairing) -> Iterator[tuple[str, float]]:
    """Yields each edge's kind and its error in milliseconds, which is positive if the hypothesis is late."""
    reference_joins = _joins(pairing.reference)
    hypothesis_joins = _joins(pairing.hypothesis)
    paired_columns = {column for _, column in pairing.pairs}

    def kind(at_pause: str, is_join: bool, runs_on: bool, neighbour: int) -> str:
        if is_join:
            return _JOINS
        # A gap in a partial reference may be speech that nobody timed.
        if runs_on and neighbour not in paired_columns:
            return _UNCLASSIFIED
        return at_pause

    for row, column in pairing.pairs:
        expected = pairing.reference[row]
        found = pairing.hypothesis[column]
        start_kind = kind(_STARTS, reference_joins[row], hypothesis_joins[column], column - 1)
        end_kind = kind(_ENDS, reference_joins[row + 1], hypothesis_joins[column + 1], column + 1)
        yield start_kind, _milliseconds(found.start - expected.start)
        yield end_kind, _milliseconds(found.end - expected.end)


def _joins(spans: Sequence[Span]) -> list[bool]:
    """Says whether each span touches the one before it, and adds a False for the end of the last."""
    gaps = [_milliseconds(right.start - left.end) for left, right in itertools.pairwise(spans)]
    return [False, *(gap < _SHORTEST_PAUSE_MS for gap in gaps), False]


def _milliseconds(seconds: float) -> float:
    """Converts and rounds, so that an error of exactly 20 ms is within 20 ms."""
    return round(1000 * seconds, 3)


def _mean(values: NDArray[np.float64]) -> float | None:
    if not len(values):
        return None
    return round(float(values.mean()), 1) or 0.0  # -0.0 becomes 0.0.


def _percent(count: int, total: int) -> float | None:
    return round(100 * count / total, 1) if total else None
