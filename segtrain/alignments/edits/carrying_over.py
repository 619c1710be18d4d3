"""Joins a recording's new utterances with those that the folder has, so that every edit finds its place again."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from segtrain.alignments import matching
from segtrain.alignments.edits.mismatches import with_words
from segtrain.alignments.matching import Index, id_of, is_same_utterance, overlap
from segtrain.base.alignment import WORDS, Alignment, distance
from segtrain.base.ids import comparable_id, inner_id
from segtrain.base.records import Span
from segtrain.base.untranscribed import still_untranscribed

_NEARBY_SECONDS = 2


def merge(
    new: Sequence[Alignment], earlier: Sequence[Alignment], replaced_sources: Collection[str]
) -> tuple[list[Alignment], list[str]]:
    """Returns the joined utterances in the order of time, and the ids of edited ones that the source contradicts.

    An edited utterance always stays. So does any other that no new one replaces, unless its source is done anew.
    """
    new = matching.with_earlier_ids(new, earlier)
    new = _off_the_edits(new, earlier)
    new, earlier = _hand_over_typed_words(new, earlier)
    speakers = {one.speaker for one in new}
    with_edits, unmatched = _carry_edits_over(new, [old for old in earlier if old.unedited])
    for edited in (old for old in unmatched if not old.is_added):
        with_edits = _with_line_for(edited, with_edits)
    with_edits, staying = _carry_edits_over(with_edits, unmatched)

    # The edits that found no place have another transcript or extent in the source now, and keep theirs.
    taken = []
    outranked = []
    contradicted = [one.id for one in new if one.unedited and one.labels != one.unedited.labels]
    for one in with_edits:
        if rivals := [edited.id for edited in staying if _is_rival(one, edited, speakers)]:
            outranked.append(one)
            contradicted += rivals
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

    utterances = _with_distinct_ids(taken + [_beside(new[0], old) for old in staying])
    return utterances, list(dict.fromkeys(contradicted))


def _with_distinct_ids(utterances: list[Alignment]) -> list[Alignment]:
    """Of two lines with one id, an edited one keeps it, and otherwise the first. Returns them in the order of time."""
    taken: set[str] = set()
    for place, one in sorted(enumerate(utterances), key=lambda pair: not pair[1].unedited):
        utterances[place] = replace(one, id=matching.free_id(one.id, taken))
        taken.add(utterances[place].id)
    return sorted(utterances, key=lambda one: one.start)


def with_borrowed(own: Sequence[Alignment], borrowed: Sequence[Alignment], source: str) -> list[Alignment]:
    """Another folder's edited utterances take the place of a folder's own, unless those are edited too.

    Its other ones only stand in where the folder has none, as earlier times of the `source` that is aligned now.
    """
    own = own or [replace(one, source=source) for one in borrowed if not one.unedited]
    index = Index(own)
    replaced: set[str] = set()
    taken = []
    for one in (one for one in borrowed if one.unedited):
        of_speaker = [own[place] for place in index.near(one) if own[place].unedited_speaker == one.unedited_speaker]
        rivals = [old for old in of_speaker if overlap(one, old)]
        if not any(old.unedited for old in rivals):
            replaced.update(map(id_of, rivals))
            # The user's columns in this folder's table follow the id that the line has here.
            selves = [old for old in rivals if old.parent and not one.is_added and is_same_utterance(old, one)]
            taken.append(replace(one, id=selves[0].id) if selves and one.parent else one)
    return [old for old in own if id_of(old) not in replaced] + taken


def _carry_edits_over(new: Sequence[Alignment], edits: list[Alignment]) -> tuple[list[Alignment], list[Alignment]]:
    """The new utterances with the user's times where there are any, and the edited ones that match none of them."""
    with_edits = list(new)
    unmatched = []
    index = Index(new)
    for edited in edits:
        for place in index.near(edited):
            if not with_edits[place].unedited and is_same_utterance(new[place], edited):
                with_edits[place] = _with_edit(new[place], edited)
                break
        else:
            unmatched.append(edited)
    return with_edits, unmatched


def _with_edit(new: Alignment, edited: Alignment) -> Alignment:
    """A dataset that was cut at the edited times already has the added lines and the new speakers, under their ids."""
    if edited.is_added:
        return _beside(new, edited) if id_of(new) == id_of(edited) else _standing_for(new, [edited])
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
    return (id_of(new) == id_of(old) and not new.parent) or (may_be_one_speaker and overlap(new, old))


def _beside(new: Alignment, old: Alignment) -> Alignment:
    """An old utterance, fit to stand in a new one's TextGrid. The files may have moved since."""
    old = replace(old, tiers={WORDS: old.words, new.unit_tier: old.units}, recording=new.recording)
    return replace(old, audio=new.audio, audio_checksum=new.audio_checksum, annotation=new.annotation)


