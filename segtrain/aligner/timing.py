"""Word timing: from frames and a transcript to an alignment. `Aligner.align` is the entry point.

The steps stand here in the method's order, and each calls the module that has its details:

1. The acoustic model scores every frame (scoring/).
2. A judge finds the words that are not said, and the speech that is not written (mismatches/).
3. The words that are said become an HMM (graph.py).
4. Forward-backward gives its states' posteriors, and their medians are the edges (decoding.py).
5. A second pass, with units in context, moves the edges a little (scoring/contexts.py).
6. Rules, acoustic landmarks and the user's corrections refine them (refinement/).
7. Each word gets a confidence (confidence.py), each token a span (result.py), and each line a status (doubts.py).

A long recording is first cut into chunks (long_recordings/), each of which is then decoded like an utterance.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segtrain.aligner import confidence
from segtrain.aligner.clock import UtteranceClock
from segtrain.aligner.decoding import Posteriors, TimedWord, decode, median_edges
from segtrain.aligner.doubts import SaidWord
from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.graph import HmmBuilder
from segtrain.aligner.long_recordings import chunks
from segtrain.aligner.long_recordings.chunks import Chunk
from segtrain.aligner.long_recordings.placement import place_words
from segtrain.aligner.long_recordings.sections import Sections
from segtrain.aligner.mismatches.faintness import Faintness, faintness_of
from segtrain.aligner.mismatches.findings import Findings
from segtrain.aligner.mismatches.judge import Heard, Judge
from segtrain.aligner.mismatches.unwritten import UnwrittenSpeech
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.refinement import edges as rules
from segtrain.aligner.refinement import landmarks
from segtrain.aligner.result import AlignmentBuilder
from segtrain.aligner.scoring.gaussians import sufficient_statistics
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.text import Text, Word, unit_counts
from segtrain.audio.fine_spectrum import FineSpectrum
from segtrain.base import limits
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Floats, Frames, Mask
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Line, is_aligned_by_line
from segtrain.corpus.frame_spans import CorrectedSpans, FrameSpans


class Aligner:
    """Times words with an acoustic model and the method's parameters."""

    def __init__(self, model: AlignerModel, parameters: Parameters) -> None:
        self.model = model
        self.parameters = parameters
        self._hmms = HmmBuilder(model.units, model.topology, parameters.graph)
        self._judge = Judge(model, parameters)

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
        model, parameters = self.model, self.parameters
        tokens = [token for line in lines for token in line.tokens]
        pronouncer = model.pronouncer.for_text(tokens)
        text = Text.of(pronouncer, lines, model.clock, parameters.placement.hint_slack_seconds, corrected)
        clock = UtteranceClock(model.clock, len(frames), start, seconds)

        faintness = faintness_of(model.front_end.energy(frames), spectrum, model.clock, parameters.faintness)

        findings, words = self.time_text(frames, faintness, text, lines, seconds)
        times = self.refine(words, clock, text.corrected[findings.said], spectrum)
        features = confidence.features_of(findings, words, times, clock)
        confidences = confidence.word_confidences(features, words, parameters.confidence)

        said_tokens = np.flatnonzero(list(map(pronouncer.is_word, tokens)))[findings.said].tolist()
        said = list(map(SaidWord, said_tokens, words, map(clock.milliseconds, times), confidences, findings.deficits))
        unwritten = UnwrittenSpeech(findings.is_unwritten, faintness, clock, parameters.lines)
        builder = AlignmentBuilder(pronouncer, lines, said, unwritten, clock, parameters)
        return builder.build(is_aligned_by_line(lines, seconds))

    def time_text(
        self, frames: Frames, faintness: Faintness, text: Text, lines: Sequence[Line], seconds: float
    ) -> tuple[Findings, list[TimedWord]]:
        """Finds the mismatches, and times the words that are said: as one utterance, or chunk by chunk."""
        model, parameters, hearing = self.model, self.parameters, self._judge.hearing
        if not text.words:
            raise SegtrainError("its transcript has no words; write down what is said")
        if model.topology.frames_required(text.words) > len(frames):
            units = "phones" if model.settings.aligner.phones else "letters"
            cause = f"{unit_counts(text.words).sum()} {units} cannot fit into {seconds:.2f} s"
            raise SegtrainError(f"{cause}; check that the transcript belongs to this audio")
        judged = hearing.reading(text, [token for line in lines for token in line.tokens])
        energy = model.front_end.energy(frames)
        if is_aligned_by_line(lines, seconds) or chunks.needs_chunks(energy, faintness, model.clock, parameters.chunks):
            return self._time_long_recording(frames, faintness, text, judged)

        scores = model.scores(frames, parameters.scores)
        findings = self._judge.findings(Heard(frames, hearing.scores(frames, scores), faintness), judged)
        said = text.subset(findings.said)
        scores = replace(scores, is_unwritten=findings.is_binding)
        return findings, self.time_utterance(frames, scores, said.words, said.corrected) if said.words else []

    def time_utterance(
        self, frames: Frames, scores: AcousticScores, words: Sequence[Word], corrected: FrameSpans | None
    ) -> list[TimedWord]:
        """Decodes an utterance or a chunk, whose words are all said."""
        posteriors = self.both_passes(frames, scores, words, corrected)
        if posteriors is None:
            return _spread_evenly(words, len(frames))
        edges = median_edges(posteriors, self.model.states_per_unit)

        parameters = self.parameters.edges
        lag = parameters.wide_lag_seconds if self.model.is_wide else parameters.lag_seconds
        rules.subtract_lag(edges, len(frames), scores.clock, lag)
        if not posteriors.is_corrected:
            rules.follow_fade(edges, self.model.front_end.energy(frames), scores.clock, parameters, scores.is_unwritten)
        return [
            TimedWord(spelling, word_edges, not scores.units.knows_any(spelling), posteriors.is_corrected)
            for spelling, word_edges in zip(posteriors.spellings, edges)
        ]

    def first_pass(
        self, scores: AcousticScores, words: Sequence[Word], corrected: FrameSpans | None
    ) -> Posteriors | None:
        """Finds the words and the pauses by the network's scores."""
        return decode(scores, self._hmms, words, corrected)

    def both_passes(
        self, frames: Frames, scores: AcousticScores, words: Sequence[Word], corrected: FrameSpans | None
    ) -> Posteriors | None:
        """The second pass mixes in the Gaussians of units in context.

        After a wide network, it needs only the first one's choice of variants. A narrow network has learnt the corpus
        as well as the Gaussians have, so each word stays near its first edges.
        """
        gaussians, parameters = self.model.context_gaussians, self.parameters.contexts
        if gaussians is None:
            return self.first_pass(scores, words, corrected)
        statistics = sufficient_statistics(frames[:, : gaussians.of_classes.columns], self.model.front_end)
        rescore = functools.partial(gaussians.rescore, scores, statistics, parameters=parameters)
        if self.model.is_wide:
            return decode(scores, self._hmms, words, corrected, rescore)

        first_pass = self.first_pass(scores, words, corrected)
        if first_pass is None:
            return None
        emissions, hmm = rescore(first_pass.hmm, first_pass.spellings)
        edges = median_edges(first_pass, self.model.states_per_unit)
        starts, stops = np.rint(rules.outer_edges(edges)).astype(np.int64).T
        hmm = hmm.held_near(FrameSpans(starts, stops), scores.clock.frames_in(parameters.slack_seconds))
        probabilities = forward_backward(emissions, hmm.graph)
        return first_pass if probabilities is None else replace(first_pass, probabilities=probabilities)

    def refine(
        self, words: Sequence[TimedWord], clock: UtteranceClock, corrected: FrameSpans, spectrum: FineSpectrum | None
    ) -> list[Floats]:
        """The final edges before each word's units and after its last, in seconds from the audio's start."""
        if not words:
            return []
        times = [clock.seconds_in(word.edges) for word in words]
        shortest_pause = self.parameters.edges.shortest_pause_seconds
        is_held = np.array([word.is_corrected for word in words])
        has_corrected_pause = is_held[1:] & is_held[:-1] & (corrected.starts[1:] > corrected.stops[:-1])
        shortest_pauses = np.where(has_corrected_pause, self.model.clock.frame_seconds, shortest_pause)
        rules.close_gaps(times, shortest_pauses)

        if spectrum:
            times = landmarks.snap(times, spectrum, clock.seconds, ~is_held, self.parameters.landmarks)
            rules.close_gaps(times, shortest_pauses)
        if spectrum and self.model.adaptation:
            spellings = [word.spelling for word in words]
            adapted = self.model.adaptation.placed(times, spellings, spectrum, clock.seconds)
            times = rules.with_outer_edges(times, adapted)
            rules.close_gaps(times, shortest_pauses)
        if isinstance(corrected, CorrectedSpans):
            fixed = corrected.seconds.clip(0, clock.seconds)
            times = rules.with_outer_edges(times, rules.around_fixed(fixed, rules.outer_edges(times), shortest_pause))
        return times

    def _time_long_recording(
        self, frames: Frames, faintness: Faintness, text: Text, judged: Text
    ) -> tuple[Findings, list[TimedWord]]:
        """Places the words roughly, lets the judge place them better, cuts between them, and times each chunk."""
        model, parameters = self.model, self.parameters
        is_noise = chunks.loud_steady_noise(model.front_end.energy(frames), model.clock)

        def cut(spans: FrameSpans, own: Text) -> list[Chunk]:
            found = chunks.cut_into_chunks(spans, own, len(frames), model.clock, parameters.chunks)
            return [chunk.without_noise(spans, own.corrected, is_noise) for chunk in found]

        placement = place_words(model, frames, faintness, text, parameters.placement)
        opening = Chunk(slice(0, len(frames[: self._most_frames])), slice(0, len(text.words)))
        rough_chunks = [chunk for chunk in cut(placement.spans, text) if len(frames[chunk.frames])] or [opening]
        sections = Sections(
            self._judge,
            model.front_end,
            frames,
            faintness,
            is_noise,
            rough_chunks,
            len(text.words),
            parameters.sections,
        )
        findings = sections.judge(judged, placement)
        findings.spans = chunks.with_corrections(findings.spans, text.corrected)

        said = text.subset(findings.said)
        words: list[TimedWord] = []
        for chunk in cut(findings.spans[findings.said], said):
            timed = self._time_chunk(frames, findings.is_binding, said, chunk)
            timed[0].starts_chunk = True
            for word in timed:
                word.edges += chunk.frames.start
            words += timed
        return findings, words

    @property
    def _most_frames(self) -> int:
        return self.model.clock.frames_in(limits.UTTERANCE_SECONDS)

    def _time_chunk(self, recording: Frames, is_unwritten: Mask, text: Text, chunk: Chunk) -> list[TimedWord]:
        model, words = self.model, text.words[chunk.words]
        frame_count = len(recording[chunk.frames])
        if not model.topology.frames_required(words) <= frame_count <= self._most_frames:
            return _spread_evenly(words, frame_count)
        frames = model.front_end.renormalised(recording[chunk.frames])
        scores = replace(model.scores(frames, self.parameters.scores), is_unwritten=is_unwritten[chunk.frames])
        return self.time_utterance(frames, scores, words, text.corrected[chunk.words].within(chunk.frames))


def _spread_evenly(words: Sequence[Word], frame_count: int) -> list[TimedWord]:
    """For frames that are too few or too many to decode, as the user's corrections may leave them."""
    unit_count = unit_counts(words).sum()
    timed_words = []
    first_unit = 0
    for spelling, *_ in words:
        edges = np.arange(first_unit, first_unit + len(spelling) + 1) * frame_count / unit_count
        timed_words.append(TimedWord(spelling, edges, is_estimated=not any(spelling), is_spread=True))
        first_unit += len(spelling)
    return timed_words
