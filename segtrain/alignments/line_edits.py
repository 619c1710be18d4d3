"""Finds a place for the user's edits among the new lines of a long recording, which may be divided otherwise."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from segtrain.alignments.records import Aligned, part_of
from segtrain.base.ids import inner_id
from segtrain.base.records import Alignment, Interval, Span, still_untranscribed

_NEARBY_SECONDS = 2


def overlap(first: Aligned, second: Aligned) -> bool:
    """Whether they share most of the shorter one's time."""
    start = max(first.utterance.start, second.utterance.start)
    end = min(first.extent.end, second.extent.end)
    return end - start > min(first.sound.seconds, second.sound.seconds) / 2


def labels_of(alignment: Alignment) -> list[str]:
    return [word.label for word in alignment.words]


def off_the_edits(new: Sequence[Aligned], earlier: Sequence[Aligned]) -> list[Aligned]:
    """A model may put a line where the user has said that other words are. That line keeps its earlier times.

    So does any line that is then in its way.
    """
    by_labels = defaultdict(list)
    for old in (old for old in earlier if old.whole and not old.is_added):
        by_labels[tuple(labels_of(old.unedited or old.alignment))].append(old)
    lines = list(new)
    settled = [old for old in earlier if old.unedited and old.alignment.words]
    for fixed in settled:  # It grows.
        for position, line in enumerate(lines):
            selves = by_labels.get(tuple(labels_of(line.alignment))) if overlap(line, fixed) else None
            if not selves or not line.whole or any(overlap(fixed, old) for old in selves):
                continue
            if labels_of(line.alignment) != labels_of(fixed.alignment):
                old = min(selves, key=lambda old: abs(old.utterance.start - line.utterance.start))
                lines[position] = _at_times_of(old, line)
                settled.append(lines[position])

    # Where such a line belongs, the model has found speech without text.
    put_back = [line for line, found in zip(lines, new) if line is not found]
    taken = sorted(extent for line in put_back for extent in (line.extent, *line.unexplained))
    return [
        replace(line, unexplained=tuple(still_untranscribed(line.unexplained, [], taken))) if line is found else line
        for line, found in zip(lines, new)
    ]


def _at_times_of(old: Aligned, line: Aligned) -> Aligned:
    utterance = replace(line.utterance, id=old.utterance.id, start=old.utterance.start, end=old.utterance.end)
    sound = replace(line.sound, seconds=old.sound.seconds)
    alignment = old.unedited or old.alignment
    return replace(line, utterance=utterance, sound=sound, alignment=alignment, unexplained=old.unexplained)


def hand_over_typed_words(new: Sequence[Aligned], earlier: Sequence[Aligned]) -> tuple[list[Aligned], list[Aligned]]:
    """Words that were typed into a gap are added lines, or part of a neighbour, until the transcript has a line there.

    Returns the new lines, each with such words as its edit, and the earlier lines without them.
    """
    lines = list(new)
    remaining = list(earlier)
    givers = [number for number, old in enumerate(earlier) if _has_gained_words(old)]
    for position, line in enumerate(new):
        if not givers or not line.whole or any(overlap(line, old) for old in earlier if not old.is_added):
            continue
        if added := [old for old in remaining if old.is_added and overlap(line, old)]:
            if _holds_all(line, added):
                lines[position] = standing_for(line, added)
                remaining = [
                    _without(old, old.alignment.words, old.alignment.units) if old in added else old
                    for old in remaining
                ]
            continue
        kept = {}
        typed = replace(line.alignment, words=[], units=[])
        for number in givers:
            old = remaining[number]
            if old.utterance.speaker == line.utterance.speaker and not old.is_added and _has_gained_words(old):
                words = _beyond(old, old.alignment.words, line)
                units = _beyond(old, old.alignment.units, line)
                typed = replace(typed, words=[*typed.words, *words], units=[*typed.units, *units])
                kept[number] = _without(old, words, units)
        if typed.words:
            lines[position] = replace(line, alignment=typed, unedited=line.alignment)
            remaining = [kept.get(number, old) for number, old in enumerate(remaining)]
    return lines, [old for old in remaining if old.alignment.words or not old.is_added]


def _holds_all(line: Aligned, added: Sequence[Aligned]) -> bool:
    """Whether these added lines are one speaker's, and none of their words lies outside the line."""
    start, end = line.extent
    is_inside = all(start < word.end and word.start < end for old in added for word in old.alignment.words)
    return is_inside and len({old.utterance.speaker for old in added}) == 1


