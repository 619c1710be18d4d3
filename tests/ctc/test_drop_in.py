"""Whatever works with torch's loss works with ours, and the rest says why not."""

import multiprocessing

import pytest
import torch
from torch import func
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

from segtrain import CTCLoss, ctc_loss
from tests.ctc.test_loss import case


def both(labels, reduction="mean"):
    """Ours and torch's, as functions of logits."""

    def ours(logits):
        return ctc_loss(logits.log_softmax(-1), *labels, reduction=reduction)

    def torchs(logits):
        return functional.ctc_loss(logits.log_softmax(-1), *labels, reduction=reduction)

    return ours, torchs


def loss_and_gradient(function, logits, *labels):
    logits = logits.detach().requires_grad_()
    loss = function(logits, *labels)
    upstream = torch.linspace(0.5, 1.5, loss.numel(), device=loss.device).view(loss.shape)
    return loss.detach(), torch.autograd.grad(loss, logits, upstream)[0]


def problem(device="cpu", **shape):
    logits, targets, *lengths = case(**shape)
    return logits.to(device), (targets.to(device), *lengths)


def close(found, expected):
    assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_compiles_as_one_graph_for_any_shape(reduction, device):
    def ours(logits, *labels):
        return 2 * CTCLoss(reduction=reduction)(logits.log_softmax(2), *labels)

    def torchs(logits, *labels):
        return 2 * functional.ctc_loss(logits.log_softmax(2), *labels, reduction=reduction)

    backend = "inductor" if device == "cuda" else "aot_eager"  # On a CPU, inductor needs a C++ compiler.
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend=backend)
    for shape in ({}, {"time": 31, "labels": 4, "batch": 3}):
        logits, labels = problem(device, **shape)
        close(loss_and_gradient(compiled, logits, *labels), loss_and_gradient(torchs, logits, *labels))


def test_compiles_with_lists_a_single_item_and_a_gradient_transform():
    logits, (targets, frames, sizes) = problem()
    ours, torchs = both((targets, frames.tolist(), tuple(sizes.tolist())))
    close(torch.compile(ours, fullgraph=True, backend="aot_eager")(logits), torchs(logits))
    expected = torch.autograd.functional.jacobian(torchs, logits)
    close(torch.compile(func.grad(ours), fullgraph=True, backend="aot_eager")(logits), expected)
    ours, torchs = both((targets[0], frames[0], sizes[0]))
    close(torch.compile(ours, fullgraph=True, backend="aot_eager")(logits[:, 0]), torchs(logits[:, 0]))


@pytest.mark.parametrize("batch_first", [False, True])
def test_the_operator_keeps_torchs_rules(batch_first, device):
    logits, labels = problem(device)
    logits = logits.transpose(0, 1) if batch_first else logits
    arguments = logits.requires_grad_(), *labels, torch.tensor(0), batch_first, True, "none", False, False
    assert set(torch.library.opcheck(torch.ops.segtrain.ctc_loss, arguments).values()) == {"SUCCESS"}


def test_a_recorded_graph_follows_new_input():
    logits, labels = problem()
    module = CTCLoss(from_logits=True)
    exported = torch.export.export(module, (logits, *labels)).module()
    recorded = make_fx(module)(logits, *labels)
    for graph in (exported, recorded, torch.fx.symbolic_trace(module)):
        close(loss_and_gradient(graph, 3 * logits, *labels), loss_and_gradient(module, 3 * logits, *labels))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(logits, logits.square())
        close(*(forward_ad.unpack_dual(graph(dual, *labels)).tangent for graph in (exported, module)))
    with pytest.raises(NotImplementedError, match="transform it before recording"):
        func.jvp(lambda values: exported(values, *labels), (logits,), (logits,))
    assert ctc_loss(logits.to("meta"), *labels, reduction="none").shape == (5,)


@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_jacobians_by_every_route(reduction, device):
    logits, labels = problem(device, time=6, labels=2, classes=4, batch=2)
    ours, torchs = both(labels, reduction)
    expected = torch.autograd.functional.jacobian(torchs, logits)
    close(func.jacrev(ours)(logits), expected)
    close(func.jacfwd(ours)(logits), expected)
    close(torch.autograd.functional.jacobian(ours, logits, vectorize=True), expected)


def test_vmap_gives_each_item_its_own_gradient(device):
    logits, labels = problem(device)
    per_item = func.vmap(func.grad(lambda *item: ctc_loss(*item, reduction="sum", from_logits=True)), (1, 0, 0, 0), 1)
    close(per_item(logits, *labels), func.grad(both(labels, "sum")[1])(logits))


def test_autograd_goes_through_vmap():
    logits, labels = problem()
    ours, torchs = both(labels)
    stacked = torch.stack([logits, 2 * logits])
    expected = loss_and_gradient(lambda values: torch.stack(list(map(torchs, values))), stacked)
    close(loss_and_gradient(func.vmap(ours), stacked), expected)


def test_forward_mode_gives_a_tangent(device):
    logits, labels = problem(device)
    ours, torchs = both(labels)
    tangent = torch.randn_like(logits)
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(ours(forward_ad.make_dual(logits, tangent))).tangent
    close(found, (func.grad(torchs)(logits) * tangent).sum())


def test_a_second_derivative_is_refused_and_never_zero():
    logits, labels = problem(time=6, labels=2, classes=4, batch=2)
    ours, torchs = both(labels)
    (gradient,) = torch.autograd.grad(ours(logits.requires_grad_()), logits, create_graph=True)
    close(gradient, func.grad(torchs)(logits))
    attempts = (
        gradient.square().sum().backward,
        lambda: func.hessian(ours)(logits),
        lambda: func.jacrev(func.grad(ours))(logits),
    )
    for attempt in attempts:
        with pytest.raises(NotImplementedError, match="no second derivative"):
            attempt()


def test_a_tensor_as_the_blank_checkpointing_and_autocast(device):
    logits, (targets, *lengths) = problem(device)
    labels = targets - 1, *lengths, torch.tensor(8)
    ours, torchs = both(labels)
    expected = loss_and_gradient(torchs, logits)
    close(loss_and_gradient(ours, logits), expected)
    close(func.grad(ours)(logits), func.grad(torchs)(logits))
    close(loss_and_gradient(lambda values: checkpoint(ours, values, use_reentrant=False), logits), expected)
    with torch.autocast(device, torch.bfloat16):
        close(loss_and_gradient(ours, logits), expected)


def loss_on_two_threads(_items):
    torch.set_num_threads(2)
    return ctc_loss(*case(), from_logits=True)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_works_in_a_forked_worker_after_its_parent():
    threads = torch.get_num_threads()
    expected = loss_on_two_threads(None)
    torch.set_num_threads(threads)
    loader = DataLoader([0], num_workers=1, collate_fn=loss_on_two_threads, multiprocessing_context="fork", timeout=120)
    assert list(loader) == [expected]
