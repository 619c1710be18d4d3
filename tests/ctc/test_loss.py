import math

import pytest
import torch
from torch.nn import functional

from segtrain import CTCLoss, ctc_loss
from segtrain.ctc import cpu


def case(time=20, labels=6, classes=9, batch=5):
    torch.manual_seed(time + labels)
    frames, sizes = torch.randint(time * 3 // 4, time + 1, (batch,)), torch.randint(labels // 2, labels + 1, (batch,))
    frames[0], sizes[0] = time, labels
    return torch.randn(time, batch, classes), torch.randint(1, classes, (batch, labels)), frames, sizes


def assert_exact(logits, *labels, device="cpu", **options):
    """Against torch in float64, through a log-softmax and with upstream gradients other than 1."""
    wide = logits.double().requires_grad_()
    expected = functional.ctc_loss(wide.log_softmax(-1), *labels, **options)
    upstream = torch.linspace(0.5, 1.5, expected.numel()).view(expected.shape)
    (slopes,) = torch.autograd.grad(expected, wide, upstream.double())
    for fused in (True, False):
        ours = logits.to(device).detach().requires_grad_()
        loss = ctc_loss(ours if fused else ours.log_softmax(-1), *labels, **options, from_logits=fused)
        loss.backward(upstream.to(device))
        torch.testing.assert_close(loss.double().cpu(), expected, rtol=1e-5, atol=0 if fused else 1e-5)
        torch.testing.assert_close(ours.grad.double().cpu(), slopes, rtol=0, atol=1e-4)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("shape", [(20, 6, 9, 5), (7, 2, 3, 19), (40, 17, 514, 3)])
def test_agrees_with_torch(shape, reduction, device):
    assert_exact(*case(*shape), reduction=reduction, device=device)


@pytest.mark.parametrize(
    ("labels", "spread", "lead"), [(1100, 1, 0), (1100, 60, 0), (1100, 1, 12), (640, 1, -12), (256, 300, 0)]
)
def test_is_exact_where_a_rescaled_recursion_underflows(labels, spread, lead, device):
    logits, *rest = case(3000, labels, 30, 1)
    logits *= spread
    logits[..., 0] += lead
    assert_exact(logits, *rest, reduction="none", device=device)


def test_a_loss_near_zero_keeps_its_digits():
    logits, targets = torch.zeros(4, 1, 8), torch.tensor([[1, 2]])
    logits[range(4), 0, [1, 0, 2, 0]] = 14
    assert_exact(logits, targets, [4], [2])


@pytest.mark.parametrize("shift", [0, 100, 2000])  # Twice for the quick kernel, and for the wide one.
def test_one_confident_class_does_not_swallow_thousands_of_others(shift):
    torch.manual_seed(0)
    logits = torch.randn(100, 1, 10_000) + shift
    logits[range(100), 0, [0] * 50 + [1] + [0] * 49] += 17
    labels = torch.tensor([[1]]), [100], [1]
    expected = functional.ctc_loss(logits.double().log_softmax(2), *labels)
    torch.testing.assert_close(ctc_loss(logits, *labels, from_logits=True).double(), expected, rtol=1e-5, atol=0)


def test_a_history_kept_in_blocks_gives_the_same_result(monkeypatch):
    monkeypatch.setattr(cpu, "_SCALED_CELLS", 1)
    monkeypatch.setattr(cpu, "_WIDE_CELLS", 1)
    assert_exact(*case(90, 20), reduction="sum")


def test_takes_torchs_other_forms():
    logits, targets, frames, sizes = case()
    concatenated = torch.cat([row[:size] for row, size in zip(targets, sizes)])
    assert_exact(logits, concatenated.int(), frames.tolist(), tuple(sizes.tolist()))
    assert_exact(logits[:, 0], targets[0], frames[0], sizes[0], reduction="none")
    assert_exact(logits, targets - 1, frames, sizes, blank=8)
    expected = torch.nn.CTCLoss(reduction="sum")(logits.log_softmax(2), targets, frames, sizes)
    module = CTCLoss(reduction="sum", from_logits=True, batch_first=True)
    torch.testing.assert_close(module(logits.transpose(0, 1), targets, frames, sizes), expected)


@pytest.mark.parametrize("from_logits", [False, True])
def test_gradcheck_on_unnormalised_scores(from_logits):
    scores, *labels = case(8, 3, 4, 2)
    assert torch.autograd.gradcheck(
        lambda values: ctc_loss(values, *labels, reduction="none", from_logits=from_logits),
        (scores.double() + 2).requires_grad_(),
    )


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_an_impossible_item_has_no_gradient_and_disturbs_no_other(zero_infinity, device):
    logits, targets = torch.randn(3, 2, 8, device=device, requires_grad=True), [[1, 1, 1], [1, 2, 3]]
    losses = ctc_loss(logits, targets, [3, 3], [3, 2], 0, "none", zero_infinity, from_logits=True)
    (both,) = torch.autograd.grad(losses.sum(), logits)
    (alone,) = torch.autograd.grad(ctc_loss(logits[:, 1], [1, 2], 3, 2, 0, "sum", from_logits=True), logits)
    assert losses[0] == (0 if zero_infinity else math.inf)
    assert not both[:, 0].any()
    torch.testing.assert_close(both, alone)


def test_empty_targets_no_frames_masked_classes_and_nan_padding(device):
    clean = torch.randn(6, 4, 8)
    clean[..., 7] = -1e4
    labels = torch.tensor([[1, 2]] * 4), [6, 4, 0, 0], [2, 0, 0, 1]
    expected = functional.ctc_loss(clean.log_softmax(2), *labels, reduction="none")
    clean[..., 7], clean[4:, 1], clean[:, 2:] = -math.inf, math.nan, math.nan
    logits = clean.to(device).requires_grad_()
    losses = ctc_loss(logits, *labels, reduction="none", from_logits=True)
    losses.sum().backward()
    torch.testing.assert_close(losses.cpu(), expected)
    assert logits.grad.isfinite().all()
    assert not logits.grad[4:, 1:].any()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_gives_a_float32_loss(dtype, device):
    logits, *labels = case()
    logits = logits.to(device, dtype).requires_grad_()
    loss = ctc_loss(logits, *labels, from_logits=True)
    loss.backward()
    assert (loss.dtype, logits.grad.dtype) == (torch.float32, dtype)
    torch.testing.assert_close(loss.cpu(), functional.ctc_loss(logits.cpu().float().log_softmax(2), *labels))


def test_a_second_backward_pass_gives_the_same_gradient():
    logits, *labels = case()
    loss = 3 * ctc_loss(logits.requires_grad_(), *labels)
    first, second = (torch.autograd.grad(loss, logits, retain_graph=True)[0] for _ in range(2))
    assert first.any()
    assert torch.equal(first, second)


@pytest.mark.parametrize(
    ("targets", "frames", "sizes", "message"),
    [
        ([[1, 0]], [4], [2], "differ from the blank"),
        ([[1, -1]], [4], [2], "label 1 of item 0 is -1"),
        ([[5, 1]], [4], [2], "must lie in 0 to 4"),
        ([[1.5, 1]], [4], [2], "whole numbers"),
        ([1, 2, 3], [4], [2], "add up to 2"),
        ([[1, 2]], [5], [2], "only 4 frames"),
        ([[1, 2]], [4], [3], "2 columns"),
        ([[1, 2]], [4, 4], [2], "batch of 1"),
        ([[1, 2]], [-1], [2], "negative"),
    ],
)
def test_refuses_before_any_kernel_runs(targets, frames, sizes, message, monkeypatch):
    monkeypatch.setattr(cpu, "launch", None)
    with pytest.raises(ValueError, match=message):
        ctc_loss(torch.zeros(4, 1, 5), targets, frames, sizes)
