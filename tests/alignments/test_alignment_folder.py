"""An alignment folder has one truth, which holds the user's edits and every source that was aligned into it."""

import json
import shlex
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from segtrain import load_dataset
from segtrain.alignments.writers.listings import CtmWriter
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.records import Span, Tier
from tests.helpers import (
    FIRST,
    NAMES,
    QUICK,
    RATE,
    REFERENCE,
    ROOT,
    contents,
    ctm,
    edges,
    edit_tier,
    joined,
    move_end,
    refusal,
    rows,
    run,
    samples_of,
    text_of,
    tiers_of,
    write,
    write_wave,
)

OTHER_TIMES = "--set=aligner.scale=0.05"
SECOND = NAMES[1]


@pytest.fixture
def out(corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    return tmp_path / "out"


def grid(folder, name=FIRST):
    return folder / "textgrids" / f"{name}.TextGrid"


def cut_ends(dataset, name=FIRST):
    return [word["end"] for word in load_dataset(dataset).words if word["utterance"] == name]


def single_file(folder, name, source):
    write(folder / f"{name}.lab", text_of(source))
    return write_wave(folder / f"{name}.wav", source)


@pytest.mark.parametrize("part", ["", "words.ctm", "textgrids"])
def test_an_edit_counts_in_prep_whichever_part_of_the_folder_is_named(part, corpus, out, tmp_path):
    time = move_end(grid(out))
    screen = run("prep", corpus, "-o", tmp_path / "dataset", "--times", out / part).stdout
    assert cut_ends(tmp_path / "dataset")[1] == time
    assert f"your edits to {FIRST}" in screen


def test_an_edit_counts_in_report_evaluate_and_training(out, dataset, tmp_path):
    before = shutil.copy(out / "words.ctm", tmp_path / "before.ctm")
    time = move_end(grid(out), seconds=-0.1)
    run("report", out)
    assert f'"end": {time}, "label": "ferry"' in (out / "report.html").read_text(encoding="utf-8")
    assert json.loads(run("evaluate", before, out, "--json").stdout)["within_50ms"] < 100
    run("train", dataset, "-o", tmp_path / "run", "--corrected", out, *QUICK)
    assert ctm(tmp_path / "run/aligned")[FIRST][1].end == time


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
def test_what_praat_itself_saves_is_an_edit_only_where_it_differs(corpus, out, tmp_path):
    script = (
        f'Read from file: "{grid(out)}"\nSet interval text: 1, 3, "férry"\nSave as short text file: "{grid(out)}"\n'
    )
    script += f'Read from file: "{grid(out, SECOND)}"\nSave as text file: "{grid(out, SECOND)}"\n'
    subprocess.run(["praat", "--no-pref-files", "--run", write(tmp_path / "edit.praat", script)], check=True)
    screen = run("prep", corpus, "-o", tmp_path / "dataset", "--times", out).stdout
    assert f"your edits to {FIRST}\n" in screen
    assert "férry" in [word["word"] for word in load_dataset(tmp_path / "dataset").words]


def test_an_edit_outlives_align_and_deleting_the_textgrid_undoes_it(corpus, aligner, out):
    unedited = ctm(out)
    time = move_end(grid(out))
    edited = grid(out).read_bytes()
    for _ in range(2):
        run("align", corpus, "--model", aligner, "-o", out, OTHER_TIMES, "--also=csv")
        assert (grid(out).read_bytes(), ctm(out)[FIRST][1].end) == (edited, time)
        assert f",{time}," in (out / "words.csv").read_text(encoding="utf-8")
    assert ctm(out)[SECOND] != unedited[SECOND]
    grid(out).unlink()
    run("align", corpus, "--model", aligner, "-o", out)
    assert ctm(out) == unedited


def test_an_edit_outlives_run_and_reaches_its_segments(corpus, tmp_path):
    results = tmp_path / "results"
    run("run", corpus, "-o", results, *QUICK)
    time = move_end(grid(results / "run/aligned"), seconds=-0.01)
    for options in ([], ["--overwrite", *QUICK, "--set=train.seed=1"]):
        run("run", corpus, "-o", results, *options)
        assert cut_ends(results / "dataset")[1] == ctm(results / "run/aligned")[FIRST][1].end == time
    grid(results / "run/aligned").unlink()
    run("run", corpus, "-o", results)
    assert cut_ends(results / "dataset")[1] == tiers_of(grid(results / "run/aligned"))["words"][1].end != time
    shutil.rmtree(results / "run/aligned")
    _, _, remedy = refusal("run", corpus, "-o", results).partition(": segtrain ")
    run(*shlex.split(remedy))
    run("run", corpus, "-o", results)


def test_the_other_utterances_of_an_edited_recording_are_aligned_anew_and_added_tiers_stay(aligner, tmp_path):
    samples, extents, _ = joined(NAMES[:4])
    spans = [Span(text_of(name), *extent) for name, extent in zip(NAMES, extents)]
    write_wave(tmp_path / "corpus/talk.wav", samples)
    own_tiers = [Tier("Ana", spans[::2]), Tier("Bo", spans[1::2])]
    write(tmp_path / "corpus/talk.TextGrid", format_textgrid(own_tiers, extents[-1][1]))
    command = "align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out"
    run(*command)
    path = grid(tmp_path / "out", "talk")
    move_end(path, tier="Bo - words")
    added = Tier("creak", [Span("much", 1, 2)])
    write(path, format_textgrid([*read_tiers(path, "utf-8"), added], extents[-1][1]))
    before = tiers_of(path)
    word_count = len(text_of(SECOND).split())

    for options in ([OTHER_TIMES], [OTHER_TIMES]):
        run(*command, *options)
        after = tiers_of(path)
        assert after["Bo - words"][:word_count] == before["Bo - words"][:word_count]
        assert after["Bo - words"][word_count:] != before["Bo - words"][word_count:]
        assert (after["creak"], after["Ana"], after.keys()) == (added.spans, before["Ana"], before.keys())
    run(*command)
    assert tiers_of(path) == before


def test_an_edit_that_is_saved_while_align_runs_wins(corpus, aligner, out, monkeypatch, tmp_path):
    times = []
    monkeypatch.setattr(CtmWriter, "finish", lambda _: times.append(move_end(grid(out))))
    run("align", corpus, "--model", aligner, "-o", out, OTHER_TIMES)
    run("prep", corpus, "-o", tmp_path / "dataset", "--times", out)
    assert cut_ends(tmp_path / "dataset")[1] == times[0]


def test_an_edit_stays_when_its_transcript_changes_or_its_recording_goes(corpus, aligner, out):
    times = [move_end(grid(out, name)) for name in (FIRST, SECOND)]
    write(corpus / f"{FIRST}.lab", text_of() + " indeed")
    (corpus / f"{SECOND}.wav").unlink()
    result = run("align", corpus, "--model", aligner, "-o", out)
    assert f"other words for {FIRST}, and your edited ones stay" in result.stderr
    assert [ctm(out)[name][1].end for name in (FIRST, SECOND)] == times


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: write(path, path.read_text().replace('"words"', '"mots"')), "has no tier 'words'"),
        (lambda path: write(path, path.read_text()[:900]), "cut short"),
    ],
)
def test_a_textgrid_that_cannot_be_read_stops_every_command(spoil, cause, corpus, aligner, out, tmp_path):
    spoil(grid(out))
    before = contents(tmp_path)
    assert cause in refusal("prep", corpus, "-o", tmp_path / "dataset", "--times", out)
    assert cause in refusal("align", corpus, "--model", aligner, "-o", out)
    assert contents(tmp_path) == before


