"""A command that refuses changes nothing, and old results give way only to whole new ones."""

import shutil

import pytest

from segtrain import load_dataset
from segtrain.alignments.writers.listings import CtmWriter
from segtrain.annotation.textgrid import format_textgrid
from segtrain.base.records import Span, Tier
from segtrain.training import runs
from tests.commands.test_crashes import failing_at
from tests.helpers import FIRST, NAMES, QUICK, contents, ctm, refusal, run, text_of, write, write_wave

EVERY_STEP = [*QUICK, "--set=train.checkpoint_seconds=0"]


@pytest.fixture
def results(corpus, tmp_path):
    run("run", corpus, "-o", tmp_path / "results", *QUICK)
    return tmp_path / "results"


def add_recording(corpus):
    write_wave(corpus / "new.wav", NAMES[9]), write(corpus / "new.lab", text_of(NAMES[9]))


def test_a_refused_run_leaves_every_file_as_it_was(corpus, results, recognizer, tmp_path):
    add_recording(corpus)
    write(corpus / "broken.wav", b"junk"), write(corpus / "broken.lab", "hi")
    bad_lexicon = write(tmp_path / "lexicon.txt", "ferry\n")
    foreign_times = write(tmp_path / "other.ctm", "other 1 0 1 word\n")
    before = contents(tmp_path)
    for cause, *options in (
        ["have changed"],
        ["has no phones", "--overwrite", "--lexicon", bad_lexicon],
        ["none of its times", "--overwrite", "--corrected", foreign_times],
        ["cannot be used", "--overwrite", "--device=cuda:99"],
        ["cannot turn that into aligner", "--overwrite", "--init", recognizer, "-c", "aligner"],
        ["--strict", "--overwrite", "--strict", *QUICK],
    ):
        assert cause in refusal("run", corpus, "-o", results, *options)
        assert contents(tmp_path) == before


def test_a_refused_command_makes_no_folder(corpus, dataset, aligner, tmp_path):
    for path in corpus.rglob("*.wav"):
        write(path, b"junk")
    before = contents(tmp_path)
    out = tmp_path / "new" / "out"
    refusal("prep", corpus, "-o", out)
    refusal("run", corpus, "-o", out)
    refusal("align", corpus, "--model", aligner, "-o", out)
    refusal("train", dataset, "-c", "words", "-o", out)
    assert contents(tmp_path) == before


def test_strict_leaves_earlier_results_alone(corpus, dataset, aligner, recognizer, tmp_path):
    commands = [
        ("prep", corpus, "-o", dataset),
        ("align", corpus, "--model", aligner, "-o", tmp_path / "aligned"),
        ("transcribe", corpus, "--model", recognizer, "-o", tmp_path / "heard"),
    ]
    for command in commands:
        run(*command)
    write(corpus / f"{FIRST}.wav", b"junk")
    before = contents(tmp_path)
    for command in commands:
        assert f"{FIRST}.wav: it cannot be read" in refusal(*command, "--strict")
    assert contents(tmp_path) == before


def test_an_interrupted_overwrite_keeps_the_run_that_it_adapts_and_can_be_resumed(dataset, quick_run, monkeypatch):
    copy = shutil.copytree(quick_run, quick_run.with_name("copy"))
    run("train", dataset, "-o", copy, "--init", copy, "--overwrite", *EVERY_STEP)
    before = contents(quick_run)
    del before[quick_run / ".segtrain"]
    with monkeypatch.context() as patch:
        failing_at(patch, 4, MemoryError())
        refusal("train", dataset, "-o", quick_run, "--init", quick_run, "--overwrite", *EVERY_STEP)
    assert before.items() <= contents(quick_run).items()

    run("train", dataset, "-o", quick_run, "--resume")
    assert (quick_run / runs.MODEL).read_bytes() == (copy / runs.MODEL).read_bytes() != before[quick_run / runs.MODEL]
    assert {path.name for path in quick_run.iterdir()} == {path.name for path in copy.iterdir()}


def test_an_interrupted_run_keeps_the_earlier_segments_and_goes_on(corpus, results, monkeypatch):
    segment_count = len(load_dataset(results / "dataset").segments)
    add_recording(corpus)
    with monkeypatch.context() as patch:
        failing_at(patch, 4, MemoryError())
        refusal("run", corpus, "-o", results, "--overwrite", *EVERY_STEP)
    assert len(load_dataset(results / "dataset").segments) == segment_count
    assert (results / "dataset/report.html").exists()
    run("run", corpus, "-o", results)
    assert len(load_dataset(results / "dataset").segments) == segment_count + len(ctm(results / "run/aligned")["new"])


def test_an_interrupted_align_changes_no_textgrid(corpus, aligner, tmp_path, monkeypatch):
    def fail(_writer):
        raise MemoryError

    command = "align", corpus, "--model", aligner, "-o", tmp_path / "out"
    run(*command)
    before = contents(tmp_path)
    monkeypatch.setattr(CtmWriter, "finish", fail)
    refusal(*command, "--set=aligner.scale=0.05")
    assert contents(tmp_path) == before


def test_strict_refuses_a_guess_that_may_have_dropped_speech(corpus, aligner, tmp_path):
    guessed = [
        Tier("Ana", [Span(text_of(), 0, 1.5), Span("and so on", 1.5, 2.8)]),
        Tier("Bo", [Span("never", 0.2, 0.8)]),
    ]
    write(corpus / f"{FIRST}.TextGrid", format_textgrid(guessed, 3))
    (corpus / f"{FIRST}.lab").unlink()
    out = "-o", tmp_path / "out", "--strict"
    assert "'Bo'" in run("prep", corpus, "-o", tmp_path / "dataset").stderr
    for command in (
        ("prep", corpus),
        ("run", corpus),
        ("train", tmp_path / "dataset"),
        ("align", corpus, "--model", aligner),
    ):
        assert "--strict allows no guess" in refusal(*command, *out)
    run("prep", corpus, *out, "--tier=Ana")
