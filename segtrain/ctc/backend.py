"""Picks the kernels for a tensor. They take scores as [batch, time, classes], and never copy from a GPU they run on."""

import functools
import importlib.util
import os
import shutil
import warnings
from dataclasses import fields, is_dataclass, replace
from typing import TypeVar, cast

import torch

from segtrain.ctc import cpu, cpu_graph
from segtrain.ctc.graph import GraphBatch
from segtrain.ctc.labels import LabelBatch, Options, Scored

_OLDEST_TRITON = (3, 3)  # It brought tuples and tl.gather.
_OLDEST_CAPABILITY = (7, 0)

_Tables = TypeVar("_Tables")


@functools.cache
def why_not_triton(device: torch.device) -> str | None:
    """Why the Triton kernels cannot run on the device, or None if they can.

    Only what they need is tried here, so that a fault in a kernel is never hidden.
    """
    if device.type != "cuda":
        return f"there are no kernels for {device.type}"
    if importlib.util.find_spec("triton") is None:
        return "Triton is not installed"
    import triton

    version = tuple(int(number) for number in triton.__version__.split(".")[:2])
    if version < _OLDEST_TRITON:
        return f"Triton {triton.__version__} is older than {_dotted(_OLDEST_TRITON)}"
    capability = torch.cuda.get_device_capability(device)
    if capability < _OLDEST_CAPABILITY:
        return f"Triton needs compute capability {_dotted(_OLDEST_CAPABILITY)}, and the GPU has {_dotted(capability)}"
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        return f"Triton needs a C compiler, and finds no {' or '.join(compilers)}"
    try:
        triton.runtime.driver.active.get_current_target()  # Builds Triton's own C module, which needs Python.h.
    except Exception as error:  # Its builder and its driver share no exception class.
        return f"Triton cannot start ({error})"
    return None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _uses_triton(scores: torch.Tensor, allowed: bool) -> bool:
    """Whether the Triton kernels take these scores. It warns if they would, but cannot run."""
    if scores.is_cpu or not allowed:
        return False
    if scores.dtype == torch.float64 or scores.numel() == 0:
        return False
    reason = why_not_triton(scores.device)
    if reason:
        warnings.warn(f"{reason}, so the CTC loss is computed on the CPU, which is slower", stacklevel=2)
        return False
    return True


def moved(tables: _Tables, device: torch.device | str) -> _Tables:
    """A tensor, or dataclasses of them, on the device. A copy to a GPU is pinned, and does not wait."""
    if isinstance(tables, torch.Tensor):
        return cast(_Tables, _moved_tensor(tables, device))
    if is_dataclass(tables) and not isinstance(tables, type):
        moved_fields = {field.name: moved(getattr(tables, field.name), device) for field in fields(tables)}
        return cast(_Tables, replace(tables, **moved_fields))
    return tables


def _moved_tensor(tensor: torch.Tensor, device: torch.device | str) -> torch.Tensor:
    if tensor.is_cpu and torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def standard(
    scores: torch.Tensor,
    batch: LabelBatch,
    options: Options,
    with_gradient: bool,
    triton: bool = True,
    batch_first: bool = True,
) -> Scored:
    """The standard CTC loss, on the scores' device. Without `batch_first`, scores and gradient have time first."""
    if scores.is_cpu:
        return cpu.standard(_in_cpu_precision(scores), batch, options, with_gradient, batch_first)
    if batch_first:
        return _standard_off_cpu(scores.detach(), batch, options, with_gradient, triton)
    loss, backward = _standard_off_cpu(scores.detach().transpose(0, 1), batch, options, with_gradient, triton)
    if backward is None:
        return Scored(loss, None)
    return Scored(loss, lambda upstream: backward(upstream).transpose(0, 1))


def _standard_off_cpu(
    scores: torch.Tensor, batch: LabelBatch, options: Options, with_gradient: bool, triton: bool
) -> Scored:
    device = scores.device
    if _uses_triton(scores, triton):
        from segtrain.ctc import gpu

        return gpu.standard(scores, LabelBatch(_moved_tensor(batch.table, device), batch.blank), options, with_gradient)

    loss, backward = cpu.standard(_in_cpu_precision(scores.cpu()), moved(batch, "cpu"), options, with_gradient)
    if backward is None:
        return Scored(loss.to(device), None)
    return Scored(loss.to(device), lambda upstream: backward(upstream.cpu()).to(device))


def posteriors(
    scores: torch.Tensor, lengths: torch.Tensor, graphs: GraphBatch, triton: bool = True
) -> tuple[torch.Tensor, torch.Tensor]:
    """The log of the sum over all paths of each graph, [batch], and the posteriors, [batch, time, classes]."""
    if _uses_triton(scores, triton):
        from segtrain.ctc import gpu

        return gpu.forward_backward(scores.detach(), lengths.to(scores.device), moved(graphs, scores.device))
    cpu_scores = _in_cpu_precision(scores.cpu())
    log_totals, class_posteriors = cpu_graph.forward_backward(cpu_scores, lengths.cpu(), moved(graphs, "cpu"))
    if scores.device.type == "mps":  # Apple's GPUs have no float64.
        log_totals = log_totals.float()
    return log_totals.to(scores.device), class_posteriors.to(scores.device)


def _in_cpu_precision(scores: torch.Tensor) -> torch.Tensor:
    return scores if scores.dtype in (torch.float32, torch.float64) else scores.float()
