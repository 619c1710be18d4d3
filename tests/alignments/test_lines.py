"""A long recording is judged, listed, cut and corrected by the line."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from segtrain import load_dataset
from segtrain.alignments.reader import StoredAlignment
from segtrain.annotation.line_formats import format_ctm
from segtrain.base.records import Span
from tests.helpers import (
    IN_TURN,
    QUICK,
    ctm,
    edges,
    edit_tier,
    joined,
    move_end,
    rows,
    run,
    share_within_50_ms,
    text_of,
    tiers_of,
    write,
    write_wave,
)

NAMES = IN_TURN[:30]
LINES = list(map(text_of, NAMES))
SAMPLES, EXTENTS, TRUTH = joined(NAMES)
FIRST_WORDS = np.cumsum([0, *(len(line.split()) for line in LINES)])


def aligning_with(model, folder):
    """Aligns a transcript of the recording, and gives the rows of utterances.csv."""
    write_wave(folder / "corpus/talk.wav", SAMPLES)

    def with_text(text, name="talk.txt"):
        write(folder / "corpus" / name, text)
        with_text.screen = run("align", folder / "corpus", "--model", model, "-o", folder / "out").output
        return rows(folder / "out/utterances.csv")

    return with_text


@pytest.fixture
def align(aligner, tmp_path):
    return aligning_with(aligner, tmp_path)


@pytest.fixture
def align_roughly(letter_aligner, tmp_path):
    """For the tests of what aligning again keeps, which need no exact times."""
    return aligning_with(letter_aligner, tmp_path)


def extents_of(table_rows):
    return np.array([(float(row["start"]), float(row["end"])) for row in table_rows])


def test_an_interview_has_a_row_for_each_line_and_tiers_for_each_speaker(align, tmp_path):
    turns = [f"{'Speaker 1' if number % 2 else 'INT'}: {line}" for number, line in enumerate(LINES)]
    turns[4] += " [door slams]"
    turns[7] = turns[7].replace(": ", ": [clears throat] ")
    turns[9] += " [laugh]"
    own, *lines = align("\n".join(["Tape 4", "Date: 3 May", "", *turns[:12], "[long pause]", *turns[12:]])).values()
    assert (own["id"], own["status"], float(own["end"])) == ("talk", "ok", pytest.approx(EXTENTS[-1][1], abs=0.001))
    assert [(row["speaker"], row["status"]) for row in lines] == 15 * [("INT", "ok"), ("Speaker 1", "ok")]
    assert np.abs(extents_of(lines) - EXTENTS).max() < 0.4

    tiers = tiers_of(tmp_path / "out/textgrids/talk.TextGrid")
    assert list(tiers) == ["INT - words", "INT - letters", "Speaker 1 - words", "Speaker 1 - letters"]
    assert [word.label for word in tiers["INT - words"] if "[" in word.label] == ["[door slams]"]
    spoken = [word for word in ctm(tmp_path / "out")["talk"] if "[" not in word.label]
    assert [word.label for word in spoken] == " ".join(LINES).split()
    assert share_within_50_ms(spoken, TRUTH) > 0.92


def test_each_stretch_without_text_is_named_and_shown_and_the_rest_is_ok(align, tmp_path):
    own, *others = align("\n".join(LINES[:5] + LINES[10:18] + LINES[24:])).values()
    doubtful = [row for row in others if row["status"] != "ok"]
    gaps = [(EXTENTS[5][0], EXTENTS[9][1]), (EXTENTS[18][0], EXTENTS[23][1])]
    assert extents_of(doubtful) == pytest.approx(np.array(gaps), abs=0.6)
    run("report", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    for row in doubtful:
        times = row["reason"].removeprefix("unexplained speech ")
        assert all(times in text for text in (own["reason"], align.screen, page))
    assert page.count('"label": "no transcript"') == len(gaps)


def test_only_the_words_of_a_wrong_line_are_cut_as_doubtful(align, tmp_path):
    wrong = text_of(IN_TURN[54])
    table = align("\n".join([*LINES[:10], wrong, *LINES[11:]]))
    assert table["talk"]["status"] == "ok"
    run("prep", tmp_path / "corpus", "-o", tmp_path / "dataset", "--times", tmp_path / "out")
    words = list(load_dataset(tmp_path / "dataset").words)
    (line,) = (line for line in StoredAlignment(tmp_path / "out").utterances() if line.labels == wrong.split())
    assert len(line.unsaid) > len(line.words) / 2
    assert [word["word"] for word in words if word["doubtful"]] == [word.label for word in line.said_words]
    assert {word["utterance"] for word in words} < set(table)


def test_a_transcript_of_one_line_is_divided_at_its_pauses(align):
    _, *stretches = align(" ".join(LINES)).values()
    assert np.diff(extents_of(stretches)).max() < 20
    assert np.abs(extents_of(stretches)[:, :1] - np.array(EXTENTS)[:, 0]).min(axis=1).max() < 0.4


def test_subtitles_may_be_off_by_a_second(align, tmp_path):
    def clock(seconds):
        return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", ",")

    hints = (np.array(EXTENTS) + np.random.default_rng(0).uniform(-1, 1, (len(LINES), 2))).clip(min=0)
    cues = [f"1\n{clock(start)} --> {clock(end)}\n{line}\n" for (start, end), line in zip(hints, LINES)]
    assert len(align("\n".join(cues), "talk.srt")) == 1 + len(LINES)
    assert share_within_50_ms(ctm(tmp_path / "out")["talk"], TRUTH) > 0.92


@pytest.mark.parametrize(
    "rewritten",
    [
        "\n".join(LINES),
        "\n".join(LINES[1:]),
        " ".join(LINES),
        "\n".join(" ".join(words) for words in np.array_split(" ".join(LINES).split(), 47)),
    ],
    ids=["the same", "a line less", "one line", "other breaks"],
)
def test_an_edit_keeps_its_line_however_the_rest_is_divided(rewritten, align_roughly, tmp_path):
    align_roughly("\n".join(LINES))
    textgrid = tmp_path / "out/textgrids/talk.TextGrid"
    moved = move_end(textgrid, word=FIRST_WORDS[6] + 1)
    align_roughly(rewritten)
    assert "other words" not in align_roughly.screen
    words = ctm(tmp_path / "out")["talk"]
    assert [word.label for word in words] == rewritten.split()
    assert words[FIRST_WORDS[6] + 1 - FIRST_WORDS[-1]].end == pytest.approx(moved)
    assert [word.label for word in tiers_of(textgrid)["words"]] == rewritten.split()


@pytest.mark.parametrize("typed_count", [3, None], ids=["in part", "whole"])
def test_words_typed_into_a_gap_stand_for_the_line_that_the_transcript_gets_there(typed_count, align_roughly, tmp_path):
    align_roughly("\n".join(LINES[:6] + LINES[7:]))
    assert "sound without text: 3 s in 1 place" in align_roughly.screen
    textgrid = tmp_path / "out/textgrids/talk.TextGrid"
    times = TRUTH[slice(*FIRST_WORDS[6:8])].round(2).tolist()
    typed = [Span(label, *extent) for label, extent in zip(LINES[6].split(), times)][:typed_count]
    edit_tier(textgrid, "words", lambda words: sorted(words + typed, key=lambda word: word.start))
    expected = tiers_of(textgrid)["words"]
    for warns in (bool(typed_count), False):
        assert len(align_roughly("\n".join(LINES))) == 1 + len(LINES)
        assert ("your edited ones stay" in align_roughly.screen) == warns
        words = tiers_of(textgrid)["words"]
        assert [word.label for word in words] == [word.label for word in expected]
        assert words[FIRST_WORDS[6] :][: len(typed)] == typed


def test_a_corrected_line_that_is_too_short_for_its_letters_holds_and_moves_no_other(letter_aligner, tmp_path):
    write_wave(tmp_path / "corpus/talk.wav", SAMPLES), write(tmp_path / "corpus/talk.txt", "\n".join(LINES))
    corrected = [Span(label, *extent) for label, extent in zip(" ".join(LINES).split(), TRUTH.tolist())]
    line = range(*FIRST_WORDS[6:8])
    for position, number in enumerate(line):
        start = corrected[line.start - 1].end + 0.03 * position
        corrected[number] = replace(corrected[number], start=start, end=start + 0.03)
    write(tmp_path / "corrected.ctm", format_ctm("talk", corrected))
    options = "--init", letter_aligner, "--corrected", tmp_path / "corrected.ctm", QUICK[0]
    run("run", tmp_path / "corpus", "-o", tmp_path / "out", *options)
    assert edges(ctm(tmp_path / "out/run/aligned")["talk"]) == pytest.approx(edges(corrected), abs=0.0011)


def test_a_corrected_line_of_a_long_recording_is_held_in_training(letter_aligner, tmp_path):
    write_wave(tmp_path / "corpus/talk.wav", SAMPLES), write(tmp_path / "corpus/talk.txt", "\n".join(LINES))
    run("align", tmp_path / "corpus", "--model", letter_aligner, "-o", tmp_path / "first")
    line = slice(*FIRST_WORDS[6:8])
    corrected = [
        replace(word, start=word.start + 0.06, end=word.end + 0.06) for word in ctm(tmp_path / "first")["talk"][line]
    ]
    write(tmp_path / "corrected.ctm", format_ctm("talk", corrected))
    options = "--init", letter_aligner, "--corrected", tmp_path / "corrected.ctm", QUICK[0]
    screen = run("run", tmp_path / "corpus", "-o", tmp_path / "out", *options).stderr
    assert "corrected times" not in screen
    words = ctm(tmp_path / "out/run/aligned")["talk"]
    assert edges(words[line]) == pytest.approx(edges(corrected), abs=1e-6)
    assert share_within_50_ms(words[line.stop :], TRUTH[line.stop :]) > 0.9


def test_the_users_statuses_and_columns_follow_lines_that_are_joined_and_split(align_roughly, tmp_path):
    table = list(align_roughly("\n".join(LINES[:10] + LINES[14:])).values())
    (stretch,) = (row for row in table if "untranscribed" in row["id"])
    for row, note in ((table[1], "cough"), (table[2], "door"), (table[5], "whisper"), (stretch, "radio")):
        row["note"] = note
    table[2]["status"] = table[5]["status"] = "exclude"
    with (tmp_path / "out/utterances.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(table[1]))
        writer.writeheader()
        writer.writerows(table)

    halves = " ".join(LINES[4].split()[:3]), " ".join(LINES[4].split()[3:])
    divided_otherwise = [f"{LINES[0]} {LINES[1]}", *LINES[2:4], *halves, *LINES[5:11], *LINES[14:]]
    _, *lines = align_roughly("\n".join(divided_otherwise)).values()
    noted = [(row["note"], row["status"]) for row in lines if row["note"]]
    assert noted[:3] == [("cough; door", "exclude"), ("whisper", "exclude"), ("whisper", "exclude")]
    assert noted[3:] == [("radio", "ok"), ("radio", "doubtful")]
