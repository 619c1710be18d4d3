"""Finds a place for the user's edits among the new lines of a long recording, which may be divided otherwise."""

from collections.abc import Sequence
from dataclasses import replace

from segtrain.alignments.matching import nearest_run, overlap
from segtrain.base.alignment import Alignment, distance
from segtrain.base.ids import inner_id
from segtrain.base.records import Span
from segtrain.base.untranscribed import still_untranscribed

_NEARBY_SECONDS = 2


def off_the_edits(new: Sequence[Alignment], earlier: Sequence[Alignment]) -> list[Alignment]:
    """Puts a line back to its earlier times if the model's new ones contradict the user.

    They do if the user has placed that line elsewhere, or other words there. Lines in its way go back too.
    """
    selves = {old.id: old.without_edits() for old in earlier if old.parent and not old.is_added}
    lines = list(new)
    movable = [place for place, line in enumerate(new) if line.parent and line.id in selves]
    movable = [place for place in movable if new[place].labels == selves[new[place].id].labels]
    settled = [old for old in earlier if old.unedited and old.words]
    for fixed in settled:  # It grows.
        for place in movable:
            line, old = lines[place], selves[lines[place].id]
            has_left_its_edit = line.id == fixed.id and not overlap(line, fixed)
            is_on_other_words = overlap(line, fixed) and not overlap(old, fixed) and line.labels != fixed.labels
            if line is new[place] and (has_left_its_edit or is_on_other_words):
                lines[place] = replace(
                    line.with_times_of(old), start=old.start, end=old.end, unexplained=old.unexplained
                )
                settled.append(lines[place])

    # Where such a line belongs, the model has found speech without text.
    put_back = [line for line, found in zip(lines, new) if line is not found]
    taken = sorted(extent for line in put_back for extent in (line.extent, *line.unexplained))
    return [
        replace(line, unexplained=tuple(still_untranscribed(line.unexplained, [], taken))) if line is found else line
        for line, found in zip(lines, new)
    ]


def hand_over_typed_words(
    new: Sequence[Alignment], earlier: Sequence[Alignment]
) -> tuple[list[Alignment], list[Alignment]]:
    """Gives the words that were typed into an untranscribed stretch to the line that the transcript now has there.

    Until then they were lines of their own, if typed in the editor, or a neighbour's words, if typed in Praat.
    Returns the new lines, each with such words as its edit, and the earlier lines without them.
    """
    lines = list(new)
    remaining = list(earlier)
    givers = [place for place, old in enumerate(earlier) if _has_gained_words(old)]
    for position, line in enumerate(new):
        if not givers or not line.parent or any(overlap(line, old) for old in earlier if not old.is_added):
            continue
        if gifts := _typed_for(line, {place: remaining[place] for place in givers}):
            lines[position] = standing_for(line, list(gifts.values()))
            for place, gift in gifts.items():
                remaining[place] = _without(remaining[place], gift)
    return lines, [old for old in remaining if old.words or not old.is_added]


def _typed_for(line: Alignment, givers: dict[int, Alignment]) -> dict[int, Alignment]:
    """What each of the givers has for that line. Added lines go only if they are one speaker's, and all of it fits."""
    if added := {place: old for place, old in givers.items() if old.is_added and overlap(line, old)}:
        is_inside = all(_reaches_into(line, word) for old in added.values() for word in old.words)
        return added if is_inside and len({old.speaker for old in added.values()}) == 1 else {}
    gifts = {}
    for place, old in givers.items():
        if old.speaker == line.speaker and not old.is_added and _has_gained_words(old):
            words, units = (
                [span for span in spans if distance(old, span.middle) > 0 and _reaches_into(line, span)]
                for spans in (old.words, old.units)
            )
            gifts[place] = replace(old.with_spans(words, units), is_checked=False)
    return gifts if any(gift.words for gift in gifts.values()) else {}


def standing_for(line: Alignment, typed: Sequence[Alignment]) -> Alignment:
    """A new line of the transcript, with what the user had typed there as its edit."""
    words = [word for one in typed for word in one.words]
    units = [unit for one in typed for unit in one.units]
    edited = line.with_spans(words, units).said_by(typed[0].speaker)
    return replace(edited, unedited=line, is_checked=all(one.is_checked for one in typed))


def _has_gained_words(old: Alignment) -> bool:
    return old.unedited is not None and len(old.words) > len(old.unedited.words)


def _reaches_into(line: Alignment, span: Span) -> bool:
    return line.start < span.end and span.start < line.end


def _without(old: Alignment, gone: Alignment) -> Alignment:
    words = [word for word in old.words if word not in gone.words]
    return old.with_spans(words, [unit for unit in old.units if unit not in gone.units])


def with_line_for(edited: Alignment, new: Sequence[Alignment]) -> Sequence[Alignment]:
    """Makes a line of an edited line's words again, if a new model or new line breaks divide them otherwise."""
    nearby = [one for one in new if _is_line_near(one, edited)]
    words = [word for line in nearby for word in line.words]
    run = nearest_run(edited, words)
    if run is None:
        return new
    lines = [one for one in new if not _is_line_near(one, edited)]
    losers = []
    first = 0
    for line in nearby:
        stop = first + len(line.words)
        if stop <= run.start or run.stop <= first:
            lines.append(line)
        else:
            losers.append(line)
            lines += [_rest_of(line, rest) for rest in (words[first : run.start], words[run.stop : stop]) if rest]
        first = stop
    return [*lines, replace(losers[0].with_spans(words[run], []), id=edited.id, start=edited.start, end=edited.end)]


def _is_line_near(one: Alignment, edited: Alignment) -> bool:
    is_near = one.start - _NEARBY_SECONDS < edited.end and edited.start < one.end + _NEARBY_SECONDS
    return one.parent is not None and is_near


def _rest_of(line: Alignment, words: list[Span]) -> Alignment:
    """A line of just those words."""
    assert line.parent
    start, end = words[0].start, words[-1].end
    rest = line.with_spans(words, [unit for unit in line.units if start <= unit.middle <= end])
    return replace(rest, id=inner_id(line.parent.id, line.speaker, start), start=start, end=end, unexplained=())
