"""Decisions on hits: saving them, and keeping them through other tabs, spreadsheets and new searches."""

import io
import json
import shutil

import numpy as np
import pytest
import soundfile

from segtrain.base.records import Hit
from segtrain.search.sources import Source, Turn
from tests.helpers import CORPUS, RATE, ROOT, contents, refusal, run, samples_of, write, write_wave
from tests.searching import HITS, ONE, OTHER, HitClient, decisions_in, table, write_search

HEADER = "query,recording,start,end,score,decision\n"


@pytest.fixture
def found(corpus, tmp_path):
    return write_search(tmp_path / "found", corpus)


def states(client, query="water"):
    return [hit["decision"] for hit in client.hits(query)]


def sound_of(client, hit):
    track = json.dumps({"recording": hit["recording"], "channel": hit["channel"]})
    answer = client.get("/sound", id=track, start=0, end=1)
    return answer.json["error"] if answer.is_json else soundfile.read(io.BytesIO(answer.data))[0]


def test_a_decision_leads_to_the_next_undecided_hit_and_at_last_to_those_passed_over(found):
    client = HitClient(found)
    client.decide("water", 2, "rejected")
    places = [client.decide(*place) for place in [("water", 1), ("water", 3), ("fresh water", 0), ("fresh water", 1)]]
    expected = [("water", 3), ("fresh water", 0), ("fresh water", 1), ("water", 0)]
    assert [(view["query"], view["rank"]) for view in places] == expected
    assert places[-1]["total"] == {"confirmed": 4, "rejected": 1, "undecided": 1}
    assert states(HitClient(found)) == ["", "confirmed", "rejected", "confirmed"]


def test_rejecting_the_rest_and_undoing_it_spare_other_decisions(found):
    client, other = HitClient(found), HitClient(found)
    other.decide("water", 2)
    step = client.decide("water", 1, "rejected", with_rest=True)["step"]
    assert states(client) == ["", "rejected", "confirmed", "rejected"]
    other.decide("water", 3)
    assert client.post("/undo", step=step)["changed"] == 1
    assert decisions_in(found) == [("water", 1.5, "confirmed"), ("water", 0.2, "confirmed")]


def test_no_decision_overwrites_another_unseen_or_lands_on_another_hit(found, corpus):
    client = HitClient(found)
    first, second, *_ = client.hits("water")
    HitClient(found).decide("water", 0, "rejected")
    assert "has rejected this hit" in client.decide("water", 0, seen=first)["error"]
    write_search(found, corpus, [HITS[0], HITS[2]])
    assert "changed the hits" in client.decide("water", 1, seen=second)["error"]
    assert decisions_in(found) == [("water", 0.5, "rejected")]


