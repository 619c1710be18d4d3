"""Compiled scans for a query that may begin and end on any frame. They release the GIL, so threads share the audio."""

import numpy as np
from numpy.typing import NDArray

from segtrain.base.arrays import Integers
from segtrain.ctc.kernel_cache import cached_jit

Scores = NDArray[np.float32]
Origins = NDArray[np.int32]

IMPOSSIBLE = np.float32(-1e9)
MOST_OVERLAP = 0.3
"""Two matches are the same place if they share more than this of the shorter one."""

_SLOTS_BEFORE = 2  # A query's first states look back this far: at its entry, and at a slot that no path reaches.

_kernel = cached_jit(nogil=True, error_model="numpy")


@_kernel
def scan_states(scores: Scores, classes: Integers, edges: Integers, skip: float) -> tuple[Scores, Origins]:
    """Finds, for each query and frame, the best left-to-right path through the query's states that ends there.

    `scores` is [time, classes]. Query q has the states `classes[edges[q] : edges[q + 1]]`, and jumping over one adds
    `skip`. Returns the paths' summed scores and first frames, each [queries, time].
    """
    query_count = len(edges) - 1
    # All queries stand in one row of slots, so that a frame is one loop that the compiler can vectorise.
    slot_count = len(classes) + _SLOTS_BEFORE * query_count
    slot_classes = np.zeros(slot_count, np.uint32)
    last_slots = edges[1:] + _SLOTS_BEFORE * np.arange(1, query_count + 1) - 1
    entries = last_slots - np.diff(edges)
    for query in range(query_count):
        slot_classes[entries[query] + 1 : last_slots[query] + 1] = classes[edges[query] : edges[query + 1]]

    totals = np.empty((query_count, len(scores)), np.float32)
    origins = np.empty((query_count, len(scores)), np.int32)
    sums = np.full((2, slot_count), IMPOSSIBLE)
    firsts = np.zeros((2, slot_count), np.int32)
    emitted = np.empty(slot_count, np.float32)
    for time in range(len(scores)):
        old = time % 2
        new = 1 - old
        for entry in entries:
            sums[old, entry - 1] = IMPOSSIBLE
            sums[old, entry] = 0
            firsts[old, entry] = time
        frame = scores[time]
        for slot in range(slot_count):
            emitted[slot] = frame[slot_classes[slot]]
        _advance(sums[old], firsts[old], emitted, np.float32(skip), sums[new], firsts[new])
        for query in range(query_count):
            totals[query, time] = sums[new, last_slots[query]]
            origins[query, time] = firsts[new, last_slots[query]]
    return totals, origins


@_kernel
def _advance(
    sums: Scores, firsts: Origins, emitted: Scores, skip: float, new_sums: Scores, new_firsts: Origins
) -> None:
    for slot in range(len(sums) - 2):
        jumped, stepped, stayed = sums[slot] + skip, sums[slot + 1], sums[slot + 2]
        jumped_first, stepped_first, stayed_first = firsts[slot], firsts[slot + 1], firsts[slot + 2]
        moved = max(jumped, stepped)
        moved_first = jumped_first if jumped > stepped else stepped_first
        new_sums[slot + 2] = max(max(moved, stayed) + emitted[slot + 2], IMPOSSIBLE)
        new_firsts[slot + 2] = moved_first if moved > stayed else stayed_first


@_kernel
def scan_example(similarities: Scores) -> tuple[Scores, Origins]:
    """Subsequence DTW, in which the audio is between half and twice as fast as the example.

    `similarities` is [the example's frames, time]. Each of the example's frames counts once. Returns the mean
    similarity and the first frame of the best path that ends on each frame, each [time].
    """
    length, frame_count = similarities.shape
    # Row r of the example is kept at r % 3, since a step looks back two rows.
    sums = np.full((3, frame_count), IMPOSSIBLE)
    firsts = np.zeros((3, frame_count), np.int32)
    sums[0] = similarities[0]
    firsts[0] = np.arange(frame_count)
    for row in range(1, length):
        own, above = similarities[row], similarities[row - 1]
        new, last, before_last = row % 3, (row - 1) % 3, (row - 2) % 3
        sums[new, :2] = IMPOSSIBLE
        for time in range(frame_count - 2):
            even = sums[last, time + 1] + own[time + 2]
            slower = sums[last, time] + np.float32(0.5) * (own[time + 1] + own[time + 2])
            faster = sums[before_last, time + 1] + above[time + 2] + own[time + 2]
            even_first, slower_first = firsts[last, time + 1], firsts[last, time]
            faster_first = firsts[before_last, time + 1]
            warped = max(slower, faster)
            warped_first = slower_first if slower > faster else faster_first
            sums[new, time + 2] = max(warped, even)
            firsts[new, time + 2] = warped_first if warped > even else even_first
    return sums[(length - 1) % 3] / np.float32(length), firsts[(length - 1) % 3]


