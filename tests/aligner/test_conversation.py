"""Faint sound is cross-talk, which must attract no words, or else a speaker whose words are in the transcript."""

import numpy as np
import pytest

from benchmarks.conversation import write_conversation
from benchmarks.corpus import read_utterances
from segtrain import load_model
from segtrain.aligner import builtin
from segtrain.aligner.long_recordings import placement
from segtrain.aligner.mismatches.faintness import faintness_of
from segtrain.aligner.parameters import FaintnessParameters
from tests.helpers import CORPUS, IN_TURN, RATE, edges, joined, share_within_50_ms, text_of


def test_breaths_laughs_fillers_and_the_other_side_take_no_words(tmp_path):
    model = load_model()
    for side in write_conversation(read_utterances(CORPUS.parent), tmp_path / "talk", minutes=2):
        assert np.abs(edges(model.align(side.audio, side.text).words) - edges(side.words)).max() < 0.25


def with_faint_turns(names, faint):
    samples, extents, truth = joined(names)
    for start, end in extents[faint]:
        samples[round(start * RATE) : round(end * RATE)] *= 10 ** (-20 / 20)
    return samples + np.random.default_rng(0).normal(0, 1e-4, len(samples)), extents, truth


@pytest.mark.parametrize("count", [3, 12, 24])
def test_a_faint_speaker_keeps_their_words(count):
    samples, _, truth = with_faint_turns(IN_TURN[:count], slice(1, None, 3))
    alignment = load_model().align(samples, " ".join(map(text_of, IN_TURN[:count])), RATE)
    assert not alignment.unsaid
    assert share_within_50_ms(alignment.words, truth) > 0.9


def test_faint_talk_that_the_transcript_lacks_makes_no_line_doubtful():
    samples, extents, _ = with_faint_turns(IN_TURN[:24], slice(1, None, 3))
    own = [name for number, name in enumerate(IN_TURN[:24]) if number % 3 != 1]
    parts = load_model().align(samples, "\n".join(map(text_of, own)), RATE).parts
    assert [part.status for part in parts] == ["ok"] * len(own)
    for stretch in (stretch for part in parts for stretch in part.unexplained):
        assert any(start < stretch.start and stretch.end < end for start, end in extents[1::3])


def test_a_word_that_the_rough_cut_leaves_on_the_wrong_side_of_a_pause_comes_back(monkeypatch):
    samples, _, truth = joined(IN_TURN[:24])
    firsts = np.cumsum([len(text_of(name).split()) for name in IN_TURN[:23]])
    find_places = placement.find_places

    def stranding(*arguments):
        found = find_places(*arguments)
        found.spans.starts[firsts] = found.spans.stops[firsts - 1]
        found.spans.stops[firsts] = found.spans.starts[firsts] + 3
        return found

    monkeypatch.setattr(placement, "find_places", stranding)
    words = load_model().align(samples, " ".join(map(text_of, IN_TURN[:24])), RATE).words
    assert np.abs(edges(words) - truth)[firsts].max() < 0.1


def test_faintness_follows_the_level_of_the_talk():
    """The talk is 30 dB quieter in the second half. In each half, one second is 25 dB below it."""
    decibels = np.repeat([0.0, -30.0], 20_000)
    decibels[5_000:5_100] -= 25
    decibels[35_000:35_100] -= 25
    parameters = FaintnessParameters(decibels_a_deviation=decibels.std())
    faintness = faintness_of(decibels, None, builtin.model().clock, parameters)
    assert faintness[[2_000, 5_050, 30_000, 35_050]].tolist() == [0, 1, 0, 1]
