"""Joins one recording's new utterances with those that an alignment folder has for it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from segtrain.alignments import line_edits
from segtrain.alignments.line_edits import labels_of, overlap
from segtrain.alignments.records import Aligned
from segtrain.base.ids import comparable_id


class Merged(NamedTuple):
    utterances: list[Aligned]
    """In the order of time."""
    outranked: list[str]
    """The ids of the new ones that gave way to an edit."""


def merge(new: Sequence[Aligned], earlier: Sequence[Aligned], replaced_sources: Collection[str]) -> Merged:
    """An edited utterance always stays. So does any other that no new one replaces, unless its source is done anew."""
    new = line_edits.off_the_edits(new, earlier)
    new, earlier = line_edits.hand_over_typed_words(new, earlier)
    typed_otherwise = [one for one in new if one.unedited and labels_of(one.alignment) != labels_of(one.unedited)]
    for edited in (old for old in earlier if old.unedited and not old.is_added):
        if not any(_is_same_utterance(one, edited) for one in new):
            new = line_edits.with_part_for(edited, new)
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
    wholes = {comparable_id(one.whole.id) for one in taken if one.whole}
    for old in earlier:
        if old.unedited or _id_of(old) in taken_ids:
            continue
        is_done_anew = old.source in replaced_sources or (old.whole and comparable_id(old.whole.id) in wholes)
        is_wanted = not is_done_anew or any(overlap(old, one) for one in outranked)
        if is_wanted and not any(_is_rival(one, old, speakers) for one in taken):
            staying.append(old)

    utterances = taken + [_on_audio_of(new[0], old) for old in staying]
    utterances.sort(key=lambda aligned: aligned.utterance.start)
    return Merged(utterances, [one.utterance.id for one in (*outranked, *typed_otherwise)])


def with_borrowed(own: Sequence[Aligned], borrowed: Sequence[Aligned], source: str) -> list[Aligned]:
    """Another folder's edited utterances take the place of a folder's own, unless those are edited too.

    Its other ones only stand in where the folder has none, as earlier times of the `source` that is aligned now.
    """

    def has_rival(one: Aligned, others: Sequence[Aligned]) -> bool:
        return any(one.unedited_speaker == other.unedited_speaker and overlap(one, other) for other in others)

    own = own or [replace(one, source=source) for one in borrowed if not one.unedited]
    edited = [old for old in own if old.unedited]
    taken = [one for one in borrowed if one.unedited and not has_rival(one, edited)]
    return [old for old in own if not has_rival(old, taken)] + taken


def _carry_edits_over(new: Sequence[Aligned], earlier: Sequence[Aligned]) -> tuple[list[Aligned], list[Aligned]]:
    """The new utterances with the user's times where there are any, and the edited ones that match none of them."""
    with_edits = list(new)
    unmatched = []
    for edited in (old for old in earlier if old.unedited):
        for position, one in enumerate(with_edits):
            if _is_same_utterance(one, edited):
                with_edits[position] = _with_edit(one, edited)
                break
        else:
            unmatched.append(edited)
    return with_edits, unmatched


def _with_edit(new: Aligned, edited: Aligned) -> Aligned:
    """A dataset that was cut at the edited times already has the added lines and the new speakers, under their ids."""
    if edited.is_added:
        return _on_audio_of(new, edited) if _id_of(new) == _id_of(edited) else line_edits.standing_for(new, [edited])
    kept = replace(new, alignment=edited.alignment, unedited=edited.unedited)
    kept = replace(kept, is_checked=edited.is_checked, held=edited.held)
    if edited.corpus_speaker is None:
        return kept
    speaker = edited.utterance.speaker
    named = edited.corpus_speaker if new.utterance.speaker == speaker else new.utterance.speaker
    return replace(kept, utterance=replace(new.utterance, speaker=speaker), corpus_speaker=named)


def _id_of(aligned: Aligned) -> str:
    return comparable_id(aligned.utterance.id)


def _is_same_utterance(new: Aligned, edited: Aligned) -> bool:
    """Also under another id, as when its tier was renamed or its line has moved a little.

    Its words may be those from before or after the edit.
    """
    is_in_its_place = overlap(new, edited) if new.whole else new.utterance.start == edited.utterance.start
    if new.unedited or (_id_of(new) != _id_of(edited) and not is_in_its_place):
        return False
    versions = filter(None, (edited.alignment, edited.unedited))
    return any(new.utterance.tokens == labels_of(version) for version in versions)


def _is_rival(new: Aligned, old: Aligned, new_speakers: Collection[str]) -> bool:
    """Whether both claim the same speech. A speaker whom the source no longer has may go by another name there."""
    if new.unedited:
        return False
    if new.whole and not old.whole and _id_of(old) == comparable_id(new.whole.id):
        return True
    names = old.utterance.speaker, old.unedited_speaker
    may_be_one_speaker = new.utterance.speaker in names or old.unedited_speaker not in new_speakers
    return _id_of(new) == _id_of(old) or (may_be_one_speaker and overlap(new, old))


def _on_audio_of(new: Aligned, old: Aligned) -> Aligned:
    """The file may have moved since."""
    utterance = replace(
        old.utterance,
        recording=new.utterance.recording,
        audio=new.utterance.audio,
        annotation=new.utterance.annotation,
    )
    return replace(old, utterance=utterance, sound=replace(new.sound, seconds=old.sound.seconds))
