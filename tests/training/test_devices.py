"""A GPU that torch sees but cannot use."""

import warnings

import pytest
import torch

from segtrain import load_model
from segtrain.base.devices import choose_device
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup
from tests.helpers import QUICK, refusal, run

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


class WithoutKernels(torch.Tensor):
    """Memory can be cleared and copied without a kernel, so only arithmetic fails."""

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), keywords=None):
        if function is torch.Tensor.item:
            return 0.0
        raise RuntimeError(f"{NO_KERNELS}\nCUDA kernel errors might be asynchronously reported")


@pytest.fixture
def old_gpu(monkeypatch):
    zeros = torch.zeros

    def zeros_anywhere(*size, device=None, **options):
        if device is None or torch.device(device).type != "cuda":
            return zeros(*size, device=device, **options)
        warnings.warn("Found GPU0 GTX 1060 which is of compute capability 6.1.", stacklevel=1)
        return zeros(*size, **options).as_subclass(WithoutKernels)

    monkeypatch.setattr(torch, "zeros", zeros_anywhere)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)


@pytest.mark.filterwarnings("error:Found GPU")
def test_commands_go_on_with_the_cpu_and_say_so_once(old_gpu, corpus, tmp_path):
    results = tmp_path / "results"
    trained = run("run", corpus, "-o", results, "-c", "recognizer", *QUICK, "--device=auto")
    drafted = run("transcribe", corpus, "--model", results / "run", "-o", tmp_path / "draft")
    assert " on cpu" in trained.stdout
    for result in (trained, drafted):
        assert result.stderr.count(f"Warning: the GPU cannot be used ({NO_KERNELS}), so the CPU is") == 1
    with pytest.warns(UserWarning, match="the GPU cannot be used"):
        load_model(results / "run")


def test_a_gpu_that_is_asked_for_is_not_replaced(old_gpu, dataset, tmp_path):
    line = refusal("train", dataset, "-o", tmp_path / "run", *QUICK, "--device=cuda")
    assert f"the device 'cuda' cannot be used ({NO_KERNELS}); try --device cpu" in line


def test_one_of_several_ranks_does_not_go_to_the_cpu_alone(old_gpu):
    with pytest.raises(SegtrainError, match="try --device cpu"):
        choose_device(None, ProcessGroup(rank=1, world_size=2, local_rank=1, local_world_size=2))