def test_an_edited_ctm_file_counts_too_and_a_stray_textgrid_is_named(corpus, out, tmp_path):
    write(out / "words.ctm", (out / "words.ctm").read_text().replace(" ferry ", " boat "))
    time = move_end(grid(out, SECOND))
    shutil.copy(grid(out), grid(out, f"{FIRST} copy"))
    result = run("prep", corpus, "-o", tmp_path / "dataset", "--times", out)
    assert load_dataset(tmp_path / "dataset").words[1]["word"] == "boat"
    assert cut_ends(tmp_path / "dataset", SECOND)[1] == time
    assert "0000 copy.TextGrid" in result.stderr


def test_words_that_were_merged_stay_one_word(corpus, aligner, out):
    edit_tier(grid(out), "words", lambda spans: [replace(spans[0], label="The ferry", end=spans[1].end), *spans[2:]])
    run("align", corpus, "--model", aligner, "-o", out)
    assert [word.label for word in ctm(out)[FIRST][:2]] == ["The_ferry", "leaves"]


def test_an_edit_counts_in_a_folder_of_the_first_release(aligner, tmp_path):
    folder = shutil.copytree(ROOT / "tests/released/1/aligner/aligned", tmp_path / "old")
    time = move_end(grid(folder))
    run("align", single_file(tmp_path, "new", SECOND), "--model", aligner, "-o", folder)
    assert (ctm(folder)[FIRST][1].end, len(ctm(folder))) == (time, 3)


