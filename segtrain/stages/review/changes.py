"""Tells a program that built on the editor's last change from one that saved an older copy over it."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from segtrain.storage.alignments.edits import DECIMALS
from segtrain.storage.alignments.records import UtteranceRecord


@dataclass
class SavedChange:
    record: UtteranceRecord
    """The latest version that has the change."""
    added: set[object]
    removed: set[object]

    @classmethod
    def between(cls, before: UtteranceRecord, after: UtteranceRecord) -> Self:
        """Saving the same again vouches for all of it."""
        old, new = _traits(before), _traits(after)
        return cls(after, added=new if new == old else new - old, removed=old - new)

    def is_in(self, record: UtteranceRecord) -> bool:
        traits = _traits(record)
        return self.added <= traits and self.removed.isdisjoint(traits)


def _traits(record: UtteranceRecord) -> set[object]:
    """Its edges, labels and check, each apart, so that changing one leaves the others."""
    traits: set[object] = {("checked", record.is_checked)}
    for tier, spans in (("words", record.words), ("units", record.units)):
        traits |= {(tier, "start", round(span.start, DECIMALS)) for span in spans}
        traits |= {(tier, "end", round(span.end, DECIMALS)) for span in spans}
        for label, count in Counter(span.label for span in spans).items():
            traits |= {(tier, "label", label, occurrence) for occurrence in range(count)}
    return traits
