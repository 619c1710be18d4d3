"""From a dataset to an aligner's training.

Utterances need only the main phase. Long recordings must be cut into pieces first, and that takes a model. So up to
three phases come before it: first pieces from the bootstrap, a first model, and that model's pieces.
With a large alphabet, a phase before each training ties the states.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from segtrain.aligner import bootstrap, hmm, placement
from segtrain.aligner.flat_start import FlatStartResult, Gaussians
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.objective import AlignerObjective
from segtrain.aligner.parameters import Bootstrap, FirstModel, HeadStart, Hybrid, Pieces, Topology, Tying
from segtrain.aligner.pieces import Piece, cut_into_pieces
from segtrain.aligner.text import Text
from segtrain.aligner.tying import StateTying
from segtrain.audio import vad
from segtrain.base import limits
from segtrain.base.arrays import Frames
from segtrain.base.errors import UnusableDataError
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.text.alphabet import UNKNOWN, Alphabet, is_phone
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.examples import Example, Examples
from segtrain.training.job import Job
from segtrain.training.task import Phase, Preparation, Training

_MARK_UTTERANCES = (
    "check that each transcript belongs to its audio; if so, mark the utterances of a few minutes "
    "in a TextGrid or ELAN file and train on those, "
    "then train on everything with --init (see Long recordings in docs/corpora.md)"
)


class _TrainingPiece(NamedTuple):
    """A preparation stores these as lists, in this order."""

    recording: int
    start_frame: int
    stop_frame: int
    text: str
    first_word: int | None = None
    """Among the recording's. Format version 1 has none."""


def _frames_in(pieces: Sequence[_TrainingPiece]) -> int:
    return sum(piece.stop_frame - piece.start_frame for piece in pieces)


