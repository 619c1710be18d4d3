"""Joins one recording's new utterances with those that an alignment folder has for it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from segtrain.alignments.edits import moved_lines
from segtrain.alignments.matching import id_of, is_same_utterance, overlap, with_earlier_ids
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.ids import comparable_id


class Merged(NamedTuple):
    utterances: list[Alignment]
    """In the order of time."""
    outranked: list[str]
    """The ids of the new ones that gave way to an edit."""


def merge(new: Sequence[Alignment], earlier: Sequence[Alignment], replaced_sources: Collection[str]) -> Merged:
    """An edited utterance always stays. So does any other that no new one replaces, unless its source is done anew."""
    new = with_earlier_ids(new, earlier)
    new = moved_lines.off_the_edits(new, earlier)
    new, earlier = moved_lines.hand_over_typed_words(new, earlier)
    typed_otherwise = [one for one in new if one.unedited and one.labels != one.unedited.labels]
    for edited in (old for old in earlier if old.unedited and not old.is_added):
        if _position_of(edited, new) is None:
            new = moved_lines.with_line_for(edited, new)
    speakers = {one.speaker for one in new}
    with_edits, staying = _carry_edits_over(new, earlier)

    # The edits that found no place have another transcript or extent in the source now, and keep theirs.
    taken = []
    outranked = []
    for one in with_edits:
        if any(_is_rival(one, edited, speakers) for edited in staying):
            outranked.append(one)
        else:
            taken.append(one)

    taken_ids = set(map(id_of, taken))
    parents = {comparable_id(one.parent.id) for one in taken if one.parent}
    for old in earlier:
        if old.unedited or id_of(old) in taken_ids:
            continue
        is_done_anew = old.source in replaced_sources or (old.parent and comparable_id(old.parent.id) in parents)
        is_wanted = not is_done_anew or any(overlap(old, one) for one in outranked)
        if is_wanted and not any(_is_rival(one, old, speakers) for one in taken):
            staying.append(old)

    utterances = taken + [_beside(new[0], old) for old in staying]
    utterances.sort(key=lambda one: one.start)
    return Merged(utterances, [one.id for one in (*outranked, *typed_otherwise)])


def with_borrowed(own: Sequence[Alignment], borrowed: Sequence[Alignment], source: str) -> list[Alignment]:
    """Another folder's edited utterances take the place of a folder's own, unless those are edited too.

    Its other ones only stand in where the folder has none, as earlier times of the `source` that is aligned now.
    """

    def has_rival(one: Alignment, others: Sequence[Alignment]) -> bool:
        return any(one.unedited_speaker == other.unedited_speaker and overlap(one, other) for other in others)

    own = own or [replace(one, source=source) for one in borrowed if not one.unedited]
    edited = [old for old in own if old.unedited]
    taken = [one for one in borrowed if one.unedited and not has_rival(one, edited)]
    return [old for old in own if not has_rival(old, taken)] + taken


def _position_of(edited: Alignment, new: Sequence[Alignment]) -> int | None:
    """Among the new utterances that have no edit yet."""
    return next((place for place, one in enumerate(new) if not one.unedited and is_same_utterance(one, edited)), None)


def _carry_edits_over(
    new: Sequence[Alignment], earlier: Sequence[Alignment]
) -> tuple[list[Alignment], list[Alignment]]:
    """The new utterances with the user's times where there are any, and the edited ones that match none of them."""
    with_edits = list(new)
    unmatched = []
    for edited in (old for old in earlier if old.unedited):
        position = _position_of(edited, with_edits)
        if position is None:
            unmatched.append(edited)
        else:
            with_edits[position] = _with_edit(with_edits[position], edited)
    return with_edits, unmatched


def _with_edit(new: Alignment, edited: Alignment) -> Alignment:
    """A dataset that was cut at the edited times already has the added lines and the new speakers, under their ids."""
    if edited.is_added:
        return _beside(new, edited) if id_of(new) == id_of(edited) else moved_lines.standing_for(new, [edited])
    kept = replace(new.with_times_of(edited), unedited=edited.unedited, is_checked=edited.is_checked, held=edited.held)
    if edited.corpus_speaker is None:
        return kept
    named = edited.corpus_speaker if new.speaker == edited.speaker else new.speaker
    return replace(kept, speaker=edited.speaker, corpus_speaker=named)


def _is_rival(new: Alignment, old: Alignment, new_speakers: Collection[str]) -> bool:
    """Whether both claim the same speech. A speaker whom the source no longer has may go by another name there."""
    if new.unedited:
        return False
    if new.parent and not old.parent and id_of(old) == comparable_id(new.parent.id):
        return True
    may_be_one_speaker = new.speaker in (old.speaker, old.unedited_speaker) or old.unedited_speaker not in new_speakers
    return id_of(new) == id_of(old) or (may_be_one_speaker and overlap(new, old))


def _beside(new: Alignment, old: Alignment) -> Alignment:
    """An old utterance, fit to stand in a new one's TextGrid. The files may have moved since."""
    old = replace(old, tiers={WORDS: old.words, new.unit_tier: old.units}, recording=new.recording)
    return replace(old, audio=new.audio, audio_checksum=new.audio_checksum, annotation=new.annotation)
