"""Word timing: from frames and a transcript to an alignment. `Aligner.align` is the entry point.

The steps stand here in the method's order, and each calls the module that has its details:

1. The acoustic model scores every frame (scoring/).
2. The transcript becomes an HMM (graph.py).
3. Forward-backward gives its states' posteriors, and their medians are the edges (decoding.py).
4. A second pass, with units in context, moves the edges a little (scoring/contexts.py).
5. Rules, acoustic landmarks and the user's corrections refine them (refinement/).
6. Each word and line gets a confidence (confidence.py), and each token a span (result.py).

A long recording is first cut into chunks (long_recordings/), each of which is then decoded like an utterance.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from segtrain.aligner.decoding import Posteriors, TimedWord, Timing, decode, forward_backward, median_edges
from segtrain.aligner.graph import HmmBuilder
from segtrain.aligner.long_recordings import chunks
from segtrain.aligner.long_recordings.chunks import Chunk
from segtrain.aligner.long_recordings.placement import place_words
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.refinement import edges as rules
from segtrain.aligner.refinement import landmarks
from segtrain.aligner.result import AlignmentBuilder, UtteranceClock
from segtrain.aligner.scoring.gaussians import sufficient_statistics
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.text import Text, Word, unit_counts
from segtrain.audio.fine_spectrum import FineSpectrum
from segtrain.base import limits
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Floats, Frames
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Line, is_aligned_by_line
from segtrain.corpus.frame_spans import CorrectedSpans, FrameSpans


class Aligner:
    """Times words with an acoustic model and the method's parameters."""

    def __init__(self, model: AlignerModel, parameters: Parameters) -> None:
        self.model = model
        self.parameters = parameters
        self._hmms = HmmBuilder(model.units, model.topology, parameters.graph)

    def align(
        self,
        frames: Frames,
        lines: Sequence[Line],
        start: float,
        seconds: float,
        corrected: FrameSpans | None = None,
        spectrum: FineSpectrum | None = None,
    ) -> Alignment:
        """Times each token of the lines, in audio that begins at `start` on the recording's clock and lasts `seconds`.

        With the audio's `spectrum`, the edges move to its landmarks. The result is divided into lines if the recording
        is long, or if its lines have speakers or times.
        """
        model = self.model
        pronouncer = model.pronouncer.for_text([token for line in lines for token in line.tokens])
        text = Text.of(pronouncer, lines, model.clock, self.parameters.placement.hint_slack_seconds, corrected)
        is_by_line = is_aligned_by_line(lines, seconds)
        clock = UtteranceClock(model.clock, len(frames), start, seconds)

        timing = self.time_text(frames, text, seconds, is_by_line)
        times = self.refine(timing, clock, text.corrected, spectrum)
        return AlignmentBuilder(pronouncer, lines, timing, times, clock, self.parameters).build(is_by_line)

    def time_text(self, frames: Frames, text: Text, seconds: float, is_by_line: bool) -> Timing:
        """Times the words in frames, as one utterance or chunk by chunk."""
        model = self.model
        if not text.words:
            raise SegtrainError("its transcript has no words; write down what is said")
        if model.topology.frames_required(text.words) > len(frames):
            timing = None
        elif is_by_line or chunks.has_long_pause(model.front_end.energy(frames), model.clock, self.parameters.chunks):
            timing = self._time_long_recording(frames, text)
        else:
            timing = self.time_utterance(frames, text.words, text.corrected)
        if timing is None:
            units = "phones" if model.settings.aligner.phones else "letters"
            cause = f"{unit_counts(text.words).sum()} {units} cannot fit into {seconds:.2f} s"
            raise SegtrainError(f"{cause}; check that the transcript belongs to this audio")
        return timing

    def time_utterance(self, frames: Frames, words: Sequence[Word], corrected: FrameSpans | None) -> Timing | None:
        """Scores and decodes an utterance or a chunk. None if its frames are too few."""
        scores, posteriors = self.first_pass(frames, words, corrected)
        if posteriors is None:
            return None
        second_pass = self._second_pass(frames, scores, posteriors)
        edges = median_edges(second_pass, self.model.states_per_unit)

        parameters = self.parameters.edges
        lag = parameters.wide_lag_seconds if self.model.is_wide else parameters.lag_seconds
        rules.subtract_lag(edges, len(frames), scores.clock, lag)
        if not posteriors.is_corrected:
            rules.follow_fade(edges, self.model.front_end.energy(frames), scores.clock, parameters)
        return Timing.of(edges, second_pass if self.model.is_wide else posteriors, scores)

    def first_pass(
        self, frames: Frames, words: Sequence[Word], corrected: FrameSpans | None
    ) -> tuple[AcousticScores, Posteriors | None]:
        """Finds the words, the pauses and the untranscribed speech, by the network's scores."""
        scores = self.model.scores(frames, self.parameters.scores)
        return scores, decode(scores.for_decoding(), self._hmms, words, corrected)

    def _second_pass(self, frames: Frames, scores: AcousticScores, first_pass: Posteriors) -> Posteriors:
        """Decodes again with the Gaussians of units in context mixed in.

        A narrow network has learnt the corpus as well as the Gaussians have, so each word stays near its first edges.
        """
        gaussians, parameters = self.model.context_gaussians, self.parameters.contexts
        if gaussians is None:
            return first_pass
        statistics = sufficient_statistics(
            torch.tensor(frames[:, : gaussians.of_classes.columns]), self.model.front_end
        )
        emissions, hmm = gaussians.rescore(scores, statistics, first_pass, parameters)
        if not self.model.is_wide:
            edges = median_edges(first_pass, self.model.states_per_unit)
            starts, stops = np.rint(rules.outer_edges(edges)).astype(np.int64).T
            hmm = hmm.held_near(FrameSpans(starts, stops), scores.clock.frames_in(parameters.slack_seconds))
        probabilities = forward_backward(emissions, hmm)
        return first_pass if probabilities is None else replace(first_pass, probabilities=probabilities)

    def refine(
        self, timing: Timing, clock: UtteranceClock, corrected: FrameSpans, spectrum: FineSpectrum | None
    ) -> list[Floats]:
        """The final edges before each word's units and after its last, in seconds from the audio's start."""
        times = [clock.seconds_in(word.edges) for word in timing.words]
        shortest_pause = self.parameters.edges.shortest_pause_seconds
        is_held = np.array([word.is_corrected for word in timing.words])
        has_corrected_pause = is_held[1:] & is_held[:-1] & (corrected.starts[1:] > corrected.stops[:-1])
        shortest_pauses = np.where(has_corrected_pause, timing.clock.frame_seconds, shortest_pause)
        rules.close_gaps(times, shortest_pauses)

        if spectrum:
            times = landmarks.snap(times, spectrum, clock.seconds, ~is_held, self.parameters.landmarks)
            rules.close_gaps(times, shortest_pauses)
        if spectrum and self.model.adaptation:
            spellings = [word.spelling for word in timing.words]
            adapted = self.model.adaptation.placed(times, spellings, spectrum, clock.seconds)
            times = rules.with_outer_edges(times, adapted)
            rules.close_gaps(times, shortest_pauses)
        if isinstance(corrected, CorrectedSpans):
            fixed = corrected.seconds.clip(0, clock.seconds)
            times = rules.with_outer_edges(times, rules.around_fixed(fixed, rules.outer_edges(times), shortest_pause))
        return times

    def _time_long_recording(self, frames: Frames, text: Text) -> Timing:
        """Places the words roughly, cuts the recording between them, and times each chunk."""
        model, parameters = self.model, self.parameters
        placed, is_untranscribed = place_words(model, frames, text, parameters.placement)
        untranscribed = is_untranscribed.astype(np.float32)
        timed: dict[int, TimedWord] = {}

        def add(chunk: Chunk, timing: Timing) -> None:
            untranscribed[chunk.frames] = timing.untranscribed
            timing.words[0].starts_chunk = True
            for number, word in enumerate(timing.words, chunk.words.start):
                word.edges += chunk.frames.start
                timed[number] = word

        is_noise = chunks.loud_steady_noise(model.front_end.energy(frames), model.clock)
        for chunk in chunks.cut_into_chunks(placed, text, len(frames), model.clock, parameters.chunks):
            chunk = chunk.without_noise(placed, text.corrected, is_noise)
            if timing := self._time_chunk(frames, text, chunk):
                add(chunk, timing)

        # The words that are left get the room between their neighbours, and so move none of them.
        for words in chunks.runs_of(np.array([number not in timed for number in range(len(text.words))])):
            start = int(np.ceil(timed[words.start - 1].end)) if words.start else 0
            stop = int(timed[words.stop].start) if words.stop in timed else len(frames)
            chunk = Chunk(slice(start, max(start, stop)), words)
            timing = self._time_chunk(frames, text, chunk)
            if timing is None:
                seconds = parameters.chunks.unplaced_unit_seconds * unit_counts(text.words[words]).sum()
                chunk = chunk.beside_neighbour(model.clock.frames_in(seconds))
                timing = self._spread_evenly(text.words[words], len(frames[chunk.frames]))
            for word in timing.words:
                word.is_placed = False
            add(chunk, timing)
        in_order = [timed[number] for number in range(len(text.words))]
        return Timing(in_order, untranscribed, model.clock, model.typical_llr)

    def _time_chunk(self, recording: Frames, text: Text, chunk: Chunk) -> Timing | None:
        """None if the chunk is too short for its words, or too long for one utterance."""
        frames = recording[chunk.frames]
        words = text.words[chunk.words]
        most_frames = self.model.clock.frames_in(limits.UTTERANCE_SECONDS)
        if not self.model.topology.frames_required(words) <= len(frames) <= most_frames:
            return None
        corrected = text.corrected[chunk.words].within(chunk.frames)
        return self.time_utterance(self.model.front_end.renormalised(frames), words, corrected)

    def _spread_evenly(self, words: Sequence[Word], frame_count: int) -> Timing:
        unit_count = unit_counts(words).sum()
        timed_words = []
        first_unit = 0
        for spelling, *_ in words:
            edges = np.arange(first_unit, first_unit + len(spelling) + 1) * frame_count / unit_count
            timed_words.append(TimedWord(spelling, edges, is_estimated=not any(spelling)))
            first_unit += len(spelling)
        return Timing(timed_words, np.zeros(frame_count, np.float32), self.model.clock, self.model.typical_llr)
