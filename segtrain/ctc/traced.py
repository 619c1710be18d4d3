"""The standard loss as the custom operator segtrain::ctc_loss, for torch.compile, torch.export and torch.func.

Plain eager calls go past it, because the dispatcher would take longer than a small batch does.
"""

import operator
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from segtrain.ctc import backend
from segtrain.ctc.eager import chain_rule, directional_derivative
from segtrain.ctc.labels import Integers, LabelBatch, Options

_NAME = "segtrain::ctc_loss"
_SCHEMA = (
    "(Tensor scores, Tensor targets, Tensor input_lengths, Tensor target_lengths, Tensor blank, bool batch_first, "
    "bool from_logits, str reduction, bool zero_infinity, bool norm_by_times) -> (Tensor loss, Tensor gradient)"
)
# The labels are checked on the host, which a CUDA graph cannot replay. torch has the tag from 2.8 on.
_TAGS = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []


def is_needed(scores: Tensor) -> bool:
    """Whether something records or transforms the call, or the scores have no numbers for a kernel to read."""
    return (
        torch.compiler.is_compiling()
        or type(scores) not in (Tensor, torch.nn.Parameter)
        or scores.is_meta
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
        or forward_ad.unpack_dual(scores).tangent is not None
    )


def loss(
    scores: Tensor,
    targets: Integers,
    input_lengths: Integers,
    target_lengths: Integers,
    blank: int | Tensor,
    options: Options,
    batch_first: bool,
) -> Tensor:
    """The standard loss, through the custom operator."""
    integers = [_as_tensor(numbers) for numbers in (targets, input_lengths, target_lengths, blank)]
    if torch.compiler.is_dynamo_compiling():
        from segtrain.ctc import dynamo  # noqa: F401 (The compiler runs an import, and would trace a call.)
    result, _ = apply(scores, *integers, bool(batch_first), *options)
    return result


def apply(*arguments: Any) -> tuple[Tensor, Tensor]:
    return _Transformable.apply(*arguments)


def _as_tensor(numbers: Integers) -> Tensor:
    return numbers if isinstance(numbers, Tensor) else torch.tensor(numbers, device="cpu")


def _compute(
    scores: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: Tensor,
    batch_first: bool,
    *options: Any,
) -> tuple[Tensor, Tensor]:
    """The loss, and the contiguous gradient of its sum."""
    shape = scores.shape if batch_first else scores.transpose(0, 1).shape
    batch = LabelBatch.of(targets, input_lengths, target_lengths, shape, operator.index(blank))
    result, backward = backend.standard(scores, batch, Options(*options), with_gradient=True, batch_first=batch_first)
    assert backward is not None
    return result, backward(torch.ones_like(result)).contiguous()


def _shapes(scores: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    *_, batch_first, _from_logits, reduction, _zero_infinity, _norm_by_times = arguments
    items = scores.shape[0 if batch_first else 1]
    loss_shape = (items,) if reduction == "none" else ()
    dtype = torch.promote_types(scores.dtype, torch.float32)
    return scores.new_empty(loss_shape, dtype=dtype), scores.new_empty(scores.shape, dtype=dtype)


def _vmap(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[tuple[Tensor, Tensor], tuple[int, int]]:
    """One call for each slice, since each has its own reduction."""
    results = []
    for index in range(info.batch_size):
        sliced = [value if axis is None else value.select(axis, index) for value, axis in zip(arguments, axes)]
        results.append(torch.ops.segtrain.ctc_loss(*sliced))
    losses, gradients = zip(*results)
    return (torch.stack(losses), torch.stack(gradients)), (0, 0)


class _Transformable(torch.autograd.Function):
    """The operator with the rules that torch.func needs, which cannot be registered on the operator itself."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, Tensor]:
        return _without_autograd(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        scores, *others = inputs
        _, gradient = output
        *_, ctx.batch_first, _from_logits, ctx.reduction, _zero_infinity, _norm_by_times = inputs
        ctx.other_gradients = (None,) * len(others)
        ctx.mark_non_differentiable(gradient)
        ctx.save_for_backward(scores, gradient)
        ctx.save_for_forward(scores, gradient)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, _of_gradient: Tensor) -> tuple[Tensor | None, ...]:
        scores, gradient = ctx.saved_tensors
        return chain_rule(scores, gradient, upstream, ctx.batch_first), *ctx.other_gradients

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_others: Any) -> tuple[Tensor, None]:
        scores, gradient = ctx.saved_tensors
        of_items = directional_derivative(scores, gradient, tangent, ctx.batch_first)
        return of_items if ctx.reduction == "none" else of_items.sum(), None


def _without_autograd(*arguments: Any) -> tuple[Tensor, Tensor]:
    with torch._C._AutoDispatchBelowAutograd():
        return torch.ops.segtrain.ctc_loss(*arguments)


def _with_autograd(scores: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    """Differentiates the operator in a recorded graph. torch's own wrapper would drop a tangent in silence."""
    needs_gradient = scores.requires_grad and torch.is_grad_enabled()
    if not needs_gradient and forward_ad.unpack_dual(scores).tangent is None:
        return _without_autograd(scores, *others)
    if torch._C._are_functorch_transforms_active():
        raise NotImplementedError("torch.func cannot differentiate a recorded CTC loss; transform it before recording")
    return apply(scores, *others)


torch.library.define(_NAME, _SCHEMA, tags=_TAGS)
torch.library.impl(_NAME, "default", _compute)
torch.library.register_fake(_NAME, _shapes)
torch.library.register_vmap(_NAME, _vmap)
torch.library.impl(_NAME, "Autograd", _with_autograd)
