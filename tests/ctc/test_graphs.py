import itertools
import math

import numpy as np
import pytest
import torch

from segtrain import ctc_loss, forced_align, greedy_decode
from segtrain.aligner.graph import Garbage, word_graph
from segtrain.ctc.graph import GraphBatch
from segtrain.ctc.loss import graph_loss
from segtrain.ctc.search import best_path
from segtrain.ctc.topology import ctc_graph


def collapsed(path):
    return [label for label, _ in itertools.groupby(path)]


def enumerated(scores, accepts):
    """Minus the log of the sum over every sequence of classes that the test's own rule accepts."""
    time, classes = scores.shape
    paths = [path for path in itertools.product(range(classes), repeat=time) if accepts(path)]
    return -scores[torch.arange(time), torch.tensor(paths)].sum(dim=1).logsumexp(dim=0)


def loss_of(graph, scores):
    return graph_loss(scores[None], torch.tensor([len(scores)]), GraphBatch.of([graph]))[0]


def assert_same(ours, expected, scores):
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(
        torch.autograd.grad(ours, scores), torch.autograd.grad(expected, scores, retain_graph=True)
    )


@pytest.fixture
def scores():
    return torch.randn(6, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).requires_grad_()


@pytest.mark.parametrize("labels", [[], [2], [1, 2], [1, 1], [3, 1, 1, 2]])
def test_the_ctc_graph_agrees_with_path_enumeration(labels, scores):
    expected = enumerated(scores, lambda path: [label for label in collapsed(path) if label] == labels)
    assert_same(loss_of(ctc_graph(labels, 0), scores), expected, scores)
    assert_same(ctc_loss(scores, labels, 6, len(labels), reduction="sum"), expected, scores)


@pytest.mark.parametrize("words", [[[[1, 2]]], [[[1, 2]], [[3]]], [[[1, 2], [2]], [[3, 1]]]])
def test_the_word_graph_agrees_with_path_enumeration(words, scores):
    slots = [[[], [0]]]
    for variants in words:
        slots += [variants, [[], [0]]]
    allowed = [list(itertools.chain(*parts)) for parts in itertools.product(*slots)]
    expected = enumerated(scores, lambda path: collapsed(path) in allowed)
    assert_same(loss_of(word_graph(words).graph, scores), expected, scores)


def test_windows_confine_states_to_their_frames(scores):
    graph = word_graph([[[1, 2]]]).graph
    graph.opens[2], graph.closes[1] = 2, 3

    def accepts(path):
        inside = 2 not in path[:2] and 1 not in path[3:]
        return inside and collapsed(path) in ([1, 2], [0, 1, 2], [1, 2, 0], [0, 1, 2, 0])

    assert_same(loss_of(graph, scores), enumerated(scores, accepts), scores)


def test_arcs_carry_their_weights():
    graph = word_graph([[[1, 1, 1]], [[2]]], gap_weight=0.5, skip_weight=0.1, garbage=Garbage(3, 0.01)).graph
    scores = torch.full((5, 4), -math.inf)
    scores[range(5), [1, 1, 0, 3, 2]] = 0
    assert loss_of(graph, scores).item() == pytest.approx(-math.log(0.1 * 0.5 * 0.01))


def test_gradcheck_on_a_ragged_batch_of_both_graphs():
    graphs = GraphBatch.of([ctc_graph([1, 1, 2], 0), word_graph([[[1, 2, 3]], [[2, 1]]]).graph])
    scores = torch.randn(2, 9, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda values: graph_loss(values, torch.tensor([7, 9]), graphs), scores)


def test_too_few_frames_give_infinity_and_no_gradient(scores):
    loss = loss_of(word_graph([[[1, 2, 3] * 3]]).graph, scores)
    assert loss == math.inf
    assert not torch.autograd.grad(loss, scores)[0].any()


def test_a_planted_path_is_recovered_from_noise():
    planted = torch.tensor([[0, 1, 1, 0, 1, 2, 2, 0], [3, 3, 0, 2, 0, -1, -1, -1], [-1] * 8])
    scores = torch.rand(3, 8, 4) + 3 * torch.nn.functional.one_hot(planted.clamp(min=0))
    paths, totals = forced_align(scores, [1, 1, 2, 3, 2, 1, 1], [8, 5, 2], [3, 2, 2], batch_first=True)
    assert torch.equal(paths, planted)
    torch.testing.assert_close(totals[0], scores[0, range(8), planted[0]].sum())
    assert totals[2] == -math.inf
    assert greedy_decode(scores.transpose(0, 1), [8, 5, 0]) == [[1, 1, 2], [3, 2], []]


def test_the_best_path_is_the_best_of_all_and_survives_a_wide_beam(scores):
    values, labels = scores.detach().numpy(), [1, 3]
    paths = (path for path in itertools.product(range(4), repeat=6) if [c for c in collapsed(path) if c] == labels)
    expected = max(values[np.arange(6), path].sum() for path in paths)
    for beam in (math.inf, 20):
        assert best_path(values, ctc_graph(labels, 0), beam)[1] == pytest.approx(expected)