def _off_the_edits(new: Sequence[Alignment], earlier: Sequence[Alignment]) -> list[Alignment]:
    """Puts a line back to its earlier times if the model's new ones contradict the user.

    They do if the user has placed that line elsewhere, or other words there. Lines in its way go back too.
    """
    selves = {old.id: old.without_edits() for old in earlier if old.parent and not old.is_added}
    lines = list(new)
    movable = {place for place, line in enumerate(new) if line.id in selves and line.labels == selves[line.id].labels}
    index = Index(new)
    settled = [old for old in earlier if old.unedited and old.words]
    for fixed in settled:  # It grows.
        for place in (place for place in index.near(fixed) if new[place].parent and place in movable):
            line, old = lines[place], selves[lines[place].id]
            has_left_its_edit = line.id == fixed.id and not overlap(line, fixed)
            is_on_other_words = overlap(line, fixed) and not overlap(old, fixed) and line.labels != fixed.labels
            if line is new[place] and (has_left_its_edit or is_on_other_words):
                timed = line.with_times_of(old)
                lines[place] = replace(timed, start=old.start, end=old.end, unexplained=old.unexplained)
                settled.append(lines[place])

    # Where such a line belongs, the model has found speech without text.
    put_back = [line for line, found in zip(lines, new) if line is not found]
    taken = sorted(extent for line in put_back for extent in (line.extent, *line.unexplained))
    return [
        replace(line, unexplained=tuple(still_untranscribed(line.unexplained, [], taken))) if line is found else line
        for line, found in zip(lines, new)
    ]


def _hand_over_typed_words(
    new: Sequence[Alignment], earlier: Sequence[Alignment]
) -> tuple[list[Alignment], list[Alignment]]:
    """Gives the words that were typed into an untranscribed stretch to the line that the transcript now has there.

    Until then they were lines of their own, if typed in the editor, or a neighbour's words, if typed in Praat.
    Returns the new lines, each with such words as its edit, and the earlier lines without them.
    """
    lines = list(new)
    remaining = list(earlier)
    givers = [place for place, old in enumerate(earlier) if _has_gained_words(old)]
    index = Index(earlier)
    for position, line in enumerate(new if givers else []):
        nearby = (earlier[place] for place in index.near(line))
        if not line.parent or any(overlap(line, old) for old in nearby if not old.is_added):
            continue
        typed = {place: remaining[place] for place in givers if _has_gained_words(remaining[place])}
        if gifts := _typed_for(line, typed):
            lines[position] = _standing_for(line, list(gifts.values()))
            for place, gift in gifts.items():
                words = [word for word in typed[place].words if word not in gift.words]
                units = [unit for unit in typed[place].units if unit not in gift.units]
                remaining[place] = typed[place].with_spans(words, units)
    return lines, [old for old in remaining if old.words or not old.is_added]


def _typed_for(line: Alignment, givers: dict[int, Alignment]) -> dict[int, Alignment]:
    """What each of the givers has for that line. Added lines go only if they are one speaker's, and all of it fits."""
    if added := {place: old for place, old in givers.items() if old.is_added and overlap(line, old)}:
        is_inside = all(_reaches_into(line, word) for old in added.values() for word in old.words)
        return added if is_inside and len({old.speaker for old in added.values()}) == 1 else {}
    gifts = {}
    for place, old in givers.items():
        if old.speaker == line.speaker and not old.is_added:
            words, units = (
                [span for span in spans if distance(old, span.middle) > 0 and _reaches_into(line, span)]
                for spans in (old.words, old.units)
            )
            gifts[place] = replace(old.with_spans(words, units), is_checked=False)
    return gifts if any(gift.words for gift in gifts.values()) else {}


def _standing_for(line: Alignment, typed: Sequence[Alignment]) -> Alignment:
    """A new line of the transcript, with what the user had typed there as its edit."""
    words = [word for one in typed for word in one.words]
    units = [unit for one in typed for unit in one.units]
    edited = line.with_spans(words, units).said_by(typed[0].speaker)
    return replace(edited, unedited=line, is_checked=all(one.is_checked for one in typed))


def _has_gained_words(old: Alignment) -> bool:
    return old.unedited is not None and len(old.words) > len(old.unedited.words)


def _reaches_into(line: Alignment, span: Span | Alignment) -> bool:
    return line.start < span.end and span.start < line.end


def _with_line_for(edited: Alignment, new: list[Alignment]) -> list[Alignment]:
    """Makes a line of an edited line's words again, if a new model or new line breaks divide them otherwise."""
    around = replace(edited, start=edited.start - _NEARBY_SECONDS, end=edited.end + _NEARBY_SECONDS)
    nearby = [one for one in new if one.parent and not one.unedited and _reaches_into(around, one)]
    nearby.sort(key=lambda line: line.start)
    words = [word for line in nearby for word in line.words]
    run = matching.nearest_run(edited, words)
    if run is None:
        return new
    losers = []
    rests = []
    first = 0
    for line in nearby:
        stop = first + len(line.words)
        if first < run.stop and run.start < stop:
            losers.append(line)
            rests += [_rest_of(line, rest) for rest in (words[first : run.start], words[run.stop : stop]) if rest]
        first = stop
    made = with_words(replace(losers[0], id=edited.id, start=edited.start, end=edited.end), words[run], [])
    return [*(one for one in new if one not in losers), *rests, made]


def _rest_of(line: Alignment, words: list[Span]) -> Alignment:
    """A line of just those words."""
    assert line.parent
    start, end = words[0].start, words[-1].end
    rest = replace(line, id=inner_id(line.parent.id, line.speaker, start), start=start, end=end, unexplained=())
    return with_words(rest, words, [unit for unit in line.units if start <= unit.middle <= end])
