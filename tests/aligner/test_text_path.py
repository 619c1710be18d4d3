"""The path through a whole recording, on scores whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest

from segtrain.aligner.long_recordings import text_path
from segtrain.aligner.long_recordings.text_path import FIRST_LETTER_COLUMN, GARBAGE_COLUMN, PAUSE_COLUMN
from segtrain.aligner.parameters import PathParameters
from segtrain.corpus.frame_spans import FrameSpans

COLUMNS = FIRST_LETTER_COLUMN + 12
COSTS = PathParameters(garbage=12, garbage_between_lines=8)


def words(count, seed=0):
    random = np.random.default_rng(seed)
    return [(FIRST_LETTER_COLUMN + random.choice(12, 4, replace=False)).tolist() for _ in range(count)]


def spans_of(text, spoken, windows=None, costs=COSTS):
    """Each spoken word holds two frames a letter, and a pause of one."""
    columns = [column for word in spoken for column in [*np.repeat(word, 2), PAUSE_COLUMN]]
    scores = np.full((len(columns), COLUMNS), -2, np.float32)
    scores[np.arange(len(columns)), columns] = 1
    scores[:, GARBAGE_COLUMN] = 0.3
    hmm = text_path.text_hmm(text, np.ones(len(text), bool), windows or FrameSpans.none_found(len(text)), costs)
    return hmm.word_spans(text_path.find_path(scores, hmm, costs))


@pytest.mark.parametrize("count", [1, 28, 29, 700])
def test_every_word_is_found_across_blocks_and_a_moving_band(count):
    spans = spans_of(words(count), words(count), costs=replace(COSTS, band_states=900))
    assert spans.starts.tolist() == list(range(0, 9 * count, 9))
    assert set(spans.lengths) == {8}


@pytest.mark.parametrize("odd", [slice(0, 40), slice(30, 70), slice(60, 100)])
def test_speech_without_text_and_text_without_speech_are_passed_over(odd):
    everything = words(100)
    kept = np.delete(np.arange(100), odd)
    fewer = [everything[number] for number in kept]
    assert spans_of(fewer, everything).starts.tolist() == (9 * kept).tolist()
    unsaid = spans_of(everything, fewer)
    assert np.flatnonzero(unsaid.is_found).tolist() == kept.tolist()
    assert np.abs(unsaid.starts[kept] - np.arange(0, 9 * 60, 9)).max() <= 1  # Passing words over takes a frame.


@pytest.mark.parametrize("first", [0, 90])
def test_a_window_chooses_between_repetitions(first):
    windows = FrameSpans(np.full(10, first), np.full(10, first + 90))
    assert spans_of(words(10), 2 * words(10), windows).starts[0] == first


def test_random_text_scores_as_the_sum_over_its_paths():
    scores = np.log(np.array([[2, 1], [1, 3]], np.float32))
    added = text_path.random_text_scores(scores, np.array([0.5, 0.5], np.float32))
    # After the first frame the paths weigh 2 and 1. Each may stay, or go on to either column with half its weight.
    assert np.exp(added.cumsum()) == pytest.approx([3, (2 + 1.5) * 1 + (1 + 1.5) * 3])
