"""From frames and a transcript to an alignment: one timed word for each token, in seconds."""

import itertools
from collections.abc import Sequence

import numpy as np

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Alignment, Span
from segtrain.core.features import Frames
from segtrain.core.segments import at_least_one_long
from segtrain.core.text import Spelling, shown
from segtrain.learning import confidence
from segtrain.learning.chains import frames_required, spellings_of
from segtrain.learning.examples import Edges
from segtrain.learning.long_recordings import cut_into_pieces, local_frames
from segtrain.learning.model import Model
from segtrain.learning.timing import TimedWord, Timing, time_words


def align(
    model: Model, frames: Frames, tokens: Sequence[str], start: float, seconds: float, corrected: Edges | None = None
) -> Alignment:
    """`start` is where the frames begin on the recording's clock."""
    words, clock = spellings_of(model, tokens), model.settings.features.clock
    if not words:
        raise SegtrainError("its transcript has no words; write down what is said")
    timing = None
    if frames_required(words, model.states) <= len(frames):
        is_long = len(frames) > clock.frames_in(limits.UTTERANCE_SECONDS)
        timing = _time_long(model, frames, words) if is_long else time_words(model, frames, words, corrected)
    if timing is None:
        raise SegtrainError(_too_many_letters(words, seconds))

    # Whole milliseconds, so that every output format gives the same times.
    first, last = round(start * 1000), int((start + seconds) * 1000)
    edges = np.concatenate([word.edges for word in timing.words])
    times = np.rint(1000 * (start + clock.edge_time(0) + edges * clock.frame_seconds)).astype(int)
    times[edges <= 0], times[edges >= len(frames)] = first, last
    remaining = iter(times.clip(first, last).tolist())
    by_word = [list(itertools.islice(remaining, len(word.edges))) for word in timing.words]
    is_word = [model.speller.is_word(token) for token in tokens]
    spoken = list(itertools.compress(tokens, is_word))
    scores, overall, reason = confidence.judge(model, timing, spoken, start)

    extents, trust, units = _with_punctuation(by_word, is_word, first, last), iter(scores), []
    spans = [
        Span(token, begin / 1000, end / 1000, next(trust) if said else 0.0)
        for token, (begin, end), said in zip(tokens, extents, is_word)
    ]
    for word, inner, (begin, end), score in zip(timing.words, by_word, itertools.compress(extents, is_word), scores):
        bounds = [begin, *(min(max(time, begin), end) for time in inner[1:-1]), end]
        units += [Span(shown(unit), a / 1000, b / 1000, score) for unit, a, b in zip(word.spelling, bounds, bounds[1:])]
    return Alignment(spans, units, overall, reason)


def _too_many_letters(words: Sequence[Sequence[Spelling]], seconds: float) -> str:
    letters = sum(len(variants[0]) for variants in words)
    return f"{letters} letters cannot fit into {seconds:.2f} s; check that the transcript belongs to this audio"


def _with_punctuation(by_word: list[list[int]], is_word: list[bool], first: int, last: int) -> list[list[int]]:
    """Bare punctuation follows the word before it. Every token gets a millisecond, since Praat allows no less."""
    words, edges = iter(by_word), [max(first, by_word[0][0] - is_word.index(True))]
    for said in is_word:
        times = next(words) if said else edges[-1:]
        edges += [times[0], times[-1]]
    extents: list[list[int]] = at_least_one_long(np.array(edges[1:]), max(first, last - len(is_word))).tolist()
    return extents


def _time_long(model: Model, frames: Frames, words: Sequence[Sequence[Spelling]]) -> Timing:
    timed: list[TimedWord] = []
    loud = frames[:, 0] > np.median(frames[:, 0])
    stray = loud.astype(np.float32)  # Outside the pieces, all that is known is whether there is sound.
    fits = []
    for piece in cut_into_pieces(model, frames, words):
        ours, size = words[piece.words], piece.frames.stop - piece.frames.start
        fits_in = frames_required(ours, model.states) <= size
        timing = (
            time_words(model, local_frames(model, frames, piece.frames.start, piece.frames.stop), ours)
            if fits_in
            else None
        )
        timing = timing or _spread_evenly(ours, size)
        for word in timing.words:
            word.edges += piece.frames.start
            word.placed = piece.anchored and word.placed
        timed += timing.words
        stray[piece.frames] = timing.stray
        fits += [timing.fit] * len(ours)
    return Timing(timed, float(np.mean(fits)), stray)


def _spread_evenly(words: Sequence[Sequence[Spelling]], frames: int) -> Timing:
    """For text that the audio has no room for."""
    ends = np.cumsum([len(variants[0]) for variants in words])
    timed = [
        TimedWord(variants[0], np.arange(end - len(variants[0]), end + 1) * frames / ends[-1], 0, False, placed=False)
        for variants, end in zip(words, ends)
    ]
    return Timing(timed, 0, np.zeros(frames, np.float32))
