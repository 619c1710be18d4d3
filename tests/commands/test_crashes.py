import errno
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import safetensors.numpy
import torch

from segtrain import SegtrainError, load_dataset, load_model
from segtrain.aligner.training.self_training import SelfTraining
from segtrain.audio.reading.reader import FrameReader
from segtrain.base.storage.folder import output_folder
from segtrain.base.storage.tensors import load_arrays
from segtrain.corpus.preparation import extraction
from segtrain.training import runs
from segtrain.training.loop import Trainer
from tests.helpers import COMMAND, QUICK, REFERENCE, ROOT, ctm, refusal, run, snapshot, write

LONGER = [*QUICK, "--set=train.epochs=40", "--set=train.checkpoint_seconds=0"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def step_of(folder):
    if not (folder / runs.CHECKPOINT).exists():
        return 0
    _, notes = load_arrays(folder / runs.CHECKPOINT, remedy="")
    return notes["step"]


def stopped(arguments, folder, step, number):
    """Sends the signal once training has passed that step."""
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        while step_of(folder) < step:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.003)
        process.send_signal(number)
        return process.communicate()[1], process.returncode


def failing_at(monkeypatch, step, failure):
    learn = Trainer._learn

    def learn_or_fail(trainer, batch):
        if trainer._step == step:
            raise failure
        learn(trainer, batch)

    monkeypatch.setattr(Trainer, "_learn", learn_or_fail)


