"""What edits in Praat, in words.ctm and in the editor mean for mismatches."""

from dataclasses import replace

import numpy as np
import pytest

from segtrain import load_dataset
from segtrain.alignments.corrections import Corrections
from segtrain.alignments.edits.mismatches import with_unsaid_put_back, with_words
from segtrain.alignments.edits.saving import EditableRecording
from segtrain.alignments.reader import StoredAlignment
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.alignment import LETTERS, WORDS, Alignment
from segtrain.base.progress import Progress
from segtrain.base.records import Interval, Line, Span, Tier
from segtrain.base.storage.folder import output_folder
from segtrain.corpus.dataset import StoredDataset
from tests.helpers import FIRST, IN_TURN, edit_tier, move_end, rows, run, text_of, tiers_of, write
from tests.mismatching import Talk, by_the_truth, table
from tests.reviewing import Client

LOOSE = "The ferry zebra leaves the harbour dawn."  # It has `zebra`, and lacks `shortly after`.
BOTH = [("unsaid", 2), ("unwritten", None)]


@pytest.fixture
def talk(tmp_path):
    talk = Talk(tmp_path, [FIRST])
    talk.align(LOOSE)
    return talk


def read(folder):
    return next(StoredAlignment(folder).utterances())


def kinds(record):
    return [(mismatch.kind, mismatch.word) for mismatch in record.mismatches]


def labels(talk):
    return [span.label for span in tiers_of(talk.grid).get("mismatches", [])]


def cut(talk):
    run("prep", talk.corpus, "-o", talk.out.parent / "dataset", "--times", talk.out)
    return {word["word"]: word["doubtful"] for word in load_dataset(talk.out.parent / "dataset").words}


def save(talk, change=lambda record: record, dismissals=None):
    """As the editor saves the first utterance. What it is told is what the next reader finds."""
    recording = EditableRecording(StoredAlignment(talk.out), "talk")
    with output_folder(talk.out) as folder:
        saved = recording.save(folder, change(recording.utterances[0]), talk.extents[-1][1], dismissals)
    assert saved == read(talk.out)
    return recording, saved


def without_zebra(words):
    return [word for word in words if word.label != "zebra"]


def test_deleting_the_unsaid_word_and_typing_the_missing_ones_make_the_line_ok(talk):
    edit_tier(talk.grid, "words", without_zebra)
    record = read(talk.out)
    assert (kinds(record), record.status, "zebra" in record.reason) == ([("unwritten", None)], "doubtful", False)

    edit_tier(talk.grid, "words", lambda words: [*words, Span("shortly after", talk.truth[5].start, talk.truth[6].end)])
    record = read(talk.out)
    assert (record.mismatches, record.status, record.confidence) == ((), "ok", 0.5)
    assert [units[0].label for units in record.units_by_word() if units] == list("Tflthd")
    assert not any(cut(talk).values())

    assert talk.align().stderr.count("Warning") == 0
    assert (labels(talk), table(talk.out / "mismatches.csv")) == ([], [])
    assert rows(talk.out / "utterances.csv")["talk"]["status"] == "ok"
    talk.grid.unlink()
    assert kinds(read(talk.out)) == BOTH


def test_an_unsaid_word_keeps_its_place_in_the_count_when_an_earlier_word_goes_from_the_ctm(talk):
    path = talk.out / "words.ctm"
    write(path, path.read_text().split("\n", 1)[1])
    assert kinds(read(talk.out))[0] == ("unsaid", 1)
    talk.align()
    assert (table(talk.out / "mismatches.csv")[0]["word_number"], labels(talk)[0]) == ("2", "[unsaid: zebra]")


@pytest.mark.parametrize(("seconds", "is_said"), [(-0.04, False), (-0.12, True)])
def test_moving_its_neighbour_in_praat_leaves_a_word_unsaid_until_it_has_a_real_length(talk, seconds, is_said):
    move_end(talk.grid, 1, seconds)
    record = read(talk.out)
    assert (record.unsaid, record.words[2].confidence) == ((set(), 1) if is_said else ({2}, 0))
    assert ("zebra" in cut(talk)) == is_said
    assert record.units_by_word()[2] == []


def test_a_check_settles_unwritten_speech_but_says_no_word(talk):
    _, saved = save(talk, lambda record: replace(record, is_checked=True))
    assert (kinds(saved), saved.status, saved.confidence, labels(talk)) == (BOTH[:1], "ok", 0.5, ["[unsaid: zebra]"])
    assert cut(talk) == dict.fromkeys(["The", "ferry", "leaves", "the", "harbour", "dawn."], False)
    talk.align()
    assert [row["word"] for row in table(talk.out / "mismatches.csv")] == ["zebra"]

    _, saved = save(talk, lambda record: replace(record, is_checked=False))
    assert (kinds(saved), saved.status, saved.unedited) == (BOTH, "doubtful", None)


def test_a_dismissal_lasts_through_a_realignment_and_can_be_taken_back(talk):
    (speech,) = read(talk.out).unwritten
    recording, saved = save(talk, dismissals=[Interval(speech.start, speech.end)])
    assert (kinds(saved), recording.dismissed_in(saved), recording.stretches) == (BOTH[:1], [speech], [])
    _, saved = save(talk, lambda record: record.with_spans(without_zebra(record.words), record.units))
    assert (saved.status, labels(talk)) == ("ok", [])

    talk.align()
    assert (read(talk.out).status, table(talk.out / "mismatches.csv")) == ("ok", [])
    recording, saved = save(talk, dismissals=[])
    assert (saved.unwritten, recording.dismissed_in(saved), labels(talk)) == ([speech], [], ["[unwritten]"])
    assert saved.confidence < 0.5


