"""Decides which of a line's words a retyped text has left as they were, and which mismatch it settles."""

import itertools
from collections.abc import Sequence

from segtrain.alignments.matching import unchanged
from segtrain.base.alignment import Alignment
from segtrain.base.records import UNWRITTEN
from segtrain.review.mismatch_places import Place, places_of


def settled_place(record: Alignment, tokens: list[str], meant: Place | None) -> Place | None:
    """The mismatch outside which nothing was changed: the one that the user `meant`, or else any unwritten speech."""
    speech = [place for place in places_of(record) if place.kind == UNWRITTEN and tokens != record.labels]
    for place in [meant, *speech] if meant else speech:
        before, after = record.labels[: place.first], record.labels[place.stop :]
        is_in_line = place.first <= place.stop <= len(record.words)
        if is_in_line and tokens == [*before, *typed_for(place, record, tokens), *after]:
            return place
    return None


def typed_for(place: Place, record: Alignment, tokens: list[str]) -> list[str]:
    """The tokens that stand in a mismatch's place."""
    return tokens[place.first : place.stop + len(tokens) - len(record.words)]


def kept_words(record: Alignment, tokens: Sequence[str], place: Place | None) -> dict[int, int]:
    """For each word that stays, its position among the tokens. No word of the `place` stays, even if it is spelt alike.

    Mismatches are often repetitions, as in "the the", where the text alone does not tell which word is new or gone.
    """
    if place:
        shift = len(tokens) - len(record.words)
        return {old: old for old in range(place.first)} | {
            old: old + shift for old in range(place.stop, len(record.words))
        }
    kept = unchanged(record.labels, tokens)
    unsaid = record.unsaid
    said = [old for old in range(len(record.words)) if old not in unsaid]
    kept_said = {said[old]: new for old, new in unchanged([word.label for word in record.said_words], tokens).items()}
    if len(kept_said) > len(kept.keys() - unsaid):
        kept = kept_said | {old: new for old, new in kept.items() if old in unsaid and new not in kept_said.values()}
    return _without_retyped_unsaid(kept, unsaid, len(tokens))


def _without_retyped_unsaid(kept: dict[int, int], unsaid: set[int], token_count: int) -> dict[int, int]:
    """Unsaid words that touch newly typed ones are timed with those. In a new sentence, "the" matches by chance."""
    old_of = {new: old for old, new in kept.items()}
    staying = dict(kept)
    for is_kept_and_said, run in itertools.groupby(
        range(token_count), lambda new: new in old_of and old_of[new] not in unsaid
    ):
        olds = [old_of.get(new) for new in run]
        if not is_kept_and_said and None in olds:
            staying = {old: new for old, new in staying.items() if old not in olds}
    return staying