@pytest.fixture
def unfinished(dataset, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        failing_at(patch, 4, torch.OutOfMemoryError())
        assert "lower train.batch_size" in refusal("train", dataset, "-o", tmp_path / "run", *QUICK)
    return "train", dataset, "-o", tmp_path / "run"


@posix
def test_killed_three_times_and_resumed_it_ends_as_an_unbroken_run_does(dataset, tmp_path):
    arguments = "train", dataset, "-o", tmp_path / "broken", "--resume", *LONGER
    for step in (1, 29, 61):
        assert stopped(arguments, tmp_path / "broken", step, signal.SIGKILL)[1] == -signal.SIGKILL
    run(*arguments)
    run("train", dataset, "-o", tmp_path / "whole", *LONGER)
    for name in ("aligned/words.ctm", runs.MODEL):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.parametrize("preset", ["recognizer", "words"])
def test_the_other_presets_resume_exactly_too(preset, corpus, dataset, tmp_path, monkeypatch):
    run("prep", corpus, "-o", dataset, "--times", REFERENCE)
    options = "-c", preset, *QUICK, "--set=train.checkpoint_seconds=0"
    run("train", dataset, "-o", tmp_path / "whole", *options)
    with monkeypatch.context() as patch:
        failing_at(patch, 3, MemoryError())
        refusal("train", dataset, "-o", tmp_path / "broken", *options)
    run("train", dataset, "-o", tmp_path / "broken", "--resume")
    assert (tmp_path / "broken" / runs.MODEL).read_bytes() == (tmp_path / "whole" / runs.MODEL).read_bytes()


def test_another_seed_gives_other_times(dataset, quick_run, tmp_path):
    run("train", dataset, "-o", tmp_path / "other", *QUICK, "--set=train.seed=1")
    assert ctm(tmp_path / "other/aligned") != ctm(quick_run / "aligned")


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly(number, dataset, tmp_path):
    errors, status = stopped(["train", dataset, "-o", tmp_path / "run", *LONGER], tmp_path / "run", 2, number)
    assert status == 128 + number
    assert "--resume" in errors
    assert "Traceback" not in errors
    assert step_of(tmp_path / "run") >= 2


def test_a_finished_run_is_never_overwritten_unasked(corpus, dataset, quick_run):
    before = snapshot(quick_run)
    assert "--overwrite" in refusal("train", dataset, "-o", quick_run, *QUICK)
    run("train", dataset, "-o", quick_run, "--resume")
    assert "train.epochs is 3, not 2" in refusal("run", corpus, "-o", quick_run.parent, "--set=train.epochs=3")
    write(next(corpus.rglob("*.lab")), "other words")
    assert "transcripts have changed" in refusal("run", corpus, "-o", quick_run.parent)
    assert snapshot(quick_run) == before
    run("train", dataset, "-o", quick_run, *QUICK, "--overwrite", "--set=train.epochs=1")
    assert len(runs.read_record(quick_run).summary.history) == 1


def test_an_unfinished_run_resumes_only_as_it_began(unfinished, corpus, tmp_path):
    assert "--resume" in refusal(*unfinished, *QUICK)
    assert "has not finished" in refusal("align", corpus, "--model", tmp_path / "run", "-o", tmp_path / "out")
    assert "train.seed is 5, not 0" in refusal(*unfinished, "--resume", "--set=train.seed=5")
    run(*unfinished, "--resume", "--set=train.batch_size=1")
    assert [row["epoch"] for row in runs.read_record(tmp_path / "run").summary.history] == [1, 2]


def test_a_truncated_checkpoint_is_recognised(unfinished, tmp_path):
    path = tmp_path / "run" / runs.CHECKPOINT
    path.write_bytes(path.read_bytes()[:-100])
    assert "checkpoint.safetensors: it is damaged or incomplete; delete it" in refusal(*unfinished, "--resume")
    path.unlink()
    run(*unfinished, "--resume")


def test_a_model_with_a_flipped_bit_is_recognised(quick_run):
    data = bytearray((quick_run / runs.MODEL).read_bytes())
    data[-20] ^= 1
    write(quick_run / runs.MODEL, bytes(data))
    with pytest.raises(SegtrainError, match="damaged"):
        load_model(quick_run)


def test_a_full_disk_leaves_the_last_good_state(unfinished, corpus, dataset, tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in refusal(*unfinished, "--resume")
        assert "No space left" in refusal("prep", corpus, "-o", dataset, "--set=features.deltas=0")
        refusal("prep", corpus, "-o", tmp_path / "new")
    assert not list(tmp_path.rglob("*partial"))
    assert (step_of(tmp_path / "run"), load_dataset(dataset)[0]["frames"].shape[1]) == (3, 39)
    assert "prep did not finish" in refusal("train", tmp_path / "new", "-o", tmp_path / "other")
    run(*unfinished, "--resume")


def test_prep_resumes(corpus, tmp_path, monkeypatch):
    read = FrameReader.read

    def read_or_fail(reader, path, *span):
        if path.parent.name == "slt":
            raise MemoryError
        return read(reader, path, *span)

    monkeypatch.setattr(extraction, "_MEAN_UTTERANCES", 1)
    with monkeypatch.context() as patch:
        patch.setattr(FrameReader, "read", read_or_fail)
        refusal("prep", corpus, "-o", tmp_path / "out")
    assert "frames reused  3 utterances" in run("prep", corpus, "-o", tmp_path / "out").stdout


def test_a_loss_that_is_not_finite_is_never_saved(unfinished, tmp_path, monkeypatch):
    loss, before = SelfTraining.loss, (tmp_path / "run" / runs.CHECKPOINT).read_bytes()
    monkeypatch.setattr(SelfTraining, "loss", lambda *given: loss(*given) * math.nan)
    assert "not finite" in refusal(*unfinished, "--resume", "--set=train.checkpoint_seconds=0")
    assert (tmp_path / "run" / runs.CHECKPOINT).read_bytes() == before
    assert not (tmp_path / "run" / runs.MODEL).exists()


def test_two_commands_cannot_write_one_folder(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(output_folder.__wrapped__, "__defaults__", (0.1,))  # The seconds that it waits for the lock.
    with output_folder(tmp_path / "out"):
        assert "another segtrain command" in refusal("prep", corpus, "-o", tmp_path / "out")


def test_a_newer_format_asks_for_an_upgrade(corpus, dataset, quick_run, tmp_path):
    model = shutil.copy(quick_run / runs.MODEL, tmp_path / "model.safetensors")
    safetensors.numpy.save_file({}, model, {"segtrain": json.dumps({"format": 99})})
    for path in (dataset / "dataset.json", quick_run / "run.json", quick_run / "aligned/alignment.json"):
        write(path, json.dumps(json.loads(path.read_text()) | {"format": 99}))
    for command in (
        ("train", dataset, "-o", tmp_path / "out"),
        ("prep", corpus, "-o", dataset),
        ("align", corpus, "--model", quick_run, "-o", tmp_path / "out"),
        ("align", corpus, "--model", model, "-o", tmp_path / "out"),
        ("report", quick_run / "aligned"),
    ):
        assert "newer format version 99" in refusal(*command)


@posix
def test_two_processes_share_the_work_and_keep_equal_weights(corpus, dataset, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*launcher, *loopback, "-m", "tests.two_ranks", corpus, tmp_path], check=True, cwd=ROOT, timeout=300)
    first, second = (safetensors.numpy.load_file(tmp_path / f"rank{rank}") for rank in range(2))
    assert all((first[name] == second[name]).all() for name in first)
    assert len(set(first["prior"])) > 1
    assert len(load_dataset(tmp_path / "shared")) == 6
    run("align", corpus, "--model", tmp_path / "run", "-o", tmp_path / "alone")
    assert ctm(tmp_path / "alone") == ctm(tmp_path / "out") == ctm(tmp_path / "run/aligned")
