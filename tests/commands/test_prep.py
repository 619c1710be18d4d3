import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from segtrain import SegtrainError, cut_segments, load_dataset
from segtrain.annotation.textgrid import format_textgrid
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.base.records import Tier, Utterance
from segtrain.base.settings import FeatureSettings, Settings
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.corpus.preparation import extraction
from segtrain.corpus.segments import CutWords
from tests.helpers import FIRST, NAMES, REFERENCE, ctm, refusal, rows, run, snapshot, write, write_wave


def statistics(dataset):
    return json.loads((dataset / "statistics.json").read_text(encoding="utf-8"))


def test_help_and_prep_do_not_import_torch(corpus, tmp_path):
    program = "import sys; from segtrain_cli.main import segtrain; segtrain(sys.argv[2:], standalone_mode=False); "
    program += "sys.exit(sys.argv[1] in sys.modules)"
    for absent, *arguments in (
        ["numpy", "--help"],
        ["torch", "prep", corpus, "-o", tmp_path / "out", "--times", REFERENCE],
    ):
        assert subprocess.run([sys.executable, "-c", program, absent, *arguments]).returncode == 0


def test_without_times_it_summarises_the_corpus_and_says_how_to_get_them(corpus, tmp_path):
    write_wave(corpus / "fast.wav", rate=22_050), write(corpus / "fast.lab", "ŋa 42")
    screen = run("prep", corpus, "-o", tmp_path / "out").stdout
    assert all(
        part in screen for part in ("0.01 hours", "16000 Hz (6), 22050 Hz (1)", "ŋ (1)", "--times", "segtrain train")
    )
    assert statistics(tmp_path / "out")["corpus"]["speakers"] == 3


@pytest.mark.parametrize("resample_to", [16, None])
def test_stored_segments_are_those_of_cut_segments(resample_to, corpus, tmp_path):
    options = [
        "--set=segments.max_frames=30",
        "--set=segments.max_words=7",
        f"--set=segments.resample_to={resample_to or 'null'}",
    ]
    screen = run("prep", corpus, "-o", tmp_path / "out", "--times", REFERENCE, *options).stdout
    dataset, truth, totals = load_dataset(tmp_path / "out"), ctm(REFERENCE), np.zeros(2)
    for number, item in enumerate(dataset):
        spans = FrameSpans.of_words(truth[item["id"]], 0, len(item["frames"]), Mfcc(FeatureSettings()).clock)
        padding, starts = np.ones(len(item["frames"]), bool), np.zeros(len(item["frames"]), bool)
        for first, stop in zip(spans.starts, spans.stops):
            starts[(~padding).sum()], padding[first:stop] = True, False
        expected = cut_segments(item["frames"][None], padding[None], starts[None], 7, 30, resample_to)
        for name, values in dataset.padded(number).items():
            np.testing.assert_allclose(values, getattr(expected, name)[0], atol=1e-5)
        totals += expected.deleted.sum(), max(0, len(spans) - 7)
    saved = statistics(tmp_path / "out")["segments"]
    assert totals.all()
    assert [saved["deleted_frames"] + saved["dropped_frames"], saved["dropped_words"]] == pytest.approx(totals)
    assert sum(saved[f"{kind}_frames"] for kind in ("kept", "deleted", "dropped", "pause")) == saved["frames"]
    assert all(
        part in screen for part in ("deleted characters (clipped frames)", "one-letter words (one frame long)", "99%")
    )


def test_textgrid_times_cut_as_ctm_times_do_and_punctuation_is_no_segment(corpus, tmp_path):
    for name, words in ctm(REFERENCE).items():
        mark = type(words[0])("!", words[-1].end, words[-1].end + 0.05)
        write(tmp_path / "grids" / f"{name}.TextGrid", format_textgrid([Tier("words", [*words, mark])], 9))
    for name, times in (("a", REFERENCE), ("b", tmp_path / "grids")):
        run("prep", corpus, "-o", tmp_path / name, "--times", times)
    np.testing.assert_array_equal(load_dataset(tmp_path / "a").segments, load_dataset(tmp_path / "b").segments)


def test_times_that_do_not_fit_are_listed_or_refused(corpus, tmp_path):
    times = write(tmp_path / "a.ctm", f"{FIRST} 1 0.1 0.001 a\n{NAMES[1]} 1 99 1 b\n")
    result = run("prep", corpus, "-o", tmp_path / "out", "--times", times)
    assert f"{FIRST}: its times have 1 words, and its transcript 8" in result.stderr
    assert statistics(tmp_path / "out")["segments"]["one_letter_words"] == 1
    assert "does not fit the audio" in rows(tmp_path / "out/skipped.csv")[NAMES[1]]["reason"]
    assert "none of its ids" in refusal("prep", corpus, "-o", tmp_path / "out", "--times", write(times, "x 1 0 1 a"))


