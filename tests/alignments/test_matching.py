"""Which lines of two alignments are the same, and that they keep their ids."""

import doctest
from dataclasses import replace

import pytest

from segtrain.alignments.edits import carrying_over
from segtrain.alignments.edits.carrying_over import merge, with_borrowed
from segtrain.alignments.matching import overlap, with_earlier_ids
from segtrain.base import alignment
from segtrain.base.alignment import Alignment, Parent
from segtrain.base.ids import inner_id
from segtrain.base.records import Span


def line(text, start, speaker="Ana"):
    words = [Span(label, start + place, start + place + 1) for place, label in enumerate(text.split())]
    place = {"speaker": speaker, "start": start, "end": words[-1].end, "parent": Parent("talk", 0, 100)}
    return Alignment({"words": words, "letters": []}, 0.9, id=inner_id("talk", speaker, start), **place)


def ids(lines):
    return [one.id for one in lines]


def checked(one):
    return replace(one, is_checked=True, unedited=one)


def moved(one, start):
    """The line as an earlier realignment has left it, with the id of its first start."""
    return replace(line(" ".join(one.labels), start, one.speaker), id=one.id)


EARLIER = [line("good morning", 0), line("yes", 10), line("we left early", 20), line("yes", 30)]


def test_the_records_example_runs():
    assert doctest.testmod(alignment) == (0, 3)


@pytest.mark.parametrize("shift", [0.04, 5, 10])
def test_lines_keep_their_ids_however_far_the_model_moves_them(shift):
    new = [line(" ".join(old.labels), old.start + shift) for old in EARLIER]
    assert ids(with_earlier_ids(new, EARLIER)) == ids(EARLIER)


def test_a_line_keeps_its_id_when_its_text_is_corrected_and_a_new_line_gets_its_own():
    new = [line("good morning", 0.1), line("yes", 5), line("yes", 10.1), line("we left late", 20.1)]
    assert ids(with_earlier_ids(new, EARLIER)) == [EARLIER[0].id, new[1].id, EARLIER[1].id, EARLIER[2].id]


def test_a_line_keeps_its_id_when_its_speaker_is_corrected_unless_its_words_are_too():
    new = [line("good morning", 0.1, "Anna"), line("no", 10.1, "Anna")]
    assert ids(with_earlier_ids(new, EARLIER)) == [EARLIER[0].id, new[1].id]


def test_a_warning_names_the_edited_line_that_stays():
    edited = replace(EARLIER[2], is_checked=True, unedited=EARLIER[2])
    assert merge([line("we left late", 20.1)], [edited], {""}) == ([edited], [edited.id])


def test_a_new_line_that_starts_where_another_did_gets_another_id():
    new = [line("hello", 0), line("good morning", 2), *EARLIER[1:]]
    found = ids(with_earlier_ids(new, EARLIER))
    assert found[1:] == ids(EARLIER)
    assert found[0] not in found[1:]


def test_a_checked_line_stays_where_it_is_and_is_not_doubled_when_the_model_puts_it_elsewhere():
    earlier = [*EARLIER[:2], checked(EARLIER[2]), EARLIER[3]]
    new = [*EARLIER[:2], line("we left early", 12), EARLIER[3]]
    assert merge(new, earlier, {""}) == (earlier, [])


def test_the_rest_of_a_divided_line_does_not_get_the_id_of_a_line_that_once_started_there():
    earlier = [checked(line("good morning", 0)), moved(line("yes", 2), 10)]
    merged, _ = merge([line("good morning all", 0), line("yes", 10)], earlier, {""})
    assert [one.labels for one in merged] == [["good", "morning"], ["all"], ["yes"]]
    assert ids(merged) == [earlier[0].id, f"{earlier[1].id}_2", earlier[1].id]


@pytest.mark.parametrize("text", ["we left early", "we left early today", "something else"])
def test_a_new_line_where_an_edited_one_once_started_is_kept_under_another_id(text):
    edited = checked(moved(line("we left early", 0), 20))
    merged, _ = merge([line("hello", 0), line(text, 20)], [edited], {""})
    assert (merged[0].labels, merged[1]) == (["hello"], edited)
    assert len(set(ids(merged))) == len(merged)


@pytest.mark.parametrize("parent", [Parent("talk", 0, 100), None])
def test_an_edit_stays_with_its_speaker_when_two_say_the_same_at_once(parent):
    new = [replace(line("yes", 10, speaker), parent=parent) for speaker in ("Ana", "Bo")]
    earlier = [new[0], checked(new[1])]
    assert merge(new, earlier, {""}) == (earlier, [])


def test_each_checked_line_is_compared_only_with_the_lines_around_it(monkeypatch):
    new = [line(f"line {number}", 3 * number) for number in range(200)]
    edits = [replace(checked(one), unedited=one.with_spans(one.words[:1], [])) for one in new[:1]]
    edits += map(checked, new[1:])
    pairs = []
    monkeypatch.setattr(carrying_over, "overlap", lambda *pair: pairs.append(pair) or overlap(*pair))
    assert merge(new, with_borrowed(new, edits, ""), {""}) == (edits, [])
    assert len(pairs) < 30 * len(new)


def test_a_line_keeps_its_id_when_it_takes_another_folders_edit():
    borrowed = checked(line("yes", 10.04))
    merged, _ = merge(EARLIER, with_borrowed(EARLIER, [borrowed], ""), {""})
    assert (ids(merged), merged[1].words, merged[1].is_checked) == (ids(EARLIER), borrowed.words, True)


def test_a_typed_line_stands_for_one_new_line_and_does_not_empty_another_that_overlaps_it():
    typed = replace(line("we left early", 20), id="typed", added_at=19.0)
    typed = replace(typed, unedited=typed.with_spans([], []))
    new = [EARLIER[0], EARLIER[2], line("yes", 21, "Bo")]
    merged, outranked = merge(new, [EARLIER[0], typed], {""})
    assert ([one.labels for one in merged], outranked) == ([one.labels for one in new], [])
