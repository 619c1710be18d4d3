"""Untranscribed stretches as items of their own, a line's speaker, and lines that were emptied."""

import json
import shutil
from dataclasses import replace

import pytest

from segtrain import load_dataset
from segtrain.alignments.edits.carrying_over import merge
from segtrain.alignments.reader import StoredAlignment
from tests.helpers import (
    FIRST,
    IN_TURN,
    REFERENCE,
    ctm,
    edit_tier,
    joined,
    rows,
    run,
    text_of,
    tiers_of,
    write,
    write_wave,
)
from tests.reviewing import Client

SAMPLES, EXTENTS, _ = joined(IN_TURN[:12])
LINES = [text_of(name) for name in IN_TURN[:12]]
MISSING = (4, 5, 6)
OTHER_TIMES = "--set=aligner.scale=0.05"


class Interview:
    """Ana and Bo take turns, and the transcript lacks three lines in a row."""

    def __init__(self, folder, aligner):
        self.corpus, self.out, self.dataset = folder / "corpus", folder / "out", folder / "dataset"
        self.grid = self.out / "textgrids/talk.TextGrid"
        self.aligner = aligner

    def align(self, *options, missing=MISSING, names=("Ana", "Bo")):
        turns = [f"{names[number % 2]}: {line}" for number, line in enumerate(LINES) if number not in missing]
        write(self.corpus / "talk.txt", "\n".join(turns))
        return run("align", self.corpus, "--model", self.aligner, "-o", self.out, *options)

    def recording(self):
        return StoredAlignment(self.out).recording("talk")

    def lines(self):
        return self.recording().utterances

    def cut(self):
        run("prep", self.corpus, "-o", self.dataset, "--times", self.out)
        return list(load_dataset(self.dataset).words)


@pytest.fixture(scope="module")
def aligned_interview(aligner, tmp_path_factory):
    interview = Interview(tmp_path_factory.mktemp("interview"), aligner)
    write_wave(interview.corpus / "talk.wav", SAMPLES)
    interview.align()
    return interview


@pytest.fixture
def interview(aligned_interview, aligner, tmp_path):
    interview = Interview(tmp_path, aligner)
    interview.corpus = aligned_interview.corpus
    shutil.copytree(aligned_interview.out, interview.out)
    return interview


def open_stretches(client):
    found = [row for row in client.rows() if row["isStretch"] and not row["text"] and not row["checked"]]
    return sorted((client.open(row["id"]) for row in found), key=lambda item: item["start"])


def type_line(client, item, number, label=""):
    start, end = EXTENTS[number]
    timed = client.retype(item, label + LINES[number], range={"start": start, "end": end})
    response = client.save(item, **timed)
    assert response.status_code == 200, response.json
    return response.json


def test_a_stretch_has_nothing_of_the_line_before_it_and_changes_no_line(interview):
    before = interview.lines()
    client = Client(interview.out)
    (stretch,) = open_stretches(client)
    assert (stretch["words"], stretch["text"], stretch["status"]) == ([], "", "doubtful")
    assert (stretch["start"], stretch["end"]) == pytest.approx((EXTENTS[4][0], EXTENTS[6][1]), abs=0.6)
    assert client.retype(stretch, "")["words"] == []
    client.save(stretch, checked=True)
    assert interview.lines() == before


def test_a_dismissed_stretch_is_listed_nowhere_until_it_is_brought_back(interview):
    unedited = interview.grid.read_bytes()
    client = Client(interview.out)
    (stretch,) = open_stretches(client)
    dismissed = client.save(stretch, checked=True).json
    assert Client(interview.out).open(stretch["id"]) == dismissed
    assert client.save(dismissed, checked=False).json == stretch
    assert interview.grid.read_bytes() == unedited

    client.save(stretch, checked=True)
    assert "sound without text" not in interview.align(OTHER_TIMES).stdout
    assert not any("unexplained" in row["reason"] for row in rows(interview.out / "utterances.csv").values())
    assert open_stretches(Client(interview.out)) == []


def test_lines_of_several_speakers_are_typed_into_one_stretch_and_the_rest_stays_open(interview):
    before = interview.lines()
    client = Client(interview.out)
    (stretch,) = open_stretches(client)
    middle = type_line(client, stretch, 5, "Maria: ")
    assert (middle["id"], middle["speaker"], middle["text"]) == (stretch["id"], "Maria", LINES[5])
    earlier, later = open_stretches(client)
    assert (earlier["end"], later["start"]) == (middle["start"], middle["end"])
    first = type_line(client, earlier, 4, "ana: ")
    assert [item["id"] for item in open_stretches(client)] == [later["id"]]
    assert reopened(interview, first) == client.open(first["id"])
    assert [line for line in interview.lines() if not line.is_added] == before

    for _ in range(2):
        assert "sound without text: 3 s in 1 place" in interview.align(OTHER_TIMES).stdout
        added = [(line.speaker, line.utterance.text) for line in interview.lines() if line.is_added]
        assert added == [("Ana", LINES[4]), ("Maria", LINES[5])]
    assert [word["word"] for word in interview.cut() if word["speaker"] == "Maria"] == LINES[5].split()


