"""Checks a GPU machine within 8 minutes: the loss beside torch's and cuDNN's, the hardware tests, and each preset.

python -m benchmarks.gpu [--device cpu] [--step NAME]
"""

import argparse
import contextlib
import io
import json
import os
import platform
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import torch

from benchmarks.common import argument_parser, header, race, row, workplace
from segtrain.tasks.registry import PRESETS, task_of

ROOT = Path(__file__).resolve().parent.parent
CORPUS = ROOT / "data" / "corpus"
REFERENCE = ROOT / "data" / "reference.ctm"

BUDGET_SECONDS = 460  # The rest of the 8 minutes is for starting and cleaning up.
LOSS_SECONDS = 120
SECONDS_A_SHAPE = 3
THREADS_A_STEP = 2
AIM = 3
VALUE_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 0.02  # The peers add logarithms in float32, which costs them digits over hundreds of frames.
NEEDS_A_DOWNLOAD = "tests/whisper/test_model.py"


class Trial(NamedTuple):
    """How long a preset trains, and the range in which its model's score must lie."""

    epochs: int
    score: str
    lowest: float
    highest: float


TRIALS = {
    "aligner": Trial(3, "mean_ms", 0, 30),
    "recognizer": Trial(20, "cer", 0, 75),
    "words": Trial(5, "average_precision", 30, 100),  # The frames themselves score 16.
    "segmenter": Trial(30, "boundary_f1", 45, 100),  # A cut every 0.3 s scores 25.
    "discovery": Trial(4, "boundary_f1", 35, 100),
    "multilingual": Trial(4, "mean_ms", 0, 30),
}


class Outcome(NamedTuple):
    status: str
    """`passed`, `failed`, `skipped` or `out of time`, or `empty` for a file without hardware tests."""
    detail: str


# The steps. Each runs in a process of its own, and imports what it needs, so that a failure stops no other.


def check_loss(device: str) -> Outcome:
    from benchmarks.ctc import SHAPES, Shape, contenders
    from segtrain.ctc.backend import why_not_triton

    if device == "cuda" and (reason := why_not_triton(torch.device("cuda", torch.cuda.current_device()))):
        return Outcome("failed", reason)
    ratios, problems = [], []
    for shape in SHAPES:
        steps = contenders(shape, device)
        passes = {name: observe(step) for name, step in steps.items()}
        ours = passes.pop("segtrain")
        differences = []
        for name, peer in passes.items():
            value, gradient = difference(ours.loss, peer.loss), difference(ours.gradient, peer.gradient)
            differences.append(f"{name} {value:.0e}, {gradient:.0e}")
            if not (value <= VALUE_TOLERANCE and gradient <= GRADIENT_TOLERANCE):
                problems.append(f"{name} disagrees at {tuple(shape)}")
            if peer.used_cudnn != (name == "cuDNN"):
                problems.append(f"{name} took the wrong path at {tuple(shape)}")
        seconds = dict(zip(steps, race(*steps.values(), seconds=SECONDS_A_SHAPE)))
        ratios.append(min(seconds[name] for name in passes) / seconds["segtrain"])
        if shape == SHAPES[0]:
            header(*Shape._fields, *steps, "times as fast", "difference in value, gradient")
        row(*shape, *(f"{1000 * one:.3f} ms" for one in seconds.values()), ratios[-1], "; ".join(differences))

    listed = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    reached = sum(ratio >= AIM for ratio in ratios)
    speed = f"{listed} times the fastest peer: {reached} of {len(ratios)} reach the aim of {AIM}"
    return Outcome("failed" if problems else "passed", "; ".join([*problems, speed]))


class Pass(NamedTuple):
    loss: torch.Tensor
    gradient: torch.Tensor
    used_cudnn: bool


def observe(step: Callable[[], tuple[torch.Tensor, torch.Tensor]]) -> Pass:
    """What a timed step computes. Torch leaves cuDNN's path without a word, so autograd's graph is asked."""
    loss, gradient = step()
    nodes = [loss.grad_fn]
    for node in nodes:
        nodes.extend(earlier for earlier, _ in node.next_functions if earlier is not None)
    used_cudnn = any("CudnnCtcLoss" in node.name() for node in nodes)
    return Pass(loss.detach().cpu().double(), gradient.cpu().double(), used_cudnn)


