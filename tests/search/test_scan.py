"""The kernels of search and cutting, against every path there is."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain.audio import vad
from segtrain.audio.frontends import front_end_for
from segtrain.audio.windows import windows
from segtrain.base.clock import Clock
from segtrain.search import scan
from segtrain.segmenter.semi_markov import Evidence, best_words
from segtrain.tasks.user_settings import Choices
from tests.helpers import NAMES, REFERENCE, ctm, samples_of, steady_sounds

CLOCK = Clock(16_000, 400, 160)
SKIP = -0.7
seeds = st.integers(0, 10_000)


def state_paths(frame_count, state_count):
    """Each with its number of jumps."""
    for steps in itertools.product((0, 1, 2), repeat=frame_count):
        states = np.cumsum(steps) - 1
        if steps[0] and states[-1] == state_count - 1:
            yield states, steps.count(2)


@given(seeds, st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_the_scan_finds_each_querys_best_path_to_every_frame(seed, sizes):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(5, 3)).astype(np.float32)
    classes, edges = random.integers(3, size=sum(sizes)), np.cumsum([0, *sizes])
    totals, origins = scan.scan_states(scores, classes, edges, SKIP)
    for query, end in itertools.product(range(len(sizes)), range(5)):
        own = classes[edges[query] : edges[query + 1]]
        paths = [
            (scores[np.arange(start, end + 1), own[states]].sum() + SKIP * jumps, start)
            for start in range(end + 1)
            for states, jumps in state_paths(end + 1 - start, len(own))
        ]
        if paths:
            assert (totals[query, end], origins[query, end]) == pytest.approx(max(paths), abs=1e-4)
        else:
            assert totals[query, end] < -1e8


def test_every_unit_counts_the_same_however_long_it_is():
    scores = np.full((8, 2), -9, np.float32)
    scores[:7, 0], scores[7, 1] = 3, -1
    assert scan.mean_unit_score(scores, np.array([0, 1]), 1, -100.0) == pytest.approx(1)


@pytest.mark.parametrize("frames", [[0, 1, 2, 3, 4], [0, 1, 1, 2, 2, 3, 3, 4, 4], [0, 2, 4]])
def test_an_example_is_found_at_its_own_half_and_twice_its_speed(frames):
    similarities = np.zeros((5, 30), np.float32)
    similarities[frames, 10 + np.arange(len(frames))] = 1
    means, origins = scan.scan_example(similarities)
    end = scan.best_ends(means, origins)[0]
    assert origins[end] == 10
    assert end == pytest.approx(9 + len(frames), abs=1)
    assert means[end] == pytest.approx(len(set(frames)) / 5)


def test_overlapping_paths_are_one_place_and_neighbours_are_two():
    totals = np.array([-9, -9, -9, 1, 3, 2, -9, -9, -9, 4], np.float32)
    origins = np.array([0, 0, 0, 0, 0, 0, 0, 0, 0, 5], np.int32)
    assert scan.best_ends(totals, origins).tolist() == [9, 4]


def tilings(start, stop, after_pause=False):
    """Lists of (start, stop, is_pause). A pause has 5 frames, except at the start."""
    if start == stop:
        yield []
    for end in range(start + 1, stop + 1):
        yield from ([(start, end, False), *rest] for rest in tilings(end, stop))
        if not after_pause and (end - start >= 5 or not start):
            yield from ([(start, end, True), *rest] for rest in tilings(end, stop, True))


@given(seeds)
def test_the_cuts_are_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    edge, pause, by_length = random.normal(size=8), 2 * random.normal(size=8), random.normal(size=9)

    def score(tiling):
        total = sum(0.3 * pause[a:b].sum() if is_pause else by_length[b - a] for a, b, is_pause in tiling)
        return total + sum(edge[b[0]] / (2 if a[2] or b[2] else 1) for a, b in itertools.pairwise(tiling))

    words = best_words(Evidence(edge, pause), by_length, CLOCK)
    expected = [(a, b) for a, b, is_pause in max(tilings(0, 8), key=score) if not is_pause]
    assert list(zip(words.starts, words.stops)) == expected


@given(st.integers(1, 50_000))
def test_windows_tile_a_recording_and_stay_short(frame_count):
    found = windows(frame_count, CLOCK)
    assert [window.own.start for window in found] + [frame_count] == [0] + [window.own.stop for window in found]
    for heard, own in found:
        assert 0 <= heard.start <= own.start < own.stop <= heard.stop <= min(frame_count, heard.start + 3_400)


def test_speech_has_syllables_and_steady_sounds_have_none():
    front_end = front_end_for(Choices.of().resolve().features)

    def marked(samples):
        return vad.has_syllables(front_end.energy(front_end.frames([samples.astype(np.float32)])), CLOCK)

    assert [name for name, samples in steady_sounds().items() if marked(samples).any()] == []
    truth = ctm(REFERENCE)
    for name in NAMES[::10]:
        assert marked(samples_of(name))[[CLOCK.nearest_edge(word.middle) for word in truth[name]]].all()
