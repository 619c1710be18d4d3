"""Cuts a long recording and its transcript into pieces, given the words whose place is sure."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segtrain.base import limits
from segtrain.base.clock import Clock
from segtrain.core.arrays import Frames, Integers
from segtrain.core.frame_spans import FrameSpans
from segtrain.core.frontends.base import FrontEnd
from segtrain.learning.aligner.parameters import Pieces


@dataclass
class Piece:
    frames: slice
    words: slice
    is_anchored: bool
    """Whether any of its words is an anchor."""

    @property
    def frame_count(self) -> int:
        count: int = self.frames.stop - self.frames.start
        return count


class _Cut(NamedTuple):
    """The frames between the two are in no piece."""

    earlier_stop: int
    later_start: int


def locally_normalised(front_end: FrontEnd, frames: Frames, span: slice) -> Frames:
    """Normalised by their surroundings, since level and speaker change over a long recording."""
    step = front_end.clock.frames_in(Pieces.CMVN_SECONDS) // 3
    parts = []
    for start in range(span.start, span.stop, step):
        context_start = max(0, start - 2 * step)
        context = front_end.renormalised(frames[context_start : start + 3 * step])
        stop = min(start + step, span.stop)
        parts.append(context[start - context_start : stop - context_start])
    return np.concatenate(parts)


def pieces_between(anchors: FrameSpans, word_units: Integers, frame_count: int, clock: Clock) -> list[Piece]:
    """Cuts at pauses between anchors; in a piece that grows long, also at an anchor's edge without a pause."""
    margin = clock.frames_in(Pieces.MARGIN_SECONDS)
    is_anchor = anchors.is_found
    pieces = []
    first_word = 0
    start = max(0, anchors.starts[0] - margin)
    for word in range(1, len(anchors)):
        if is_anchor[word - 1] and is_anchor[word]:
            cut = _cut_between_anchors(anchors.stops[word - 1], anchors.starts[word], start, clock)
        elif is_anchor[word - 1] or is_anchor[word]:
            cut = _cut_beside_anchor(anchors, word, start, frame_count, clock)
        else:
            cut = None
        if cut:
            words = slice(first_word, word)
            pieces.append(Piece(slice(start, cut.earlier_stop), words, bool(is_anchor[words].any())))
            first_word = word
            start = cut.later_start
    stop = min(frame_count, anchors.stops[-1] + margin) if is_anchor[-1] else frame_count
    words = slice(first_word, len(anchors))
    pieces.append(Piece(slice(start, stop), words, bool(is_anchor[words].any())))

    most_frames = clock.frames_in(limits.UTTERANCE_SECONDS)
    return [part for piece in pieces for part in _bounded(piece, word_units, most_frames)]


def _cut_between_anchors(gap_start: int, gap_stop: int, piece_start: int, clock: Clock) -> _Cut | None:
    margin = clock.frames_in(Pieces.MARGIN_SECONDS)
    gap = gap_stop - gap_start
    length = gap_start - piece_start
    is_long_gap = gap > Pieces.LONG_GAP_MARGINS * margin
    is_pause = gap >= clock.frames_in(Pieces.PAUSE_SECONDS)
    is_long_enough = length >= clock.frames_in(Pieces.SHORTEST_SECONDS)
    is_too_long = length >= clock.frames_in(Pieces.LONGEST_SECONDS)
    if is_long_gap or (is_pause and is_long_enough) or is_too_long:
        half = gap // 2
        return _Cut(gap_start + min(margin, half), gap_stop - min(margin, gap - half))
    return None


def _cut_beside_anchor(anchors: FrameSpans, word: int, piece_start: int, frame_count: int, clock: Clock) -> _Cut | None:
    """Before `word`, where only it or the word before it is an anchor, if the piece would grow far too long."""
    later = anchors[word:]
    later_starts = later.starts[later.is_found]
    next_chance = later_starts[0] if len(later_starts) else frame_count
    if next_chance - piece_start < 2 * clock.frames_in(Pieces.LONGEST_SECONDS):
        return None
    edge = anchors.starts[word] if later.is_found[0] else anchors.stops[word - 1]
    return _Cut(edge, edge)


def _bounded(piece: Piece, word_units: Integers, most_frames: int) -> list[Piece]:
    """A piece that is still too long had no anchors, so all that is left is to divide it in proportion."""
    if piece.frame_count <= most_frames:
        return [piece]
    frames = piece.frames
    words = piece.words
    if words.stop - words.start == 1:
        return [Piece(slice(frames.start, frames.start + most_frames), words, is_anchored=False)]
    middle_word = (words.start + words.stop) // 2
    earlier_units = word_units[words.start : middle_word].sum()
    middle_frame = frames.start + piece.frame_count * earlier_units // word_units[words].sum()
    earlier = Piece(slice(frames.start, middle_frame), slice(words.start, middle_word), is_anchored=False)
    later = Piece(slice(middle_frame, frames.stop), slice(middle_word, words.stop), is_anchored=False)
    return _bounded(earlier, word_units, most_frames) + _bounded(later, word_units, most_frames)
