"""From frames and a transcript to an alignment: one timed word for each token, in seconds."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segtrain.aligner import confidence, parts
from segtrain.aligner.hmm import frames_required, unit_counts
from segtrain.aligner.long_recordings import has_long_pause, time_long_recording
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parts
from segtrain.aligner.parts import Stretch
from segtrain.aligner.spans import TimedTokens, Timeline
from segtrain.aligner.text import Text
from segtrain.aligner.timing import Timing, time_words
from segtrain.aligner.word_times import word_times
from segtrain.audio.fine_spectrum import FineSpectrum
from segtrain.base.alignment import Alignment, joined
from segtrain.base.arrays import Frames
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Interval, Line, is_aligned_by_line
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.tokens import is_event


def align(
    model: AlignerModel,
    frames: Frames,
    lines: Sequence[Line],
    start: float,
    seconds: float,
    corrected: FrameSpans | None = None,
    spectrum: FineSpectrum | None = None,
) -> Alignment:
    """`start` is where the frames begin on the recording's clock, and `seconds` is their audio's length.

    With their `spectrum`, the edges move to its landmarks. A long recording is divided into parts, and so is one
    whose lines have speakers or times.
    """
    tokens = [token for line in lines for token in line.tokens]
    pronouncer = model.pronouncer.for_text(tokens)
    text = Text.of(pronouncer, lines, model.clock, corrected)
    is_divided = is_aligned_by_line(lines, seconds)
    timing = time_text(model, frames, text, seconds, is_divided, corrected)
    is_word = list(map(pronouncer.is_word, tokens))
    if is_divided:
        stretches = parts.stretches_of(lines, is_word, timing, model.clock)
    else:
        stretches = [Stretch(slice(0, len(tokens)), slice(0, len(text.words)), "")]
    timeline = Timeline(model.clock, len(frames), start, seconds)
    times = word_times(timing, timeline, text.corrected, spectrum, model.habits)
    timed = TimedTokens(pronouncer, tokens, stretches, timing, timeline, times)
    if is_divided:
        return _in_parts(model, timed, stretches, timing, timeline)
    verdict = confidence.judge(model, timing, list(itertools.compress(tokens, is_word)), start)
    return timed.alignment(stretches[0], verdict)


def time_text(
    model: AlignerModel, frames: Frames, text: Text, seconds: float, is_divided: bool, corrected: FrameSpans | None
) -> Timing:
    if not text.words:
        raise SegtrainError("its transcript has no words; write down what is said")
    if frames_required(text.words, model.states_per_unit) > len(frames):
        timing = None
    elif is_divided or has_long_pause(model, frames):
        timing = time_long_recording(model, frames, text)
    else:
        timing = time_words(model, frames, text.words, corrected)
    if timing is None:
        cause = f"{unit_counts(text.words).sum()} letters cannot fit into {seconds:.2f} s"
        raise SegtrainError(f"{cause}; check that the transcript belongs to this audio")
    return timing


def _in_parts(
    model: AlignerModel, timed: TimedTokens, stretches: Sequence[Stretch], timing: Timing, timeline: Timeline
) -> Alignment:
    alignments = []
    for stretch in stretches:
        own, first_frame = timing.part(stretch.words)
        tokens = list(filter(model.pronouncer.is_word, timed.tokens[stretch.tokens]))
        start = timeline.start + first_frame * model.clock.frame_seconds
        verdict = confidence.judge(model, own, tokens, start, excused=is_event)
        alignments.append(timed.alignment(stretch, verdict))

    extents = _extents(alignments, timeline)
    divided = [
        replace(one, start=extent.start, end=extent.end, speaker=stretch.speaker)
        for extent, stretch, one in zip(extents, stretches, alignments)
    ]
    edges = [0, *(edge for stretch in stretches for edge in timing.extent(stretch.words)), timeline.frame_count]
    for number, (start, stop) in enumerate(np.reshape(edges, (-1, 2))):
        sound = parts.sound_between(timing, start, stop, model.clock)
        if sound and sound[1] >= Parts.UNEXPLAINED_SECONDS:
            owner = max(0, number - 1)
            unexplained = (*divided[owner].unexplained, timeline.interval(sound[0]))
            divided[owner] = replace(divided[owner], unexplained=unexplained)

    return joined(divided)


def _extents(alignments: Sequence[Alignment], timeline: Timeline) -> list[Interval]:
    """Each part's words with a margin. Neighbours meet in the middle of a short pause."""
    starts = np.array([alignment.words[0].start for alignment in alignments])
    ends = np.array([alignment.words[-1].end for alignment in alignments])
    middles = np.r_[timeline.first_ms / 1000, (ends[:-1] + starts[1:]) / 2, timeline.last_ms / 1000]
    starts = np.maximum(starts - Parts.MARGIN_SECONDS, middles[:-1]).round(3)
    ends = np.minimum(ends + Parts.MARGIN_SECONDS, middles[1:]).round(3)
    return list(map(Interval, starts.tolist(), ends.tolist()))
