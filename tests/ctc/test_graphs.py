import itertools
import math

import numpy as np
import pytest
import torch

from segtrain import ctc_loss, forced_align, greedy_decode
from segtrain.aligner.graph import Garbage, word_graph
from segtrain.ctc import backend
from segtrain.ctc.graph import GraphBatch


def collapsed(path):
    return [label for label, _ in itertools.groupby(path)]


def enumerated(scores, accepts):
    """Minus the log of the sum over every sequence of classes that the test's own rule accepts."""
    time, classes = scores.shape
    paths = [path for path in itertools.product(range(classes), repeat=time) if accepts(path)]
    return -scores[torch.arange(time), torch.tensor(paths)].sum(dim=1).logsumexp(dim=0)


def loss_of(graph, scores):
    """The loss and its gradient, which is minus the posteriors."""
    log_totals, posteriors = backend.posteriors(scores[None], torch.tensor([len(scores)]), GraphBatch.of([graph]))
    return -log_totals[0], -posteriors[0]


def with_gradient(loss, scores):
    return loss, torch.autograd.grad(loss, scores)[0]


def assert_same(ours, expected, scores):
    torch.testing.assert_close(ours, with_gradient(expected, scores))


@pytest.fixture
def scores():
    return torch.randn(6, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).requires_grad_()


@pytest.mark.parametrize("labels", [[], [2], [1, 2], [1, 1], [3, 1, 1, 2]])
def test_standard_ctc_agrees_with_path_enumeration(labels, scores):
    expected = enumerated(scores, lambda path: [label for label in collapsed(path) if label] == labels)
    assert_same(with_gradient(ctc_loss(scores, labels, 6, len(labels), reduction="sum"), scores), expected, scores)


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
    assert loss_of(graph, scores)[0].item() == pytest.approx(-math.log(0.1 * 0.5 * 0.01))


def test_each_item_of_a_ragged_batch_gets_its_own_result():
    graphs = [word_graph([[[1, 1, 2]]]).graph, word_graph([[[1, 2, 3]], [[2, 1]]]).graph]
    scores = torch.randn(2, 9, 4, dtype=torch.float64)
    log_totals, posteriors = backend.posteriors(scores, torch.tensor([7, 9]), GraphBatch.of(graphs))
    assert not posteriors[0, 7:].any()
    for item, frames in enumerate([7, 9]):
        alone = loss_of(graphs[item], scores[item, :frames])
        torch.testing.assert_close((-log_totals[item], -posteriors[item, :frames]), alone)


def test_too_few_frames_give_infinity_and_no_gradient(scores):
    loss, gradient = loss_of(word_graph([[[1, 2, 3] * 3]]).graph, scores)
    assert loss == math.inf
    assert not gradient.any()


def test_a_planted_path_is_recovered_from_noise():
    planted = torch.tensor([[0, 1, 1, 0, 1, 2, 2, 0], [3, 3, 0, 2, 0, -1, -1, -1], [-1] * 8])
    scores = torch.rand(3, 8, 4) + 3 * torch.nn.functional.one_hot(planted.clamp(min=0))
    paths, totals = forced_align(scores, [1, 1, 2, 3, 2, 1, 1], [8, 5, 2], [3, 2, 2], batch_first=True)
    assert torch.equal(paths, planted)
    torch.testing.assert_close(totals[0], scores[0, range(8), planted[0]].sum())
    assert totals[2] == -math.inf
    assert greedy_decode(scores.transpose(0, 1), [8, 5, 0]) == [[1, 1, 2], [3, 2], []]


@pytest.mark.parametrize("labels", [[], [2], [1, 3], [1, 1], [3, 1, 1, 2]])
def test_the_best_path_is_the_best_of_all(labels, scores):
    values = scores.detach().numpy()
    paths = (path for path in itertools.product(range(4), repeat=6) if [c for c in collapsed(path) if c] == labels)
    expected = max(paths, key=lambda path: values[np.arange(6), path].sum())
    found, total = forced_align(scores, labels, 6, len(labels))
    assert tuple(found[0].tolist()) == expected
    assert total.item() == pytest.approx(values[np.arange(6), expected].sum())
