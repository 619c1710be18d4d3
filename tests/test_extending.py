"""A front end, a task and a writer, as docs/architecture.md describes them. Each takes one registration."""

import json
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
import pytest
import scipy.fft
import torch
from numpy.lib.stride_tricks import sliding_window_view

from segtrain import load_dataset, load_model
from segtrain.acoustic.model import Model
from segtrain.alignments.writers import ON_REQUEST
from segtrain.alignments.writers.base import SingleFileWriter
from segtrain.audio.frontends import FRONT_ENDS
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.alignment import Alignment
from segtrain.base.records import Span
from segtrain.base.settings import FeatureSettings
from segtrain.tasks.loading import open_model
from segtrain.tasks.registry import TASKS
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.examples import Examples, padded
from segtrain.training.objective import Batch, Objective
from segtrain.training.task import Preparation, Task, Training
from tests.helpers import CORPUS, FIRST, QUICK, REFERENCE, ctm, refusal, run, text_of, write


class Bands(FrontEnd):
    """The cosine transform of 16 equal bands, less its first term. The energy comes last, unlike an MFCC's."""

    static_size = 10
    energy_column = 9

    def static_features(self, blocks):
        samples = np.concatenate(list(blocks))
        frame_count = self.clock.frame_count(len(samples))
        windows = sliding_window_view(np.pad(samples, (0, self.clock.window)), self.clock.window)
        windows = windows[:: self.clock.hop][:frame_count] * np.hamming(self.clock.window)
        power = np.abs(np.fft.rfft(windows, 512)[:, :256]) ** 2 + 1e-12
        bands = np.log(power.reshape(frame_count, 16, -1).sum(axis=2))
        shape = scipy.fft.dct(bands, norm="ortho")[:, 1:10]
        return np.column_stack([shape, np.log(power.sum(axis=1))])


def test_a_front_end_plugs_in(tmp_path, monkeypatch):
    monkeypatch.setitem(FRONT_ENDS, "bands", Bands)
    options = "--set=features.front_end=bands", "--set=train.epochs=3", "--set=augment.band_mask=0.1"
    run("run", CORPUS, "-o", tmp_path / "out", *options, "--set=model.width=64")
    assert load_dataset(tmp_path / "out/dataset").segments.shape[1:] == (32, 30)
    assert json.loads(run("evaluate", REFERENCE, tmp_path / "out", "--json").stdout)["mean_ms"] < 40

    run("align", CORPUS / f"{FIRST}.ogg", "--model", tmp_path / "out", "-o", tmp_path / "again")
    assert list(ctm(tmp_path / "again").values()) == [ctm(tmp_path / "out/run/aligned")[FIRST]]

    monkeypatch.delitem(FRONT_ENDS, "bands")
    assert "unknown front end 'bands'" in refusal("report", tmp_path / "out/dataset")


def test_a_front_end_that_misstates_its_size_is_stopped():
    front_end = Bands(FeatureSettings())
    front_end.static_size = 11
    with pytest.raises(ValueError, match=r"Bands gave \(9, 10\), but its static_size is 11"):
        front_end.frames([np.ones(1600, np.float32)])


def test_the_frames_of_another_front_end_are_neither_reused_nor_accepted(corpus, dataset, quick_run, monkeypatch):
    monkeypatch.setitem(FRONT_ENDS, "bands", Bands)
    assert "reused" not in run("prep", corpus, "-o", dataset, "--set=features.front_end=bands").stdout
    message = refusal("train", dataset, "-o", dataset.parent / "adapted", "--init", quick_run)
    assert "features.front_end is bands, not mfcc" in message


@dataclass
class LoudnessModel(Model):
    threshold: float = 0.0

    class_count = 2
    stored_fields = MappingProxyType({"loud_above": "threshold"})


class LoudnessObjective(Objective):
    def batch(self, indices, random):
        return Batch(padded([self.examples[index].frames for index in indices]))

    def loss(self, forward, batch, share_done):
        logits, _ = forward(batch.frames, None)
        is_loud = self.model.front_end.energy(batch.frames) > self.model.threshold
        return torch.nn.functional.cross_entropy(logits.transpose(1, 2), is_loud.long())


class LoudnessTask(Task):
    """It learns from audio alone which frames are loud, and marks the stretch from the first to the last."""

    name = "loudness"
    verb = "align"
    needs_text = False
    writes_alignment = True

    def model_class(self):
        return LoudnessModel

    def phases(self, job):
        examples = Examples.of(job.example, job.data.frame_counts)
        energies = [job.front_end.energy(example.frames) for example in examples]
        threshold = Preparation("threshold", lambda: float(np.median(np.concatenate(energies))))
        yield threshold
        model = job.new_model(LoudnessModel, Pronouncer(job.settings.text), Alphabet([]), threshold=threshold.result)
        objective = LoudnessObjective(model, examples, job.group, job.progress)
        objective.facts["threshold"] = threshold.result
        yield Training(objective)

    def align(self, model, frames, lines, start, seconds, corrected=None, spectrum=None):
        loud_frames = np.flatnonzero(model.log_probs(frames).argmax(axis=1))
        edges = [round(start + float(model.clock.edge_time(frame)), 3) for frame in loud_frames[[0, -1]]]
        return Alignment({"words": [Span("speech", *edges)]}, confidence=1.0)

    def describe(self, facts):
        return [f"loud means above {facts['threshold']:.2f}"]


def test_a_task_plugs_in(corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "loudness", LoudnessTask())
    for transcript in corpus.rglob("*.lab"):
        transcript.unlink()
    out = tmp_path / "out"
    screen = run("run", corpus, "-o", out, "-c", "loudness", *QUICK, "--set=train.epochs=30").stdout

    assert "earlier phases: threshold" in screen
    assert f"loud means above {open_model(out).threshold:.2f}" in screen
    (speech,) = ctm(out / "run/aligned")[FIRST]
    words = ctm(REFERENCE)[FIRST]
    assert (speech.start, speech.end) == pytest.approx((words[0].start, words[-1].end), abs=0.2)
    assert [word["word"] for word in load_dataset(out / "dataset").words] == ["speech"] * 6
    assert "this loudness model can align, but cannot embed" in refusal(
        "embed", out / "dataset", "--model", out, "-o", tmp_path / "words.npz"
    )

    audio = CORPUS / f"{FIRST}.ogg"
    run("align", audio, "--model", out, "-o", tmp_path / "again")
    assert list(ctm(tmp_path / "again").values()) == [[speech]]
    assert load_model(out).align(audio, text_of()).words[0].start == speech.start


class WordCountWriter(SingleFileWriter):
    output = "counts.txt"

    def add_utterance(self, utterance):
        self.write(f"{utterance.id} {len(utterance.words)}\n")


def test_a_writer_plugs_in(corpus, quick_run, tmp_path, monkeypatch):
    monkeypatch.setitem(ON_REQUEST, "counts", WordCountWriter)
    command = "align", corpus, "--model", quick_run, "-o", tmp_path / "out"
    counts = tmp_path / "out/counts.txt"
    assert "|dictionary|counts]" in run("align", "--help").stdout
    assert str(counts) in run(*command, "--also", "counts").stdout
    assert counts.read_text().startswith(f"{FIRST} {len(text_of().split())}\n")

    run(*command)
    assert not counts.exists()
    write(counts, "mine")
    assert "not replaced" in refusal(*command, "--also", "counts")