def test_another_source_adds_and_the_same_source_replaces_its_own(corpus, aligner, tmp_path):
    out = tmp_path / "out"
    story = single_file(tmp_path, "story", NAMES[7])
    write_wave(corpus / "mute.wav")
    run("align", corpus, "--model", aligner, "-o", out, "--also=clips", "--also=csv")
    before = ctm(out)
    run("align", story, "--model", aligner, "-o", out, "--strict")
    assert ctm(out).keys() == {*before, "story"}
    assert all(ctm(out)[name] == words and grid(out, name).exists() for name, words in before.items())
    assert rows(out / "utterances.csv")["mute"]["status"] == "skipped"
    assert (out / f"clips/{FIRST}/002_ferry.wav").exists()
    assert "\nstory," in (out / "words.csv").read_text(encoding="utf-8")

    (corpus / f"{FIRST}.wav").unlink()
    run("align", corpus / ".." / "corpus", "--model", aligner, "-o", out)
    assert ctm(out).keys() == {*before, "story"} - {FIRST}
    assert not grid(out).exists()


def test_two_tables_may_share_a_recording(aligner, tmp_path):
    samples, extents, _ = joined(NAMES[:2])
    write_wave(tmp_path / "talk.wav", samples)
    for name, (start, end) in zip(NAMES, extents):
        table = write(
            tmp_path / f"{start}.tsv", f"audio\ttext\tstart\tend\ntalk.wav\t{text_of(name)}\t{start}\t{end}\n"
        )
        run("align", table, "--model", aligner, "-o", tmp_path / "out")
    labels = [word.label for word in tiers_of(grid(tmp_path / "out", "talk"))["words"]]
    assert labels == f"{text_of(FIRST)} {text_of(SECOND)}".split()


@pytest.mark.parametrize("command", ["align", "transcribe"])
def test_other_audio_under_an_id_that_is_taken_is_refused(command, aligner, recognizer, tmp_path):
    model = aligner if command == "align" else recognizer
    options = "--model", model, "-o", tmp_path / "out"
    run(command, single_file(tmp_path / "monday", "a", FIRST), *options)
    other = single_file(tmp_path / "tuesday", "a", SECOND)
    before = contents(tmp_path)
    assert "would replace it" in refusal(command, other, *options)
    assert contents(tmp_path) == before
    run(command, (tmp_path / "monday").rename(tmp_path / "moved"), *options)


def test_transcribe_adds_another_source_too(recognizer, tmp_path):
    for name, source in (("a", FIRST), ("b", SECOND), ("a", NAMES[2])):
        run("transcribe", single_file(tmp_path, name, source), "--model", recognizer, "-o", tmp_path / "out")
    assert sorted(line.split()[0] for line in (tmp_path / "out/transcripts.txt").read_text().splitlines()) == ["a", "b"]


def test_ids_that_differ_only_in_an_escape_get_a_textgrid_each(aligner, tmp_path):
    folder = tmp_path / "corpus"
    write_wave(folder / "a.wav", FIRST), write_wave(folder / "b.wav", SECOND)
    write(folder / "wav.scp", "x:y a.wav\nx%3Ay b.wav\n")
    write(folder / "text", f"x:y {text_of(FIRST)}\nx%3Ay {text_of(SECOND)}\n")
    run("align", folder, "--model", aligner, "-o", tmp_path / "out")
    copies = shutil.copytree(tmp_path / "out/textgrids", tmp_path / "copies")
    assert len(list(copies.iterdir())) == 2
    run("prep", folder, "-o", tmp_path / "dataset", "--times", copies)
    for name, words in ctm(tmp_path / "out").items():
        assert cut_ends(tmp_path / "dataset", name) == [word.end for word in words]


def test_ids_that_a_disk_cannot_tell_apart_are_refused(aligner, tmp_path):
    write_wave(tmp_path / "corpus/a.wav")
    write(tmp_path / "corpus/wav.scp", "ana a.wav\nAna a.wav\n")
    write(tmp_path / "corpus/text", f"ana {text_of()}\nAna {text_of()}\n")
    write(tmp_path / "out/.SEGTRAIN.LOCK", "")  # Such a disk finds the lock under this name too.
    assert "cannot tell" in refusal("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out")