def test_prep_names_a_frame_that_cutting_corrupted(corpus, tmp_path, monkeypatch):
    def corrupting(*arguments):
        words = cut(*arguments)
        words.kept[2] += 1
        return words

    cut, first = CutWords.of, Mfcc(FeatureSettings()).clock.nearest_edge(ctm(REFERENCE)[FIRST][0].start)
    monkeypatch.setattr(CutWords, "of", corrupting)
    line = refusal("prep", corpus, "-o", tmp_path / "out", "--times", REFERENCE)
    assert f"reconstitution failed: {FIRST} differs first at frame {first + 2}" in line


def test_bad_files_are_listed_while_the_rest_goes_through(corpus, tmp_path):
    write(corpus / "broken.wav", b"junk"), write(corpus / "broken.lab", "hi")
    write_wave(corpus / "dots.wav"), write(corpus / "dots.lab", "...")
    assert "Skipped: 2" in run("prep", corpus, "-o", tmp_path / "out").stdout
    assert (len(load_dataset(tmp_path / "out")), set(rows(tmp_path / "out/skipped.csv"))) == (6, {"broken", "dots"})
    assert "2 skipped inputs" in refusal("prep", corpus, "-o", tmp_path / "out", "--strict")
    assert "no such folder" in refusal("prep", tmp_path / "missing", "-o", tmp_path / "other")
    assert "broken.wav: it cannot be read" in refusal("prep", corpus / "broken.wav", "-o", tmp_path / "other")


def test_only_what_changed_is_computed_again(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "_MEAN_UTTERANCES", 1)
    command = "prep", corpus, "-o", tmp_path / "out"
    run(*command)
    before = np.array(load_dataset(tmp_path / "out")[0]["frames"])
    write_wave(corpus / f"{FIRST}.wav", NAMES[5])
    assert "frames reused  5 utterances" in run(*command).stdout
    assert not np.array_equal(load_dataset(tmp_path / "out")[0]["frames"], before)
    assert "reused" not in run(*command, "--set=features.deltas=1").stdout
    assert load_dataset(tmp_path / "out")[0]["frames"].shape[1] == 26
    assert len(list((tmp_path / "out/store").glob("frames-*"))) == 6


def test_the_users_files_in_an_output_folder_stay(corpus):
    before = snapshot(corpus)
    for _ in range(2):
        run("prep", corpus, "-o", corpus, "--strict")
    assert before.items() <= snapshot(corpus).items()
    notes = write(corpus / "out" / "settings.yaml", "mine")
    assert "segtrain did not write it" in refusal("prep", corpus, "-o", corpus / "out")
    assert notes.read_text() == "mine"


def test_a_dataset_is_memory_mapped_and_suits_a_dataloader(demo):
    dataset = pickle.loads(pickle.dumps(load_dataset(demo / "dataset")))
    assert isinstance(dataset.segments, np.memmap)
    assert isinstance(dataset[0]["frames"], np.memmap)
    batch = next(iter(torch.utils.data.DataLoader(dataset, 4, collate_fn=dataset.collate)))
    assert batch["frames"].shape == (4, batch["lengths"].max(), 39)
    words = next(iter(torch.utils.data.DataLoader(dataset.words, 3, num_workers=1)))
    assert (words["segment"].shape, words["word"]) == ((3, 32, 39), dataset[0]["text"].split()[:3])


@pytest.mark.parametrize("pattern", ["dataset.json", "store/frames-*", "store/index-*", "store/records-*"])
def test_a_damaged_dataset_is_recognised_and_repaired(pattern, corpus, dataset):
    path = next(dataset.glob(pattern))
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(SegtrainError, match="damaged or incomplete; run segtrain prep again"):
        load_dataset(dataset)
    run("prep", corpus, "-o", dataset)
    assert len(load_dataset(dataset)) == 6


def test_training_notices_a_flipped_byte(dataset, tmp_path):
    path = next(dataset.glob("store/frames-*"))
    path.write_bytes(path.read_bytes()[::-1])
    assert "damaged" in refusal("train", dataset, "-o", tmp_path / "run")


def test_a_shard_has_the_key_that_earlier_releases_stored_its_frames_under():
    (shard,) = extraction.plan_shards([Utterance("a", "a", Path("no-such.wav"))], Settings())
    assert shard.key == "75d32e6ca227acbaa3213600df25086a"
