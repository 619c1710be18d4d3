"""Every input is used or named, a change to one is noticed, and so is damage to a stored file."""

import json
import random
import shutil
import zlib

import pytest
import safetensors.numpy

from segtrain import SegtrainError, load_dataset, load_model
from segtrain.annotation.line_formats import format_ctm
from segtrain.base.records import Span
from segtrain.corpus.dataset import StoredDataset
from segtrain.training import runs
from tests.commands.test_crashes import failing_at
from tests.helpers import FIRST, NAMES, QUICK, REFERENCE, ctm, move_end, refusal, run, text_of, write

SECOND = NAMES[1]


def write_ctm(path, **recordings):
    return write(path, "".join(format_ctm(name, words) for name, words in recordings.items()))


def shifted(words, seconds):
    return [Span(word.label, word.start + seconds, word.end + seconds) for word in words]


def test_changed_corrections_and_lexicons_are_noticed_but_a_file_saved_again_is_not(corpus, tmp_path):
    words = ctm(REFERENCE)[FIRST]
    corrected = write_ctm(tmp_path / "corrected.ctm", **{FIRST: words})
    lexicon = write(tmp_path / "lexicon.txt", "the DH AH\n")
    command = "run", corpus, "-o", tmp_path / "results", "--corrected", corrected, "--lexicon", lexicon, *QUICK
    run(*command)
    write(lexicon, "THE\tDH AH\r\n", "utf-16")
    run(*command, "--lexicon", shutil.copy(lexicon, tmp_path / "moved.txt"))
    write_ctm(corrected, **{FIRST: shifted(words, 0.03)})
    assert "a change in the corrected times; choose another -o, or use --overwrite" in refusal(*command)
    corrected.unlink(), write(lexicon, "the AH DH\n")
    assert "a change in the lexicon;" in refusal("run", corpus, "-o", tmp_path / "results")
    lexicon.unlink()
    run("run", corpus, "-o", tmp_path / "results")


def test_a_run_may_be_corrected_by_its_own_alignment(corpus, tmp_path):
    aligned = tmp_path / "results/run/aligned"
    run("run", corpus, "-o", tmp_path / "results", *QUICK)
    move_end(aligned / f"textgrids/{FIRST}.TextGrid", seconds=-0.01)
    command = "run", corpus, "-o", tmp_path / "results", "--corrected", aligned, *QUICK
    run(*command, "--overwrite")
    run(*command)
    move_end(aligned / f"textgrids/{SECOND}.TextGrid", seconds=-0.01)
    assert "a change in the corrected times" in refusal(*command)


@pytest.mark.parametrize("edited", ["the DH IY AH\n", "the AH ZH\n"], ids=["more phones", "other phones"])
def test_a_run_does_not_resume_with_an_edited_lexicon(edited, dataset, tmp_path, monkeypatch):
    lexicon = write(tmp_path / "lexicon.txt", "the DH AH\n")
    command = "train", dataset, "-o", tmp_path / "run", "--resume", "--lexicon", lexicon, *QUICK
    with monkeypatch.context() as patch:
        failing_at(patch, 4, MemoryError())
        refusal(*command)
    write(lexicon, edited)
    assert "cannot be resumed, because there is a change in the lexicon" in refusal(*command)


def test_another_model_to_adapt_is_noticed(corpus, quick_run, dataset, tmp_path):
    command = "run", corpus, "-o", tmp_path / "results", "--init", quick_run, *QUICK
    run(*command)
    run(*command)
    run("train", dataset, "-o", quick_run, "--overwrite", *QUICK, "--set=train.seed=1")
    assert "a change in the model to adapt" in refusal(*command)


def test_relabelled_segments_are_noticed(corpus, dataset, tmp_path):
    run("prep", corpus, "-o", dataset, "--times", REFERENCE)
    command = "train", dataset, "-c", "words", "-o", tmp_path / "words", "--resume", *QUICK
    run(*command)
    relabelled = write(tmp_path / "other.ctm", REFERENCE.read_text().replace(" ferry", " boat"))
    run("prep", corpus, "-o", dataset, "--times", relabelled)
    assert "a change in the labels of the word segments" in run(*command).stderr


