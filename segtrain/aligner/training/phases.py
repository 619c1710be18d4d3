"""From a dataset to an aligner's training.

Utterances need only the main phase. Long recordings must be cut into chunks first, and that takes a model. So up to
three phases come before it: first chunks from the bootstrap, a first model, and that model's chunks.
With a large alphabet, a phase before each training ties the states. Runs store the phases' names, in which a chunk
is called a piece.
"""

import math
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from segtrain.aligner.graph import Topology
from segtrain.aligner.long_recordings import bootstrap, placement
from segtrain.aligner.long_recordings.chunks import cut_into_chunks
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.scoring.gaussians import Gaussians
from segtrain.aligner.text import Text, unit_counts, words_of
from segtrain.aligner.training.objective import AlignerObjective
from segtrain.aligner.training.targets import training_words
from segtrain.aligner.training.tying import StateTying
from segtrain.audio import vad
from segtrain.base import limits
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
_TOO_FEW_PLACED = f"too few words of its long recordings could be placed; {_MARK_UTTERANCES}"


class _TrainingChunk(NamedTuple):
    """A chunk to train on. A run stores each as a list, in this order."""

    recording: int
    start_frame: int
    stop_frame: int
    text: str
    first_word: int | None = None
    """Among the recording's. Format version 1 has none."""


