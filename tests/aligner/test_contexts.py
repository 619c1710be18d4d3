"""The second pass, with Gaussians for letters beside their neighbours."""

import itertools

import numpy as np
import pytest
import torch

from segtrain.aligner.graph import word_graph
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import ContextParameters, Parameters
from segtrain.aligner.scoring.contexts import Context, ContextIndex, common_contexts, contexts_in
from segtrain.aligner.timing import Aligner
from segtrain.aligner.training.second_pass import fit_context_gaussians
from segtrain.base.records import Line
from segtrain.base.settings import Settings
from segtrain.tasks.loading import open_model
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.examples import Example, Examples
from tests.helpers import NAMES, REFERENCE, ctm, edges, samples_of, text_of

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


def fit_contexts(model, examples):
    frame_counts = np.array([len(example.frames) for example in examples])
    aligner = Aligner(model, Parameters())
    model.context_gaussians = fit_context_gaussians(aligner, Examples.of(examples.__getitem__, frame_counts))


def error_at_joins(model, examples, true_starts):
    errors = []
    for example, starts in zip(examples, true_starts):
        seconds = model.clock.edge_time(len(example.frames) + 1)
        words = Aligner(model, Parameters()).align(example.frames, [Line(tuple(example.tokens))], 0, seconds).words
        errors += np.abs(edges(words)[:, 0] - starts)[1:].tolist()
    return np.mean(errors)


def test_the_second_pass_brings_joins_nearer(letter_aligner):
    model, truth = open_model(letter_aligner), ctm(REFERENCE)
    model.context_gaussians = None
    examples = [Example(model.front_end.frames([samples_of(name)]), text_of(name).split()) for name in NAMES[::2]]
    true_starts = [edges(truth[name])[:, 0] for name in NAMES[::2]]
    first_pass_error = error_at_joins(model, examples, true_starts)
    fit_contexts(model, examples)
    error = error_at_joins(model, examples, true_starts)
    assert error < 0.95 * first_pass_error


def coarticulated_speech(random):
    """Made frames, in which a letter's sound is its own plus that of its pair. The network knows only the former."""
    letters = "abcd"
    model = AlignerModel(Settings(), Pronouncer.of(Settings()), Alphabet(letters), 1, 0.0, 1.0)
    pause, *own_sounds = means = random.normal(0, 0.4, (1 + len(letters), model.front_end.size))
    pair_sounds = {"".join(pair): random.normal(0, 0.5, len(pause)) for pair in itertools.permutations(letters, 2)}

    def log_probs(frames):
        distances = np.square(frames[:, None] - means).sum(axis=2)
        return torch.tensor(-distances / 4, dtype=torch.float32).log_softmax(dim=1).numpy()

    model.log_probs = log_probs
    examples, true_starts = [], []
    for _ in range(80):
        # No letter follows itself, so every edge can be heard.
        spelling = "".join(letters[number % len(letters)] for number in random.integers(1, len(letters), 24).cumsum())
        words = [spelling[first : first + 3] for first in range(0, len(spelling), 3)]
        sounds, starts = [pause] * 10, []
        for word in words:
            starts.append(model.clock.edge_time(len(sounds)))
            for letter, pair in zip(word, [word[:2], word[:2], word[1:]]):
                sounds += [own_sounds[letters.index(letter)] + pair_sounds[pair]] * random.integers(5, 11)
        frames = random.normal([*sounds, *[pause] * 10]).astype(np.float32)
        examples.append(Example(frames, words))
        true_starts.append(starts)
    return model, examples, true_starts


@pytest.mark.parametrize("seed", range(3))
def test_contexts_bring_joins_nearer_where_a_letters_sound_depends_on_its_neighbour(seed):
    model, examples, true_starts = coarticulated_speech(np.random.default_rng(seed))
    fit_contexts(model, examples[:40])
    error = error_at_joins(model, examples[40:], true_starts[40:])
    model.context_gaussians.context_weights.fill(0)
    error_without_contexts = error_at_joins(model, examples[40:], true_starts[40:])
    model.context_gaussians = None
    first_pass_error = error_at_joins(model, examples[40:], true_starts[40:])
    assert error < 0.98 * error_without_contexts
    assert error < 0.95 * first_pass_error


def test_training_fits_contexts_unless_there_is_very_little_speech(aligner, quick_run):
    assert open_model(aligner).context_gaussians.context_weights.any()
    assert open_model(quick_run).context_gaussians is None
