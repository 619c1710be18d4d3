"""The judge: it finds the best path through a transcript that need not be verbatim, on unscaled scores."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.graph import PAUSE, HmmBuilder
from segtrain.aligner.long_recordings.chunks import runs_of
from segtrain.aligner.mismatches.evidence import EVIDENCE, word_evidence
from segtrain.aligner.mismatches.faintness import FAINT, Faintness
from segtrain.aligner.mismatches.findings import Findings
from segtrain.aligner.mismatches.graph import LooseHmm, Role, loose_hmm
from segtrain.aligner.mismatches.hearing import Hearing
from segtrain.aligner.mismatches.viterbi import Overstay, best_path
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import MismatchCosts, Parameters
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.text import Text
from segtrain.audio import vad
from segtrain.base.arrays import Energy, Frames, Integers, Mask, Scores, percentiles


class Heard(NamedTuple):
    """Some frames, with what the judge's `hearing` has made of them."""

    frames: Frames
    scores: AcousticScores
    faintness: Faintness


class Judge:
    """Finds mismatches on behalf of a model."""

    def __init__(self, model: AlignerModel, parameters: Parameters) -> None:
        self.hearing = Hearing(model, parameters)
        self._model = model
        self._parameters = parameters.judge
        self._hmms = HmmBuilder(self.hearing.scorer.units, self.hearing.scorer.topology, parameters.graph)

    def findings(self, heard: Heard, text: Text, slack: Integers | None = None, weighs: bool = True) -> Findings:
        """Decodes the text. With a `slack` for each word, it stays within so many frames of its window if it can.

        Unless it `weighs` the evidence, which only a confidence needs, that is left at zero.
        """
        parameters = self._parameters
        caution = self.caution(heard)
        costs = self._costs(caution)
        emissions = _emissions(heard, costs)
        decoded = self._first_with_path(emissions, self._candidate_hmms(text, slack, costs))
        if decoded is None:
            return Findings.nothing_said(len(text.words), len(emissions))
        hmm, path = decoded
        is_faint = heard.faintness > FAINT

        # The words that seem unsaid may be those of a faint speaker.
        spans = hmm.word_spans(path)
        if stretches := self._faint_talk(heard, spans.gaps_of_missing(len(path))):
            heard = self._heard_closely(heard, stretches)
            emissions = _emissions(heard, costs)
            settled = hmm.held_near(spans, self._model.clock.frames_in(parameters.settled_seconds))
            _, path = self._first_with_path(emissions, [settled]) or decoded

        is_unwritten = self._unwritten(hmm.roles[path], heard.scores.is_speech, is_faint)
        is_binding = is_unwritten & (is_faint | (caution <= parameters.binding_caution))
        evidence = np.zeros((len(text.words), len(EVIDENCE)))
        if weighs:
            evidence = word_evidence(hmm, path, emissions, heard.scores, parameters.evidence)
        return Findings(hmm.word_spans(path), evidence, is_unwritten, is_binding)

    def caution(self, heard: Heard) -> float:
        """The factor for a mismatch's cost. Where the sounds are unclear, a right text often fits poorly."""
        parameters = self._parameters
        is_clear_speech = heard.scores.is_speech & (heard.faintness <= FAINT)
        if not is_clear_speech.any():
            return 1.0
        clarity = float(heard.scores.expected_llrs[is_clear_speech].mean())
        return float(np.interp(clarity, parameters.clarities, parameters.cautions))

    def _costs(self, caution: float) -> MismatchCosts:
        """A weak model's scores are flat, so what each frame gains or pays shrinks with them."""
        parameters = self._parameters
        costs = parameters.adapted_costs if self.hearing.is_adapted else parameters.costs
        sharpness = min(1, self.hearing.scorer.typical_llr / parameters.sharp_llr)
        return replace(
            costs,
            unsaid=caution * costs.unsaid,
            unwritten=caution * costs.unwritten,
            garbage_bonus=sharpness * costs.garbage_bonus,
            pause_bonus=sharpness * costs.pause_bonus,
            faint_word=sharpness * costs.faint_word,
        )

    def _candidate_hmms(self, text: Text, slack: Integers | None, costs: MismatchCosts) -> list[LooseHmm]:
        """The HMM that meets all that is known of the words' times, and then those for when it has no path."""
        is_corrected = (text.corrected.starts >= 0) | (text.corrected.stops >= 0)
        free = loose_hmm(self._hmms.units, text, ~is_corrected & self._model.settings.aligner.mismatches, costs)
        held = self._hmms.held(free, text.words, text.corrected)
        return [held, free] if slack is None else [held.held_near(text.windows, slack), held, free]

    def _first_with_path(self, emissions: Scores, hmms: list[LooseHmm]) -> tuple[LooseHmm, Integers] | None:
        free_frames = self._model.clock.frames_in(self._parameters.longest_state_seconds)
        for hmm in hmms:
            is_limited = (hmm.roles == Role.SAID) & (hmm.graph.classes != self._hmms.units.unknown_class)
            overstay = Overstay(free_frames, np.float32(self._parameters.overstay) * is_limited)
            if (path := best_path(emissions, hmm.graph, overstay)) is not None:
                return hmm, path
        return None

    def with_faint_speaker(self, heard: Heard) -> Heard:
        """For audio whose faint talk is in the transcript."""
        closely = self._heard_closely(heard, self._faint_talk(heard, [slice(0, len(heard.frames))]))
        return closely._replace(faintness=np.zeros_like(heard.faintness))

    def _faint_talk(self, heard: Heard, among: Iterable[slice]) -> list[slice]:
        """The faint stretches of those frames that have syllables. Room tone that is heard closely fits any word."""
        clock, energy = self._model.clock, self._model.front_end.energy(heard.frames)
        if not len(energy):
            return []
        shortest = clock.frames_in(self._parameters.shortest_faint_seconds)
        stretches = [
            slice(frames.start + run.start, frames.start + run.stop)
            for frames in among
            for run in runs_of(heard.faintness[frames] > 0)
            if run.stop - run.start >= shortest
        ]
        least_range = self._parameters.least_faint_range * _range_of(energy)
        return [
            stretch
            for stretch in stretches
            if _range_of(energy[stretch]) > least_range and vad.has_syllables(energy[stretch], clock).any()
        ]

    def _heard_closely(self, heard: Heard, stretches: list[slice]) -> Heard:
        """Normalises each stretch by itself, so that it is no longer faint."""
        llrs, faintness = heard.scores.llrs.copy(), heard.faintness.copy()
        for stretch in stretches:
            llrs[stretch] = self.hearing.scores(self._model.front_end.renormalised(heard.frames[stretch])).llrs
            faintness[stretch] = 0
        return Heard(heard.frames, replace(heard.scores, llrs=llrs), faintness)

    def _unwritten(self, roles: NDArray[np.int8], is_speech: Mask, is_faint: Mask) -> Mask:
        """The speech that a garbage state holds or that is faint in a pause, with the short silences inside it."""
        is_unwritten = is_speech & ((roles == Role.GARBAGE) | ((roles == Role.PAUSE) & is_faint))
        frames_in = self._model.clock.frames_in
        for run in runs_of(roles == Role.GARBAGE):
            is_parted = (roles[max(0, run.start - 1) : run.stop + 1] < Role.SAID).all()
            if is_parted and is_unwritten[run].sum() < frames_in(self._parameters.click_seconds):
                is_unwritten[run] = False
        longest = frames_in(self._parameters.bridged_seconds)
        for between in runs_of(~is_unwritten):
            is_inside = between.start > 0 and between.stop < len(roles)
            if is_inside and len(roles[between]) <= longest and (roles[between] < Role.SAID).all():
                is_unwritten[between] = True
        return is_unwritten


