"""The reasons for doubt that name an utterance's mismatches."""

import itertools
from collections.abc import Iterator, Sequence

from segtrain.base.formatting import first_few
from segtrain.base.records import UNWRITTEN, Mismatch, Span

_QUOTED_WORDS = 6


def mismatch_reasons(mismatches: Sequence[Mismatch], words: Sequence[Span]) -> Iterator[str]:
    """One names the unsaid words, and one says where speech is unwritten."""
    unsaid = {mismatch.word for mismatch in mismatches if mismatch.word is not None}
    if unsaid:
        yield f"not said: {first_few(list(quoted_runs(words, unsaid)))}"
    said = [word for number, word in enumerate(words) if number not in unsaid]
    if places := [_place_of(mismatch, said) for mismatch in mismatches if mismatch.kind == UNWRITTEN]:
        yield f"unwritten speech {first_few(places)}"


def quoted_runs(words: Sequence[Span], chosen: set[int]) -> Iterator[str]:
    """Each run of the chosen words, in quotation marks."""
    for is_chosen, run in itertools.groupby(range(len(words)), chosen.__contains__):
        if is_chosen:
            labels = [words[number].label for number in run]
            yield repr(" ".join(labels[:_QUOTED_WORDS]) + (" …" if len(labels) > _QUOTED_WORDS else ""))


def _place_of(speech: Mismatch, said: Sequence[Span]) -> str:
    times = f"from {speech.start:.1f} to {speech.end:.1f} s"
    if earlier := [word for word in said if word.middle < speech.start]:
        return f"after {earlier[-1].label!r} {times}"
    return f"before {said[0].label!r} {times}" if said else times