@pytest.mark.parametrize(
    "samples", [np.roll(samples_of(), 8000), np.r_[np.zeros(8000), samples_of()]], ids=["same length", "longer"]
)
def test_a_replaced_recording_is_not_cut_or_played_at_the_old_times(samples, corpus, out, tmp_path):
    write_wave(corpus / f"{FIRST}.wav", samples)
    run("prep", corpus, "-o", tmp_path / "dataset", "--times", out)
    assert "changed since it was aligned" in rows(tmp_path / "dataset/skipped.csv")[FIRST]["reason"]
    assert (cut_ends(tmp_path / "dataset"), bool(cut_ends(tmp_path / "dataset", SECOND))) == ([], True)
    assert "changed since it was aligned" in run("report", out).stderr


def test_an_edit_is_not_carried_over_to_a_replaced_recording(corpus, aligner, out):
    move_end(grid(out))
    write_wave(corpus / f"{FIRST}.wav", np.roll(samples_of(), 8000))
    assert "you edited it for other audio" in refusal("align", corpus, "--model", aligner, "-o", out)


def test_a_converted_copy_of_the_corpus_is_cut_with_a_warning(corpus, out, tmp_path):
    for path in list(corpus.rglob("*.wav")):
        soundfile.write(path.with_suffix(".flac"), *soundfile.read(path))
        path.unlink()
    assert "made on other files" in run("prep", corpus, "-o", tmp_path / "dataset", "--times", out, "--strict").stderr


def test_a_report_keeps_its_sound_when_the_corpus_has_moved(corpus, out, tmp_path):
    run("report", out)
    page = (out / "report.html").read_bytes()
    moved = corpus.rename(tmp_path / "moved")
    assert "new place with --corpus" in refusal("report", out)
    assert (out / "report.html").read_bytes() == page
    (out / "report.html").unlink()
    run("report", out, "--corpus", moved)
    assert (out / "report.html").read_bytes() == page


def test_run_follows_a_corpus_that_has_moved(corpus, tmp_path):
    run("run", corpus, "-o", tmp_path / "results", *QUICK)
    run("run", corpus.rename(tmp_path / "moved"), "-o", tmp_path / "results")
    run("report", tmp_path / "results/run/aligned")
    assert (tmp_path / "results/run/aligned/report.html").read_text(encoding="utf-8").count("<audio") == 6


def test_speakers_come_out_in_their_tiers_order_on_their_channels_and_on_the_audios_clock(aligner, tmp_path):
    zoe, ana = samples_of(FIRST), samples_of(SECOND)
    both = np.zeros((max(RATE + len(zoe), len(ana)), 2))
    both[RATE : RATE + len(zoe), 0], both[: len(ana), 1] = zoe, ana
    write_wave(tmp_path / "corpus/talk.wav", both)
    spans = {"Zoe": (FIRST, 101, 101 + len(zoe) / RATE), "Ana": (SECOND, 100, 100 + len(ana) / RATE)}
    extent = f"100 {100 + len(both) / RATE}"
    lines = [f'"ooTextFile" "TextGrid" {extent} <exists> 2']
    for speaker, (name, start, end) in spans.items():
        lines.append(f'"IntervalTier" "{speaker}" {extent} 1 {start} {end} "{text_of(name)}"')
    write(tmp_path / "corpus/talk.TextGrid", "\n".join(lines))
    write_wave(tmp_path / "corpus/talk.avi", format="WAV")
    out = tmp_path / "out"
    screen = run("align", tmp_path / "corpus", "--model", aligner, "-o", out, "--strict").stdout
    assert all(part in screen for part in ("utterance tiers: 'Zoe', 'Ana'", "Zoe on 1, Ana on 2", "talk.avi"))

    written = tiers_of(grid(out, "talk"))
    assert (list(written)[2::2], written["Zoe"][0].start) == (["Zoe - words", "Ana - words"], 1)
    assert np.abs(edges(written["Zoe - words"]) - edges(ctm(REFERENCE)[FIRST], 1)).mean() < 0.03
    lines = [line.split() for line in (out / "words.ctm").read_text().splitlines()]
    assert [line[4] for line in lines if line[1] == "2"] == text_of(SECOND).split()

    # A word that is lengthened in the CTM file stays its own speaker's, although both are talking.
    for line in lines:
        line[3] = str(float(line[3]) + 0.002)
    write(out / "words.ctm", "\n".join(map(" ".join, lines)))
    run("prep", tmp_path / "corpus", "-o", tmp_path / "dataset", "--times", out)
    cut = load_dataset(tmp_path / "dataset").words
    assert [word["word"] for word in cut if word["speaker"] == "Ana"] == text_of(SECOND).split()
