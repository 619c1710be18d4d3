"""Decides which utterances the editor offers first."""

from segtrain.base.alignment import DRAFT, Alignment


def rank_of(record: Alignment) -> float:
    """The lowest goes first. An alignment goes by its confidence, and untranscribed speech has none.

    A draft goes by the wrong words that are to be expected for each second of listening.
    """
    if DRAFT not in record.reason or not record.words:
        return record.confidence
    expected_errors = sum(1 - word.confidence for word in record.words)
    seconds = record.end - record.start
    return round(seconds / (seconds + expected_errors or 1) / 2, 4)
