"""The second pass, with Gaussians for letters beside their neighbours."""

import numpy as np

from segtrain.aligner.alignment import align
from segtrain.aligner.contexts import NO_CONTEXT, Context, ContextIndex, common_contexts, contexts_in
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
    assert common_contexts(words * 100, ALPHABET) == []
    assert set(common_contexts([*words, "uth"], ALPHABET)) == {Context(T, H, False), Context(T, H, True)}


def test_no_context_crosses_a_words_edge():
    index = ContextIndex([Context(H, A, True), Context(T, H, True)], ALPHABET, states_per_unit=2)
    assert index.states_of(["tha"]).tolist() == [NO_CONTEXT, NO_CONTEXT, 2, 3, 0, 1]
    assert set(index.states_of(["at", "h", "a"])) == {NO_CONTEXT}


def test_the_second_pass_brings_joins_nearer_and_leaves_the_verdict_alone(demo):
    model, dataset, truth = open_model(demo), StoredDataset(demo / "dataset"), ctm(REFERENCE)

    def aligned():
        errors, verdicts = [], []
        for number, (utterance, sound) in enumerate(dataset.records()):
            alignment = align(model, np.asarray(dataset.frames(number)), utterance.all_lines, 0, sound.seconds)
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
