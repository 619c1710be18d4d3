"""The verdict of `python -m benchmarks.accuracy`, with the measurement replaced by given figures."""

import json
import sys

import pytest

from benchmarks import accuracy
from tests.helpers import write

RECORDED = json.loads(accuracy.RECORDED.read_text())


def check(corpus, measured, tmp_path, monkeypatch):
    write(tmp_path / corpus / "reference.ctm", "")
    (tmp_path / corpus / "corpus").mkdir()
    monkeypatch.setattr(accuracy, "measure", lambda *_: measured)
    monkeypatch.setattr(sys, "argv", ["accuracy", str(tmp_path / corpus)])
    accuracy.main()


def test_better_figures_pass_and_a_corpus_that_was_left_out_is_named(tmp_path, monkeypatch, capsys):
    check("griko", RECORDED["griko"] | {"mean_ms": [1.0] * 3, "within_50ms": [100.0] * 3}, tmp_path, monkeypatch)
    assert "Not checked: emodb" in capsys.readouterr().out


@pytest.mark.parametrize(("figure", "change"), [("mean_ms", 1), ("within_20ms", -2), ("coverage", -0.1)])
def test_a_worse_figure_fails(figure, change, tmp_path, monkeypatch):
    worse = [value + change for value in RECORDED["emodb"][figure]]
    with pytest.raises(SystemExit, match=f"^emodb is worse in {figure}$"):
        check("emodb", RECORDED["emodb"] | {figure: worse}, tmp_path, monkeypatch)
