"""How mismatches are grouped into places, and what the editor's server does to settle one."""

import numpy as np
import pytest

from segtrain.alignments.reader import StoredAlignment
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.records import UNSAID, UNWRITTEN, Line, Mismatch, Span
from segtrain.review.editor.kept_words import kept_words, settled_place
from segtrain.review.mismatch_places import places_of
from tests.helpers import FIRST, IN_TURN, edges, text_of
from tests.mismatching import Talk, by_the_truth
from tests.reviewing import Client, with_join_at


def lines_of(talk):
    return list(StoredAlignment(talk.out).utterances())


def settle(client, item, number, text=None):
    """Accepts that mismatch with a new text, or dismisses it with the same."""
    timed = client.retype(item, text or item["text"], mismatch=item["mismatches"][number])
    response = client.save(item, **timed)
    assert response.status_code == 200, (timed, response.json)
    return response.json


def test_a_run_is_one_place_across_punctuation_and_takes_the_speech_in_its_gap():
    times = {"a": (0, 1), "x": (1, 1.001), "—": (1.001, 1.002), "y": (1.002, 1.003), "b": (3, 4), "z": (4, 4.001)}
    words = [Span(label, *extent) for label, extent in (times | {"c": (4.001, 5)}).items()]
    unsaid = [Mismatch(UNSAID, words[number].start, words[number].end, number) for number in (1, 3, 5)]
    speech = [Mismatch(UNWRITTEN, *extent) for extent in ((1.1, 1.5), (2, 2.9), (5.1, 5.5))]
    assert places_of(Alignment({WORDS: words}, 0, mismatches=(*unsaid, *speech))) == [
        ("wrong", 1.1, 2.9, 1, 4),
        ("unsaid", 4, 4.001, 5, 6),
        ("unwritten", 5.1, 5.5, 7, 7),
    ]


@pytest.mark.parametrize("extra", [1, 2])
def test_of_a_repeated_word_the_said_one_stays_and_the_typed_one_goes_where_the_speech_is(extra):
    words = [Span(label, number, number + 1) for number, label in enumerate(["see", "the", "the", "bay"])]
    start, end = words[extra].start, words[extra].end
    twice = Alignment({WORDS: words}, 0, mismatches=(Mismatch(UNSAID, start, end, extra),))
    assert kept_words(twice, ["see", "the", "bay"], None) == {0: 0, 3 - extra: 1, 3: 2}

    once = Alignment({WORDS: twice.said_words}, 0, mismatches=(Mismatch(UNWRITTEN, start, end),))
    assert extra not in kept_words(once, twice.labels, settled_place(once, twice.labels, None)).values()


def test_a_place_that_the_text_does_not_fit_settles_nothing():
    record = by_the_truth([Line(("a", "x", "b"))], [Span("a", 1, 2), Span("b", 2, 3)])
    (place,) = places_of(record)
    assert settled_place(record, ["a", "y", "b"], place) == place
    assert settled_place(record, ["a", "x", "c"], place) is None
    assert settled_place(record, ["a", "x", "b"], place._replace(first=7, stop=9)) is None


@pytest.fixture
def talk(tmp_path):
    talk = Talk(tmp_path, [FIRST])
    talk.align("The ferry zebra leaves the harbour dawn. Quartz")
    return talk


def test_a_dismissal_changes_the_version_so_another_tab_cannot_undo_it_unseen(talk):
    client = Client(talk.out)
    item = client.open("talk")
    dismissed = client.save(item, dismissals=[item["mismatches"][1]]).json
    assert (dismissed["edited"], dismissed["mismatchCount"]) == (True, 2)
    assert client.save(item, words=with_join_at(item["words"], 0, item["words"][0]["end"] + 0.01)).status_code == 409
    assert client.save(dismissed, **dismissed["model"]).json == item


def test_a_word_is_timed_between_edges_that_the_user_has_moved_and_other_unsaid_words_stay(talk):
    client = Client(talk.out)
    item = client.open("talk")
    time = round(item["words"][1]["end"] - 0.02, 3)
    words = with_join_at(with_join_at(item["words"], 1, time), 2, round(time + 0.001, 3))
    item = settle(client, client.save(item, words=words).json, 0)
    (line,) = lines_of(talk)
    assert (line.unsaid, bool(line.units_by_word()[2])) == ({7}, True)
    assert line.words[2].end - line.words[2].start >= 0.05


@pytest.mark.parametrize(("typed", "has_audio"), [("[laughs]", True), ("shortly after", False)])
def test_what_cannot_be_aligned_takes_the_speech_that_it_was_typed_for(typed, has_audio, talk):
    if not has_audio:
        (talk.corpus / "talk.wav").unlink()
    client = Client(talk.out)
    item = client.open("talk")
    settle(client, item, 1, item["text"].replace("dawn.", f"{typed} dawn."))
    (line,) = lines_of(talk)
    assert (line.words[6].start, line.words[-3].end) == (talk.truth[5].start, talk.truth[6].end)
    assert (line.unwritten, line.unsaid_words[0].label) == ([], "zebra")


def test_lines_that_are_never_said_give_way_and_come_back(tmp_path):
    talk = Talk(tmp_path, IN_TURN[:2])
    talk.align(f"ANA: {text_of()}\nANA: Quartz jukebox\nANA: Xylophone\nANA: {text_of(IN_TURN[1])}")
    unedited, before = talk.grid.read_bytes(), lines_of(talk)
    client = Client(talk.out)
    item = client.open(before[0].id)
    assert item["room"]["end"] == round(before[3].words[0].start - 0.003, 3)
    *words, last = item["words"]
    for end in (round(last["end"] + 0.002, 3), item["room"]["end"]):
        client.save(client.open(item["id"]), words=[*words, last | {"end": end}])
        lines = lines_of(talk)
        assert [line.labels for line in lines] == [line.labels for line in before]
        assert [line.is_all_unsaid for line in lines] == [False, True, True, False]
        assert edges(lines[1].words + lines[2].words)[:, 0] == pytest.approx(end + np.arange(3) / 1000)
        assert client.open(lines[2].id) == Client(talk.out).open(lines[2].id)
    client.save(client.open(item["id"]), **item["model"])
    assert talk.grid.read_bytes() == unedited


def test_a_line_that_is_said_after_all_is_timed_in_the_pause_around_it(tmp_path):
    talk = Talk(tmp_path, IN_TURN[:3])
    truth = talk.truth[8:16]
    del talk.truth[8:16]
    talk.align(
        "\n".join(f"ANA: {text_of(name)}" for name in IN_TURN[:3]).replace("shed.", "shed.\nANA: Quartz jukebox")
    )
    client = Client(talk.out)
    settle(client, client.open(lines_of(talk)[1].id), 0)
    line = lines_of(talk)[1]
    assert line.status == "ok"
    assert edges(line.words) == pytest.approx(edges(truth), abs=0.08)

    crowded = client.open(lines_of(talk)[2].id)
    too_long = client.retype(crowded, "Quartz jukebox " * 5, mismatch=crowded["mismatches"][0])
    assert "no room" in too_long["error"]
