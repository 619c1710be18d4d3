"""No network hears an utterance twice in a training, and no result depends on that."""

import multiprocessing
import os
import sys
from collections import Counter

import numpy as np
import pytest

from segtrain.acoustic.frozen import FrozenNetwork
from segtrain.aligner import builtin, remembering
from segtrain.aligner.remembering import remembered, remembering_logits
from segtrain.training import runs
from tests.helpers import IN_TURN, ctm, run, write_corpus

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="nothing is kept there")

FRAMES, OTHER_FRAMES = np.random.default_rng(0).normal(size=(2, 50, 39)).astype(np.float32)


@pytest.fixture
def hearings(monkeypatch):
    """How often each network has computed each utterance."""
    counts, logits = Counter(), FrozenNetwork.logits

    def counted(network, frames):
        counts[network.weights["output.bias"].tobytes(), frames.tobytes()] += 1
        return logits(network, frames)

    monkeypatch.setattr(FrozenNetwork, "logits", counted)
    monkeypatch.setattr(remembering, "_LEAST_FREE_BYTES", 0)
    return counts


def test_a_training_hears_nothing_twice_and_ends_as_it_would_otherwise(hearings, tmp_path, monkeypatch):
    run("prep", write_corpus(tmp_path / "corpus", IN_TURN[:4]), "-o", tmp_path / "dataset")
    command = "train", tmp_path / "dataset", "--set=train.epochs=1", "--device=cpu", "-o"
    run(*command, tmp_path / "once")
    assert len({network for network, _ in hearings}) == 2
    assert set(hearings.values()) == {1}

    hearings.clear()
    monkeypatch.setattr(remembering, "_MOST_BYTES", 0)
    run(*command, tmp_path / "again")
    assert max(hearings.values()) > 1
    assert (tmp_path / "once" / runs.MODEL).read_bytes() == (tmp_path / "again" / runs.MODEL).read_bytes()
    assert ctm(tmp_path / "once/aligned") == ctm(tmp_path / "again/aligned")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_what_a_worker_has_heard_serves_its_parent(hearings, tmp_path):
    expected = [builtin.model().log_probs(frames) for frames in (FRAMES, OTHER_FRAMES)]
    hearings.clear()
    with remembering_logits(tmp_path):
        model = remembered(builtin.model())
        worker = multiprocessing.get_context("fork").Process(target=model.log_probs, args=[FRAMES])
        worker.start()
        worker.join()
        assert (model.log_probs(FRAMES) == expected[0]).all() and not hearings
        assert (model.log_probs(OTHER_FRAMES) == expected[1]).all() and hearings
    assert (model.log_probs(FRAMES) == expected[0]).all()
    assert not list(tmp_path.iterdir())


def test_a_record_that_a_full_disk_cut_short_is_not_used(hearings, tmp_path):
    with remembering_logits(tmp_path):
        model = remembered(builtin.model())
        expected = model.log_probs(FRAMES)
        os.ftruncate(remembering.open_records()._file.fileno(), 1000)
        model.log_probs(OTHER_FRAMES)
        assert (model.log_probs(FRAMES) == expected).all()
    assert hearings.total() == 3
