"""HMMs from units and a topology alone, and the other code that relies on a word's shape."""

import numpy as np
import pytest

from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.graph import NO_CLASS, PAUSE, HmmBuilder, Topology, Units
from segtrain.aligner.parameters import GraphParameters
from segtrain.search.scan import scan_states
from segtrain.text.alphabet import Alphabet

SKIP_WEIGHT = 0.4


def hmms_for(states_per_unit):
    classes = 1 + np.arange(3 * states_per_unit).reshape(3, -1)
    units = Units(Alphabet("abc"), classes, class_count=1 + classes.size)
    return HmmBuilder(units, Topology(states_per_unit, SKIP_WEIGHT), GraphParameters())


def test_a_letter_or_a_tied_state_that_the_model_lacks_gets_the_unknown_class():
    units = Units(Alphabet("ab"), np.array([[1, 2], [2, NO_CLASS]]), class_count=3)
    assert units.classes_of("axb") == [1, 2, 3, 3, 2, 3]


@pytest.mark.parametrize("states_per_unit", [1, 2, 3, 4])
def test_the_frames_required_are_those_of_the_shortest_path(states_per_unit):
    hmms, words = hmms_for(states_per_unit), [["abc"], ["cabc", "ab"]]
    hmm = hmms.for_decoding(words, corrected=None)
    emissions = np.zeros((hmms.topology.frames_required(words), hmms.units.garbage_class + 1), np.float32)
    assert forward_backward(emissions, hmm.graph) is not None
    assert forward_backward(emissions[1:], hmm.graph) is None


def score_of_best_path(scores, graph):
    best = np.where(np.isin(np.arange(len(graph.classes)), graph.initial), scores[0, graph.classes], -np.inf)
    for frame in scores[1:]:
        np.maximum.at(best, graph.destinations, best[graph.sources] + np.log(graph.weights))
        best += frame[graph.classes]
    return best[graph.final].max()


@pytest.mark.parametrize("frame_count", [5, 9, 20])
def test_the_scan_of_a_search_finds_the_best_path_through_the_words_hmm(frame_count):
    hmms = hmms_for(states_per_unit=3)
    classes = np.array(hmms.units.classes_of("cab"))
    scores = np.random.default_rng(0).normal(size=(frame_count, hmms.units.class_count)).astype(np.float32)
    # The scan has no pauses, and may begin anywhere.
    scores[:, PAUSE] = -100
    scores[0, classes[0]] = 100
    totals, _ = scan_states(scores, classes, np.array([0, len(classes)]), np.log(SKIP_WEIGHT))
    expected = score_of_best_path(scores, hmms.for_training([["cab"]], corrected=None).graph)
    assert totals[0, -1] == pytest.approx(expected)
