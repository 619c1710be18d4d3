"""An aligner's training stops once the word edges have stopped moving."""

import pytest
import torch

from segtrain.aligner.parameters import SettlingParameters
from segtrain.aligner.training import settling
from segtrain.aligner.training.objective import AlignerObjective
from segtrain.training import runs
from segtrain.training.loop import Trainer
from tests.helpers import QUICK, run

EPOCHS = "--set=train.epochs=10"
LOOSE = "--set=train.settled_ms=100"


def history_of(folder):
    return runs.read_record(folder).summary.history


@pytest.fixture
def settled(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("settled")
    assert "the word edges needed no more" in run("train", dataset, "-o", folder, *QUICK, EPOCHS, LOOSE).stdout
    return folder


def test_it_stops_after_two_quiet_epochs_on_its_own_targets(settled):
    assert ["moved_ms" in figures for figures in history_of(settled)] == [False, False, False, True, True]
    assert (settled / runs.METRICS).read_text().startswith("epoch,seconds,loss,moved_ms\n")


def test_it_goes_on_while_the_edges_move(dataset, tmp_path):
    run("train", dataset, "-o", tmp_path, *QUICK, EPOCHS, "--set=train.settled_ms=0.001")
    assert len(history_of(tmp_path)) == 10


@pytest.mark.parametrize("stops_in", ["epoch 5", "finish"])
def test_a_resumed_run_stops_at_the_same_step(stops_in, settled, dataset, tmp_path, monkeypatch):
    learn = Trainer._learn

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        if stops_in == "finish":
            patch.setattr(AlignerObjective, "finish", interrupt)
        else:
            patch.setattr(
                Trainer, "_learn", lambda self, batch: (interrupt if self.history[3:] else learn)(self, batch)
            )
        run("train", dataset, "-o", tmp_path, *QUICK, EPOCHS, LOOSE, status=1)
    run("train", dataset, "-o", tmp_path, "--resume", "--device=cpu")
    assert (tmp_path / runs.MODEL).read_bytes() == (settled / runs.MODEL).read_bytes()


def test_one_word_that_jumps_does_not_outweigh_all_others():
    earlier = torch.arange(200.0) * 300
    later = earlier + 1
    later[0] = 5_000
    assert settling.movement(earlier, later, SettlingParameters()) == pytest.approx(1.5, abs=0.01)


def test_a_larger_corpus_is_planned_fewer_epochs():
    planned = [settling.planned_epochs(60 * minutes, SettlingParameters()) for minutes in (10, 16, 20, 600)]
    assert planned == [28, 18, 14, 14]


@pytest.mark.parametrize(("settled_ms", "expected"), [("1.5", (0.002, 0.2)), ("null", (0.006, 0))])
def test_a_very_small_corpus_is_trained_gently(settled_ms, expected, dataset, tmp_path, monkeypatch):
    learn = Trainer._learn
    seen = []

    def watched(trainer, batch):
        seen.append((trainer._settings.learning_rate, trainer._network.dropout.p))
        return learn(trainer, batch)

    monkeypatch.setattr(Trainer, "_learn", watched)
    run("train", dataset, "-o", tmp_path, *QUICK, f"--set=train.settled_ms={settled_ms}")
    assert seen[0] == pytest.approx(expected)