def test_corrections_that_merge_words_or_cannot_be_met_are_named(corpus, tmp_path):
    truth = ctm(REFERENCE)
    first, second, *rest = truth[FIRST]
    merged = [Span("The_ferry", first.start, second.end), *rest]
    too_late = shifted(truth[SECOND], 0.5)
    # Two utterances in one recording, of which only one is right.
    *all_but_last, last = text_of(FIRST).split()
    write(corpus / "text", f"merged {' '.join(all_but_last)}\nright {last}\nlate {text_of(SECOND)}\n")
    write(corpus / "wav.scp", f"a {FIRST}.wav\nb {SECOND}.wav\n")
    write(corpus / "segments", f"merged a 0 {rest[-1].start}\nright a {rest[-1].start} -1\nlate b 0 -1\n")
    corrected = write_ctm(tmp_path / "corrected.ctm", a=merged, b=too_late, c=rest)
    warnings = run("run", corpus, "-o", tmp_path / "results", "--corrected", corrected, *QUICK).stderr
    assert "those of merged, because each word of the transcript needs one interval" in warnings
    assert "those of c, because no utterance" in warnings
    assert "the corrected times of late could not be met" in warnings


def test_corrections_that_are_met_give_no_warning(dataset, tmp_path):
    truth = ctm(REFERENCE)
    corrected = write_ctm(tmp_path / "corrected.ctm", **{name: truth[name] for name in (FIRST, SECOND)})
    assert "corrected" not in run("train", dataset, "-o", tmp_path / "run", "--corrected", corrected, *QUICK).stderr


def test_settings_that_a_command_does_not_use_are_named(corpus, dataset, aligner, recognizer, tmp_path):
    lexicon = write(tmp_path / "lexicon.txt", "the DH AH\n")
    out = "-o", tmp_path / "out"
    for key, *command in (
        ("aligner.corrected", "align", corpus, "--model", aligner, f"--set=aligner.corrected={REFERENCE}", *out),
        ("text.lexicon", "train", dataset, "-c", "recognizer", "--lexicon", lexicon, *QUICK[::2], *out),
        ("corpus.channel", "train", dataset, "--set=corpus.channel=2", *QUICK, *out),
        ("decode.beam", "run", corpus, "--set=decode.beam=3", *QUICK, *out),
        ("train.epochs", "prep", corpus, "--set=train.epochs=3", *out),
        ("decode.weight", "transcribe", corpus, "--model", recognizer, "--beam=1", "--set=decode.weight=2", *out),
        ("corpus.tiers", "report", dataset, "--tier=words"),
        ("segments.max_frames", "evaluate", REFERENCE, REFERENCE, "--set=segments.max_frames=3"),
    ):
        assert f"does not use {key}\n" in run(*command).stderr
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
    assert "does not use" not in run("prep", corpus, "-c", dataset / "settings.yaml", *out).stderr


def test_overrides_are_checked_against_the_settings_that_they_join(corpus, recognizer, tmp_path):
    run("transcribe", corpus, "--model", recognizer, "-o", tmp_path / "heard", "--set=model.blocks=1")
    run("prep", corpus, "-o", tmp_path / "dataset", "--set=features.filters=40", "--set=features.cepstra=30")
    run("train", tmp_path / "dataset", "-o", tmp_path / "run", "--set=features.cepstra=30", *QUICK)
    run("run", corpus, "-o", tmp_path / "adapted", "--init", recognizer, "--set=model.blocks=1", "--set=train.epochs=1")


def test_adapting_a_model_of_another_task_says_what_to_do(dataset, aligner, tmp_path):
    assert "leave --init out" in refusal(
        "train", dataset, "-c", "recognizer", "--init", aligner, "-o", tmp_path / "out"
    )


def test_evaluate_leads_with_a_low_coverage_and_pairs_around_bare_punctuation(tmp_path):
    truth = ctm(REFERENCE)
    screen = run("evaluate", REFERENCE, write_ctm(tmp_path / "one.ctm", **{FIRST: truth[FIRST]})).stdout
    assert screen.index("% of the reference's words were paired") < screen.index("mean 0.0 ms")
    assert "missing from the hypothesis" in screen
    marked = write_ctm(tmp_path / "marked.ctm", **{FIRST: [*truth[FIRST], Span("!", 3, 3.1)]})
    assert json.loads(run("evaluate", marked, tmp_path / "one.ctm", "--json").stdout)["coverage"] == 100


