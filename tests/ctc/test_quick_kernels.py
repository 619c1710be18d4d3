"""The rescaled kernels give the wide kernels' results, or give the item up."""

import math
from unittest import mock

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from segtrain import ctc_loss
from segtrain.aligner.graph import Garbage, word_graph
from segtrain.ctc import cpu, cpu_graph
from segtrain.ctc.graph import GraphBatch
from segtrain.ctc.threads import next_turn
from tests.ctc.test_loss import assert_exact, case

SEEDS = st.integers(0, 2**31)
SPREADS = st.sampled_from([0.1, 1, 5, 15, 40, 300])
SHIFTS = st.sampled_from([0, 0, 0, -70, 70, -1000])


@pytest.fixture(params=[1, 2], scope="module")
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def losses_and_gradient(scores, *labels, **options):
    losses = ctc_loss(scores.requires_grad_(), *labels, reduction="none", **options)
    return losses.double(), torch.autograd.grad(losses.sum(), scores)[0].double()


@given(SEEDS, st.integers(1, 90), st.integers(2, 70), SPREADS, SHIFTS, st.booleans(), st.booleans())
def test_standard_ctc_agrees_with_float64(threads, seed, time, classes, spread, shift, from_logits, has_masked_class):
    torch.manual_seed(seed)
    scores = torch.randn(time, 4, classes) * spread + shift
    if has_masked_class:
        scores[..., -1] = -math.inf
    frames = torch.randint(time + 1, (4,))
    sizes = (torch.rand(4) * (frames + 1)).long()
    labels = torch.randint(1, classes, (4, time)), frames, sizes
    expected_losses, expected_gradient = losses_and_gradient(scores.double(), *labels, from_logits=from_logits)
    losses, gradient = losses_and_gradient(scores, *labels, from_logits=from_logits)
    torch.testing.assert_close(losses, expected_losses, rtol=1e-5, atol=0)
    torch.testing.assert_close(gradient, expected_gradient, rtol=0, atol=2e-5)


def random_graph(random, time):
    words = [[random.integers(1, 6, random.integers(1, 7)).tolist()] for _ in range(random.integers(12))]
    garbage = Garbage(6, 1e-5) if random.random() < 0.5 else None
    graph = word_graph(words, 0.3, random.choice([0, 0.001, 0.2]), garbage).graph
    if random.random() < 0.5:
        centres = np.linspace(0, time, len(graph.classes))
        slack = random.integers(1, time + 1)
        graph.opens[:], graph.closes[:] = centres - slack, centres + slack
    return graph


@given(SEEDS, st.integers(1, 90), SPREADS, SHIFTS)
def test_graphs_agree_with_float64(threads, seed, time, spread, shift):
    random = np.random.default_rng(seed)
    lengths = torch.from_numpy(random.integers(1, time + 1, 4))
    graphs = GraphBatch.of([random_graph(random, length) for length in lengths.tolist()])
    scores = torch.from_numpy(random.normal(shift, spread, (4, time, 7))).float()
    found = cpu_graph.forward_backward(scores, lengths, graphs)
    for ours, expected in zip(found, cpu_graph.forward_backward(scores.double(), lengths, graphs)):
        torch.testing.assert_close(ours.double(), expected, rtol=1e-6, atol=2e-5)


def test_a_path_that_underflows_in_both_directions_is_not_lost():
    """The best path says a row of labels in each outer stretch, at 1,050 nats each, to hold the middle one for free."""
    outer = torch.tensor([0.0, -70.0, -70.0]).expand(40, 1, 3)
    middle = torch.tensor([-70.0, -70.0, 0.0]).expand(70, 1, 3)
    targets = torch.tensor([[1] * 15 + [2] + [1] * 15])
    with mock.patch.object(cpu, "_solve_wide", wraps=cpu._solve_wide) as wide:
        assert_exact(torch.cat([outer, middle, outer]), targets, [150], [31])
    assert wide.called


def test_ordinary_scores_never_need_the_wide_kernel():
    logits, *labels = case(300, 60, 40, 6)
    with mock.patch.object(cpu, "_solve_wide", None):
        assert_exact(3 * logits, *labels)


@pytest.mark.parametrize("classes", [3, 8, 29, 200])  # Padded; one tile; overlapping tiles; labels picked out.
@pytest.mark.parametrize("from_logits", [False, True])
def test_the_quick_kernel_alone_is_exact_at_every_edge_of_a_tile(threads, classes, from_logits):
    torch.manual_seed(classes)
    frames, sizes = torch.tensor([(time, size) for time in range(1, 27) for size in range(time + 1)]).T
    targets = (torch.arange(26) % (classes - 1) + 1).expand(len(frames), -1)
    scores = torch.randn(26, len(frames), classes) + 300 * torch.randn(26, len(frames), 1).clamp(-3, 3)
    scores[torch.arange(26)[:, None] >= frames] = math.nan
    expected_losses, expected_gradient = losses_and_gradient(
        scores.double(), targets, frames, sizes, from_logits=from_logits
    )
    with mock.patch.object(cpu, "_redo_given_up", lambda *_: None):
        losses, gradient = losses_and_gradient(scores, targets, frames, sizes, from_logits=from_logits)
    torch.testing.assert_close(losses, expected_losses, rtol=1e-5, atol=0)
    torch.testing.assert_close(gradient, expected_gradient, rtol=0, atol=2e-6)


@pytest.mark.parametrize("from_logits", [False, True])
def test_a_masked_blank_or_label_has_exactly_no_gradient(from_logits):
    scores, *labels = case(40, 9, 12)
    scores[::2, :, 0] = scores[1::4, :, 5] = -math.inf
    losses, gradient = losses_and_gradient(scores, *labels, from_logits=from_logits)
    assert losses.isfinite().all()
    assert not gradient[scores.isinf()].any()


@numba.njit
def take(turns_taken, worker, workers):
    return next_turn(turns_taken, worker, workers)


@pytest.mark.parametrize(("items", "workers"), [(0, 2), (2, 5), (7, 3), (1000, 3)])
def test_a_worker_takes_each_item_that_the_others_leave_once(items, workers):
    turns_taken = np.zeros(items, np.int64)
    turns = [take(turns_taken, worker, workers) for worker in range(workers)]
    turns += [take(turns_taken, 1, workers) for _ in range(items)]
    assert sorted(item for turn in turns for item in range(*turn)) == list(range(items))


@pytest.mark.parametrize("from_logits", [False, True])
def test_a_nan_spoils_its_own_item_alone(from_logits, device):
    scores, targets, *lengths = case()
    scores[7, 2, targets[2, 1]] = math.nan
    losses, gradient = losses_and_gradient(scores.to(device), targets, *lengths, from_logits=from_logits)
    assert losses.isnan().tolist() == gradient[0].isnan().all(dim=1).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(("time", "items"), [(0, 2), (3, 0)])
def test_an_empty_batch_gives_zero(time, items, device):
    scores = torch.zeros(time, items, 4, device=device, requires_grad=True)
    loss = ctc_loss(scores, [], [0] * items, [0] * items, from_logits=True)
    loss.backward()
    assert (loss, scores.grad.shape) == (0, scores.shape)