@_kernel
def best_ends(totals: Scores, origins: Origins) -> Integers:
    """Lists the last frames of one query's best paths, best first. Of paths that overlap, only the best counts."""
    ends = np.empty(len(totals), np.int64)
    count = 0
    for end in range(len(totals)):
        if totals[end] < IMPOSSIBLE / 1000:
            continue
        if count:
            held = ends[count - 1]
            shared = held + 1 - max(origins[held], origins[end])
            if shared > MOST_OVERLAP * min(held + 1 - origins[held], end + 1 - origins[end]):
                if totals[end] > totals[held]:
                    ends[count - 1] = end
                continue
        ends[count] = end
        count += 1
    return ends[:count][np.argsort(-totals[ends[:count]])]


@_kernel
def mean_unit_score(scores: Scores, classes: Integers, states_per_unit: int, skip: float) -> float:
    """Aligns the states with all of the scores [time, classes], and averages each unit's mean score.

    Every unit thus counts the same, and a long vowel that fits cannot make up for a short consonant that does not.
    """
    frame_count, state_count = len(scores), len(classes)
    # Row t + 1 is for frame t. The states stand after the same two slots as in the scan.
    sums = np.full((frame_count + 1, _SLOTS_BEFORE + state_count), IMPOSSIBLE)
    sums[0, _SLOTS_BEFORE - 1] = 0
    jump = np.float32(skip)
    for time in range(frame_count):
        old, new, frame = sums[time], sums[time + 1], scores[time]
        for state in range(state_count):
            new[state + 2] = max(old[state] + jump, old[state + 1], old[state + 2]) + frame[np.uint32(classes[state])]

    unit_sums = np.zeros(state_count // states_per_unit)
    unit_frames = np.zeros(state_count // states_per_unit)
    state = state_count - 1
    for time in range(frame_count - 1, -1, -1):
        unit_sums[state // states_per_unit] += scores[time, classes[state]]
        unit_frames[state // states_per_unit] += 1
        jumped, stepped, stayed = sums[time, state] + jump, sums[time, state + 1], sums[time, state + 2]
        if max(jumped, stepped) > stayed:
            state = max(0, state - (2 if jumped > stepped else 1))
    return float((unit_sums / np.maximum(unit_frames, 1)).mean())


@_kernel
def best_spellings(
    scan_scores: Scores,
    scores: Scores,
    classes: Integers,
    edges: Integers,
    states_per_unit: int,
    skip: float,
    fewest: int,
) -> tuple[Integers, Scores]:
    """Finds each query's places by `scan_scores`, and gives each place its `mean_unit_score` in `scores`.

    It keeps every place whose sum is positive, and at least the `fewest` best. Returns rows of a query, a start and a
    stop, and their scores.
    """
    totals, origins = scan_states(scan_scores, classes, edges, skip)
    places = np.empty((totals.size, 3), np.int64)  # Memory is taken only for the rows that are filled.
    means = np.empty(totals.size, np.float32)
    count = 0
    for query in range(len(totals)):
        states = classes[edges[query] : edges[query + 1]]
        for rank, end in enumerate(best_ends(totals[query], origins[query])):
            if rank >= fewest and totals[query, end] <= 0:
                break
            start = origins[query, end]
            places[count, 0], places[count, 1], places[count, 2] = query, start, end + 1
            means[count] = mean_unit_score(scores[start : end + 1], states, states_per_unit, skip)
            count += 1
    return places[:count].copy(), means[:count].copy()