def test_a_dismissal_can_be_typed_in_praat(talk):
    (speech,) = read(talk.out).unwritten
    dismissal = Tier("dismissed", [Span("[nothing to transcribe]", speech.start + 0.05, speech.end + 0.05)])
    write(talk.grid, format_textgrid([*read_tiers(talk.grid, "utf-8"), dismissal], talk.extents[-1][1]))
    assert kinds(read(talk.out)) == BOTH[:1]


def test_other_findings_stay_in_the_reason(talk):
    record = by_the_truth([Line(("The", "a;", "b", "ferry"))], talk.truth[:2])
    record = replace(record, reason=f"it is odd; {record.reason}; it is slow")
    assert with_words(record, record.said_words, record.units).reason == "it is odd; it is slow"


def test_an_older_copy_and_a_restored_version_get_the_mismatches_that_are_open(talk):
    older = talk.grid.read_bytes()
    save(talk, lambda record: record.with_spans(without_zebra(record.words), record.units))
    write(talk.grid, older)
    time = move_end(talk.grid, 3)
    screen = talk.align().stderr
    assert "your later edits are kept" in screen
    assert "undoes your edits" not in screen
    assert (read(talk.out).words[2].end, labels(talk)) == (time, ["[unwritten]"])

    assert "mismatches" not in run("history", talk.out, "talk").stdout.replace(str(talk.out), "")
    run("history", talk.out, "talk", "--restore", 1, "--only")
    assert (labels(talk), len(table(talk.out / "mismatches.csv"))) == (["[unsaid: zebra]", "[unwritten]"], 2)


def test_damaged_records_are_rebuilt_with_their_mismatches(talk):
    save(talk, lambda record: replace(record, is_checked=True))
    write(talk.out / "alignment.jsonl", "damaged")
    talk.align()
    assert (kinds(read(talk.out)), kinds(read(talk.out).unedited)) == (BOTH[:1], BOTH)


def test_a_line_that_is_never_said_can_be_emptied_or_joined_by_new_line_breaks(tmp_path):
    talk = Talk(tmp_path, IN_TURN[:2])
    second = text_of(IN_TURN[1])
    talk.align(f"ANA: {text_of()}\nANA: Quartz jukebox\nANA: {second} zebra\nANA: Xylophone")
    edit_tier(talk.grid, "words", lambda words: words[:-1])
    move_end(talk.grid)
    talk.align(f"ANA: {text_of()} Quartz jukebox\nANA: {second} zebra\nANA: Xylophone")
    lines = list(StoredAlignment(talk.out).utterances())
    assert [line.status for line in lines] == ["ok", "doubtful", "doubtful", "skipped"]
    assert [(row["word_number"], row["word"]) for row in table(talk.out / "mismatches.csv")] == [
        ("1", "Quartz"),
        ("2", "jukebox"),
        (str(len(second.split()) + 1), "zebra"),
    ]


@pytest.mark.parametrize("is_loose_file", [False, True])
def test_the_edges_of_an_unsaid_word_are_no_corrections(talk, tmp_path, is_loose_file):
    save(talk, lambda record: replace(record, is_checked=True))
    path = write(tmp_path / "copy.ctm", (talk.out / "words.ctm").read_text()) if is_loose_file else talk.out
    if not is_loose_file:
        move_end(talk.grid)
    run("prep", talk.corpus, "-o", tmp_path / "dataset")
    dataset = StoredDataset(tmp_path / "dataset")
    utterance, sound = dataset.record(0)
    corrections = Corrections(path, dataset.settings, dataset.front_end.clock, Progress())
    corrections.match([(utterance, sound, len(dataset.frames(0)))])
    for seconds in (corrections.of(utterance).seconds, corrections.judged_edges(utterance).seconds):
        assert np.argwhere(np.isnan(seconds)).tolist() == [[2, 0], [2, 1]]


def test_a_checked_utterance_takes_its_unsaid_word_into_a_new_folder(talk, tmp_path):
    save(talk, lambda record: replace(record, is_checked=True))
    move_end(talk.grid)
    talk.run("run", talk.corpus, "-o", tmp_path / "new", "--corrected", talk.out)
    record = read(tmp_path / "new/run/aligned")
    assert (record.words, kinds(record), record.status) == (read(talk.out).words, BOTH[:1], "ok")
    assert len(load_dataset(tmp_path / "new/dataset").words) == 6


@pytest.mark.parametrize("text", [LOOSE, "The ferry zebra leaves the harbour shortly after dawn."])
def test_timing_a_line_anew_in_the_editor_leaves_its_unsaid_word_unsaid(talk, text):
    client = Client(talk.out)
    shown = client.open("talk")
    assert client.save(shown, **client.retype(shown, text)).status_code == 200
    record = read(talk.out)
    assert (record.labels, record.unsaid) == (text.split(), {2})
    assert [bool(units) for units in record.units_by_word()] == [word != "zebra" for word in text.split()]


def test_unsaid_words_that_are_put_back_take_their_milliseconds_from_their_neighbours():
    words = [Span("a", 0.0, 0.5), Span("b", 0.5, 1.0)]
    unsaid = {number: Span("x", 0.7, 0.701, 0.0) for number in (0, 2, 3, 5)}
    words, units = with_unsaid_put_back(Alignment({WORDS: words, LETTERS: words}, 1.0), unsaid, Interval(0, 1))
    assert [word.start for word in words] == [0, 0.001, 0.5, 0.501, 0.502, 0.999]
    assert [word.end for word in words] == [0.001, 0.5, 0.501, 0.502, 0.999, 1]
    assert units == [words[1], words[4]]
