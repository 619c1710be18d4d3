"""Recordings that are aligned in parts, each of which has a verdict of its own."""

from collections.abc import Sequence

from segtrain.base import limits
from segtrain.base.formatting import first_few
from segtrain.base.records import Alignment, Interval, Line

_MOST_DOUBTFUL_SHARE = 0.25  # Of the words. In field recordings, a tenth of the lines are doubtful as a rule.
_LONG_SECONDS = 10
_NAMED_STRETCHES = 10
_DOUBTFUL = 0.5
_HIGHEST_DOUBTFUL = 0.499


def has_turns(lines: Sequence[Line]) -> bool:
    return len(lines) > 1 and any(line.speaker or line.start is not None for line in lines)


def is_aligned_in_parts(lines: Sequence[Line], seconds: float) -> bool:
    """Line breaks alone do not divide a short utterance."""
    return seconds > limits.UTTERANCE_SECONDS or has_turns(lines)


def unexplained_reason(stretches: Sequence[Interval], most: int = _NAMED_STRETCHES) -> str:
    places = [f"from {stretch.start:.1f} to {stretch.end:.1f} s" for stretch in stretches]
    return f"unexplained speech {first_few(places, most)}"


def long_ones(stretches: Sequence[Interval]) -> list[Interval]:
    return [stretch for stretch in stretches if stretch.end - stretch.start >= _LONG_SECONDS]


def judge_whole(parts: Sequence[Alignment], unexplained: Sequence[Interval]) -> tuple[float, str]:
    """The confidence, and the reason for doubt if there is one. A few doubtful lines or short asides are none."""
    word_count = max(1, sum(len(part.words) for part in parts))
    confidence = sum(part.confidence * len(part.words) for part in parts) / word_count
    doubtful = [part for part in parts if part.reason]
    reasons = []
    if long_stretches := long_ones(unexplained):
        reasons.append(unexplained_reason(long_stretches))
    if sum(len(part.words) for part in doubtful) > _MOST_DOUBTFUL_SHARE * word_count:
        reasons.append(f"{len(doubtful)} of its {len(parts)} lines or stretches are doubtful")
    confidence = min(confidence, _HIGHEST_DOUBTFUL) if reasons else max(confidence, _DOUBTFUL)
    return round(confidence, 3), "; ".join(reasons)
