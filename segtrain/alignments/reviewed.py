"""Which of a recording's word edges are the user's, and which are still the model's."""

from dataclasses import dataclass, field, replace

from segtrain.alignments.edits.reader import StoredRecording
from segtrain.base.alignment import Alignment
from segtrain.base.records import Interval, Span


@dataclass
class Reviewed:
    """What a user has changed or checked in one recording, as `--corrected` needs it."""

    held: dict[Span, tuple[bool, bool]] = field(default_factory=dict)
    """For each word with an edge of the user's: whether its start is one, and whether its end is."""
    judged: dict[Span, tuple[bool, bool]] = field(default_factory=dict)
    """The words of the utterances that were checked or had edges moved: whether each edge is one that was moved.

    The moved edges alone are the model's worst, and would teach it to move all the good ones too.
    """
    lines: list[Alignment] = field(default_factory=list)
    """For another folder to borrow. A line counts as edited only if the user changed more than its word edges."""
    dismissed: list[Interval] = field(default_factory=list)


def reviewed_in(recording: StoredRecording) -> Reviewed | None:
    reviewed = Reviewed(dismissed=recording.dismissed)
    for record in recording.utterances:
        reviewed.lines.append(replace(record, unedited=None))
        if record.unedited is None and not record.held:
            continue
        unedited = record.unedited or record
        is_retyped = record.labels != unedited.labels
        # A model has timed retyped words, so it is not known which of their edges a person has moved.
        moved = {} if is_retyped else _moved_edges(record, unedited)
        reviewed.held |= dict.fromkeys(record.words, (True, True)) if record.is_checked or is_retyped else moved
        if record.is_checked or moved:
            reviewed.judged |= dict.fromkeys(record.words, (False, False)) | moved
        if record.is_checked or is_retyped or record.speaker != unedited.speaker or _has_own_units(record, unedited):
            reviewed.lines[-1] = record
    return reviewed if reviewed.held or reviewed.dismissed or any(one.unedited for one in reviewed.lines) else None


def _moved_edges(record: Alignment, unedited: Alignment) -> dict[Span, tuple[bool, bool]]:
    """The words with an edge that the user has moved, here or in the corrections that this was aligned with."""
    times = set(record.held)
    for word, old in zip(record.words, unedited.words):
        times.update(time for time, before in ((word.start, old.start), (word.end, old.end)) if time != before)
    sides = {word: (word.start in times, word.end in times) for word in record.words}
    return {word: is_moved for word, is_moved in sides.items() if any(is_moved)}


def _has_own_units(record: Alignment, unedited: Alignment) -> bool:
    """Whether the user has changed letters or phones, beyond letting them follow their words' edges."""
    known = {time for span in (*record.words, *unedited.units) for time in (span.start, span.end)}
    labels = {unit.label for unit in unedited.units}
    return any(unit.start not in known or unit.end not in known or unit.label not in labels for unit in record.units)
