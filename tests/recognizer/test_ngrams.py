import math

import pytest

from segtrain.recognizer.ngrams import END, START, Ngrams, count_ngrams


@pytest.mark.parametrize("history", [(START,), ("a", "b"), ("b", "b"), ("unheard",)])
def test_ngram_probabilities_add_up_to_one(history):
    model = Ngrams.of(count_ngrams([["a", "b", "c"], ["a", "b"], ["c"]], 3), 3)
    assert sum(math.exp(model.score(history, word)) for word in [*model.words(), END]) == pytest.approx(1)
