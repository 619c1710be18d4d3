"""What the user's edits mean for the places where the transcript and the audio disagree.

The records keep the mismatches that the model found. A record that is read with edits has only those that are open:

- An unsaid word is gone when it is deleted, and said when it is given a real length. A check does not change it.
- Unwritten speech is settled when words or dismissals cover most of it, or when its utterance is checked.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from segtrain.alignments.edits.stretches import with_covered
from segtrain.base.alignment import EMPTIED, Alignment
from segtrain.base.mismatches import mismatch_reasons
from segtrain.base.records import MILLISECOND, UNSAID, Interval, Mismatch, Span
from segtrain.base.settings import TextSettings
from segtrain.text.pronunciation import Pronouncer

SHORTEST_SAID_SECONDS = 0.05
"""In Praat, moving a neighbour's edge stretches an unsaid word. So a shorter one is not yet taken to be said."""

_is_word = Pronouncer(TextSettings()).is_word


def as_reviewed(records: Sequence[Alignment], dismissed: Sequence[Interval]) -> list[Alignment]:
    """One recording's records, with only the mismatches and untranscribed stretches that the user has left open."""
    return with_covered([_with_open_mismatches(record, dismissed) for record in records], dismissed)


def _with_open_mismatches(record: Alignment, dismissed: Sequence[Interval]) -> Alignment:
    """It starts from the model's version, so that an edit which is undone brings its mismatch back."""
    if record.unedited is None and not dismissed_in(record, dismissed):
        return record
    of_model = record.unedited or record
    if record.reason == EMPTIED:
        return replace(record, mismatches=())
    timed = with_words(of_model, record.words, record.units, [of_model.extent] if record.is_checked else dismissed)
    reviewed = record.with_times_of(timed.with_reason("") if record.is_checked else timed)
    return of_model if reviewed == of_model else replace(reviewed, unedited=of_model)


def dismissed_in(record: Alignment, dismissed: Sequence[Interval]) -> list[Mismatch]:
    """The unwritten speech that the model found in an utterance, and that these dismissals settle."""
    return [speech for speech in (record.unedited or record).unwritten if _is_mostly_covered(speech, dismissed)]


def with_words(
    record: Alignment, words: list[Span], units: list[Span], dismissed: Sequence[Interval] = ()
) -> Alignment:
    """The record with other words and units, and with the mismatches, the reason and the confidence that follow."""
    unsaid = list(_unsaid_among(words, units, record))
    words = list(words)
    for number in unsaid:
        words[number] = replace(words[number], confidence=0.0)
    mismatches = [Mismatch(UNSAID, words[number].start, words[number].end, number) for number in unsaid]
    for speech in record.unwritten:
        is_inside = record.start < speech.end and speech.start < record.end
        if is_inside and not _is_mostly_covered(speech, words) and not _is_mostly_covered(speech, dismissed):
            mismatches.append(speech)
    mismatches.sort(key=attrgetter("start"))
    changed = replace(record.with_spans(words, units), mismatches=tuple(mismatches))

    old_findings = list(mismatch_reasons(record.mismatches, record.words))
    new_findings = list(mismatch_reasons(mismatches, words))
    if new_findings == old_findings:
        return changed
    return changed.with_reason("; ".join(filter(None, [*new_findings, _without(old_findings, record.reason)])))


def _unsaid_among(words: Sequence[Span], units: Sequence[Span], before: Alignment) -> Iterator[int]:
    """A word that has only a millisecond is unsaid wherever it has gone, and even if the user has just typed it."""
    said = set(before.said_words)
    unsaid_labels = {before.words[number].label for number in before.unsaid}
    new_units = set(units) - set(before.units)
    for number, word in enumerate(words):
        if word in said:
            continue
        was_unsaid = word.label in unsaid_labels
        if word.lasts_a_millisecond:
            if was_unsaid or _is_word(word.label):
                yield number
        elif was_unsaid and round(word.end - word.start, 6) < SHORTEST_SAID_SECONDS:
            has_own_units = any(word.start < unit.middle < word.end for unit in new_units)
            if not has_own_units:
                yield number


def _is_mostly_covered(speech: Mismatch, spans: Iterable[Span | Interval]) -> bool:
    covered_seconds = sum(max(0.0, min(span.end, speech.end) - max(span.start, speech.start)) for span in spans)
    return covered_seconds > (speech.end - speech.start) / 2


def _without(findings: Iterable[str], reason: str) -> str:
    """A quoted word may hold a semicolon, so a reason cannot be split into its findings."""
    reason += "; "
    for finding in findings:
        reason = reason.replace(f"{finding}; ", "", 1)
    return reason.removesuffix("; ")


def with_unsaid_put_back(timed: Alignment, unsaid: Mapping[int, Span], room: Interval) -> tuple[list[Span], list[Span]]:
    """The words and units of a line that was timed anew without its `unsaid` words, which go by their new indices.

    Each stays where it was if that is between its neighbours, and otherwise takes a millisecond there.
    """
    words = list(timed.words)
    for number, word in sorted(unsaid.items()):
        earliest = words[number - 1].end if number else room.start
        latest = words[number].start if number < len(words) else room.end
        if word.start < earliest or latest < word.end:
            word = replace(word, start=max(earliest, min(word.start, round(latest - MILLISECOND, 6)))).as_soundless()
        words.insert(number, word)
    words = without_overlaps(words, room)
    said = timed.with_spans([word for number, word in enumerate(words) if number not in unsaid], timed.units)
    return words, [unit for units in said.units_by_word() for unit in units]


def without_overlaps(words: Sequence[Span], room: Interval) -> list[Span]:
    """A word gives way to the one before it, or at the end of the room to the one after it."""
    forwards = []
    earliest = room.start
    for word in words:
        if word.start < earliest:
            word = replace(word, start=earliest, end=max(word.end, round(earliest + MILLISECOND, 6)))
        forwards.append(word)
        earliest = word.end
    backwards = []
    latest = room.end
    for word in reversed(forwards):
        if latest < word.end:
            word = replace(word, start=min(word.start, round(latest - MILLISECOND, 6)), end=latest)
        backwards.append(word)
        latest = word.start
    return backwards[::-1]