def test_a_word_that_was_left_out_of_a_typed_line_gets_room_between_its_neighbours(interview):
    client = Client(interview.out)
    (stretch,) = open_stretches(client)
    tokens = LINES[5].split()
    start, end = EXTENTS[5]
    timed = client.retype(stretch, " ".join(tokens[:3] + tokens[4:]), range={"start": start, "end": end})
    line = client.save(stretch, **timed).json
    assert "select a range" in client.retype(line, line["text"])["error"]
    words = client.retype(line, LINES[5])["words"]
    (true_word,) = ctm(REFERENCE)[IN_TURN[5]][3:4]
    assert (words[3]["start"], words[3]["end"]) == pytest.approx(
        (start + true_word.start, start + true_word.end), abs=0.05
    )


def reopened(interview, item):
    client = Client(interview.out)
    client.rows()
    return client.open(item["id"])


def test_taking_the_words_out_again_opens_the_stretch_and_restores_the_file(interview):
    unedited = interview.grid.read_bytes()
    client = Client(interview.out)
    (stretch,) = open_stretches(client)
    typed = type_line(client, stretch, 5, "Maria: ")
    client.save(typed, words=[], units=[], speaker=stretch["speaker"])
    assert (open_stretches(client), interview.grid.read_bytes()) == ([stretch], unedited)


def test_a_typed_line_stands_for_the_one_that_the_transcript_gets_there(interview):
    client = Client(interview.out)
    typed = type_line(client, *open_stretches(client), 5, "Maria: ")
    client.save(typed, checked=True)
    for _ in range(2):
        interview.align(missing=())
        lines = interview.lines()
        assert [line.utterance.text for line in lines] == LINES
        assert (lines[5].speaker, lines[5].is_checked, lines[5].words[0].start) == (
            "Maria",
            True,
            typed["words"][0]["start"],
        )


@pytest.mark.parametrize("speaker", ["Bo", "Maria"])
def test_a_line_goes_to_another_speaker_with_its_times_and_stays_there(speaker, interview):
    unedited = interview.grid.read_bytes()
    client = Client(interview.out)
    line = client.open(interview.lines()[2].id)
    timed = client.retype(line, f"{speaker}: {line['text']}")
    assert (timed["speaker"], timed["words"]) == (speaker, line["words"])
    given = client.save(line, **timed).json
    assert (given["edited"], reopened(interview, line)) == (True, given)
    client.save(given, **line["model"])
    assert interview.grid.read_bytes() == unedited

    client.save(line, speaker=speaker.upper() if speaker == "Bo" else speaker)
    for _ in range(2):
        interview.align(OTHER_TIMES)
        moved = interview.lines()[2]
        assert (moved.speaker, moved.words[1].end) == (speaker, line["words"][1]["end"])
        assert moved.words[1].end in [word.end for word in tiers_of(interview.grid)[f"{speaker} - words"]]
        assert len(ctm(interview.out)["talk"]) == sum(len(line.words) for line in interview.lines())
    assert {word["speaker"] for word in interview.cut() if word["utterance"] == moved.id} == {speaker}


@pytest.mark.parametrize("text", ["He said: go", "ka: ta", "10:30 is late"])
def test_a_colon_in_speech_names_no_speaker(text, interview):
    client = Client(interview.out)
    timed = client.retype(client.open(interview.lines()[2].id), text)
    assert ("speaker" in timed, [word["label"] for word in timed["words"]]) == (False, text.split())


def test_a_new_speaker_and_an_added_line_outlive_training_on_the_dataset_that_was_cut_with_them(interview, tmp_path):
    results = tmp_path / "results"
    options = "--init", interview.aligner
    interview.align()
    run("run", interview.corpus, "-o", results, *options)
    interview.out = results / "run/aligned"
    client = Client(interview.out)
    client.save(client.open(interview.lines()[2].id), speaker="Cy")
    type_line(client, *open_stretches(client), 5, "Maria: ")
    expected = [(line.speaker, line.utterance.text) for line in interview.lines()]
    run("run", interview.corpus, "-o", results)
    run("train", results / "dataset", "-o", results / "run", "--overwrite", *options)
    assert [(line.speaker, line.utterance.text) for line in interview.lines()] == expected
    run("run", interview.corpus, "-o", results, "--overwrite", *options)
    assert [(line.speaker, line.utterance.text) for line in interview.lines()] == expected


