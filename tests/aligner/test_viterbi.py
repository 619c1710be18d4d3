import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain.aligner.graph import word_graph
from segtrain.aligner.mismatches.viterbi import Overstay, best_path


def score_of(path, emissions, graph):
    """Minus infinity for a path that the graph does not allow."""
    arcs = {(state, state): 1.0 for state in path} | dict(zip(zip(graph.sources, graph.destinations), graph.weights))
    is_open = all(graph.opens[state] <= time < graph.closes[state] for time, state in enumerate(path))
    steps = list(itertools.pairwise(path))
    if not (is_open and path[0] in graph.initial and path[-1] in graph.final and all(step in arcs for step in steps)):
        return -np.inf
    return sum(np.log(arcs[step]) for step in steps) + emissions[range(len(path)), graph.classes[list(path)]].sum()


@given(st.integers(0, 2**32), st.integers(1, 6))
def test_no_path_within_the_windows_scores_better(seed, frame_count):
    random = np.random.default_rng(seed)
    graph = word_graph([[[1, 2, 3], [2]], [[3]]], gap_weight=0.3, skip_weight=0.1).graph
    state_count = len(graph.classes)
    graph.opens[:] = random.integers(0, 4, state_count) * (random.random(state_count) < 0.3)
    graph.closes[:] = np.where(random.random(state_count) < 0.3, random.integers(1, 6, state_count), graph.closes)
    emissions = random.normal(0, 2, (frame_count, 4)).astype(np.float32)
    paths = itertools.combinations_with_replacement(range(state_count), frame_count)
    best = max(score_of(path, emissions, graph) for path in paths)
    found = best_path(emissions, graph)
    assert (-np.inf if found is None else score_of(found.tolist(), emissions, graph)) == pytest.approx(best, abs=1e-4)


def test_a_state_that_is_held_too_long_gives_way_to_the_pause():
    hmm = word_graph([[[1]]])
    emissions = np.tile(np.float32([0, 0.5]), (20, 1))
    assert np.sum(best_path(emissions, hmm.graph) == 1) == 20
    assert np.sum(best_path(emissions, hmm.graph, Overstay(5, np.float32([0, 1, 0]))) == 1) <= 5
