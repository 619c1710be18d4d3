"""Divides the timed words of a recording into the lines or stretches by which it is judged, listed and cut."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segtrain.aligner.parameters import Parts
from segtrain.aligner.pieces import runs_of
from segtrain.aligner.timing import Timing
from segtrain.base.clock import Clock
from segtrain.base.records import Line


class Stretch(NamedTuple):
    tokens: slice
    words: slice
    speaker: str


def stretches_of(lines: Sequence[Line], is_word: Sequence[bool], timing: Timing, clock: Clock) -> list[Stretch]:
    """Each has a word. A line without any, such as a comment, joins the one before it, or else the first."""
    token_of_word = np.flatnonzero(is_word)
    firsts: list[tuple[int, int, str]] = []
    first_token = 0
    for line in lines:
        stop_token = first_token + len(line.tokens)
        first_word, stop_word = np.searchsorted(token_of_word, [first_token, stop_token]).tolist()
        if first_word < stop_word:
            firsts.append((first_token if firsts else 0, first_word, line.speaker))
            later_words = _cuts_in_line(timing, slice(first_word, stop_word), clock)
            firsts += [(int(token_of_word[word]), word, line.speaker) for word in later_words]
        first_token = stop_token
    firsts.append((len(is_word), len(token_of_word), ""))
    return [
        Stretch(slice(token, stop_token), slice(word, stop_word), speaker)
        for (token, word, speaker), (stop_token, stop_word, _) in itertools.pairwise(firsts)
    ]


def _cuts_in_line(timing: Timing, line: slice, clock: Clock) -> list[int]:
    """A long line is cut where its pieces meet, unless they are short and close, and both placed or both not."""
    words = timing.words
    if words[line.stop - 1].end - words[line.start].start <= clock.frames_in(Parts.LONGEST_LINE_SECONDS):
        return []
    cuts = [line.start]
    for number in range(line.start + 1, line.stop):
        word, previous = words[number], words[number - 1]
        if not word.starts_piece:
            continue
        is_long_enough = previous.end - words[cuts[-1]].start >= clock.frames_in(Parts.SHORTEST_STRETCH_SECONDS)
        is_apart = word.start - previous.end >= clock.frames_in(Parts.UNEXPLAINED_SECONDS)
        if is_long_enough or is_apart or word.is_placed != previous.is_placed:
            cuts.append(number)
    return cuts[1:]


def sound_between(timing: Timing, start: float, stop: float, clock: Clock) -> tuple[slice, float] | None:
    """From the first to the last of those frames that no word explains, and their seconds. Clicks do not count."""
    first = round(start)
    is_sound = timing.untranscribed[first : round(stop)] > 0.5
    lasting = [run for run in runs_of(is_sound) if run.stop - run.start >= clock.frames_in(Parts.CLICK_SECONDS)]
    if not lasting:
        return None
    frame_count = sum(run.stop - run.start for run in lasting)
    return slice(first + lasting[0].start, first + lasting[-1].stop), frame_count * clock.frame_seconds
