"""One utterance's posteriors, against the loss's kernel for any graph in float64."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from segtrain.aligner import forward_backward as module
from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.graph import Garbage, word_graph
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.ctc import cpu_graph
from segtrain.ctc.graph import GraphBatch

CLASSES = 9


def random_hmm(random, word_count):
    def variant():
        return random.integers(1, CLASSES - 1, random.integers(1, 12)).tolist()

    words = [[variant() for _ in range(random.integers(1, 4))] for _ in range(word_count)]
    return word_graph(words, 0.3, 0.1, Garbage(CLASSES - 1, 0.01))


def exact(scores, graph):
    by_state = torch.from_numpy(scores[:, graph.classes]).double()
    graphs = GraphBatch.of([replace(graph, classes=np.arange(len(graph.classes)))])
    (total,), (posteriors,) = cpu_graph.forward_backward(by_state[None], torch.tensor([len(scores)]), graphs)
    return posteriors.numpy() if total.isfinite() else None


@pytest.mark.parametrize("in_logarithms", [False, True])
@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(1, 80), st.booleans())
def test_both_kernels_give_the_exact_posteriors(in_logarithms, seed, word_count, frame_count, is_held):
    random = np.random.default_rng(seed)
    hmm = random_hmm(random, word_count)
    if is_held:
        edges = np.sort(random.integers(0, frame_count + 1, 2 * word_count))
        hmm = hmm.held_near(FrameSpans(edges[::2], edges[1::2]), int(random.integers(12)))
    scores = random.normal(0, 3, (frame_count, CLASSES)).astype(np.float32)
    expected = exact(scores, hmm.graph)
    with pytest.MonkeyPatch.context() as patch:
        if in_logarithms:
            patch.setattr(module, "_scaled", lambda *_: False)
        elif expected is not None:
            patch.setattr(module, "_in_logarithms", lambda *_: pytest.fail("plain floats must do here"))
        found = forward_backward(scores, hmm.graph)
        by_word = forward_backward(scores, hmm.graph, hmm.word, word_count + 1)
    assert (found is None) == (expected is None)
    if expected is not None:
        np.testing.assert_allclose(found, expected, atol=1e-5)
        np.testing.assert_allclose(by_word, expected @ np.eye(word_count + 1)[hmm.word], atol=1e-5)


def test_scores_that_contradict_the_text_beyond_the_range_of_floats_stay_exact():
    graph = replace(word_graph([[[1, 2] * 60]]).graph, final=[120, 121])
    scores = np.random.default_rng(0).normal(size=(150, 3)).astype(np.float32)
    scores[:, 0] += 60  # The only paths that end must leave the pause at once, and fall ever further behind.
    np.testing.assert_allclose(forward_backward(scores, graph), exact(scores, graph), atol=1e-4)