def standing_for(line: Aligned, added: Sequence[Aligned]) -> Aligned:
    """A new line of the transcript, with what the user had typed there as its edit."""
    words = [word for old in added for word in old.alignment.words]
    units = [unit for old in added for unit in old.alignment.units]
    speaker = added[0].utterance.speaker
    return replace(
        line,
        utterance=replace(line.utterance, speaker=speaker),
        alignment=replace(line.alignment, words=words, units=units),
        unedited=line.alignment,
        is_checked=all(old.is_checked for old in added),
        corpus_speaker=None if speaker == line.utterance.speaker else line.utterance.speaker,
    )


def _has_gained_words(old: Aligned) -> bool:
    return old.unedited is not None and len(old.alignment.words) > len(old.unedited.words)


def _beyond(owner: Aligned, spans: Sequence[Span], line: Aligned) -> list[Span]:
    """Those that lie outside their owner, and reach into the line."""
    own = owner.extent
    other = line.extent
    outside = [span for span in spans if not own.start <= span.middle <= own.end]
    return [span for span in outside if other.start < span.end and span.start < other.end]


def _without(old: Aligned, words: Sequence[Span], units: Sequence[Span]) -> Aligned:
    kept_words = [word for word in old.alignment.words if word not in words]
    kept_units = [unit for unit in old.alignment.units if unit not in units]
    return replace(old, alignment=replace(old.alignment, words=kept_words, units=kept_units))


def with_part_for(edited: Aligned, new: Sequence[Aligned]) -> Sequence[Aligned]:
    """A new model or new line breaks may divide a recording elsewhere. Then the edited words become a part again."""
    extent = edited.extent
    nearby = [one for one in new if _is_part_near(one, extent)]
    words = [word for one in nearby for word in one.alignment.words]
    run = _nearest_run(edited, words)
    if run is None:
        return new
    further = [one for one in new if not _is_part_near(one, extent)]
    remains, owner = _without_run(nearby, run)
    utterance = part_of(owner.utterance, edited.utterance.id, owner.utterance.speaker, extent, words[run])
    sound = replace(owner.sound, seconds=edited.sound.seconds)
    return [*further, *remains, replace(owner, utterance=utterance, sound=sound)]


def _is_part_near(one: Aligned, extent: Interval) -> bool:
    start = one.utterance.start - _NEARBY_SECONDS
    end = one.utterance.start + one.sound.seconds + _NEARBY_SECONDS
    return one.whole is not None and start < extent.end and extent.start < end


def _without_run(parts: Sequence[Aligned], run: slice) -> tuple[list[Aligned], Aligned]:
    """What remains of the parts when that run of all their words is taken out, and the first part that loses some."""
    words = [word for part in parts for word in part.alignment.words]
    remains = []
    losers = []
    first = 0
    for part in parts:
        stop = first + len(part.alignment.words)
        if stop <= run.start or run.stop <= first:
            remains.append(part)
        else:
            losers.append(part)
            rests = words[first : run.start], words[run.stop : stop]
            remains += [_with_words(part, rest) for rest in rests if rest]
        first = stop
    return remains, losers[0]


def _nearest_run(edited: Aligned, words: Sequence[Span]) -> slice | None:
    """Where the words have its labels, from before or after the edit."""
    labels = [word.label for word in words]
    runs = []
    for version in filter(None, (edited.alignment, edited.unedited)):
        wanted = labels_of(version)
        firsts = [first for first in range(len(labels)) if wanted and labels[first : first + len(wanted)] == wanted]
        runs += [slice(first, first + len(wanted)) for first in firsts]
    return min(runs, key=lambda run: abs(words[run.start].start - edited.utterance.start), default=None)


def _with_words(part: Aligned, words: list[Span]) -> Aligned:
    """What is left of a part, as long as those of its words."""
    assert part.whole
    extent = Interval(words[0].start, words[-1].end)
    name = inner_id(part.whole.id, part.utterance.speaker, extent.start)
    units = [unit for unit in part.alignment.units if extent.start <= unit.middle <= extent.end]
    return replace(
        part,
        utterance=part_of(part.utterance, name, part.utterance.speaker, extent, words),
        sound=replace(part.sound, seconds=extent.end - extent.start),
        alignment=replace(part.alignment, words=words, units=units),
        unexplained=(),
    )