def test_a_failed_save_changes_neither_the_file_nor_the_list(found, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    client = HitClient(found)
    client.decide("water", 0)
    before = contents(found)
    monkeypatch.setattr("os.fsync", full_disk)
    assert "No space left" in client.decide("water", 1)["error"]
    assert (contents(found), states(client)) == (before, ["confirmed", "", "", ""])


def test_decisions_follow_their_hits_through_a_new_search(found, corpus):
    client = HitClient(found)
    for place in [("water", 0), ("water", 1), ("water", 2, "rejected"), ("fresh water", 0)]:
        client.decide(*place)
    saved = (found / "decisions.csv").read_bytes()
    half_of_the_rejected, shifted = Hit("Water!", ONE, 1.5, 1.62, 0.9), Hit("Water!", ONE, 0.54, 0.92, 0.7)
    write_search(found, corpus, [half_of_the_rejected, shifted])
    assert (found / "decisions.csv").read_bytes() == saved
    listed = [(hit["start"], hit["end"], hit["decision"], hit["isEarlier"]) for hit in client.hits("Water!")]
    assert listed == [
        (1.5, 1.62, "", False),
        (0.5, 0.9, "confirmed", False),
        (1.0, 1.4, "confirmed", True),
        (1.5, 1.8, "rejected", True),
    ]
    assert sound_of(client, client.hits("Water!")[2]) == pytest.approx(samples_of(OTHER)[:RATE], abs=1e-4)
    client.decide("Water!", 0)
    assert len(decisions_in(found)) == 5


def test_a_table_that_a_spreadsheet_has_saved_is_read_and_its_notes_stay(corpus, tmp_path):
    write_wave(corpus / "007.wav")
    found = write_search(tmp_path / "found", corpus, [Hit("-ing", "007", 0.5, 0.9, 1), Hit("-ing", "007", 1, 2, 0.5)])
    rows = ["Decision;query;recording;start;end;score;gloss", 'Confirmed ;-ing;7;0,5;0,9;1;"x; y";unnamed', ";;;;;;"]
    write(found / "decisions.csv", "\r\n".join(rows), "utf-8-sig")
    client = HitClient(found)
    assert states(client, "-ing") == ["confirmed", ""]
    client.decide("-ing", 1, "rejected")
    client.decide("-ing", 0, "")
    assert (found / "decisions.csv").read_text().splitlines() == [
        "query,recording,start,end,score,channel,decision,gloss",
        "'-ing,007,0.5,0.9,1.0,,,x; y,unnamed",
        "'-ing,007,1.0,2.0,0.5,,rejected",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{HEADER}water,{ONE},0.5,0.9,1,maybe", ":2: its decision is 'maybe'"),
        (f"{HEADER}water,{ONE},0.9,0.5,1,confirmed", ":2: a hit needs"),
        (f"{HEADER}water,{ONE}", ":2: its start, end and score must be numbers"),
        (f'{HEADER}"water,{ONE}', "quotation mark"),
        ("query,recording,start,end,score\n", "no column decision"),
        (f"{HEADER}été,{ONE},0.5,0.9,1,confirmed".encode("cp1252"), "save it as CSV in UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_and_never_replaced(content, cause, found):
    client = HitClient(found)
    seen = client.hits("water")[0]
    before = write(found / "decisions.csv", content).read_bytes()
    assert cause in client.decide("water", 0, seen=seen)["error"]
    assert cause in refusal("review", found)
    assert (found / "decisions.csv").read_bytes() == before


def test_each_channel_has_its_own_hits_and_sound(tmp_path):
    left, right = samples_of(ONE)[:RATE], samples_of(OTHER)[:RATE]
    write_wave(tmp_path / "call.wav", np.c_[left, right])
    hit = Hit("yes", "call", 0.3, 0.6, 1)
    found = write_search(tmp_path / "found", tmp_path, [hit], channels=[1])
    assert list(table(found / "hits.csv")[0]) == list(Hit._fields)
    client = HitClient(found)
    client.decide("yes", 0)
    write_search(found, tmp_path, [hit], channels=[2])
    new, earlier = client.hits("yes")
    assert (new["decision"], earlier["decision"]) == ("", "confirmed")
    assert sound_of(client, new) == pytest.approx(right, abs=1e-4)
    assert sound_of(client, earlier) == pytest.approx(left, abs=1e-4)


def test_moved_audio_is_found_with_corpus_and_changed_audio_is_not_played(found, corpus):
    moved = corpus.rename(corpus.with_name("moved"))
    write_wave(moved / "awb/unsearched.wav")
    hit = HitClient(found).hits("water")[0]
    assert "--corpus" in sound_of(HitClient(found), hit)
    client = HitClient(found, moved)
    assert len(sound_of(client, hit)) == RATE
    assert "no hit in" in sound_of(client, hit | {"recording": "awb/unsearched"})
    write_wave(moved / f"{ONE}.wav", OTHER)
    assert "changed since it was searched" in sound_of(client, hit)


@pytest.mark.parametrize("release", ["1", "2"])
def test_the_frames_of_earlier_releases_tell_of_the_recordings(release, tmp_path):
    write(tmp_path / "hits.csv", f"query,recording,start,end,score\nwater,{ONE},0.5,0.9,1.2\n")
    shutil.copytree(ROOT / "tests/released" / release / "dataset", tmp_path / "frames")
    HitClient(tmp_path).decide("water", 0)
    run("export", tmp_path, "--to=csv", "--to=clips", "--corpus", CORPUS, "-o", tmp_path / "out")
    assert [(row["word"], row["speaker"]) for row in table(tmp_path / "out/words.csv")] == [("water", "awb")]


def test_a_folder_without_a_list_of_recordings_opens_with_its_frames_or_with_corpus(found, corpus, dataset):
    (found / "recordings.json").unlink()
    hit = HitClient(found).hits("water")[0]
    assert "with --corpus" in sound_of(HitClient(found), hit)
    assert [len(sound_of(HitClient(found, place), hit)) for place in (corpus, dataset)] == [RATE, RATE]
    shutil.copytree(dataset, found / "frames")
    HitClient(found).decide("water", 0)
    shutil.rmtree(found / "frames")
    assert len(sound_of(HitClient(found), hit)) == RATE


def test_a_search_follows_decided_recordings_that_moved_and_refuses_others_of_their_names(found, corpus, tmp_path):
    HitClient(found).decide("water", 0)
    moved = corpus.rename(tmp_path / "moved")
    run("prep", moved, "-o", tmp_path / "dataset")
    search = "search", tmp_path / "dataset", "--word", "ferry", "--top", 1, "-o", found
    assert "Your decisions stay" in run(*search).stdout
    client = HitClient(found)
    assert [len(sound_of(client, client.hits(query)[0])) for query in ("water", "ferry")] == [RATE, RATE]
    write_wave(moved / f"{ONE}.wav", OTHER)
    run("prep", moved, "-o", tmp_path / "dataset")
    before = contents(found)
    assert "made on other audio" in refusal(*search)
    assert contents(found) == before


def test_a_page_gets_only_a_hundred_hits_and_the_tallies_that_changed(found):
    rows = [f"q{query},{ONE},{rank},{rank + 0.5},{-rank}" for query in range(30) for rank in range(250)]
    write(found / "hits.csv", "\n".join([",".join(Hit._fields), *reversed(rows)]))
    client = HitClient(found)
    view = client.get("/hits", query="q7", rank=199).json
    assert [hit["start"] for hit in view["hits"]] == list(range(100, 200))
    after = client.decide("q7", 199, seen=view["hits"][-1], since=view["revision"])
    assert (len(view["tallies"]), after["rank"], len(after["hits"])) == (30, 200, 50)
    assert after["tallies"] == [{"query": "q7", "confirmed": 1, "rejected": 0, "undecided": 249}]


def test_the_server_has_the_editors_guards_and_takes_no_model(found):
    client = HitClient(found)
    assert client.get("/hits", token="other").status_code == 403
    for headers in ({"Host": "example.org"}, {"Origin": "http://example.org"}):
        assert client.http.get("/hits?token=secret", headers=headers).status_code == 403
    assert "decision" in client.decide("water", 0, "maybe")["error"]
    assert "leave it out" in run("review", found, "--model", found, status=2).stderr


def test_a_speaker_is_named_only_where_one_alone_is_known():
    turns = [Turn(0, 9, 1, ""), Turn(0, 4, 1, "Ana"), Turn(3, 5, 1, "Ben"), Turn(0, 9, 2, "Cy")]
    assert [Source("", "", None, turns).speaker_at(time, 1) for time in (1, 3.5, 4.5, 6)] == ["Ana", "", "Ben", ""]
