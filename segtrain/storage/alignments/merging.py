"""Joins one recording's new utterances with those that an alignment folder has for it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from segtrain.base.records import Interval, Span
from segtrain.storage.alignments.records import Aligned, part_of
from segtrain.storage.formats.lines import comparable_id
from segtrain.storage.tracks import inner_id

_NEARBY_SECONDS = 2


class Merged(NamedTuple):
    utterances: list[Aligned]
    """In the order of time."""
    outranked: list[str]
    """The ids of the new ones that gave way to an edit."""


def merge(new: Sequence[Aligned], earlier: Sequence[Aligned], replaced_sources: Collection[str]) -> Merged:
    """An edited utterance always stays. So does any other that no new one replaces, unless its source is done anew."""
    for edited in (old for old in earlier if old.unedited):
        new = _with_part_for(edited, new)
    speakers = {one.utterance.speaker for one in new}
    with_edits, staying = _carry_edits_over(new, earlier)

    # The edits that found no place have another transcript or extent in the source now, and keep theirs.
    taken = []
    outranked = []
    for one in with_edits:
        if any(_is_rival(one, edited, speakers) for edited in staying):
            outranked.append(one)
        else:
            taken.append(one)

    taken_ids = set(map(_id_of, taken))
    for old in earlier:
        if old.unedited or _id_of(old) in taken_ids:
            continue
        is_wanted = old.source not in replaced_sources or any(_overlap(old, one) for one in outranked)
        if is_wanted and not any(_is_rival(one, old, speakers) for one in taken):
            staying.append(old)

    utterances = taken + [_on_audio_of(new[0], old) for old in staying]
    utterances.sort(key=lambda aligned: aligned.utterance.start)
    return Merged(utterances, [one.utterance.id for one in outranked])


def _with_part_for(edited: Aligned, new: Sequence[Aligned]) -> Sequence[Aligned]:
    """A new model or new line breaks may divide a recording elsewhere. Then the edited words become a part again."""
    if any(_is_same_utterance(one, edited) for one in new):
        return new
    extent = Interval(edited.utterance.start, edited.utterance.start + edited.sound.seconds)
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
        wanted = [word.label for word in version.words]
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


def _carry_edits_over(new: Sequence[Aligned], earlier: Sequence[Aligned]) -> tuple[list[Aligned], list[Aligned]]:
    """The new utterances with the user's times where there are any, and the edited ones that match none of them."""
    with_edits = list(new)
    unmatched = []
    for edited in (old for old in earlier if old.unedited):
        for position, one in enumerate(with_edits):
            if _is_same_utterance(one, edited):
                with_edits[position] = replace(one, alignment=edited.alignment, unedited=edited.unedited)
                break
        else:
            unmatched.append(edited)
    return with_edits, unmatched


def _id_of(aligned: Aligned) -> str:
    return comparable_id(aligned.utterance.id)


def _is_same_utterance(new: Aligned, edited: Aligned) -> bool:
    """Also under another id, as when its tier was renamed or its line has moved a little.

    Its words may be those from before or after the edit.
    """
    is_in_its_place = _overlap(new, edited) if new.whole else new.utterance.start == edited.utterance.start
    if new.unedited or (_id_of(new) != _id_of(edited) and not is_in_its_place):
        return False
    versions = filter(None, (edited.alignment, edited.unedited))
    return any(new.utterance.tokens == [word.label for word in version.words] for version in versions)


def _is_rival(new: Aligned, old: Aligned, new_speakers: Collection[str]) -> bool:
    """Whether both claim the same speech. A speaker whom the source no longer has may go by another name there."""
    if new.unedited:
        return False
    if new.whole and not old.whole and _id_of(old) == comparable_id(new.whole.id):
        return True
    may_be_one_speaker = new.utterance.speaker == old.utterance.speaker or old.utterance.speaker not in new_speakers
    return _id_of(new) == _id_of(old) or (may_be_one_speaker and _overlap(new, old))


def _overlap(first: Aligned, second: Aligned) -> bool:
    """Whether they share most of the shorter one's time."""
    start = max(first.utterance.start, second.utterance.start)
    end = min(first.utterance.start + first.sound.seconds, second.utterance.start + second.sound.seconds)
    return end - start > min(first.sound.seconds, second.sound.seconds) / 2


def _on_audio_of(new: Aligned, old: Aligned) -> Aligned:
    """The file may have moved since."""
    utterance = replace(
        old.utterance,
        recording=new.utterance.recording,
        audio=new.utterance.audio,
        annotation=new.utterance.annotation,
    )
    return replace(old, utterance=utterance, sound=replace(new.sound, seconds=old.sound.seconds))
