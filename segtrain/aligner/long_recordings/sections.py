"""Lets the judge hear a long recording in overlapping sections, so that no cut strands a word on the wrong side."""

import functools
from dataclasses import replace

import numpy as np

from segtrain.aligner.long_recordings.chunks import Chunk, runs_of, with_corrections
from segtrain.aligner.long_recordings.placement import Placement
from segtrain.aligner.mismatches.faintness import Faintness
from segtrain.aligner.mismatches.findings import Findings
from segtrain.aligner.mismatches.judge import Heard, Judge
from segtrain.aligner.parameters import SectionParameters
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.text import Text
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames, Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans


class Sections:
    """A recording's rough chunks, each with the frames around it. What is far from every chunk is not heard."""

    def __init__(
        self,
        judge: Judge,
        front_end: FrontEnd,
        frames: Frames,
        faintness: Faintness,
        is_noise: Mask,
        chunks: list[Chunk],
        word_count: int,
        parameters: SectionParameters,
    ) -> None:
        self._judge = judge
        self._front_end = front_end
        self._frames = frames
        self._faintness = faintness
        self._is_noise = is_noise
        self._chunks = chunks
        self._parameters = parameters
        self._regions = _regions(chunks, len(frames), word_count, front_end.clock.frames_in(parameters.reach_seconds))
        self._scores = functools.lru_cache(maxsize=2)(self._score_region)  # Two sections share that many.

    def judge(self, text: Text, placement: Placement) -> Findings:
        """Each section is some chunks and the one after them, whose words are judged again with the next section."""
        findings = Findings.nothing_said(len(text.words), len(self._frames))
        findings.is_unwritten[:] = placement.is_untranscribed
        parameters, frames_in = self._parameters, self._front_end.clock.frames_in
        has_times = text.windows.is_found
        slacks = np.where(has_times, frames_in(parameters.timed_slack_seconds), frames_in(parameters.slack_seconds))
        text = replace(text, windows=with_corrections(placement.spans, text.corrected))
        is_heard = self._may_be_said(text.windows)

        first_chunk = first_word = first_frame = 0
        while first_word < len(text.words):
            following = self._following_chunk(first_chunk)
            settled_stop = heard_stop = len(text.words)
            if following + 1 < len(self._chunks):
                settled_stop, heard_stop = self._chunks[following - 1].words.stop, self._chunks[following].words.stop
            words = first_word + np.flatnonzero(is_heard[first_word:heard_stop])
            members = range(max(0, first_chunk - 1), min(following + 1, len(self._chunks)))
            frame_numbers, heard = self._heard(members, first_frame)
            if placement.has_faint_speaker:
                heard = self._judge.with_faint_speaker(heard)

            own = text.subset(words)
            own = replace(own, windows=own.windows.among(frame_numbers), corrected=own.corrected.among(frame_numbers))
            findings.take(self._judge.findings(heard, own, slacks[words]), words, frame_numbers)
            first_frame = int(findings.spans.stops[first_word:settled_stop].max(initial=first_frame))
            first_chunk, first_word = following, settled_stop
        return findings

    def _may_be_said(self, places: FrameSpans) -> Mask:
        """A long run of words without a rough place needs room. Passing over it would take a frame for each word."""
        parameters = self._parameters
        may_be_said = np.ones(len(places), bool)
        for words, gap in zip(runs_of(~places.is_found), places.gaps_of_missing(len(self._frames))):
            room = (gap.stop - gap.start) * self._front_end.clock.frame_seconds / parameters.shortest_word_seconds
            may_be_said[words] = words.stop - words.start <= np.clip(room, *parameters.unplaced_words)
        return may_be_said

    def _following_chunk(self, first: int) -> int:
        """The chunk after those that make a section with this one."""
        regions = self._regions
        stop_frame = regions[first].start + self._front_end.clock.frames_in(self._parameters.seconds)
        following = first + 1
        while following < len(regions) and regions[following - 1].stop < stop_frame:
            following += 1
        return following

    def _heard(self, chunks: range, first_frame: int) -> tuple[Integers, Heard]:
        """The frames around those chunks from that frame on, with their numbers."""
        numbers = np.concatenate([np.r_[self._regions[number]] for number in chunks])
        is_left = numbers >= first_frame
        numbers = numbers[is_left]
        by_chunk = list(map(self._scores, chunks))
        scores = replace(by_chunk[0], llrs=np.concatenate([one.llrs for one in by_chunk])[is_left])
        return numbers, Heard(self._frames[numbers], scores, self._faintness[numbers])

    def _score_region(self, number: int) -> AcousticScores:
        """A region is normalised by its chunk, so that what is faint beside the words stays faint."""
        region, chunk = self._regions[number], self._chunks[number].frames
        sample = slice(chunk.start - region.start, chunk.stop - region.start)
        frames = self._front_end.renormalised(self._frames[region], sample)
        return self._judge.hearing.scores(frames).with_pauses(self._is_noise[region])


def _regions(chunks: list[Chunk], frame_count: int, word_count: int, reach: int) -> list[slice]:
    """Each chunk's frames and those around it. Neighbours meet half-way.

    A long stretch that no words were left for, such as music, is not heard: it could only attract a neighbour's word.
    """
    # These three have an entry for the gap before each chunk, and for that after the last.
    starts = np.array([0, *(chunk.frames.stop for chunk in chunks)])
    stops = np.array([*(chunk.frames.start for chunk in chunks), frame_count])
    has_words = np.array([0, *(one.words.stop for one in chunks)]) < [*(one.words.start for one in chunks), word_count]
    reaches = np.where(has_words | (stops - starts <= 2 * reach), reach, 0)
    middles = np.r_[0, (starts + stops)[1:-1] // 2, frame_count]
    extents = np.maximum(stops - reaches, middles)[:-1].tolist(), np.minimum(starts + reaches, middles)[1:].tolist()
    return list(map(slice, *extents))
