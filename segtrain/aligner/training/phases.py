"""From a dataset to an aligner's training.

Adapting a model to utterances needs only the main phase. Long recordings are first cut into chunks, which runs store
under the name of pieces. With a large alphabet, a phase ties the states. A new wide network needs a teacher first.
"""

import functools
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from segtrain.aligner import builtin
from segtrain.aligner.graph import Topology
from segtrain.aligner.long_recordings import placement
from segtrain.aligner.long_recordings.chunks import cut_into_chunks
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.remembering import remembered
from segtrain.aligner.scoring.gaussians import Gaussians
from segtrain.aligner.spelling import Passage, with_learnt_spelling
from segtrain.aligner.text import Text, unit_counts
from segtrain.aligner.training.distillation import Distillation
from segtrain.aligner.training.fine_tuning import FineTuning
from segtrain.aligner.training.objective import AlignerObjective
from segtrain.aligner.training.orthographies import fit_orthographies
from segtrain.aligner.training.screening import Screening
from segtrain.aligner.training.self_training import SelfTraining
from segtrain.aligner.training.targets import example_words, training_words
from segtrain.aligner.training.tying import StateTying
from segtrain.audio import vad
from segtrain.base import limits
from segtrain.base.arrays import Frames
from segtrain.base.settings import Settings
from segtrain.text.alphabet import UNKNOWN
from segtrain.text.phone_pronunciation import PhonePronouncer, pronouncer_for
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.examples import Example, Examples
from segtrain.training.job import Job
from segtrain.training.task import Phase, Preparation, Training