def flipped_copies(path):
    """Flips a bit in a digit, which leaves valid JSON, and then some at random."""
    whole = path.read_bytes()
    seeded = random.Random(0)
    digits = [place for place, byte in enumerate(whole) if chr(byte).isdigit()]
    flips = [(place, 0) for place in seeded.sample(digits, 15)]
    flips += [(seeded.randrange(len(whole)), seeded.randrange(8)) for _ in range(15)]
    for place, bit in flips:
        yield write(path, whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])


@pytest.mark.parametrize("pattern", ["dataset.json", "store/shard-*.json"])
def test_a_flipped_bit_in_a_datasets_lists_is_noticed_and_repaired(pattern, corpus, dataset):
    frames = [item["frames"].tolist() for item in load_dataset(dataset)]
    for _ in flipped_copies(next(dataset.glob(pattern))):
        with pytest.raises(SegtrainError, match=r"damaged|newer format"):
            StoredDataset(dataset).verify()
    run("prep", corpus, "-o", dataset)
    assert [item["frames"].tolist() for item in load_dataset(dataset)] == frames


@pytest.mark.parametrize("name", ["run.json", "aligned/alignment.json", "aligned/alignment.jsonl"])
def test_a_flipped_bit_in_a_runs_lists_is_noticed(name, quick_run):
    for path in flipped_copies(quick_run / name):
        message = refusal("report", path.parent)
        assert "damaged" in message or "newer format" in message


def test_align_repairs_damaged_records(corpus, aligner, tmp_path):
    command = "align", corpus, "--model", aligner, "-o", tmp_path / "out"
    run(*command)
    write(tmp_path / "out/alignment.jsonl", "")
    assert "alignment.jsonl: it is damaged" in run(*command).stderr
    run("report", tmp_path / "out")


@pytest.mark.parametrize("later", [{"model": {"gating": True}}, {"features": {"window": "kaiser"}}, {"search": {}}])
def test_a_model_with_a_setting_of_a_later_release_asks_for_an_upgrade(later, aligner, tmp_path):
    with safetensors.safe_open(aligner / runs.MODEL, "np") as file:
        header = json.loads(file.metadata()["segtrain"])
    arrays = safetensors.numpy.load_file(aligner / runs.MODEL)
    notes = json.loads(header["notes"])
    for section, values in later.items():
        notes["settings"].setdefault(section, {}).update(values)
    header["notes"] = json.dumps(notes)
    header["checksum"] = zlib.crc32(header["notes"].encode())
    for name in sorted(arrays):
        header["checksum"] = zlib.crc32(name.encode() + arrays[name].tobytes(), header["checksum"])
    safetensors.numpy.save_file(arrays, tmp_path / "later", {"segtrain": json.dumps(header)})
    with pytest.raises(SegtrainError, match="later release; upgrade segtrain"):
        load_model(tmp_path / "later")


def test_files_need_no_renaming_for_their_suffix_or_their_speaker(corpus, tmp_path):
    flat = tmp_path / "flat"
    for path in corpus.rglob("*.*"):
        write(flat / f"2024_{path.parent.name}_{path.name.replace('.lab', '.mb')}", path.read_bytes())
    assert "--transcript-suffix .mb" in refusal("prep", flat, "-o", tmp_path / "out")
    for speaker in ("--speaker-from-name=*_{speaker}_*", "--set=corpus.speaker_from_name=*_{speaker}_*"):
        screen = run("prep", flat, "-o", tmp_path / "out", "--transcript-suffix=.mb", speaker, "--strict").stdout
        assert "transcripts from .mb files; speakers from file names" in screen
        assert {item["speaker"] for item in load_dataset(tmp_path / "out")} == {"awb", "slt"}


def test_times_of_other_recordings_are_named_and_own_output_is_not(corpus, quick_run, tmp_path):
    for _ in range(2):
        screen = run("prep", corpus, "-o", corpus / "dataset", "--times", REFERENCE).stdout
    assert "times not used, as the corpus has no such recording: " in screen
    assert "files not used" not in screen
    other = write(tmp_path / "other.ctm", "other 1 0 1 word\n")
    assert "other.ctm is not shown" in run("report", quick_run / "aligned", "--reference", other).stderr