def _emissions(heard: Heard, costs: MismatchCosts) -> Scores:
    """[time, classes + 3]. Garbage scores below what the network expects of a right transcript.

    Cross-talk and breaths would attract words. So words pay for faint frames, and a pause takes faint speech as it is.
    """
    llrs, faintness = heard.scores.llrs, heard.faintness
    expected = heard.scores.expected_llrs
    any_speech = costs.garbage_share * expected + costs.garbage_bonus
    pause = np.maximum(llrs[:, PAUSE] + costs.pause_bonus, any_speech - costs.most_deficit * (1 - faintness))
    garbage = np.maximum(any_speech, pause - costs.silent_garbage_margin)

    units = heard.scores.units
    emissions = np.empty((len(llrs), units.unsaid_class + 1), np.float32)
    np.maximum(llrs, expected[:, None] - costs.most_deficit, out=emissions[:, : units.class_count])
    emissions[:, units.unknown_class] = any_speech - costs.unknown_margin
    if faintness.any():
        emissions[:, : units.garbage_class] -= costs.faint_word * faintness[:, None]
    emissions[:, PAUSE] = pause
    emissions[:, units.garbage_class] = garbage
    emissions[:, units.unsaid_class] = garbage - costs.unsaid
    return emissions


def _range_of(energy: Energy) -> float:
    quiet, loud = percentiles(energy, 10, 90)
    return loud - quiet
