"""Only a corpus that the built-in model already aligns well is trained on briefly."""

from dataclasses import replace

import pytest

from segtrain.aligner import ALIGNER
from segtrain.aligner.training.screening import Screening, _Cuts
from segtrain.training import runs
from segtrain.training.loop import Trainer
from tests.helpers import IN_TURN, refusal, run, write_corpus
from tests.stand_in_gpu import stand_in_gpu

FINE = _Cuts(5, [], [], [], is_clear=True)


@pytest.mark.parametrize(
    "fault", [{"unsaid_words": [1], "unsaid_tokens": [1]}, {"unwritten": [slice(3, 40)]}, {"is_clear": False}]
)
def test_many_mismatches_or_unclear_sounds_call_for_the_full_plan(fault):
    faulty = FINE._replace(**fault)
    assert Screening(None, [faulty] + 19 * [FINE]).is_clear_and_verbatim(ALIGNER.parameters.fine_tuning)
    assert not Screening(None, 6 * [faulty] + 14 * [FINE]).is_clear_and_verbatim(ALIGNER.parameters.fine_tuning)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("brief")
    run("prep", write_corpus(folder / "corpus", IN_TURN[:4]), "-o", folder / "dataset")
    return folder / "dataset"


@pytest.fixture
def train(dataset, monkeypatch):
    """A command whose plans suit a few seconds of speech, which count as easy."""
    plan = replace(ALIGNER.parameters.fine_tuning, least_seconds=0, planned_seconds=1, easy_planned_seconds=1)
    monkeypatch.setattr(ALIGNER, "parameters", replace(ALIGNER.parameters, fine_tuning=plan))
    monkeypatch.setattr(Screening, "is_clear_and_verbatim", lambda *_: True)
    return "train", dataset, "--set=train.checkpoint_seconds=0", "-o"


def epochs_of(folder):
    return len(runs.read_record(folder).summary.history)


def test_only_an_easy_corpus_gets_fewer_epochs(train, tmp_path, monkeypatch):
    run(*train, tmp_path / "easy")
    monkeypatch.setattr(Screening, "is_clear_and_verbatim", lambda *_: False)
    run(*train, tmp_path / "hard")
    assert (epochs_of(tmp_path / "easy"), epochs_of(tmp_path / "hard")) == (1, 3)


def test_it_resumes_exactly(train, tmp_path, monkeypatch):
    run(*train, tmp_path / "whole", "--device=cpu")
    learn = Trainer._learn

    def learn_or_fail(trainer, batch):
        if trainer._step == 1:
            raise MemoryError
        learn(trainer, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_learn", learn_or_fail)
        assert "out of memory" in refusal(*train, tmp_path / "broken", "--device=cpu")
    run(*train, tmp_path / "broken", "--device=cpu", "--resume")
    assert (tmp_path / "broken" / runs.MODEL).read_bytes() == (tmp_path / "whole" / runs.MODEL).read_bytes()


def test_it_runs_on_a_gpu(train, tmp_path):
    with stand_in_gpu() as calls:
        run(*train, tmp_path)
    assert calls["conv2d"] and calls["kernel"] and epochs_of(tmp_path) == 1
