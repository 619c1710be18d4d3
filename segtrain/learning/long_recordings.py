"""Cuts a long recording and its one transcript into pieces that are aligned like any utterance.

A window moves along the audio. In each, a best-path search may skip words, and may leave any speech unexplained.
Only runs of words that fit well count as anchors, and the next window starts from the last one. So a stretch of
audio without text, or of text without audio, is passed over, and time and memory follow the length.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segtrain.base import limits
from segtrain.base.settings import Settings
from segtrain.core.ctc.graph import WordChain
from segtrain.core.ctc.search import best_path
from segtrain.core.features import Frames, normalise
from segtrain.core.text import Spelling
from segtrain.learning.chains import build_chain
from segtrain.learning.model import BLANK, Model
from segtrain.learning.timing import likelihood_ratios

_WINDOW_SECONDS = 24
_UNSETTLED_SECONDS = 3  # The end of a window has not heard what follows.
_LOCAL_SECONDS = 3
_UNITS_AHEAD, _MOST_UNITS_AHEAD = 600, 5_000
_SKIPPED_WORD = 0.02
_BEAM = 400
_ANCHOR_UNITS, _CONFIRMING_UNITS = 22, 90
_JUMP_UNITS, _JUMP_SECONDS = 40, 4
_ANCHOR_FIT, _STRAY_FIT = 0.55, 0.1  # Of the model's typical fit.
_ANCHOR_STRAY_SECONDS = 0.3
_PAUSE_SECONDS = 0.4
_MARGIN_SECONDS = 0.8
_SHORTEST_SECONDS, _LONGEST_SECONDS = 3.0, 20.0


@dataclass
class Piece:
    frames: slice
    words: slice
    anchored: bool


def piece_frames(settings: Settings, frames: Frames, span: slice) -> Frames:
    """Normalised by itself, as an utterance is."""
    return normalise(frames[span]) if settings.features.normalise else frames[span]


def cut_into_pieces(model: Model, frames: Frames, words: Sequence[Sequence[Spelling]]) -> list[Piece]:
    """Every word is in one piece. Audio far from any word is in none."""
    first_variants = [variants[:1] for variants in words]
    edges = _find_anchors(model, frames, first_variants)
    return pieces_between(edges, np.array([len(variants[0]) for variants in words]), len(frames), model)


def local_frames(model: Model, frames: Frames, first: int, stop: int) -> Frames:
    """Normalised by their surroundings, since level and speaker change over a long recording."""
    step = model.settings.features.clock.frames_in(_LOCAL_SECONDS) // 3
    parts = []
    for at in range(first, stop, step):
        around = slice(max(0, at - 2 * step), at + 3 * step)
        parts.append(piece_frames(model.settings, frames, around)[at - around.start :][: min(step, stop - at)])
    return np.concatenate(parts)


@dataclass
class _Search:
    """For each word of a window."""

    edges: NDArray[np.int64]
    evidence: NDArray[np.float64]
    """The sum of its log-likelihood ratios."""
    stray: NDArray[np.float64]
    """The frames of speech that were passed over before it."""


def _find_anchors(model: Model, frames: Frames, words: Sequence[Sequence[Spelling]]) -> NDArray[np.int64]:
    """[words, 2]: the first frame and the end of each word that is an anchor, and -1 for the others."""
    clock, edges = model.settings.features.clock, np.full((len(words), 2), -1)
    window, unsettled = clock.frames_in(_WINDOW_SECONDS), clock.frames_in(_UNSETTLED_SECONDS)
    units = np.cumsum([0, *(len(variants[0]) for variants in words)])
    frame, ahead, jump = 0, _UNITS_AHEAD, clock.frames_in(_JUMP_SECONDS)
    # After a jump in the text or the audio, anchors are on trial: the search still begins before them.
    sure, following, support = 0, 0, _CONFIRMING_UNITS
    while frame < len(frames) and sure < len(words):
        stop, first = min(len(frames), frame + window), sure
        last = int(np.searchsorted(units, min(units[following] + ahead, units[sure] + 2 * _MOST_UNITS_AHEAD)))
        found = _search(model, local_frames(model, frames, frame, stop), words[first:last])
        found.edges[found.edges[:, 1] > (window if stop == len(frames) else window - unsettled)] = -1
        anchors = first + np.flatnonzero(_well_fitted(model, found, np.diff(units[first : last + 1])))
        for word in anchors.tolist():
            start, end = frame + found.edges[word - first]
            passed = start - (edges[following - 1, 1] if following else 0)
            if passed > jump or not 0 <= units[word] - units[following] <= _JUMP_UNITS:
                support = 0
            edges[word:following], edges[word] = -1, (start, end)
            following, support = word + 1, support + units[word + 1] - units[word]
            sure = following if support >= _CONFIRMING_UNITS else sure
        if len(anchors):
            frame, ahead = edges[anchors[-1], 1], _UNITS_AHEAD
        else:
            frame = stop if stop == len(frames) else stop - 2 * unsettled
            ahead = min(2 * ahead, _MOST_UNITS_AHEAD)
    return edges


def _search(model: Model, frames: Frames, words: Sequence[Sequence[Spelling]]) -> _Search:
    # A ratio of zero is speech in general, and the right words score well above it.
    ratios = np.pad(likelihood_ratios(model, frames).numpy(), ((0, 0), (0, 1)))
    speech = ratios[:, BLANK] < 0
    ratios[:, BLANK] = np.maximum(ratios[:, BLANK], _STRAY_FIT * model.typical_fit)
    chain = build_chain(model, words)
    graph, gaps = chain.graph, np.flatnonzero(chain.places % 2 == 0).astype(np.int32)
    graph.arcs = np.vstack([graph.arcs, np.c_[gaps[:-1], gaps[1:]]])
    graph.weights = np.r_[graph.weights, np.full(len(words), _SKIPPED_WORD, np.float32)]
    graph.final = list(range(len(graph.classes)))
    path = best_path(ratios, graph, _BEAM * model.typical_fit)[0]
    gains = ratios[np.arange(len(path)), graph.classes[path]]
    evidence, stray = (
        np.bincount(chain.places[path], one, 2 * len(words) + 1).astype(float) for one in (gains, speech)
    )
    return _Search(word_extents(chain, path), evidence[1::2], stray[:-1:2])


def word_extents(chain: WordChain, path: NDArray[np.int32]) -> NDArray[np.int64]:
    """[words, 2]: each word's first frame and end on the path, or -1 if the path does not pass through it."""
    places, inside = chain.places[path], np.arange(1, 2 * len(chain.branches), 2)
    edges = np.stack([np.searchsorted(places, inside), np.searchsorted(places, inside, "right")], axis=1)
    edges[edges[:, 0] == edges[:, 1]] = -1
    return edges


