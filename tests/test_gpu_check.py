"""The verdicts of `python -m benchmarks.gpu`, on steps that are tiny or made up."""

import subprocess
import sys
import time

import pytest
import torch

from benchmarks import ctc, gpu
from segtrain.tasks.registry import PRESETS
from tests.helpers import write


def test_every_preset_and_every_kind_of_hardware_test_has_a_step():
    assert set(gpu.TRIALS) == set(PRESETS)
    marked_itself, marked_by_a_fixture = "tests/training/test_training.py", "tests/ctc/test_loss.py"
    assert {marked_itself, marked_by_a_fixture} <= set(gpu.hardware_test_files())


def test_without_a_gpu_it_refuses(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(sys, "argv", ["gpu"])
    with pytest.raises(SystemExit, match="finds no CUDA device; --device cpu"):
        gpu.main()


@pytest.fixture
def tiny_shape(monkeypatch):
    monkeypatch.setattr(ctc, "SHAPES", [ctc.Shape(frames=9, labels=2, classes=5, batch=2)])
    monkeypatch.setattr(gpu, "SECONDS_A_SHAPE", 0)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda loss: loss, "passed"),
        (lambda loss: loss + 0.01, "failed"),
        (lambda loss: loss + 0.1 * (loss - loss.detach()), "failed"),
        (lambda loss: loss * torch.nan, "failed"),
    ],
    ids=["right", "value", "gradient", "nan"],
)
def test_a_wrong_loss_fails(change, status, tiny_shape, monkeypatch):
    right = ctc.ctc_loss
    monkeypatch.setattr(ctc, "ctc_loss", lambda *arguments, **options: change(right(*arguments, **options)))
    assert gpu.check_loss("cpu").status == status


def test_the_native_path_does_not_pass_for_cudnns(tiny_shape, monkeypatch):
    steps = ctc.contenders(*ctc.SHAPES, "cpu")
    monkeypatch.setattr(ctc, "contenders", lambda *_: steps | {"cuDNN": steps["torch"]})
    status, detail = gpu.check_loss("cpu")
    assert status == "failed"
    assert detail.startswith("cuDNN took the wrong path")


@pytest.mark.parametrize(
    ("body", "status"), [("pass", "passed"), ("pytest.skip()", "skipped"), ("1 / 0", "failed"), ("(", "failed")]
)
def test_hardware_tests_pass_only_if_all_do(body, status, tmp_path):
    marked = "import pytest\npytestmark = pytest.mark.gpu\n"
    file = write(tmp_path / f"{tmp_path.name}.py", f"{marked}def test_one(): pass\ndef test_other(): {body}\n")
    assert gpu.check_tests(str(file), tmp_path).status == status


def test_a_step_is_stopped_at_the_deadline_and_none_begins_after_it(tmp_path):
    deadline = time.monotonic() + 0.2
    outcomes = [gpu.run_step("aligner", "cpu", tmp_path, deadline)[0] for _ in range(2)]
    assert [outcome.status for outcome in outcomes] == ["out of time"] * 2
    assert outcomes[1].detail == "not begun"


def test_it_goes_on_after_a_failure_and_a_skip_does_not_pass(monkeypatch, capsys):
    statuses = {"loss": "failed", "tests/ctc/test_loss.py": "skipped"}
    monkeypatch.setattr(gpu, "run_step", lambda step, *_: (gpu.Outcome(statuses.get(step, "passed"), ""), 1.0))
    monkeypatch.setattr(gpu, "describe_machine", print)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(sys, "argv", ["gpu"])
    with pytest.raises(SystemExit, match=r"Not passed, .*: loss, tests/ctc/test_loss\.py$"):
        gpu.main()
    assert f"| {PRESETS[-1]} | passed |" in capsys.readouterr().out


def test_the_packages_are_found_without_an_install(tmp_path):
    gpu.link_packages(tmp_path)
    program = "import segtrain_cli.start, segtrain_configs, segtrain_data"
    assert subprocess.call([sys.executable, "-S", "-c", program], cwd=tmp_path) == 0