class AlignerPhases:
    """Iterating over it gives the phases, each of which must have run before the next is asked for."""

    def __init__(self, job: Job, parameters: Parameters) -> None:
        self._parameters = parameters
        self._job = job
        self._data = job.data
        self._pronouncer = Pronouncer.of(job.settings, job.data.lexicon())
        self._corrected_count = job.data.count_corrected()
        self._unit_counts: Counter[str] = Counter()
        for utterance in job.data.utterances():
            for word in training_words(self._pronouncer, utterance.tokens, parameters):
                self._unit_counts.update(unit for spelling in word for unit in spelling)
        self._alphabet = job.alphabet(self._unit_counts, share_rare=True)
        self._initial = job.initial if isinstance(job.initial, AlignerModel) else None
        self._short: list[int] = np.flatnonzero(~job.is_long).tolist()
        self._long: list[int] = np.flatnonzero(job.is_long).tolist()
        self._long_corrections = {number: job.data.corrections(job.data.utterance(number)) for number in self._long}

    def __iter__(self) -> Iterator[Phase]:
        chunks = []
        if self._long:
            if self._initial:
                cutting_model = self._initial
            else:
                cutting_model = yield from self._first_model_phases()
            cutting = Preparation("pieces", lambda: self._cut_long_recordings(cutting_model))
            yield cutting
            chunks = [_TrainingChunk(*row) for row in cutting.result]
        objective = yield from self._objective(chunks, self._job.group, "ties")
        self._job.warn_if_little_speech(objective.examples, self._parameters.training.enough_minutes)
        objective.is_final = True
        if self._initial:
            objective.needs_flat_start = not self._knows_most_units(self._initial)
        if self._pronouncer.lexicon:
            objective.facts["lexicon_coverage"] = self._lexicon_coverage()
        if self._corrected_count:
            objective.facts["corrected_utterances"] = self._corrected_count
        yield Training(objective)

    def _first_model_phases(self) -> Generator[Phase, None, AlignerModel]:
        """Every rank trains the same first model by itself."""
        job, parameters = self._job, self._parameters.first_model
        chunks: list[_TrainingChunk] = []
        if self._data.frame_counts[self._short].sum() < job.clock.frames_in(parameters.enough_seconds):
            bootstrapping = Preparation("first-pieces", self._first_chunks)
            yield bootstrapping
            chunks = [_TrainingChunk(*row) for row in bootstrapping.result]
        if not chunks and not self._short:
            raise job.unusable(_TOO_FEW_PLACED)

        objective = yield from self._objective(chunks, ProcessGroup(), "first-ties")
        objective.limit_epochs(parameters.epochs)
        yield Training(objective, "first-model", "Training a first model")
        return objective.model

    def _first_chunks(self) -> list[_TrainingChunk]:
        """The bootstrap's chunks from all over the first recordings, as many as a first model needs."""
        job, parameters = self._job, self._parameters.first_model
        job.progress.start("Finding first chunks", len(self._long))
        chunks: list[_TrainingChunk] = []
        frame_count = 0
        for number in self._long:
            if frame_count < job.clock.frames_in(parameters.bootstrap_seconds):
                chunks += self._chunks_of(number, model=None)
                frame_count = sum(chunk.stop_frame - chunk.start_frame for chunk in chunks)
            job.progress.advance()
        share = min(1, job.clock.frames_in(parameters.chunk_seconds) / max(1, frame_count))
        chosen = np.linspace(0, len(chunks) - 1, math.ceil(share * len(chunks))).astype(int)
        return job.group.broadcast([chunks[index] for index in chosen])

    def _commonest_units(self) -> Alphabet:
        """The bootstrap ties no states, so the rest of a large alphabet accepts any speech there."""
        by_count = sorted(self._alphabet.units, key=self._unit_counts.__getitem__, reverse=True)
        commonest = set(by_count[: self._parameters.tying.most_untied_units])
        return Alphabet([unit for unit in self._alphabet.units if unit in commonest])

    def _cut_long_recordings(self, model: AlignerModel) -> list[_TrainingChunk]:
        job = self._job
        job.progress.start("Cutting long recordings", len(self._long))
        model.network.to(job.device)
        own_chunks = []
        for number in job.group.own_share(self._long):
            own_chunks += self._chunks_of(number, model)
            job.progress.advance(job.group.world_size)

        chunks = [chunk for of_rank in job.group.all_gather(own_chunks) for chunk in of_rank]
        chunks.sort(key=lambda chunk: chunk.recording)
        word_count = sum(len(self._spoken_tokens(number)) for number in self._long)
        placed_count = sum(len(chunk.text.split()) for chunk in chunks)
        if placed_count < self._parameters.first_model.least_placed_share * word_count:
            if not self._short:
                raise job.unusable(_TOO_FEW_PLACED)
            job.progress.warn(f"few words of the long recordings could be placed; {_MARK_UTTERANCES}")
        return chunks

    def _spoken_tokens(self, number: int) -> list[str]:
        return list(filter(self._pronouncer.is_word, self._data.utterance(number).tokens))

    def _chunks_of(self, number: int, model: AlignerModel | None) -> list[_TrainingChunk]:
        """Cuts a long recording where the model places its words, or else where the bootstrap does."""
        clock, parameters = self._job.clock, self._parameters
        frames = self._data.frames(number)
        lines, slack = self._data.utterance(number).all_lines, parameters.placement.hint_slack_seconds
        text = Text.of(self._pronouncer, lines, clock, slack, self._long_corrections[number])
        if model:
            placed, _ = placement.place_words(model, frames, text, parameters.placement)
        else:
            placed = bootstrap.place_words(self._job.front_end, self._commonest_units(), frames, text, parameters)
        tokens = self._spoken_tokens(number)
        return [
            _TrainingChunk(number, one.frames.start, one.frames.stop, " ".join(tokens[one.words]), one.words.start)
            for one in cut_into_chunks(placed, text, len(frames), clock, parameters.chunks)
            if 0 < len(frames[one.frames]) <= clock.frames_in(limits.UTTERANCE_SECONDS)
        ]

    def _objective(
        self, chunks: Sequence[_TrainingChunk], group: ProcessGroup, tying_phase: str
    ) -> Generator[Phase, None, AlignerObjective]:
        """Sets up a training on the short utterances and these chunks, after a phase that ties states if need be."""
        job, parameters = self._job, self._parameters
        examples = self._examples(chunks)
        topology = Topology.for_rate(self._unit_seconds(examples), parameters.topology)
        states = self._initial.states_per_unit if self._initial else job.settings.aligner.states
        if states:
            topology = topology._replace(states_per_unit=states)

        def has_room(example: Example) -> bool:
            words = training_words(self._pronouncer, example.tokens, parameters)
            return topology.frames_required(words) <= len(example.frames)

        problem = "utterances have more letters than fit into their audio"
        examples = job.keep_usable(examples, list(map(has_room, examples)), problem)
        # A checkpoint of format version 1 has a class for every state, however large its alphabet.
        began_untied = job.phases_behind_checkpoint is not None and "ties" not in job.phases_behind_checkpoint
        if len(self._alphabet) <= parameters.tying.most_untied_units or began_untied:
            model = job.new_model(AlignerModel, self._pronouncer, self._alphabet, **topology._asdict())
            objective = AlignerObjective(model, examples, group, job.progress, parameters)
            objective.may_start_from_builtin = not self._initial
            return objective

        untied = AlignerModel(job.settings, self._pronouncer, self._alphabet, *topology)
        tying = Preparation(tying_phase, lambda: self._tie_states(untied, examples))
        yield tying
        stored = tying.result
        model = replace(untied, ties=np.array(stored["ties"], np.int64))
        objective = AlignerObjective(model, examples, group, job.progress, parameters)
        if "gaussians" in stored:
            objective.flat_start_result = Gaussians(torch.tensor(stored["gaussians"]), torch.tensor(stored["prior"]))
        if self._initial and objective.flat_start_result:  # The classes are new, so the output layer has to be.
            model.network.convolutions.load_state_dict(self._initial.network.convolutions.state_dict())
        elif self._initial:
            model.inherit(self._initial)
        return objective

    def _tie_states(self, untied: AlignerModel, examples: Examples) -> dict[str, Any]:
        job = self._job
        tying = StateTying(untied, examples, job.group, job.progress, self._parameters)
        if self._initial and self._knows_most_units(self._initial):
            self._initial.network.to(job.device)
            result = {"ties": tying.from_model(self._initial).tolist()}
        else:
            ties, (weights, prior) = tying.from_flat_start()
            result = {"ties": ties.tolist(), "gaussians": weights.tolist(), "prior": prior.tolist()}
        return job.group.broadcast(result)

    def _examples(self, chunks: Sequence[_TrainingChunk]) -> Examples:
        """The short utterances, and then the chunks."""

        def read(number: int) -> Example:
            if number >= len(self._short):
                return self._chunk_example(chunks[number - len(self._short)])
            utterance = self._data.utterance(self._short[number])
            frames = self._data.frames(self._short[number])
            return Example(frames, utterance.tokens, utterance.speaker, self._data.corrections(utterance))

        chunk_frame_counts = [chunk.stop_frame - chunk.start_frame for chunk in chunks]
        return Examples.of(read, np.r_[self._data.frame_counts[self._short], chunk_frame_counts])

    def _chunk_example(self, chunk: _TrainingChunk) -> Example:
        frames = slice(chunk.start_frame, chunk.stop_frame)
        tokens = chunk.text.split()
        corrected = None
        if (of_recording := self._long_corrections[chunk.recording]) and chunk.first_word is not None:
            corrected = of_recording[chunk.first_word : chunk.first_word + len(tokens)].within(frames)
        normalised = self._job.front_end.renormalised(self._data.frames(chunk.recording)[frames])
        return Example(normalised, tokens, corrected=corrected)

    def _unit_seconds(self, examples: Examples) -> float:
        """The speaking rate, as the median over a sample of the utterances."""
        sample_size = min(len(examples), self._parameters.topology.sample_utterances)
        sample = examples.subset(np.linspace(0, len(examples) - 1, sample_size).astype(int))
        frames_per_unit = []
        for example in sample:
            spoken_frames = example.frames[vad.spoken_span(self._job.front_end.energy(example.frames))]
            unit_count = unit_counts(words_of(self._pronouncer, example.tokens)).sum()
            frames_per_unit.append(len(spoken_frames) / max(1, unit_count))
        return float(np.median(frames_per_unit)) * self._job.clock.frame_seconds

    def _knows_most_units(self, model: AlignerModel) -> bool:
        counts = self._unit_counts
        known_count = sum(count for unit, count in counts.items() if model.alphabet.number(unit) is not None)
        spelt_count = counts.total() - counts[UNKNOWN]
        return known_count >= self._parameters.training.known_units_share * spelt_count

    def _lexicon_coverage(self) -> float:
        """The percentage of the corpus's words that the lexicon has."""
        words = (word for one in self._data.utterances() for word in words_of(self._pronouncer, one.tokens))
        is_listed = Counter(is_phone(usual[0]) for usual, *_ in words)
        coverage = round(100 * is_listed[True] / is_listed.total(), 1)
        if coverage < self._parameters.training.enough_lexicon_percent:
            self._job.progress.warn(
                f"the lexicon has only {coverage}% of the words; the rest are aligned by their letters"
            )
        return coverage
