"""Finds the edits that an older copy of a TextGrid has undone."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from segtrain.alignments import layout
from segtrain.alignments.edits.in_textgrid import DECIMALS
from segtrain.alignments.matching import spans_overlap
from segtrain.base.records import Span, Tier


class _Version:
    """A version's labelled spans by the kind of their tier, since a line may have changed its speaker."""

    def __init__(self, tiers: Sequence[Tier]) -> None:
        self.spans = {(layout.kind_of_tier(tier.name), span) for tier in tiers for span in tier.spans if span.label}
        self._edges = {edge for kind, span in self.spans for edge in _edges_of(kind, span)}
        self._by_label = defaultdict(list)
        for kind, span in self.spans:
            self._by_label[kind, span.label].append(span)

    def has_edge(self, edge: tuple[str, str, float]) -> bool:
        return edge in self._edges

    def has_label(self, kind: str, span: Span) -> bool:
        """Whether it has that label at about that time."""
        return any(spans_overlap(one, span) for one in self._by_label[kind, span.label])


def _edges_of(kind: str, span: Span) -> list[tuple[str, str, float]]:
    return [(kind, "start", round(span.start, DECIMALS)), (kind, "end", round(span.end, DECIMALS))]


def overwritten_spans(
    source: Sequence[Tier], known: Sequence[Tier], model: Sequence[Tier], before: Sequence[Tier], after: Sequence[Tier]
) -> list[Span]:
    """Where the version `before` the copy had an edit that is gone `after` it.

    What the `model` gave is no edit. What the copy's `source` had, its user has seen and changed on purpose. And an
    edit that is `known` to the program, which saved it earlier, is not lost by being edited again.
    """
    of_source, of_known, of_model, old, new = map(_Version, (source, known, model, before, after))
    edited_anew = new.spans - old.spans - of_source.spans
    lost = []
    for kind, span in old.spans - new.spans - of_model.spans - of_source.spans:
        is_edited_again = any(kind == other_kind and spans_overlap(span, other) for other_kind, other in edited_anew)
        others = [of_source, of_model, new, *([of_known] if is_edited_again else [])]
        has_lost_edge = any(not any(one.has_edge(edge) for one in others) for edge in _edges_of(kind, span))
        if has_lost_edge or not any(one.has_label(kind, span) for one in others):
            lost.append(span)
    for kind, span in new.spans - old.spans:
        was_there = of_source.has_label(kind, span) and of_model.has_label(kind, span)
        if was_there and not old.has_label(kind, span):  # It had been deleted, and is back.
            lost.append(span)
    return sorted(lost, key=attrgetter("start"))