def _well_fitted(model: Model, found: _Search, sizes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The words of every run that is long enough, skips no word and little speech, and fits well."""
    edges, anchors = found.edges, np.zeros(len(sizes), bool)
    most_stray = model.settings.features.clock.frames_in(_ANCHOR_STRAY_SECONDS)
    for first in np.flatnonzero((edges[:, 0] >= 0) & (found.evidence > 0)):
        stop = first + 1
        while sizes[first:stop].sum() < min(_ANCHOR_UNITS, sizes.sum()) or found.evidence[stop - 1] <= 0:
            if stop == len(edges) or edges[stop, 0] < 0 or found.stray[stop] > most_stray:
                break
            stop += 1
        else:
            frames = np.diff(edges[first:stop]).sum() + found.stray[first + 1 : stop].sum()
            anchors[first:stop] |= found.evidence[first:stop].sum() >= _ANCHOR_FIT * model.typical_fit * frames
    return anchors


def pieces_between(edges: NDArray[np.int64], sizes: NDArray[np.int64], frames: int, model: Model) -> list[Piece]:
    """Cuts at pauses between anchors; in a piece that grows long, also at an anchor's edge without a pause."""
    pause, margin, shortest, longest = map(
        model.settings.features.clock.frames_in, (_PAUSE_SECONDS, _MARGIN_SECONDS, _SHORTEST_SECONDS, _LONGEST_SECONDS)
    )
    anchored, pieces = edges[:, 0] >= 0, []
    first, start = 0, max(0, edges[0, 0] - margin)
    for word in range(1, len(edges)):
        end, following = edges[word - 1, 1], edges[word, 0]
        if anchored[word - 1] and anchored[word]:
            gap = following - end
            if not (gap > 4 * margin or (gap >= pause and end - start >= shortest) or end - start >= longest):
                continue
            end, following = end + min(margin, gap // 2), following - min(margin, gap - gap // 2)
        elif anchored[word - 1] != anchored[word]:
            later = edges[word:, 0][anchored[word:]][:1]
            if (later[0] if len(later) else frames) - start < 2 * longest:
                continue
            end = following = max(end, following)
        else:
            continue
        pieces.append(Piece(slice(start, end), slice(first, word), bool(anchored[first:word].any())))
        first, start = word, following
    end = min(frames, edges[-1, 1] + margin) if anchored[-1] else frames
    pieces.append(Piece(slice(start, end), slice(first, len(edges)), bool(anchored[first:].any())))
    return [part for piece in pieces for part in _bounded(piece, sizes, model)]


def _bounded(piece: Piece, sizes: NDArray[np.int64], model: Model) -> list[Piece]:
    """A piece that is still too long had no anchors, so all that is left is to divide it in proportion."""
    (start, end), (first, stop) = ((part.start, part.stop) for part in (piece.frames, piece.words))
    most = model.settings.features.clock.frames_in(limits.UTTERANCE_SECONDS)
    if end - start <= most:
        return [piece]
    if stop - first == 1:
        return [Piece(slice(start, start + most), piece.words, False)]
    word = (first + stop) // 2
    cut = start + (end - start) * sizes[first:word].sum() // sizes[first:stop].sum()
    halves = Piece(slice(start, cut), slice(first, word), False), Piece(slice(cut, end), slice(word, stop), False)
    return [part for half in halves for part in _bounded(half, sizes, model)]
