import json

import numpy as np
import pytest
import scipy.signal
import torch
from hypothesis import given
from hypothesis import strategies as st

from segtrain import cut_segments
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.base.records import Span
from segtrain.base.settings import FeatureSettings
from segtrain.corpus.frame_spans import FrameSpans
from tests.helpers import ROOT


def plain_loop(frames, padding, starts, max_words, max_frames, resample_to):
    """The rules, one frame at a time. The segments benchmark times it too."""
    segments = np.zeros((len(frames), max_words, resample_to or max_frames, frames.shape[2]), frames.dtype)
    deleted, lengths = np.zeros((2, len(frames), max_words))
    for item in range(len(frames)):
        words = []
        for position, frame in enumerate(frame for frame, skip in zip(frames[item], padding[item]) if not skip):
            if position == 0 or starts[item][position]:
                words.append([])
            words[-1].append(frame)
        deleted[item] = sum(map(len, words[max_words:])) / max_words
        for slot, word in enumerate(words[:max_words], max(0, max_words - len(words))):
            kept = np.array(word[:max_frames])
            deleted[item, slot] += len(word) - len(kept)
            lengths[item, slot] = len(kept)
            if resample_to:
                segments[item, slot] = kept[0] if len(kept) == 1 else scipy.signal.resample(kept, resample_to)
            else:
                segments[item, slot, -len(kept) :] = kept
    return segments, deleted, lengths == 1, lengths


@pytest.mark.parametrize(
    "case", json.loads((ROOT / "tests/vectors/segments.json").read_text()), ids=lambda c: c["name"]
)
@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_the_expected_values(case, kind):
    arrays = [kind(case[name]) for name in ("frames", "padding", "starts")]
    result = cut_segments(*arrays, case["max_words"], case["max_frames"], case["resample_to"], check=True)
    for name in ("segments", "deleted", "one_letter"):
        assert type(getattr(result, name)) is type(arrays[0])
        np.testing.assert_allclose(getattr(result, name), case[name], atol=1e-4)


@given(st.integers(0, 2**16), st.integers(0, 30), st.integers(1, 6), st.integers(1, 9), st.none() | st.integers(1, 12))
def test_agrees_with_a_plain_loop(seed, time, max_words, max_frames, resample_to):
    random = np.random.default_rng(seed)
    frames = random.normal(size=(3, time, 2)) * (random.random((3, time, 1)) > 0.2)
    arguments = frames, random.random((3, time)) < random.random((3, 1)), random.random((3, time)) < 0.25
    result = cut_segments(*arguments, max_words, max_frames, resample_to, check=True)
    found = result.segments, result.deleted, result.one_letter, result.lengths
    for ours, expected in zip(found, plain_loop(*arguments, max_words, max_frames, resample_to)):
        np.testing.assert_allclose(ours, expected, atol=1e-9)


@pytest.fixture
def batch():
    padding, starts = np.zeros((2, 2, 10), bool)
    padding[1, :2], starts[:, 4] = True, True
    return np.arange(40.0).reshape(2, 10, 2), padding, starts


def test_a_corrupted_frame_fails_reconstitution_and_is_named(batch):
    result = cut_segments(*batch, 3, 5)
    result.segments[1, -1, -2] = 0
    with pytest.raises(ValueError, match="utterance 1 differs first at frame 8"):
        result.check(*batch[:2])


def test_a_frame_that_is_neither_kept_nor_counted_fails(batch):
    result = cut_segments(*batch, 3, 5)
    result.deleted[0, -1] = 0
    with pytest.raises(ValueError, match="utterance 0 differs first at frame 9"):
        result.check(*batch[:2])


def test_corrupted_upsampling_fails_to_invert(batch):
    result = cut_segments(*batch, 3, 5, 8)
    result.segments[1, -1, 3] += 1
    with pytest.raises(ValueError, match="does not invert: utterance 1, the word at frame 6"):
        result.check(*batch[:2])


def test_linear_resampling_keeps_a_words_ends(batch):
    segment = cut_segments(*batch, 2, 9, 7, method="linear").segments[0, 0]
    np.testing.assert_allclose(segment, np.linspace([0, 1], [6, 7], 7))


def test_overlaps_meet_in_the_middle_and_every_word_has_a_frame():
    clock = Mfcc(FeatureSettings()).clock
    words = [Span("", *map(clock.edge_time, pair)) for pair in [(-2, 12), (8, 20), (20, 20), (25, 44), (44, 50)]]
    spans = FrameSpans.of_words(words, 0, 40, clock)
    assert list(zip(spans.starts, spans.stops)) == [(0, 10), (10, 20), (20, 21), (25, 39), (39, 40)]
