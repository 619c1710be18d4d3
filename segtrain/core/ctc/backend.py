"""Picks the kernels for a tensor. They take scores as [batch, time, classes], and never copy from a GPU they run on."""

import functools
import importlib.util
import warnings
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

import torch

from segtrain.core.ctc import cpu_graph, cpu_standard
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.ctc.labels import LabelBatch

_Tables = TypeVar("_Tables")


@functools.cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def why_not_triton(device: torch.device) -> str | None:
    if device.type != "cuda":
        return f"there are no kernels for {device.type}"
    return None if _has_triton() else "Triton is not installed"


def _on_triton(scores: torch.Tensor, allowed: bool) -> bool:
    if scores.is_cpu or not allowed or scores.dtype == torch.float64 or not scores.numel():
        return False
    reason = why_not_triton(scores.device)
    if reason:
        warnings.warn(f"{reason}, so the CTC loss is computed on the CPU, which is slower", stacklevel=2)
    return not reason


def moved(tables: _Tables, device: torch.device | str) -> _Tables:
    """A tensor, or dataclasses of them, on the device. A copy to a GPU is pinned, and does not wait."""
    source: Any = tables
    if isinstance(source, torch.Tensor):
        to_gpu = source.is_cpu and torch.device(device).type == "cuda"
        source = source.pin_memory().to(device, non_blocking=True) if to_gpu else source.to(device)
    elif is_dataclass(tables):
        source = replace(source, **{field.name: moved(getattr(source, field.name), device) for field in fields(source)})
    return cast(_Tables, source)


def _on_cpu(scores: torch.Tensor) -> torch.Tensor:
    values = scores.detach().cpu()
    return values if values.dtype == torch.float64 else values.float()


def standard(
    scores: torch.Tensor, batch: LabelBatch, from_logits: bool, scales: torch.Tensor | None, triton: bool = True
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """The losses and, if `scales` is given, each item's gradient times its scale."""
    if _on_triton(scores, triton):
        from segtrain.core.ctc import gpu

        return gpu.loss_and_gradient(scores.detach(), moved(batch, scores.device), from_logits, scales)
    if scores.is_cpu:
        return cpu_standard.loss_and_gradient(_on_cpu(scores), batch, from_logits, scales)
    scales = None if scales is None else scales.cpu()
    losses, gradient = cpu_standard.loss_and_gradient(_on_cpu(scores), moved(batch, "cpu"), from_logits, scales)
    return _returned(losses, scores), None if gradient is None else gradient.to(scores.device)


def posteriors(
    scores: torch.Tensor, lengths: torch.Tensor, graphs: GraphBatch, triton: bool = True
) -> tuple[torch.Tensor, torch.Tensor]:
    """The log of the sum over all paths of each graph, and each class's posterior on each frame."""
    if _on_triton(scores, triton):
        from segtrain.core.ctc import gpu

        return gpu.forward_backward(scores.detach(), lengths.to(scores.device), moved(graphs, scores.device))
    totals, shares = cpu_graph.forward_backward(_on_cpu(scores), lengths.cpu(), moved(graphs, "cpu"))
    return _returned(totals, scores), shares.to(scores.device)


def _returned(totals: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    return (totals.float() if scores.is_mps else totals).to(scores.device)  # Apple's GPUs have no float64.
