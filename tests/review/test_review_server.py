"""What the editor's server refuses, saves and realigns."""

import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from segtrain_cli.terminal import Stopped

from segtrain.alignments.reader import StoredAlignment
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.progress import Progress
from segtrain.base.records import Span, Tier
from segtrain.base.storage.folder import OutputFolder
from segtrain.base.storage.manifests import to_manifest
from segtrain.review.editor.messages import Change
from segtrain.review.editor.server import ReviewServer
from tests.helpers import (
    FIRST,
    NAMES,
    REFERENCE,
    contents,
    ctm,
    edges,
    edit_tier,
    joined,
    move_end,
    refusal,
    rows,
    run,
    text_of,
    tiers_of,
    write,
    write_wave,
)
from tests.reviewing import Client, Connection, with_join_at

SAMPLES, EXTENTS, _ = joined(NAMES[:4])


@pytest.fixture
def out(corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def talk(aligner, tmp_path):
    """One recording with two speakers, and a tier of the user's own."""
    spans = [Span(text_of(name), *extent) for name, extent in zip(NAMES, EXTENTS)]
    tiers = [Tier("Ana", spans[:3]), Tier("Bo", spans[3:]), Tier("tones", [Span("H*", 1, 1)], points=True)]
    write_wave(tmp_path / "corpus/talk.wav", SAMPLES)
    write(tmp_path / "corpus/talk.TextGrid", format_textgrid(tiers, EXTENTS[-1][1]))
    run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out")
    return tmp_path / "out"


def times_of(words):
    return [(word["start"], word["end"]) for word in words]


@pytest.mark.parametrize(
    ("token", "headers"),
    [
        ("", {}),
        ("secreT", {}),
        ("sécret", {}),
        ("secret", {"Host": "other.example:80"}),
        ("secret", {"Host": "localhost.other.example"}),
        ("secret", {"Origin": "http://localhost:1"}),
        ("secret", {"Origin": "null"}),
    ],
)
def test_nothing_is_answered_without_the_token_or_to_another_site(token, headers, out):
    client = Client(out)
    change = client.open() | {"checked": True}
    before = contents(out)
    query = {"token": token, "id": FIRST, "start": 0, "end": 1}
    for path in ("/", "/rows", "/utterance", "/sound", "/nothing"):
        assert client.http.get(path, query_string=query, headers=headers).status_code == 403
    assert client.http.post("/utterance", query_string=query, headers=headers, json=change).status_code == 403
    assert contents(out) == before


def test_only_the_alignments_own_audio_is_served(out, corpus):
    client = Client(out)
    assert client.get("/sound", id=FIRST, start=0, end=1).data.startswith(b"RIFF")
    for name in (str(corpus / f"{FIRST}.wav"), f"../corpus/{FIRST}", "alignment.json"):
        assert "it has no utterance" in client.get("/sound", id=name, start=0, end=1).json["error"]
    assert {client.get(path).status_code for path in ("/alignment.json", "/static/x", "/../words.ctm")} == {404}
    assert {client.get("/sound", id=FIRST, start=0, end=end).status_code for end in (-1, "nan", 9000)} == {400}
    write_wave(corpus / f"{FIRST}.wav", NAMES[9])
    assert "changed since it was aligned" in client.get("/sound", id=FIRST, start=0, end=1).json["error"]
    assert "changed since it was aligned" in client.open()["problem"]


def test_a_change_touches_only_its_utterance_and_undoing_it_restores_the_file(talk):
    grid = talk / "textgrids/talk.TextGrid"
    unedited = grid.read_bytes()
    client = Client(talk)
    second = client.open(client.get("/rows").json["rows"][1]["id"])
    time = round(second["words"][1]["end"] - 0.03, 3)
    before = tiers_of(grid)
    saved = client.save(second, words=with_join_at(second["words"], 1, time), checked=True).json
    after = tiers_of(grid)
    assert [name for name in after if after[name] != before.get(name)] == ["Ana - words", "Ana - checked"]
    records = StoredAlignment(talk).recording("talk").utterances
    assert [record.is_checked for record in records] == [False, True, False, False]
    assert records[1].words[1].end == time
    assert Client(talk).open(second["id"]) == saved
    client.save(saved, **second["model"])
    assert grid.read_bytes() == unedited


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"start": 0}, "overlaps another utterance"),
        ({"end": 0}, "ends before it starts"),
        ({"label": " "}, "label"),
        ({"start": None}, "number"),
    ],
)
def test_a_change_that_cannot_be_is_refused(change, cause, talk):
    client = Client(talk)
    second = client.open(client.get("/rows").json["rows"][1]["id"])
    first_word, *others = second["words"]
    assert cause in client.save(second, words=[first_word | change, *others]).json["error"]
    assert not StoredAlignment(talk).recording("talk").is_edited