_MARK_UTTERANCES = (
    "check that each transcript belongs to its audio; if so, mark the utterances of five minutes or more "
    "in a TextGrid or ELAN file and train on those, "
    "then train on everything with --init (see Long recordings in docs/corpora.md)"
)
_UNREADABLE = (
    "most of the text does not fit its audio as it is read, so training takes all of it for true; "
    "check that each transcript belongs to its audio, and if so, give a --language or a --lexicon"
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
        self._initial = remembered(job.initial) if isinstance(job.initial, AlignerModel) else None
        self._short: list[int] = np.flatnonzero(~job.is_long).tolist()
        self._long = {number: job.data.utterance(number) for number in np.flatnonzero(job.is_long).tolist()}
        self._long_corrections = {number: job.data.corrections(one) for number, one in self._long.items()}
        self._corrected_count = job.data.count_corrected()
        self._pronouncer = self._corpus_pronouncer()
        self._unit_counts: Counter[str] = Counter()
        for example in map(job.example, range(len(job.is_long))):
            for word in training_words(self._pronouncer, example, parameters):
                self._unit_counts.update(unit for spelling in word for unit in spelling)
        self._alphabet = job.alphabet(self._unit_counts, share_rare=not job.settings.aligner.phones)

    def _corpus_pronouncer(self) -> Pronouncer:
        """A phone model to adapt learns the corpus's spelling. A new one gets the orthographies of its languages."""
        job = self._job
        pronouncer = pronouncer_for(
            job.settings, self._data.lexicon(), self._initial.pronouncer if self._initial else None
        )
        pronouncer = pronouncer.for_corpus(self._data.utterances(), job.progress.warn)
        if not isinstance(pronouncer, PhonePronouncer):
            return pronouncer
        if self._initial is None:
            return fit_orthographies(pronouncer, self._data.utterances(), job.settings.text.language)
        return self._having_listened(self._initial.with_pronouncer(pronouncer)).pronouncer

    def _having_listened(self, model: AlignerModel) -> AlignerModel:
        def passage(number: int) -> Passage:
            return Passage(self._frames_for(model, number), self._data.utterance(number).tokens)

        if not self._job.settings.aligner.learn_spelling:
            return model
        job = self._job
        return with_learnt_spelling(model, passage, len(job.is_long), self._parameters, job.progress, job.group)

    def _frames_for(self, model: AlignerModel, number: int) -> Frames:
        return builtin.converted(self._data.frames(number), self._job.front_end, model.front_end)

    def __iter__(self) -> Iterator[Phase]:
        job = self._job
        chunks = []
        if self._long:
            cutting = Preparation("pieces", self._cut_long_recordings)
            yield cutting
            chunks = [_TrainingChunk(*row) for row in cutting.result]
        examples, topology = self._usable(self._examples(chunks))
        job.warn_if_little_speech(examples, self._parameters.training.enough_minutes)
        screening = None
        if job.settings.aligner.mismatches:
            screening = Screening.of(examples, self._listener, job, self._parameters)
        examples, is_judged_by_builtin = self._screened(examples, screening)

        objective: AlignerObjective
        if not job.settings.model.dilations:
            objective = yield from self._self_training(job.settings, examples, topology)
            objective.model.is_judged_by_builtin = is_judged_by_builtin
        elif self._initial:
            model = replace(self._initial, settings=job.settings, pronouncer=self._pronouncer, adaptation=None)
            model.inherit(self._initial)
            is_easy = screening is not None and screening.is_clear_and_verbatim(self._parameters.fine_tuning)
            is_easy &= not self._corrected_count
            objective = FineTuning(model, examples, job.group, job.progress, self._parameters, is_easy)
        else:
            teaching = yield from self._self_training(self._teacher_settings(), examples, topology)
            yield Training(teaching, "teacher", "Training a teacher")
            student = replace(teaching.model, settings=job.settings)
            objective = Distillation(student, teaching.model, examples, job.group, job.progress, self._parameters)
        objective.is_final = True
        if self._pronouncer.lexicon:
            objective.facts["lexicon_coverage"] = self._lexicon_coverage()
        if self._corrected_count:
            objective.facts["corrected_utterances"] = self._corrected_count
        yield Training(objective)

    def _teacher_settings(self) -> Settings:
        settings, teacher = self._job.settings, self._parameters.teacher
        return settings.with_values(
            {
                "model.kernels": list(teacher.kernels),
                "model.dilations": [],
                "model.width": min(settings.model.width, teacher.most_width),
                "model.dropout": teacher.dropout,
                "train.epochs": min(settings.train.epochs, teacher.epochs),
                "train.learning_rate": teacher.learning_rate,
                "augment.noise": teacher.noise,
                "augment.warp": min(settings.augment.warp, teacher.most_warp),
                "augment.degrade": 0,
            }
        )

    @functools.cached_property
    def _listener(self) -> AlignerModel:
        """What places the words and finds the mismatches: the model to adapt, or else the built-in one."""
        job = self._job
        if self._initial:
            model = self._initial.with_pronouncer(self._pronouncer)
        else:
            model = builtin.reading(job.settings, self._pronouncer.lexicon)
            for_corpus = model.pronouncer.for_corpus(self._data.utterances(), warn=lambda _: None)
            model = remembered(model.with_pronouncer(for_corpus))
        model.move_to(job.device)
        return model

    def _screened(self, examples: Examples, screening: Screening | None) -> tuple[Examples, bool]:
        """The examples without their mismatches, and whether the built-in model is to judge for a narrow one."""
        job, parameters = self._job, self._parameters
        # A very small corpus is learnt by heart, so its own model is never a judge.
        is_small = int(examples.frame_counts.sum()) < job.clock.frames_in(parameters.small_corpus.below_seconds)
        if screening is None:
            return examples, is_small
        unsaid_share = screening.usual_unsaid_share
        if unsaid_share > parameters.training.most_unsaid_to_screen:
            if not is_small:
                job.progress.warn(_UNREADABLE)
            return examples, is_small
        # In judging, the built-in model takes a phone model's phones, or else the letters without a lexicon.
        is_read_alike = job.settings.aligner.phones or not self._pronouncer.lexicon
        if self._initial and not self._initial.is_wide:
            is_read_alike &= self._initial.is_judged_by_builtin
        is_readable = is_read_alike and unsaid_share <= parameters.training.most_unsaid_to_judge
        return screening.without_mismatches(), is_small or is_readable

    def _cut_long_recordings(self) -> list[_TrainingChunk]:
        job = self._job
        model = self._listener if self._initial else self._having_listened(self._listener)
        job.progress.start("Cutting long recordings", len(self._long))
        own_chunks = []
        for number in job.group.own_share(list(self._long)):
            own_chunks += self._chunks_of(number, model)
            job.progress.advance(job.group.world_size)

        chunks = [chunk for of_rank in job.group.all_gather(own_chunks) for chunk in of_rank]
        chunks.sort(key=lambda chunk: chunk.recording)
        word_count = sum(len(self._spoken_tokens(number)) for number in self._long)
        placed_count = sum(len(chunk.text.split()) for chunk in chunks)
        if placed_count < self._parameters.chunks.least_placed_share * word_count:
            if not self._short:
                raise job.unusable(_TOO_FEW_PLACED)
            job.progress.warn(f"few words of the long recordings could be placed; {_MARK_UTTERANCES}")
        return chunks

    def _spoken_tokens(self, number: int) -> list[str]:
        return list(filter(self._pronouncer.is_word, self._long[number].tokens))

    def _chunks_of(self, number: int, model: AlignerModel) -> list[_TrainingChunk]:
        clock, parameters = self._job.clock, self._parameters
        utterance = self._long[number]
        frames = self._frames_for(model, number)
        pronouncer = model.pronouncer.for_text(utterance.tokens, utterance.language)
        slack = parameters.placement.hint_slack_seconds
        text = Text.of(pronouncer, utterance.all_lines, clock, slack, self._long_corrections[number])
        placed = placement.places_to_learn_from(model, frames, text, parameters)
        tokens = self._spoken_tokens(number)
        return [
            _TrainingChunk(number, one.frames.start, one.frames.stop, " ".join(tokens[one.words]), one.words.start)
            for one in cut_into_chunks(placed, text, len(frames), clock, parameters.chunks)
            if 0 < len(frames[one.frames]) <= clock.frames_in(limits.UTTERANCE_SECONDS)
        ]

    def _usable(self, examples: Examples) -> tuple[Examples, Topology]:
        """The topology that suits the examples' speaking rate, and the examples that have room for it."""
        job, parameters = self._job, self._parameters
        topology = Topology.for_rate(self._unit_seconds(examples), parameters.topology)
        states = self._initial.states_per_unit if self._initial else job.settings.aligner.states
        if job.settings.aligner.phones:
            topology = topology._replace(skip_weight=parameters.topology.phone_skip_weight)
        if states:
            topology = topology._replace(states_per_unit=states)

        def has_room(example: Example) -> bool:
            words = training_words(self._pronouncer, example, parameters)
            return topology.frames_required(words) <= len(example.frames)

        problem = "utterances have more letters than fit into their audio"
        return job.keep_usable(examples, list(map(has_room, examples)), problem), topology

    def _self_training(
        self, settings: Settings, examples: Examples, topology: Topology
    ) -> Generator[Phase, None, SelfTraining]:
        """Sets up the training of a narrow network, after a phase that ties states if need be."""
        job, parameters = self._job, self._parameters
        model = AlignerModel(settings, self._pronouncer, self._alphabet, *topology)
        fitted = None
        # A checkpoint of format version 1 has a class for every state, however large its alphabet.
        began_untied = job.phases_behind_checkpoint is not None and "ties" not in job.phases_behind_checkpoint
        if len(self._alphabet) > parameters.tying.most_untied_units and not began_untied:
            untied = model
            tying = Preparation("ties", lambda: self._tie_states(untied, examples))
            yield tying
            stored = tying.result
            model = replace(untied, ties=np.array(stored["ties"], np.int64))
            if "gaussians" in stored:
                fitted = Gaussians(torch.tensor(stored["gaussians"]), torch.tensor(stored["prior"]))

        if self._initial and fitted:  # The classes are new, so the output layer has to be.
            model.network.convolutions.load_state_dict(self._initial.network.convolutions.state_dict())
        elif self._initial:
            model.inherit(self._initial)
        objective = SelfTraining(model, examples, job.group, job.progress, parameters)
        objective.flat_start_result = fitted
        objective.needs_flat_start = not (self._initial and self._knows_most_units(self._initial))
        return objective

    def _tie_states(self, untied: AlignerModel, examples: Examples) -> dict[str, Any]:
        job = self._job
        tying = StateTying(untied, examples, job.group, job.progress, self._parameters)
        if self._initial and self._knows_most_units(self._initial):
            self._initial.move_to(job.device)
            result = {"ties": tying.from_model(self._initial).tolist()}
        else:
            ties, fitted = tying.from_flat_start()
            result = {"ties": ties.tolist(), "gaussians": fitted.weights.tolist(), "prior": fitted.prior.tolist()}
        return job.group.broadcast(result)

    def _examples(self, chunks: Sequence[_TrainingChunk]) -> Examples:
        """The short utterances, and then the chunks."""

        def read(number: int) -> Example:
            if number >= len(self._short):
                return self._chunk_example(chunks[number - len(self._short)])
            utterance = self._data.utterance(self._short[number])
            frames = self._data.frames(self._short[number])
            corrected = self._data.corrections(utterance)
            return Example(frames, utterance.tokens, utterance.speaker, corrected, utterance.language)

        chunk_frame_counts = [chunk.stop_frame - chunk.start_frame for chunk in chunks]
        return Examples.of(read, np.r_[self._data.frame_counts[self._short], chunk_frame_counts])

    def _chunk_example(self, chunk: _TrainingChunk) -> Example:
        frames = slice(chunk.start_frame, chunk.stop_frame)
        tokens = chunk.text.split()
        corrected = None
        if (of_recording := self._long_corrections[chunk.recording]) and chunk.first_word is not None:
            corrected = of_recording[chunk.first_word : chunk.first_word + len(tokens)].within(frames)
        normalised = self._job.front_end.renormalised(self._data.frames(chunk.recording)[frames])
        return Example(normalised, tokens, corrected=corrected, language=self._long[chunk.recording].language)

    def _unit_seconds(self, examples: Examples) -> float:
        """The speaking rate, as the median over a sample of the utterances."""
        sample_size = min(len(examples), self._parameters.topology.sample_utterances)
        sample = examples.subset(np.linspace(0, len(examples) - 1, sample_size).astype(int))
        frames_per_unit = []
        for example in sample:
            spoken_frames = example.frames[vad.spoken_span(self._job.front_end.energy(example.frames))]
            unit_count = unit_counts(example_words(self._pronouncer, example)).sum()
            frames_per_unit.append(len(spoken_frames) / max(1, unit_count))
        return float(np.median(frames_per_unit)) * self._job.clock.frame_seconds

    def _knows_most_units(self, model: AlignerModel) -> bool:
        counts = self._unit_counts
        known_count = sum(count for unit, count in counts.items() if model.alphabet.number(unit) is not None)
        spelt_count = counts.total() - counts[UNKNOWN]
        return known_count >= self._parameters.training.known_units_share * spelt_count

    def _lexicon_coverage(self) -> float:
        """The percentage of the corpus's words that the lexicon has."""
        tokens = (token for one in self._data.utterances() for token in one.tokens)
        is_listed = Counter(map(self._pronouncer.is_listed, filter(self._pronouncer.is_word, tokens)))
        coverage = round(100 * is_listed[True] / is_listed.total(), 1)
        if coverage < self._parameters.training.enough_lexicon_percent:
            self._job.progress.warn(f"the lexicon has only {coverage}% of the words; check that it suits this text")
        return coverage
