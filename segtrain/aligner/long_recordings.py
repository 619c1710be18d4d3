"""Times a long recording: places its words roughly, cuts it into pieces, and times each like any utterance."""

from collections.abc import Sequence

import numpy as np

from segtrain.aligner.hmm import Word, frames_required, unit_counts
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Pieces
from segtrain.aligner.pieces import Piece, cut_into_pieces, runs_of
from segtrain.aligner.placement import place_words
from segtrain.aligner.text import Text
from segtrain.aligner.timing import TimedWord, Timing, time_words
from segtrain.audio import vad
from segtrain.base import limits
from segtrain.base.arrays import Frames, Mask
from segtrain.corpus.frame_spans import FrameSpans


def has_long_pause(model: AlignerModel, frames: Frames) -> bool:
    """Between two stretches of speech. It would spoil the normalisation of the whole."""
    longest = model.clock.frames_in(Pieces.SPOILING_PAUSE_SECONDS)
    if len(frames) <= longest:
        return False
    spoken_frames = np.flatnonzero(vad.has_syllables(model.front_end.energy(frames), model.clock))
    return bool(np.diff(spoken_frames).max(initial=0) > longest)


def time_long_recording(model: AlignerModel, frames: Frames, text: Text) -> Timing:
    placement = place_words(model, frames, text)
    untranscribed = placement.is_untranscribed.astype(np.float32)
    timed: dict[int, TimedWord] = {}

    def add(piece: Piece, timing: Timing) -> None:
        untranscribed[piece.frames] = timing.untranscribed
        timing.words[0].starts_piece = True
        for number, word in enumerate(timing.words, piece.words.start):
            word.edges += piece.frames.start
            timed[number] = word

    is_loud_noise = _loud_steady_noise(model, frames)
    for piece in cut_into_pieces(placement.spans, text, len(frames), model.clock):
        piece = _without_noise(piece, placement.spans, text, is_loud_noise)
        if timing := _time_piece(model, frames, text, piece):
            add(piece, timing)

    # The words that are left get the room between their neighbours, and so move none of them.
    for words in runs_of(np.array([number not in timed for number in range(len(text.words))])):
        start = int(np.ceil(timed[words.start - 1].end)) if words.start else 0
        stop = int(timed[words.stop].start) if words.stop in timed else len(frames)
        piece = Piece(slice(start, max(start, stop)), words)
        timing = _time_piece(model, frames, text, piece)
        if timing is None:
            piece = _beside_neighbour(piece, text, model)
            timing = _spread_evenly(text.words[words], len(frames[piece.frames]))
        for word in timing.words:
            word.is_placed = False
        add(piece, timing)
    return Timing([timed[number] for number in range(len(text.words))], untranscribed)


def _loud_steady_noise(model: AlignerModel, frames: Frames) -> Mask:
    """Louder than half of the speech."""
    energy = model.front_end.energy(frames)
    is_speech = vad.may_be_speech(energy, model.clock)
    speech_level = np.median(energy[is_speech]) if is_speech.any() else np.inf
    is_noise: Mask = ~is_speech & (energy > speech_level)
    return is_noise


def _without_noise(piece: Piece, placed: FrameSpans, text: Text, is_noise: Mask) -> Piece:
    """Its margins end where a loud noise begins, since the first or last word would take a hiss for a fricative."""
    start, stop = piece.frames.start, piece.frames.stop
    own = placed[piece.words]
    if not own.is_found.any() or (text.corrected[piece.words].edges >= 0).any():
        return piece
    noisy_frames = start + np.flatnonzero(is_noise[start:stop])
    start = int(noisy_frames[noisy_frames < own.starts[own.is_found][0]].max(initial=start - 1)) + 1
    stop = int(noisy_frames[noisy_frames >= own.stops[own.is_found][-1]].min(initial=stop))
    return Piece(slice(start, stop), piece.words)


def _time_piece(model: AlignerModel, recording: Frames, text: Text, piece: Piece) -> Timing | None:
    """None if it is too short for its words, or too long for one utterance."""
    frames = recording[piece.frames]
    words = text.words[piece.words]
    most_frames = model.clock.frames_in(limits.UTTERANCE_SECONDS)
    if not frames_required(words, model.states_per_unit) <= len(frames) <= most_frames:
        return None
    return time_words(model, model.front_end.renormalised(frames), words, piece.own_corrections(text.corrected))


def _beside_neighbour(room: Piece, text: Text, model: AlignerModel) -> Piece:
    """No more of the room than the words would take."""
    wanted = model.clock.frames_in(Pieces.UNPLACED_UNIT_SECONDS * unit_counts(text.words[room.words]).sum())
    start, stop = room.frames.start, room.frames.stop
    if room.words.start:
        return Piece(slice(start, min(stop, start + wanted)), room.words)
    return Piece(slice(max(start, stop - wanted), stop), room.words)


def _spread_evenly(words: Sequence[Word], frame_count: int) -> Timing:
    unit_count = unit_counts(words).sum()
    timed_words = []
    first_unit = 0
    for spelling, *_ in words:
        edges = np.arange(first_unit, first_unit + len(spelling) + 1) * frame_count / unit_count
        timed_words.append(TimedWord(spelling, edges, is_estimated=not any(spelling)))
        first_unit += len(spelling)
    return Timing(timed_words, untranscribed=np.zeros(frame_count, np.float32))
