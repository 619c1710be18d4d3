"""A line of a draft or an alignment, with what a person has done to it."""

import enum
from dataclasses import dataclass

from segtrain.base.records import Utterance


class Review(enum.IntEnum):
    """Of two versions of a line, that with the higher review counts."""

    NONE = enum.auto()
    UNREAD = enum.auto()
    """Only the times or the speaker of a draft's line were changed, which says nothing of its words."""
    CONFIRMED = enum.auto()
    """An ELAN file has it as it was exported, and says that it is right. The folder may have a later version."""
    IN_FOLDER = enum.auto()
    """It was checked or corrected in the editor or in Praat."""
    IN_ELAN = enum.auto()
    """It was changed after the export."""


@dataclass(frozen=True)
class ReviewedLine:
    utterance: Utterance
    """With an end, and with its said words alone. It has no text if the person has removed them all."""
    review: Review
    is_draft: bool
    """Whether a model wrote its first text."""
    first_speaker: str
    first_word_count: int
    """These two are as they were before any edit."""

    @property
    def is_vouched_for(self) -> bool:
        """Whether a person has checked or corrected it, so that a model may learn from it."""
        return self.review > Review.UNREAD