def test_the_only_utterance_of_a_recording_changes_its_speaker_and_keeps_its_tiers(corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    client = Client(tmp_path / "out")
    client.save(client.open(), speaker="Maria")
    assert list(tiers_of(tmp_path / f"out/textgrids/{FIRST}.TextGrid")) == ["words", "letters", "belongs to"]
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    run("prep", corpus, "-o", tmp_path / "dataset", "--times", tmp_path / "out")
    assert rows(tmp_path / "out/utterances.csv")[FIRST]["speaker"] == "Maria"
    assert load_dataset(tmp_path / "dataset").words[0]["speaker"] == "Maria"


@pytest.mark.parametrize("is_a_line", [False, True])
def test_every_command_leaves_out_an_utterance_that_was_emptied_in_praat(is_a_line, interview, corpus, tmp_path):
    if not is_a_line:
        interview.corpus, interview.out = corpus, tmp_path / "other"
    command = "align", interview.corpus, "--model", interview.aligner, "-o", interview.out, "--strict"
    interview.align() if is_a_line else run(*command)
    first, *others = StoredAlignment(interview.out).utterances()
    grid = interview.out / f"textgrids/{first.recording}.TextGrid"
    edit_tier(grid, "Ana - words" if is_a_line else "words", lambda words: words[len(first.words) :])
    word_count = sum(len(other.words) for other in others)

    for _ in range(2):
        exported = run("export", interview.out, "--to", "csv", "-o", tmp_path / "export").stdout
        assert f"{word_count} words in {len(others)} utterances" in exported
        interview.cut()
        summary = json.loads((interview.dataset / "statistics.json").read_text())["corpus"]
        assert (summary["utterances"], summary["words"]) == (len(others), word_count)
        assert "1 emptied by you" in run(*command).stdout
        row = rows(interview.out / "utterances.csv")[first.id]
        assert (row["status"], row["reason"]) == ("skipped", "you have removed its words")


def edit_much(interview):
    """Two lines typed into the stretch and the rest dismissed, a word retyped, a line emptied and one given away."""
    client = Client(interview.out)
    type_line(client, *open_stretches(client), 4, "Bo: ")
    type_line(client, *open_stretches(client), 5, "Ana: ")
    client.save(*open_stretches(client), checked=True)
    _, second, third, *_, last = (client.open(line.id) for line in interview.lines())
    client.save(last, **client.retype(last, last["text"].replace(last["words"][1]["label"], "boots")))
    client.save(second, words=[], units=[])
    client.save(third, speaker="Maria")
    client.review.finish()
    return said(interview)


def said(interview):
    return [(line.speaker, line.utterance.text) for line in interview.lines()]


def test_an_older_copy_without_edits_changes_no_word_letter_or_mark(interview):
    unedited = interview.grid.read_bytes()
    edit_much(interview)
    expected = tiers_of(interview.grid)
    interview.grid.write_bytes(unedited)
    assert "undoes" not in run("history", interview.out).stderr
    assert StoredAlignment(interview.out).recording("talk").textgrid.older_copy.is_merged
    interview.align()
    assert tiers_of(interview.grid) == expected


def test_a_line_that_was_typed_into_a_stretch_does_not_keep_the_stretchs_doubt(interview):
    client = Client(interview.out)
    line = type_line(client, *open_stretches(client), 5)
    interview.align()
    assert rows(interview.out / "utterances.csv")[line["id"]]["status"] == "ok"


@pytest.mark.parametrize("options", [[], ["--only"]])
@pytest.mark.parametrize("names", [("Anna", "Bo"), ("Bo", "Ana")])
def test_restoring_after_the_transcripts_speakers_have_changed_keeps_every_line(names, options, interview):
    texts = [text for _, text in edit_much(interview)]
    version = len(interview.recording().file.history.versions)
    interview.align(OTHER_TIMES, names=names)
    run("history", interview.out, "talk", "--restore", version, *options)
    assert [text for _, text in said(interview)] == texts
    assert said(interview)[2][0] == "Maria"
    assert said(interview)[4][0] != said(interview)[5][0]


def test_a_damaged_folder_keeps_a_new_speaker_although_the_lines_now_start_elsewhere(interview):
    expected = edit_much(interview)
    write(interview.out / "alignment.jsonl", "")
    interview.align(OTHER_TIMES)
    assert said(interview) == expected


def test_a_copy_of_the_corpus_with_other_speakers_replaces_the_lines(interview, tmp_path):
    interview.corpus = shutil.copytree(interview.corpus, tmp_path / "copy")
    texts = [text for _, text in said(interview)]
    interview.align(names=("Bo", "Ana"))
    assert [text for _, text in said(interview)] == texts


def test_another_folder_gets_the_added_lines_the_speakers_and_the_dismissals(interview, tmp_path):
    interview.align()
    expected = edit_much(interview)
    options = "--init", interview.aligner, "--corrected", interview.out
    screen = run("run", interview.corpus, "-o", tmp_path / "results", *options).stdout
    interview.out = tmp_path / "results/run/aligned"
    assert (said(interview), "sound without text" in screen) == (expected, False)


@pytest.mark.parametrize("is_stretched", [False, True])
def test_a_line_that_a_new_model_puts_onto_a_typed_one_keeps_its_earlier_times(is_stretched, interview):
    client = Client(interview.out)
    type_line(client, *open_stretches(client), 6, "Bo: ")
    earlier = interview.recording().utterances
    (typed,) = (line for line in earlier if line.is_added)
    new = [line for line in earlier if not line.is_added]
    seconds = new[4].end - new[4].start + (typed.end - typed.start if is_stretched else 0)
    new[4] = replace(new[4], id="early", start=typed.start, end=typed.start + seconds)
    assert merge(new, earlier, {earlier[0].source}) == (earlier, [])
