"""The second pass, with Gaussians for letters beside their neighbours."""

import numpy as np

from segtrain.aligner.graph import word_graph
from segtrain.aligner.parameters import ContextParameters, Parameters
from segtrain.aligner.scoring.contexts import Context, ContextIndex, common_contexts, contexts_in
from segtrain.aligner.timing import Aligner
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks.loading import open_model
from segtrain.text.alphabet import Alphabet
from tests.helpers import REFERENCE, ctm, edges

ALPHABET = Alphabet(list("thaeiou"))
T, H, A = 0, 1, 2


def test_the_first_letter_goes_by_the_next_and_every_other_by_the_one_before():
    assert contexts_in("tha", ALPHABET) == [Context(T, H, False), Context(T, H, True), Context(H, A, True)]
    assert [context.unit for context in contexts_in("tha", ALPHABET)] == [T, H, A]
    assert contexts_in("a", ALPHABET) == [None]
    assert contexts_in("жth", ALPHABET) == [None, None, Context(T, H, True)]


def test_a_pair_needs_five_different_words_however_often_they_are_said():
    words = ["tha", "the", "thi", "tho"]
    assert common_contexts(words * 100, ALPHABET, ContextParameters()) == []
    common = common_contexts([*words, "uth"], ALPHABET, ContextParameters())
    assert set(common) == {Context(T, H, False), Context(T, H, True)}


def test_no_context_crosses_a_words_edge():
    index = ContextIndex([Context(H, A, True), Context(T, H, True)], ALPHABET, states_per_unit=2)

    def in_context(*words):
        hmm = word_graph([[[1] * 2 * len(word)] for word in words])
        return dict(zip(*index.states_in(hmm, words)))

    assert in_context("tha") == {3: 2, 4: 3, 5: 0, 6: 1}  # The first state is a pause.
    assert in_context("at", "h", "a") == {}


def test_the_second_pass_brings_joins_nearer_and_leaves_the_verdict_alone(demo):
    model, dataset, truth = open_model(demo), StoredDataset(demo / "dataset"), ctm(REFERENCE)

    def aligned():
        errors, verdicts = [], []
        for number, (utterance, sound) in enumerate(dataset.records()):
            alignment = Aligner(model, Parameters()).align(
                np.asarray(dataset.frames(number)), utterance.all_lines, 0, sound.seconds
            )
            errors.append(np.abs(edges(alignment.words) - edges(truth[utterance.id]))[1:, 0])
            verdicts.append([word.confidence for word in alignment.words])
        return np.concatenate(errors).mean(), verdicts

    error, verdicts = aligned()
    model.context_gaussians.context_weights.zero_()
    error_without_contexts, _ = aligned()
    model.context_gaussians = None
    first_pass_error, first_pass_verdicts = aligned()
    assert error < 0.97 * first_pass_error
    # Five minutes are too few for the contexts to gain on every processor. They must be used, and do no harm.
    assert error != error_without_contexts
    assert error < 1.03 * error_without_contexts
    assert verdicts == first_pass_verdicts


def test_a_model_of_very_little_speech_has_no_second_pass(quick_run):
    assert open_model(quick_run).context_gaussians is None