class AlignerPhases:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._data = job.data
        self._pronouncer = Pronouncer.of(job.settings, job.data.lexicon())
        self._corrected_count = job.data.count_corrected()
        self._unit_counts: Counter[str] = Counter()
        for utterance in job.data.utterances():
            for word in hmm.training_words_of(self._pronouncer, utterance.tokens):
                self._unit_counts.update(unit for spelling in word for unit in spelling)
        self._alphabet = job.alphabet(self._unit_counts, share_rare=True)
        self._initial = job.initial if isinstance(job.initial, AlignerModel) else None
        self._short: list[int] = np.flatnonzero(~job.is_long).tolist()
        self._long: list[int] = np.flatnonzero(job.is_long).tolist()
        self._long_corrections = {number: job.data.corrections(job.data.utterance(number)) for number in self._long}

    def __iter__(self) -> Iterator[Phase]:
        pieces = []
        if self._long:
            if self._initial:
                cutting_model = self._initial
            else:
                cutting_model = yield from self._first_model_phases()
            cutting = Preparation("pieces", lambda: self._cut_long_recordings(cutting_model))
            yield cutting
            pieces = [_TrainingPiece(*row) for row in cutting.result]
        objective = yield from self._objective(pieces, self._job.group, "ties")
        self._complete_main_objective(objective)
        yield Training(objective)

    def _first_model_phases(self) -> Generator[Phase, None, AlignerModel]:
        """Every rank trains the same first model by itself."""
        job = self._job
        pieces: list[_TrainingPiece] = []
        if self._data.frame_counts[self._short].sum() < job.clock.frames_in(FirstModel.ENOUGH_SECONDS):
            bootstrapping = Preparation("first-pieces", self._first_pieces)
            yield bootstrapping
            pieces = [_TrainingPiece(*row) for row in bootstrapping.result]
        if not pieces and not self._short:
            raise self._too_few_placed()

        objective = yield from self._objective(pieces, ProcessGroup(), "first-ties")
        objective.limit_epochs(FirstModel.EPOCHS)
        yield Training(objective, "first-model", "Training a first model")
        return objective.model

    def _first_pieces(self) -> list[_TrainingPiece]:
        """From all over the first recordings, as many as a first model needs."""
        job = self._job
        alphabet = self._commonest_units()
        job.progress.start("Finding first pieces", len(self._long))
        pieces: list[_TrainingPiece] = []
        for number in self._long:
            if _frames_in(pieces) < job.clock.frames_in(Bootstrap.SECONDS):
                pieces += self._pieces_of(number, functools.partial(bootstrap.place_words, job.front_end, alphabet))
            job.progress.advance()
        share = min(1, job.clock.frames_in(FirstModel.PIECES_SECONDS) / max(1, _frames_in(pieces)))
        chosen = np.linspace(0, len(pieces) - 1, math.ceil(share * len(pieces))).astype(int)
        return job.group.broadcast([pieces[index] for index in chosen])

    def _commonest_units(self) -> Alphabet:
        """The bootstrap ties no states, so the rest of a large alphabet accepts any speech there."""
        by_count = sorted(self._alphabet.units, key=self._unit_counts.__getitem__, reverse=True)
        commonest = set(by_count[: Tying.MOST_UNTIED_UNITS])
        return Alphabet([unit for unit in self._alphabet.units if unit in commonest])

    def _cut_long_recordings(self, model: AlignerModel) -> list[_TrainingPiece]:
        job = self._job
        job.progress.start("Cutting long recordings", len(self._long))
        model.network.to(job.device)
        own_pieces = []
        for number in job.group.own_share(self._long):
            own_pieces += self._pieces_of(number, functools.partial(placement.place_words, model))
            job.progress.advance(job.group.world_size)

        pieces = [piece for of_rank in job.group.all_gather(own_pieces) for piece in of_rank]
        pieces.sort(key=lambda piece: piece.recording)
        word_count = sum(len(self._spoken_tokens(number)) for number in self._long)
        placed_count = sum(len(piece.text.split()) for piece in pieces)
        if placed_count < Pieces.LEAST_PLACED_SHARE * word_count:
            if not self._short:
                raise self._too_few_placed()
            job.progress.warn(f"few words of the long recordings could be placed; {_MARK_UTTERANCES}")
        return pieces

    def _spoken_tokens(self, number: int) -> list[str]:
        return list(filter(self._pronouncer.is_word, self._data.utterance(number).tokens))

    def _pieces_of(self, number: int, place: Callable[[Frames, Text], placement.Placement]) -> list[_TrainingPiece]:
        clock = self._job.clock
        frames = self._data.frames(number)
        text = Text.of(self._pronouncer, self._data.utterance(number).all_lines, clock, self._long_corrections[number])
        tokens = self._spoken_tokens(number)
        return [
            _TrainingPiece(
                number, piece.frames.start, piece.frames.stop, " ".join(tokens[piece.words]), piece.words.start
            )
            for piece in cut_into_pieces(place(frames, text).spans, text, len(frames), clock)
            if 0 < len(frames[piece.frames]) <= clock.frames_in(limits.UTTERANCE_SECONDS)
        ]

    def _too_few_placed(self) -> UnusableDataError:
        return self._job.unusable(f"too few words of its long recordings could be placed; {_MARK_UTTERANCES}")

    def _complete_main_objective(self, objective: AlignerObjective) -> None:
        self._job.warn_if_little_speech(objective.examples, Hybrid.ENOUGH_MINUTES)
        objective.is_final = True
        if self._initial:
            objective.needs_flat_start = not self._knows_most_units(self._initial)
        if self._pronouncer.lexicon:
            objective.facts["lexicon_coverage"] = self._lexicon_coverage()
        if self._corrected_count:
            objective.facts["corrected_utterances"] = self._corrected_count

    def _objective(
        self, pieces: Sequence[_TrainingPiece], group: ProcessGroup, tying_phase: str
    ) -> Generator[Phase, None, AlignerObjective]:
        job = self._job
        examples = self._examples(pieces)
        states_per_unit, skip_weight = hmm.topology_for_rate(self._unit_seconds(examples))
        if self._initial:
            states_per_unit = self._initial.states_per_unit
        elif job.settings.aligner.states:
            states_per_unit = job.settings.aligner.states

        def has_room(example: Example) -> bool:
            words = hmm.training_words_of(self._pronouncer, example.tokens)
            return hmm.frames_required(words, states_per_unit) <= len(example.frames)

        problem = "utterances have more letters than fit into their audio"
        examples = job.keep_usable(examples, list(map(has_room, examples)), problem)
        topology = {"states_per_unit": states_per_unit, "skip_weight": skip_weight}
        # A checkpoint of format version 1 has a class for every state, however large its alphabet.
        began_untied = job.phases_behind_checkpoint is not None and "ties" not in job.phases_behind_checkpoint
        if len(self._alphabet) <= Tying.MOST_UNTIED_UNITS or began_untied:
            model = job.new_model(AlignerModel, self._pronouncer, self._alphabet, **topology)
            objective = AlignerObjective(model, examples, group, job.progress)
            is_small = examples.frame_counts.sum() < job.clock.frames_in(HeadStart.BELOW_SECONDS)
            objective.has_head_start = is_small and not self._initial
            return objective

        untied = AlignerModel(job.settings, self._pronouncer, self._alphabet, states_per_unit, skip_weight)
        tying = Preparation(tying_phase, lambda: self._tie_states(untied, examples))
        yield tying
        return self._tied_objective(untied, tying.result, examples, group)

    def _tie_states(self, untied: AlignerModel, examples: Examples) -> dict[str, Any]:
        job = self._job
        tying = StateTying(untied, examples, job.group, job.progress)
        result: dict[str, Any] = {}
        if self._initial and self._knows_most_units(self._initial):
            self._initial.network.to(job.device)
            result["ties"] = tying.from_model(self._initial).tolist()
        else:
            ties, (gaussians, prior) = tying.from_flat_start()
            result |= {"ties": ties.tolist(), "gaussians": gaussians.weights.tolist(), "prior": prior.tolist()}
        return job.group.broadcast(result)

    def _tied_objective(
        self, untied: AlignerModel, tying: dict[str, Any], examples: Examples, group: ProcessGroup
    ) -> AlignerObjective:
        """`tying` is what `_tie_states` returned, perhaps before the run was interrupted."""
        model = replace(untied, ties=np.array(tying["ties"], np.int64))
        objective = AlignerObjective(model, examples, group, self._job.progress)
        if "gaussians" in tying:
            gaussians = Gaussians(torch.tensor(tying["gaussians"]))
            objective.flat_start_result = FlatStartResult(gaussians, torch.tensor(tying["prior"]))
        if self._initial and objective.flat_start_result:  # The classes are new, so the output layer has to be.
            model.network.convolutions.load_state_dict(self._initial.network.convolutions.state_dict())
        elif self._initial:
            model.inherit(self._initial)
        return objective

    def _examples(self, pieces: Sequence[_TrainingPiece]) -> Examples:
        """The short utterances, and then the pieces."""

        def read(number: int) -> Example:
            if number < len(self._short):
                return self._utterance_example(self._short[number])
            return self._piece_example(pieces[number - len(self._short)])

        piece_frame_counts = [piece.stop_frame - piece.start_frame for piece in pieces]
        return Examples.of(read, np.r_[self._data.frame_counts[self._short], piece_frame_counts])

    def _utterance_example(self, number: int) -> Example:
        utterance = self._data.utterance(number)
        frames = self._data.frames(number)
        return Example(frames, utterance.tokens, utterance.speaker, self._data.corrections(utterance))

    def _piece_example(self, piece: _TrainingPiece) -> Example:
        frames = slice(piece.start_frame, piece.stop_frame)
        tokens = piece.text.split()
        corrected = self._long_corrections[piece.recording]
        if corrected and piece.first_word is not None:
            words = slice(piece.first_word, piece.first_word + len(tokens))
            corrected = Piece(frames, words).own_corrections(corrected)
        else:
            corrected = None
        normalised = self._job.front_end.renormalised(self._data.frames(piece.recording)[frames])
        return Example(normalised, tokens, corrected=corrected)

    def _unit_seconds(self, examples: Examples) -> float:
        """The speaking rate, as the median over a sample of the utterances."""
        sample_size = min(len(examples), Topology.RATE_SAMPLE_UTTERANCES)
        sample = examples.subset(np.linspace(0, len(examples) - 1, sample_size).astype(int))
        frames_per_unit = []
        for example in sample:
            spoken_frames = example.frames[vad.spoken_span(self._job.front_end.energy(example.frames))]
            unit_count = hmm.unit_counts(hmm.words_of(self._pronouncer, example.tokens)).sum()
            frames_per_unit.append(len(spoken_frames) / max(1, unit_count))
        return float(np.median(frames_per_unit)) * self._job.clock.frame_seconds

    def _knows_most_units(self, model: AlignerModel) -> bool:
        counts = self._unit_counts
        known_count = sum(count for unit, count in counts.items() if model.alphabet.number(unit) is not None)
        spelt_count = counts.total() - counts[UNKNOWN]
        return known_count >= Hybrid.KNOWN_UNITS_SHARE * spelt_count

    def _lexicon_coverage(self) -> float:
        """The percentage of the corpus's words that the lexicon has."""
        word_count = 0
        listed_count = 0
        for utterance in self._data.utterances():
            for usual_spelling, *_ in hmm.words_of(self._pronouncer, utterance.tokens):
                word_count += 1
                if is_phone(usual_spelling[0]):
                    listed_count += 1
        coverage = round(100 * listed_count / word_count, 1)
        if coverage < Hybrid.ENOUGH_LEXICON_PERCENT:
            self._job.progress.warn(
                f"the lexicon has only {coverage}% of the words; the rest are aligned by their letters"
            )
        return coverage