def test_a_check_clears_the_doubt_and_outlives_another_align(corpus, aligner, tmp_path):
    write(corpus / f"{FIRST}.lab", text_of(NAMES[7]))
    command = "align", corpus, "--model", aligner, "-o", tmp_path / "out"
    run(*command)
    client = Client(tmp_path / "out")
    doubtful = client.open()
    assert (doubtful["status"], client.save(doubtful, checked=True).json["status"]) == ("doubtful", "ok")
    assert "doubtful" not in run("prep", corpus, "-o", tmp_path / "dataset", "--times", tmp_path / "out").stdout
    run(*command, "--set=aligner.scale=0.05")
    assert rows(tmp_path / "out/utterances.csv")[FIRST]["status"] == "ok"
    again = client.open()
    assert (again["checked"], again["words"]) == (True, doubtful["words"])


def test_an_edit_in_praat_is_kept_beside_the_editors_or_else_is_a_conflict(talk):
    grid = talk / "textgrids/talk.TextGrid"
    client = Client(talk)
    first, *_, last = (client.open(row["id"]) for row in client.get("/rows").json["rows"])
    time = move_end(grid, tier="Bo - words")
    assert client.save(first, checked=True).status_code == 200
    assert tiers_of(grid)["Bo - words"][1].end == time
    refused = client.save(last, checked=True)
    assert (refused.status_code, refused.json["current"]["words"][1]["end"]) == (409, time)


def test_a_later_edit_in_praat_is_not_taken_for_an_older_copy(out):
    grid = out / f"textgrids/{FIRST}.TextGrid"
    client = Client(out)
    revision = client.get("/rows").json["revision"]
    first = client.open()
    client.save(first, words=with_join_at(first["words"], 3, round(first["words"][3]["end"] - 0.01, 3)))
    older_copy = grid.read_bytes()
    client.save(client.open(), checked=True)
    move_end(grid)
    assert client.get("/rows", since=revision).json["overwritten"] == []

    grid.write_bytes(older_copy)
    assert client.get("/rows", since=revision).json["overwritten"] == []
    assert client.open()["checked"]


def test_words_nearer_to_the_next_utterance_stay_in_their_own(talk, aligner, tmp_path):
    grid = talk / "textgrids/talk.TextGrid"
    client = Client(talk)
    first, second, *_ = (client.open(row["id"]) for row in client.get("/rows").json["rows"])
    taken, *left = second["words"]
    letters = [unit for unit in second["units"] if unit["end"] <= taken["end"]]
    client.save(second, words=left, units=second["units"][len(letters) :], checked=True)
    before = grid.read_bytes()
    saved = client.save(first, words=[*first["words"], taken], units=first["units"] + letters).json
    assert len(tiers_of(grid)["Ana - belongs to"]) == 1

    def assert_the_word_has_changed_sides():
        gaining, losing, *_ = StoredAlignment(talk).recording("talk").utterances
        assert [word.label for word in gaining.words] == [*text_of(NAMES[0]).split(), taken["label"]]
        assert len(gaining.units) == len(first["units"]) + len(letters)
        assert (len(losing.words), losing.is_checked) == (len(left), True)

    assert_the_word_has_changed_sides()
    undone = client.save(saved, **first["model"]).json
    assert grid.read_bytes() == before
    client.save(undone, words=saved["words"], units=saved["units"])
    run("align", tmp_path / "corpus", "--model", aligner, "-o", talk, "--set=aligner.scale=0.05")
    assert_the_word_has_changed_sides()


def test_a_file_that_is_saved_in_the_middle_of_saving_keeps_its_change_beside_the_editors(out, monkeypatch):
    client = Client(out)
    utterance = client.open()
    write_file = OutputFolder.write
    times = []

    def write_and_be_overtaken(folder, name, *arguments, **options):
        write_file(folder, name, *arguments, **options)
        if name.endswith(".TextGrid"):
            times.append(move_end(out / f"textgrids/{FIRST}.TextGrid"))

    monkeypatch.setattr(OutputFolder, "write", write_and_be_overtaken)
    client.save(utterance, checked=True)
    assert (client.open()["words"][1]["end"], client.open()["checked"]) == (times[0], True)


def test_a_missing_textgrid_is_made_again_and_a_damaged_one_is_named(out):
    client = Client(out)
    (out / f"textgrids/{FIRST}.TextGrid").unlink()
    write(out / f"textgrids/{NAMES[1]}.TextGrid", "rubbish")
    assert len(client.get("/rows", since=0).json["rows"]) == 6
    assert "not a TextGrid" in client.open(NAMES[1])["error"]
    client.save(client.open(), checked=True)
    assert [tier.name for tier in read_tiers(out / f"textgrids/{FIRST}.TextGrid", "utf-8")] == [
        "words",
        "letters",
        "checked",
    ]


