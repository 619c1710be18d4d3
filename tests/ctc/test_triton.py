import os
import subprocess
import sys
from unittest import mock

import pytest
import torch

from segtrain import ctc_loss
from segtrain.ctc import backend
from segtrain.ctc.labels import LabelBatch, Options
from segtrain.ctc.loss import batch_loss

triton = pytest.importorskip("triton", minversion="3.3")

from segtrain.ctc import gpu, gpu_graph, gpu_standard  # noqa: E402
from tests.ctc import triton_checks  # noqa: E402


@pytest.mark.skipif(triton.__version__.startswith("3.3."), reason="its interpreter cannot negate a condition")
def test_the_kernels_agree_with_the_cpu_under_the_interpreter():
    command = [sys.executable, triton_checks.__file__, "cpu"]
    result = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert result.stdout == f"{len(triton_checks.CHECKS)} checks passed\n", result.stderr


@pytest.mark.parametrize("architecture", [75, 90])
def test_every_launch_compiles(architecture, monkeypatch, tmp_path):
    """With the very arguments that the launcher passes, specialised as on a device."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import mangle_type

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    compiled = {}

    class Compiling:
        def __init__(self, kernel):
            self.kernel, self.fn = kernel, kernel.fn

        def __getitem__(self, _grid):
            return self.build

        def build(self, *values, **options):
            assert options["enable_fp_fusion"] is False  # Triton 3.9 warns without it, and 3.10 changes the default.
            arguments = dict(zip(self.kernel.arg_names, values, strict=True))
            signature, constants = {}, {}
            for parameter in self.kernel.params:
                value = arguments[parameter.name]
                is_one = isinstance(value, int) and value == 1 and not parameter.do_not_specialize
                fixed = parameter.is_constexpr or value is None or is_one
                signature[parameter.name] = "constexpr" if fixed else mangle_type(value)
                if fixed:
                    constants[parameter.name] = value
            source = triton.compiler.ASTSource(self.kernel, signature, constants)
            compiled[self.fn.__name__] = triton.compile(source, GPUTarget("cuda", architecture, 32), options).asm

    for name in ("softmax_denominators", "standard_recursions", "standard_gradient"):
        monkeypatch.setattr(gpu_standard, name, Compiling(getattr(gpu_standard, name)))
    for name in ("graph_recursions", "graph_posteriors"):
        monkeypatch.setattr(gpu_graph, name, Compiling(getattr(gpu_graph, name)))
    monkeypatch.setattr(gpu, "_LARGEST_STRIP", 64)
    cases = (torch.float32, 1, 1, Options(False)), (torch.bfloat16, 90, 70, Options(True, "mean", True, True))
    for dtype, time, labels, options in cases:
        batch = LabelBatch.of([[1] * labels], [time], [labels], (1, time, 5), 0)
        loss, backward = gpu.standard(torch.zeros(1, time, 5, dtype=dtype), batch, options, with_gradient=True)
        backward(torch.ones_like(loss))
    graphs = triton_checks.GraphBatch.of([triton_checks.word_graph([[[1, 2]], [[3]]]).graph])
    gpu.forward_backward(torch.zeros(1, 9, 5), torch.tensor([9]), graphs)
    assert len(compiled) == 5
    assert all(code["cubin"] and f"sm_{architecture}" in code["ptx"] for code in compiled.values())


def test_a_failed_launch_names_the_kernel():
    batch = LabelBatch.of([[1]], [2], [1], (1, 2, 3), 0)
    with pytest.raises(RuntimeError, match="Triton CTC kernel standard_recursions failed"):
        gpu.standard(torch.zeros(1, 2, 3), batch, Options(False), False)  # A CPU tensor is no use to a real launch.


def large_case(device, time=400, labels=120, batch=16):
    torch.manual_seed(0)
    logits = torch.randn(time, batch, 32, device=device, requires_grad=True)
    return logits, torch.randint(1, 32, (batch, labels)), [time] * batch, [labels] * batch


def with_gradient(logits, *labels):
    loss = ctc_loss(logits, *labels, from_logits=True)
    return loss, torch.autograd.grad(loss, logits)[0]


@pytest.mark.gpu
@pytest.mark.parametrize("check", triton_checks.CHECKS)
def test_the_kernels_agree_with_the_cpu_on_hardware(check):
    check("cuda")


@pytest.mark.gpu
def test_the_same_bits_on_every_run_stream_and_device():
    logits, *labels = large_case("cuda")
    expected = [part.cpu() for part in with_gradient(logits, *labels)]
    for index in range(torch.cuda.device_count()):
        with torch.cuda.stream(torch.cuda.Stream(index)):
            found = [part.cpu() for part in with_gradient(logits.detach().cpu().cuda(index).requires_grad_(), *labels)]
        assert all(map(torch.equal, found, expected))


@pytest.mark.gpu
def test_a_training_step_never_waits_for_the_device():
    logits, targets, frames, sizes = large_case("cuda")
    batch = backend.moved(LabelBatch.of(targets, frames, sizes, (16, 400, 32), 0), "cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        batch_loss(logits.transpose(0, 1), batch).backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logits.grad.any()


@pytest.mark.gpu
def test_more_cells_than_32_bits_can_count():
    if torch.cuda.mem_get_info()[0] < 40 * 2**30:
        pytest.skip("needs 40 GB of GPU memory")
    logits, *labels = large_case("cuda", 70_000, 16_000, 1)
    for ours, expected in zip(with_gradient(logits, *labels), with_gradient(logits.cpu(), *labels)):
        torch.testing.assert_close(ours.cpu(), expected, rtol=1e-5, atol=1e-7)


@pytest.fixture
def asks_anew():
    backend.why_not_triton.cache_clear()
    yield
    backend.why_not_triton.cache_clear()


@pytest.mark.gpu
def test_without_a_c_compiler_it_says_so_and_is_still_right(monkeypatch, asks_anew):
    arguments = large_case("cuda")
    expected = with_gradient(*arguments)
    monkeypatch.setenv("CC", "no-such-compiler")
    backend.why_not_triton.cache_clear()
    with pytest.warns(UserWarning, match="Triton needs a C compiler"):
        torch.testing.assert_close(with_gradient(*arguments), expected)


@pytest.mark.parametrize(
    ("version", "capability", "compiler", "cause"),
    [
        ("3.1.0", (9, 0), sys.executable, "Triton 3.1.0 is older than"),
        ("3.6.0", (6, 1), sys.executable, "the GPU has 6.1"),
        ("3.6.0", (9, 0), "no-such-compiler", "needs a C compiler, and finds no no-such-compiler"),
        ("3.6.0", (9, 0), sys.executable, "Triton cannot start (no Python.h)"),
    ],
)
def test_what_triton_lacks_is_named(version, capability, compiler, cause, monkeypatch, asks_anew):
    driver = mock.Mock()
    driver.active.get_current_target.side_effect = RuntimeError("no Python.h")
    monkeypatch.setattr(triton.runtime, "driver", driver)
    monkeypatch.setattr(triton, "__version__", version)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _device: capability)
    monkeypatch.setenv("CC", compiler)
    assert cause in backend.why_not_triton(torch.device("cuda"))