def difference(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    return float((ours - theirs).norm() / theirs.norm())


def check_tests(file: str, folder: Path) -> Outcome:
    """Without the project's options and any plugin, since pytest-xdist may be missing."""
    import pytest

    report = folder / "report.xml"
    options = ["-m", "gpu", "-q", "-ra", "--tb=short", "-o", "addopts=", "-p", "no:cacheprovider"]
    options += ["-o", "markers=gpu\nxdist_group", f"--basetemp={folder / 'tests'}", f"--junitxml={report}"]
    with mock.patch.dict(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"):
        status = pytest.main([file, *options])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        return Outcome("failed", f"pytest could not run them (status {int(status)})")
    counts = ElementTree.parse(report).find("testsuite").attrib
    failed, skipped = int(counts["failures"]) + int(counts["errors"]), int(counts["skipped"])
    passed = int(counts["tests"]) - failed - skipped
    detail = f"{passed} passed, {failed} failed, {skipped} skipped"
    if failed:
        return Outcome("failed", detail)
    if skipped:
        return Outcome("skipped", detail)
    return Outcome("passed" if passed else "empty", detail)


def check_preset(preset: str, device: str, folder: Path) -> Outcome:
    """Trains the preset's own network on the demo corpus, and scores what the model makes of that corpus."""
    from segtrain.training.runs import read_record

    trial = TRIALS[preset]
    dataset, run = folder / "dataset", folder / "run"
    command("prep", CORPUS, "-o", dataset, "--times", REFERENCE)
    command("train", dataset, "-c", preset, "-o", run, "--device", device, f"--set=train.epochs={trial.epochs}")
    record = read_record(run)
    summary = record.summary
    first_loss, last_loss = summary.history[0]["loss"], summary.history[-1]["loss"]
    score = use_model(task_of(record.settings).verb, run, dataset, device)[trial.score]

    is_sound = summary.device.startswith(device) and last_loss < first_loss and trial.lowest <= score <= trial.highest
    training = f"loss {first_loss:.3g} to {last_loss:.3g} on {summary.device}"
    scoring = f"{trial.score} {score:.1f}, allowed {trial.lowest} to {trial.highest}"
    return Outcome("passed" if is_sound else "failed", f"{training}; {scoring}")


def use_model(verb: str, run: Path, dataset: Path, device: str) -> dict[str, float]:
    from segtrain.embeddings.training import average_precision

    if verb == "embed":
        output = run.parent / "words.npz"
        command(verb, dataset, "--model", run, "-o", output, "--device", device)
        with np.load(output) as arrays:
            return {
                "average_precision": 100 * average_precision(arrays["embeddings"], arrays["words"], arrays["speakers"])
            }
    output = run.parent / "output"
    command(verb, CORPUS, "--model", run, "-o", output, "--device", device)
    reference = CORPUS if verb == "transcribe" else REFERENCE
    options = ["--cuts", "--tolerance", 40] if verb == "segment" else []
    return json.loads(command("evaluate", reference, output, "--json", *options))


def command(*arguments: object) -> str:
    """What a segtrain command prints. It runs in this process, where torch and CUDA have started already."""
    from segtrain_cli.main import segtrain

    with contextlib.redirect_stdout(io.StringIO()) as screen:
        segtrain.main(list(map(str, arguments)), "segtrain", standalone_mode=False)
    return screen.getvalue()


def check(step: str, device: str, folder: Path) -> Outcome:
    if step == "loss":
        return check_loss(device)
    if step in PRESETS:
        return check_preset(step, device, folder)
    return check_tests(step, folder)


# Running the steps.


def hardware_test_files() -> list[str]:
    """Those that use the mark, or whose folder's fixtures do. Other files need more packages even to be collected."""
    files = []
    for path in sorted(ROOT.glob("tests/**/test_*.py")):
        sources = [path, *path.parent.glob("conftest.py")]
        if any("pytest.mark.gpu" in source.read_text(encoding="utf-8") for source in sources):
            files.append(path.relative_to(ROOT).as_posix())
    return [file for file in files if file != NEEDS_A_DOWNLOAD]


def link_packages(folder: Path) -> None:
    """Gives the checkout's folders the names that an install would, so that none is needed."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for package, source in project["tool"]["setuptools"]["package-dir"].items():
        (folder / package).symlink_to(ROOT / source, target_is_directory=True)


def run_step(step: str, device: str, packages: Path, deadline: float) -> tuple[Outcome, float]:
    """Gives its outcome and its seconds. It shows what the step printed, if that is a table or explains a failure."""
    began = time.monotonic()
    if began >= deadline:
        return Outcome("out of time", "not begun"), 0.0
    environment = {"OMP_NUM_THREADS": str(THREADS_A_STEP), **os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
    if device == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    with workplace() as folder:
        child = [sys.executable, "-u", "-m", "benchmarks.gpu", "--device", device, "--step", step, "--inside", folder]
        with (folder / "log").open("wb") as log:
            try:
                status = subprocess.call(
                    child, cwd=ROOT, env=environment, stdout=log, stderr=log, timeout=deadline - began
                )
                outcome = Outcome("failed", f"it ended with status {status}")
                if status == 0:
                    outcome = Outcome(*json.loads((folder / "outcome.json").read_text()))
            except subprocess.TimeoutExpired:
                outcome = Outcome("out of time", "stopped")
        printed = (folder / "log").read_text(encoding="utf-8", errors="replace")
    if outcome.status != "empty":
        shown = f"\n{printed}" if step == "loss" or outcome.status not in accepted(device) else ""
        print(f"{step}: {outcome.status} ({outcome.detail}){shown}", flush=True)
    return outcome, time.monotonic() - began


def accepted(device: str) -> tuple[str, ...]:
    """Only a rehearsal may skip a test."""
    return ("passed", "empty", "skipped") if device == "cpu" else ("passed", "empty")


def run_steps(steps: list[str], device: str, deadline: float) -> dict[str, tuple[Outcome, float]]:
    """The loss is timed, so it has the machine to itself. The others share it."""
    results = {}
    with workplace() as packages, ThreadPoolExecutor(max(1, core_count() // THREADS_A_STEP)) as pool:
        link_packages(packages)
        if "loss" in steps:
            results["loss"] = run_step("loss", device, packages, min(deadline, time.monotonic() + LOSS_SECONDS))
        untimed = [step for step in steps if step != "loss"]
        results.update(zip(untimed, pool.map(lambda step: run_step(step, device, packages, deadline), untimed)))
    return results


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe_machine(device: str) -> None:
    print(f"{platform.platform()}, {core_count()} cores, Python {platform.python_version()}")
    versions = []
    for package in ("torch", "triton", "numba", "numpy", "pytest", "hypothesis"):
        try:
            versions.append(f"{package} {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            versions.append(f"no {package}")
    print(", ".join(versions))
    if device == "cuda":
        gpu = torch.cuda.get_device_properties(0)
        libraries = f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
        print(f"{gpu.name}, {gpu.total_memory / 2**30:.0f} GiB, capability {gpu.major}.{gpu.minor}, {libraries}")
    print(f"Left out, since it downloads a model: {NEEDS_A_DOWNLOAD}\n", flush=True)


def main() -> None:
    began = time.monotonic()
    steps = ["loss", *hardware_test_files(), *PRESETS]
    parser = argument_parser(__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses without a GPU")
    parser.add_argument("--step", choices=steps, action="append", metavar="NAME", help="only this row; repeatable")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)  # The folder of a step's own process.
    options = parser.parse_args()
    if options.inside:
        outcome = check(*options.step, options.device, options.inside)
        (options.inside / "outcome.json").write_text(json.dumps(outcome))
        return
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA device; --device cpu rehearses the check without one")

    describe_machine(options.device)
    results = run_steps(options.step or steps, options.device, began + BUDGET_SECONDS)
    print()
    header("step", "result", "seconds", "detail")
    for step, (outcome, seconds) in results.items():
        if outcome.status != "empty":
            row(step, outcome.status, round(seconds), outcome.detail)
    unpassed = [step for step, (outcome, _) in results.items() if outcome.status not in accepted(options.device)]
    took = f"after {time.monotonic() - began:.0f} s"
    if unpassed:
        sys.exit(f"Not passed, {took}: {', '.join(unpassed)}")
    print(f"Passed, {took}." if options.device == "cuda" else f"The rehearsal passed, {took}. No GPU was checked.")


if __name__ == "__main__":
    main()