def test_a_fixed_transcript_is_realigned_and_the_other_words_stay(corpus, aligner, tmp_path):
    tokens = text_of().split()
    write(corpus / f"{FIRST}.lab", " ".join([*tokens[:4], *tokens[5:]]))
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    client = Client(tmp_path / "out")
    utterance = client.open()
    moved = with_join_at(utterance["words"], 0, utterance["words"][0]["end"] + 0.0123)
    timed = client.retype(utterance, text_of(), words=moved)
    assert [word["label"] for word in timed["words"]] == tokens
    assert (timed["words"][:3], timed["words"][6:]) == (moved[:3], moved[5:])
    assert times_of(timed["words"])[4] == pytest.approx(tuple(edges(ctm(REFERENCE)[FIRST])[4]), abs=0.04)
    assert "".join(unit["label"] for unit in timed["units"]) == "".join(filter(str.isalpha, text_of().lower()))
    assert "cannot fit" in client.retype(utterance, "word " * 300)["error"]


def test_realigning_keeps_a_moved_edge_and_frees_the_others(out):
    client = Client(out)
    utterance = client.open()
    time = utterance["words"][2]["end"] - 0.05
    timed = client.retype(utterance, text_of(), words=with_join_at(utterance["words"], 1, time))
    assert timed["words"][1]["end"] == timed["words"][2]["start"] == time
    assert timed["words"][2]["end"] > utterance["words"][2]["end"]


def test_the_builtin_model_stands_in_for_one_that_has_gone(corpus, letter_aligner, tmp_path):
    model = shutil.copy(letter_aligner / "model.safetensors", tmp_path)
    run("align", corpus, "--model", model, "-o", tmp_path / "out")
    (tmp_path / "model.safetensors").unlink()
    client = Client(tmp_path / "out")
    timed = client.retype(client.open(), text_of().replace("ferry", "fer ry"))
    assert "".join(unit["label"] for unit in timed["units"]).startswith("theferryleaves")
    assert "estimated" not in timed["remark"]


def test_without_its_audio_a_fixed_transcript_is_estimated_and_says_so(out, corpus):
    (corpus / f"{FIRST}.wav").unlink()
    client = Client(out)
    utterance = client.open()
    renamed = client.retype(utterance, text_of().replace("ferry", "fairy"))
    assert (times_of(renamed["words"]), renamed["remark"]) == (times_of(utterance["words"]), "")
    split = client.retype(utterance, text_of().replace("ferry", "fer ry [door slams]"))
    assert [word["label"] for word in split["words"][1:4]] == ["fer", "ry", "[door slams]"]
    assert split["words"][3]["end"] == utterance["words"][1]["end"]
    assert "only estimated, as the audio is missing" in split["remark"]


def test_the_end_of_a_review_brings_the_lists_up_to_date(out):
    client = Client(out)
    utterance = client.open()
    edit_tier(out / f"textgrids/{NAMES[1]}.TextGrid", "words", lambda spans: [replace(spans[0], label="x"), *spans[1:]])
    client.save(utterance, words=with_join_at(utterance["words"], 1, 0.6))
    assert client.review.finish() == (1, True)
    assert (ctm(out)[FIRST][1].end, ctm(out)[NAMES[1]][0].label) == (0.6, "x")
    assert Client(out).open()["model"] == utterance["model"]


def test_what_cannot_be_served_is_refused_in_a_line(out, corpus):
    assert "not an alignment folder" in refusal("review", corpus)
    assert "holds no model" in refusal("review", out, "--model", corpus)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another --port" in refusal("review", out, "--port", taken.getsockname()[1])


def test_ctrl_c_lets_a_save_that_is_in_flight_end_before_any_descriptor_is_closed(out, monkeypatch):
    server = ReviewServer(out, 0, None, None, Progress())
    is_saving, may_go_on = threading.Event(), threading.Event()
    save = server.review.save
    saved = []

    def save_slowly(*arguments):
        is_saving.set()
        may_go_on.wait(0.5)
        saved.append(save(*arguments))
        return saved[0]

    def press_ctrl_c_while_saving():
        answers.append(page.submit(Connection(server.address).ask, "utterance", change, id=FIRST))
        assert is_saving.wait(10)
        raise Stopped(2)

    monkeypatch.setattr(server.review, "save", save_slowly)
    change = Client(out).open() | {"checked": True}
    answers = []
    with ThreadPoolExecutor(1) as page:
        with pytest.raises(Stopped):
            server.serve(press_ctrl_c_while_saving)
        assert len(saved) == 1
        assert answers[0].result() == (200, saved[0])


def test_the_review_of_a_draft_ends_with_how_to_learn_from_it(out, monkeypatch):
    def check_one(server, *_):
        server.review.save(FIRST, Change.model_validate(server.review.utterance(FIRST) | {"checked": True}))

    write(out / "alignment.json", to_manifest(replace(StoredAlignment(out).manifest, origin="transcribe")))
    monkeypatch.setattr("segtrain_cli.correcting.serve_until_stopped", check_one)
    assert f"segtrain prep CORPUS --add {out} -o DATASET" in run("review", out).stdout
