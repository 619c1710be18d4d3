"""An older copy of a TextGrid or a list costs no edit and invents none, and every version can be got back."""

import shlex
import shutil
import subprocess
import threading
import time
from dataclasses import replace

import pytest

from segtrain import load_dataset
from segtrain.alignments.reader import StoredAlignment
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.records import Span, Tier
from segtrain.base.storage.folder import output_folder
from tests.helpers import (
    FIRST,
    NAMES,
    QUICK,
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
from tests.reviewing import Client, with_join_at

OTHER_TIMES = "--set=aligner.scale=0.05"


class Folder:
    def __init__(self, corpus, aligner, path, name):
        self.corpus, self.aligner, self.path, self.name = corpus, aligner, path, name
        self.grid = path / f"textgrids/{name}.TextGrid"
        self.align()

    def align(self, *options):
        return run("align", self.corpus, "--model", self.aligner, "-o", self.path, *options)

    def recording(self):
        return StoredAlignment(self.path).recording(self.name)

    def words(self):
        return [word for record in self.recording().utterances for word in record.words]

    def review(self, word=1, line=0, seconds=-0.02, **changes):
        """A whole review, in which the edge after that word is moved. Returns its new time."""
        client = Client(self.path)
        item = client.open(self.recording().utterances[line].id)
        new_time = round(item["words"][word]["end"] + seconds, 3)
        assert client.save(item, words=with_join_at(item["words"], word, new_time), **changes).status_code == 200
        client.review.finish()
        return new_time

    def export(self):
        return run("export", self.path, "--to", "csv", "-o", self.path.with_name("exported"))


@pytest.fixture
def one(corpus, aligner, tmp_path):
    """A recording that is one utterance."""
    return Folder(corpus / f"{FIRST}.wav", aligner, tmp_path / "out", "0000")


@pytest.fixture
def talk(aligner, tmp_path):
    samples, extents, _ = joined(NAMES[:3])
    spans = [Span(text_of(name), *extent) for name, extent in zip(NAMES, extents)]
    write_wave(tmp_path / "talks/talk.wav", samples)
    write(tmp_path / "talks/talk.TextGrid", format_textgrid([Tier("Ana", spans)], extents[-1][1]))
    return Folder(tmp_path / "talks", aligner, tmp_path / "out", "talk")


def add_notes(path):
    tiers = read_tiers(path, "utf-8")
    write(path, format_textgrid([*tiers, Tier("notes", [Span("creak", 1, 2)])], tiers[0].spans[-1].end))


def follow(screen, lead):
    """Runs the command that a message gives."""
    return run(*shlex.split(screen.partition(f"{lead}: segtrain ")[2].splitlines()[0]))


@pytest.mark.parametrize("command", ["export", "prep", "report", "evaluate", "history", "align"])
def test_every_command_notices_an_older_copy_and_has_the_edits_that_it_lacks(command, talk, tmp_path):
    in_praat = talk.grid.read_bytes()
    moved = talk.review(checked=True)
    talk.grid.write_bytes(in_praat)
    arguments = {
        "export": [talk.path, "--to", "csv", "-o", tmp_path / "exported"],
        "prep": [talk.corpus, "-o", tmp_path / "dataset", "--times", talk.path],
        "evaluate": [talk.path, talk.path],
        "align": [talk.corpus, "--model", talk.aligner, "-o", talk.path, OTHER_TIMES],
    }
    warnings = run(command, *arguments.get(command, [talk.path])).stderr
    assert f"{talk.grid} was saved from an older copy, and your later edits are kept" in warnings
    first = talk.recording().utterances[0]
    assert (first.words[1].end, first.is_checked) == (moved, True)
    if command == "prep":
        assert load_dataset(tmp_path / "dataset").words[1]["end"] == moved
    if command == "align":
        assert tiers_of(talk.grid)["words"][1].end == ctm(talk.path)["talk"][1].end == moved
        assert "older copy" not in talk.export().stderr


def test_an_older_copys_own_edits_join_the_reviews_however_often_it_is_saved(one):
    in_praat = shutil.copy(one.grid, one.path.with_name("praat.TextGrid"))
    expected = {}
    for ours, theirs in ((1, 4), (2, 5)):
        expected[ours] = one.review(ours)
        expected[theirs] = move_end(in_praat, theirs)
        shutil.copy(in_praat, one.grid)
        assert "undoes" not in one.align(OTHER_TIMES).stderr
        words = tiers_of(one.grid)["words"]
        assert {number: words[number].end for number in expected} == expected
        assert all(words[number].end == words[number + 1].start for number in expected)


def test_where_both_have_moved_an_edge_the_copy_counts_and_the_other_is_restored_on_request(one):
    in_praat = one.grid.read_bytes()
    ours = one.review(1, checked=True)
    write(one.grid, in_praat)
    theirs, other = move_end(one.grid, 1, 0.03), move_end(one.grid, 4)
    (lost,) = Client(one.path).get("/rows", since=0).json["overwritten"]
    assert lost["content"]["words"][1]["end"] == ours
    warnings = one.align().stderr
    assert (one.words()[1].end, "undoes your edits at" in warnings) == (theirs, True)

    assert "Restored" in follow(warnings, "to restore them").stdout
    assert [ctm(one.path)["0000"][number].end for number in (1, 4)] == [ours, other]
    assert "Nothing changed" in follow(warnings, "to restore them").stdout
    listed = run("history", one.path, one.name).stdout.splitlines()
    number = next(line.split()[0] for line in listed if "an older copy" in line)
    run("history", one.path, one.name, "--restore", number)
    assert one.words()[1].end == theirs
    run("history", one.path, one.name, "--restore", 1, "--only")
    assert not one.recording().is_edited


@pytest.mark.parametrize("has_edit", [False, True])
def test_the_times_of_an_earlier_model_are_no_edits(has_edit, talk):
    in_praat, old_words = talk.grid.read_bytes(), talk.words()
    talk.align(OTHER_TIMES)
    expected = edges(talk.words())
    assert (expected != edges(old_words)).sum() > 10
    add_notes(write(talk.grid, in_praat))
    if has_edit:
        expected[1, 1] = expected[2, 0] = move_end(talk.grid)
    for _ in range(2):
        assert edges(talk.words()).tolist() == expected.tolist()
        assert talk.recording().is_edited == has_edit
        talk.align(OTHER_TIMES)
    assert edges(tiers_of(talk.grid)["words"]).tolist() == expected.tolist()
    assert tiers_of(talk.grid)["notes"] == [Span("creak", 1, 2)]


def test_an_earlier_models_times_train_nothing(corpus, dataset, aligner, tmp_path):
    folder = Folder(corpus, aligner, tmp_path / "out", FIRST)
    in_praat = folder.grid.read_bytes()
    folder.align(OTHER_TIMES)
    add_notes(write(folder.grid, in_praat))
    warnings = run("train", dataset, "-o", tmp_path / "run", "--corrected", folder.path, *QUICK).stderr
    assert "nothing is changed or checked there" in warnings


def test_an_older_copy_fits_although_a_new_speaker_has_renamed_the_tiers(talk):
    in_praat = talk.grid.read_bytes()
    talk.review(line=1, speaker="Maria")
    write(talk.grid, in_praat)
    moved = move_end(talk.grid)
    edit_tier(talk.grid, "words", lambda words: [*words, Span("hm", words[-1].end, words[-1].end + 0.05)])
    talk.align()
    first, second, third = talk.recording().utterances
    assert (first.words[1].end, second.speaker, third.words[-1].label) == (moved, "Maria", "hm")
    assert "words" not in tiers_of(talk.grid)


def test_undoing_in_praat_what_praat_saved_counts_and_can_itself_be_undone(talk):
    unedited = talk.grid.read_bytes()
    moved = move_end(talk.grid)
    talk.align(OTHER_TIMES)
    talk.grid.write_bytes(unedited)
    warnings = talk.export().stderr
    assert not talk.recording().is_edited
    follow(warnings, "to restore them")
    assert [record.words[1].end == moved for record in talk.recording().utterances] == [True, False, False]


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
def test_a_check_that_is_emptied_in_praat_itself_is_a_new_edit(talk, tmp_path):
    client = Client(talk.path)
    for record in talk.recording().utterances[:2]:
        client.save(client.open(record.id), checked=True)
    script = f'Read from file: "{talk.grid}"\nSet interval text: 4, 4, ""\nSave as short text file: "{talk.grid}"\n'
    subprocess.run(["praat", "--no-pref-files", "--run", write(tmp_path / "edit.praat", script)], check=True)
    assert "older copy" not in talk.export().stderr
    assert [record.is_checked for record in talk.recording().utterances] == [True, False, False]


def test_edits_that_were_given_up_come_back_with_their_file_or_from_the_history(talk):
    moved = talk.review()
    away = talk.grid.rename(talk.path.with_name("away"))
    talk.align(OTHER_TIMES)
    expected = edges(talk.words())
    assert not talk.recording().is_edited
    expected[1, 1] = expected[2, 0] = moved

    new = talk.grid.read_bytes()
    shutil.copy(away, talk.grid)
    assert edges(talk.words()).tolist() == expected.tolist()
    talk.grid.write_bytes(new)
    assert "2  " in next(line for line in run("history", talk.path, "talk").stdout.splitlines() if "review" in line)
    run("history", talk.path, "talk", "--restore", 2)
    assert edges(talk.words()).tolist() == expected.tolist()


def test_a_word_that_a_review_deleted_and_an_older_copy_brings_back_is_named(one):
    in_praat = one.grid.read_bytes()
    client = Client(one.path)
    item = client.open(one.name)
    client.save(item, words=item["words"][:2] + item["words"][3:], checked=True)
    move_end(write(one.grid, in_praat))
    assert "undoes your edits at" in one.export().stderr


def test_restoring_only_one_version_keeps_its_own_tiers_whatever_they_are_called(talk):
    tiers = read_tiers(talk.grid, "utf-8")
    write(talk.grid, format_textgrid([Tier("phones", [Span("a", 1, 2)]), *tiers], tiers[0].spans[-1].end))
    talk.align(OTHER_TIMES)
    expected = tiers_of(talk.grid)
    talk.review()
    run("history", talk.path, "talk", "--restore", 3, "--only")
    assert tiers_of(talk.grid) == expected


def test_history_refuses_in_a_line(one):
    one.review()
    before = contents(one.path)
    assert "give one of 0000" in refusal("history", one.path, "other")
    assert "versions 1 to 2" in refusal("history", one.path, one.name, "--restore", 3)
    assert contents(one.path) == before
    (log,) = (one.path / ".segtrain-history").iterdir()
    write(log, log.read_bytes()[:-9])
    assert "move it away" in refusal("export", one.path, "--to", "csv", "-o", one.path.with_name("exported"))


@pytest.mark.parametrize("damage", ["a stray byte", "no records", "no manifest"])
@pytest.mark.parametrize("has_history", [True, False])
def test_a_damaged_folder_is_made_again_around_its_edits(damage, has_history, talk):
    talk.review(line=1, checked=True, speaker="Maria")
    before = talk.recording().utterances
    records = talk.path / "alignment.jsonl"
    if not has_history:
        shutil.rmtree(talk.path / ".segtrain-history")
    if damage == "a stray byte":
        write(records, b"x" + records.read_bytes())
        follow(refusal("history", talk.path), "TextGrids")
    else:
        (records if damage == "no records" else talk.path / "alignment.json").unlink()
        assert "made again" in talk.align(*[OTHER_TIMES] * has_history).stderr
    after = talk.recording()
    assert [record != unedited for record, unedited in zip(after.utterances, after.unedited)] == [False, True, False]
    edited = after.utterances[1]
    assert (edges(edited.words).tolist(), edited.is_checked, edited.speaker) == (
        edges(before[1].words).tolist(),
        True,
        "Maria",
    )


def retype_in_ctm(folder, old=" ferry ", new=" boat "):
    listing = folder.path / "words.ctm"
    write(listing, ";; my own remark\n" + listing.read_text().replace(old, new, 1))


def test_an_edit_of_the_ctm_file_outlives_align(talk):
    moved = talk.review(line=2)
    retype_in_ctm(talk)
    for _ in range(2):
        talk.align(OTHER_TIMES)
        assert ctm(talk.path)["talk"][1].label == tiers_of(talk.grid)["words"][1].label == "boat"
        recording = talk.recording()
        assert [one != old for one, old in zip(recording.utterances, recording.unedited)] == [True, False, True]
        assert recording.utterances[2].words[1].end == moved
    assert any("my own remark" in path.read_text() for path in (talk.path / ".segtrain-history").iterdir())


def test_an_older_ctm_file_counts_only_where_it_was_changed(talk):
    older = (talk.path / "words.ctm").read_bytes()
    talk.align(OTHER_TIMES)
    talk.review(line=2)
    expected = talk.words()
    write(talk.path / "words.ctm", older)
    retype_in_ctm(talk)
    expected[1] = replace(expected[1], label="boat")
    assert talk.words() == expected


def test_a_word_that_is_typed_back_in_the_ctm_file_counts_and_one_from_a_review_is_named(one):
    for old, new in ((" ferry ", " boat "), (" boat ", " ferry ")):
        retype_in_ctm(one, old, new)
        one.align()
        assert one.words()[1].label == new.strip()
    older = (one.path / "words.ctm").read_bytes()
    moved = one.review(4)
    write(one.path / "words.ctm", older)
    assert "words.ctm seems to be an older copy" in one.export().stderr
    assert one.words()[4].end == moved


def test_a_copy_that_was_meant_to_undo_an_edit_counts_on_request(one):
    in_praat = one.grid.read_bytes()
    one.review(checked=True)
    write(one.grid, in_praat)
    follow(one.export().stderr, "undo those edits")
    assert not one.recording().is_edited


def test_the_history_names_what_was_removed_and_where(talk):
    second = talk.recording().utterances[1]
    edit_tier(talk.grid, "words", lambda words: [word for word in words if not second.start < word.middle < second.end])
    first_word = second.words[0]
    assert f"words at {first_word.start:.1f} s (removed {first_word.label}, " in run("history", talk.path).stdout


def test_a_ctm_file_with_another_recordings_lines_is_not_replaced(one):
    retype_in_ctm(one, "0000 ", "other ")
    assert "lines for other" in refusal("align", one.corpus, "--model", one.aligner, "-o", one.path)


def test_statuses_and_columns_that_a_spreadsheet_saved_outlive_align_and_review(talk):
    table = talk.path / "utterances.csv"
    header, first, *others = table.read_text().replace(",", ";").splitlines()
    write(
        table,
        "\r\n".join([header + ";My notes", first.replace(";ok;", ";Bad;") + ";noisy, redo", *others]),
        "utf-8-sig",
    )
    for command in (talk.align, lambda: talk.review(line=1), talk.align):
        command()
        found = [(row["status"], row["My notes"]) for row in rows(table).values()]
        assert found == [("Bad", "noisy, redo"), ("ok", ""), ("ok", "")]
    assert "1 of the utterances are doubtful" in talk.export().stdout


def test_a_check_that_is_taken_back_leaves_no_status_behind(one):
    write(one.corpus.with_suffix(".lab"), text_of(NAMES[7]))
    one.align()
    for is_checked, status in ((True, "ok"), (False, "doubtful")):
        one.review(seconds=-0.001, checked=is_checked)
        assert rows(one.path / "utterances.csv")["0000"]["status"] == status


def test_a_command_waits_for_a_review_that_is_saving(one, monkeypatch):
    is_locked, is_waited_for = threading.Event(), threading.Event()
    sleep = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: is_waited_for.set() or sleep(seconds))

    def save():
        with output_folder(one.path):
            is_locked.set()
            is_waited_for.wait(30)

    saving = threading.Thread(target=save)
    saving.start()
    is_locked.wait()
    try:
        one.align()
    finally:
        is_waited_for.set()
        saving.join()
