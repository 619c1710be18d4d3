"""Learns from the audio what the letters of a spelling sound like, where that is not what a phone model expects.

Each letter starts as a mixture of its expected sounds and of all phones, and Baum-Welch re-estimates the mixtures. The
frames that each letter then holds show which sound suits it best. Only a clear gain over several words becomes a rule,
so a spelling that the model reads well stays as it is.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.graph import FIRST_UNIT_CLASS, PAUSE, Hmm, word_graph
from segtrain.aligner.long_recordings.chunks import cut_into_chunks
from segtrain.aligner.long_recordings.placement import places_to_learn_from
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters, SpellingParameters
from segtrain.aligner.scoring.scores import emissions
from segtrain.aligner.text import Text
from segtrain.base import limits
from segtrain.base.arrays import Floats, Frames, Scores, percentiles
from segtrain.base.formatting import first_few
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.threads import Workers, single_threaded_torch
from segtrain.base.progress import Progress
from segtrain.base.records import Line
from segtrain.text.alphabet import UNKNOWN, phone_unit, shown
from segtrain.text.orthography import Rules, context
from segtrain.text.phone_pronunciation import PhonePronouncer
from segtrain.text.phones import Sound

_CONTEXT_SIZES = ((0, 0), (0, 1), (1, 0))
_AFFRICATES = (("t", "s"), ("t", "ʃ"), ("d", "z"), ("d", "ʒ"))
_MOST_PASSAGES = 1_000
_SPARE_TEXT = 1.5  # A long recording's opening gets this much more than its share of the text.
_NAMED_RULES = 8
_LEAST_COUNT = np.finfo(np.float32).eps

_Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class Passage(NamedTuple):
    """An utterance or a long recording to listen to."""

    frames: Frames
    tokens: Sequence[str]


class _Letter(NamedTuple):
    """One letter of a word in the text, which is expected to be heard."""

    word: tuple[str, ...]
    position: int
    sound: Sound

    @property
    def name(self) -> str:
        return self.word[self.position]


class _Spoken(NamedTuple):
    """An utterance of the sample, which has room for its letters."""

    frames: Frames
    letters_by_word: list[list[_Letter]]


@dataclass
class _Heard:
    """An utterance with an HMM in which each of its letters has a row of states, and each of those a column."""

    letters: list[_Letter]
    hmm: Hmm
    llrs: Scores
    """[time, states, phones]"""
    ratios: Scores
    """Like `llrs`, scaled and without the logarithm."""
    pause_scores: Scores


def with_learnt_spelling(
    model: AlignerModel,
    read: Callable[[int], Passage | None],
    count: int,
    parameters: Parameters,
    progress: Progress,
    group: ProcessGroup | None = None,
) -> AlignerModel:
    """Listens to a sample of `count` passages, and gives a model that reads by what it has learnt.

    Only a phone model learns, and only without a language or a lexicon. A command gives its `group`, and so its cores.
    A Python program's own numbers of threads are left alone.
    """
    pronouncer = model.pronouncer
    if not isinstance(pronouncer, PhonePronouncer) or pronouncer.gives_phones:
        return model
    with ExitStack() as stack:
        map_over: _Map = map
        if group:
            stack.enter_context(single_threaded_torch())
            map_over = stack.enter_context(Workers(group)).map
        sample = _sample(model, pronouncer, read, count, parameters)
        progress.start("Listening to the spelling", model.clock.frames_in(parameters.spelling.sample_seconds))
        heard = []
        for one in map_over(lambda spoken: _listen(model, spoken, parameters), sample):
            heard.append(one)
            progress.advance(len(one.llrs))
        rules = _rules(model, heard, parameters.spelling, map_over) if heard else {}
    if not rules:
        return model
    described = [f"{key.replace(' ', '#')} as {sound}" for key, sound in rules.items()]
    progress.note(f"Learnt from the audio how letters sound: {first_few(described, _NAMED_RULES)}")
    known = pronouncer.letter_sounds
    return model.with_pronouncer(pronouncer.with_letter_sounds(replace(known, learnt=known.learnt | rules)))


def _sample(
    model: AlignerModel,
    pronouncer: PhonePronouncer,
    read: Callable[[int], Passage | None],
    count: int,
    parameters: Parameters,
) -> Iterator[_Spoken]:
    frames_left = model.clock.frames_in(parameters.spelling.sample_seconds)
    for passage in filter(None, map(read, np.random.default_rng(0).permutation(count)[:_MOST_PASSAGES].tolist())):
        of_text = pronouncer.for_text(passage.tokens)
        words = list(filter(of_text.is_word, passage.tokens))
        for frames, tokens in _utterances(
            model.with_pronouncer(of_text), passage.frames, words, frames_left, parameters
        ):
            by_word = [_sounded_letters(of_text, token) for token in tokens]
            if 0 < model.states_per_unit * sum(map(len, by_word)) <= len(frames):
                frames_left -= len(frames)
                yield _Spoken(frames, by_word)
        if frames_left <= 0:
            return


def _utterances(
    model: AlignerModel, frames: Frames, tokens: list[str], most_frames: int, parameters: Parameters
) -> Iterator[tuple[Frames, list[str]]]:
    """A short passage itself, or the chunks of a long one's opening."""
    longest = model.clock.frames_in(limits.UTTERANCE_SECONDS)
    if len(frames) <= longest or not tokens:
        yield frames, tokens
        return
    opening = frames[: max(most_frames, longest)]
    tokens = tokens[: math.ceil(_SPARE_TEXT * len(tokens) * len(opening) / len(frames))]
    text = Text.of(model.pronouncer, [Line(tuple(tokens))], model.clock, slack=0, corrected=None)
    placed = places_to_learn_from(model, opening, text, parameters)
    for chunk in cut_into_chunks(placed, text, len(opening), model.clock, parameters.chunks):
        if 0 < len(opening[chunk.frames]) <= longest:
            yield model.front_end.renormalised(opening[chunk.frames]), tokens[chunk.words]


def _sounded_letters(pronouncer: PhonePronouncer, token: str) -> list[_Letter]:
    sounds, *_ = pronouncer.letter_readings(token)
    return [_Letter(pronouncer.letters(token), position, sound) for position, sound in enumerate(sounds) if sound]


def _listen(model: AlignerModel, spoken: _Spoken, parameters: Parameters) -> _Heard:
    states = model.states_per_unit
    letters: list[_Letter] = []
    columns_by_word = []
    for own_letters in spoken.letters_by_word:
        first_column = FIRST_UNIT_CLASS + states * len(letters)
        letters += own_letters
        columns_by_word.append([range(first_column, FIRST_UNIT_CLASS + states * len(letters))])
    hmm = word_graph(columns_by_word, parameters.graph.training_gap_weight, model.skip_weight)
    scores = model.scores(spoken.frames, parameters.scores)
    llrs = scores.llrs.take(model.units.state_classes.T, axis=1)
    pause_scores = emissions(scores.llrs, scores.acoustic_scale, parameters.scores.decoding_pause).scores[:, PAUSE]
    return _Heard(letters, hmm, llrs, np.exp(scores.acoustic_scale * llrs), pause_scores)


def _occupancies(
    model: AlignerModel, heard: Sequence[_Heard], parameters: SpellingParameters, map_over: _Map
) -> list[Scores]:
    """Fits the letters' mixtures. Gives each utterance's posteriors under them, [time, letters, states]."""
    names = {name: row for row, name in enumerate(sorted({letter.name for one in heard for letter in one.letters}))}
    expected = np.full((len(names), len(model.alphabet)), _LEAST_COUNT)
    for letter in (letter for one in heard for letter in one.letters):
        for number in _numbers(model, letter.sound):
            expected[names[letter.name], number] += 1
    mixtures = (1 - parameters.open_share) * expected / expected.sum(axis=1, keepdims=True)
    mixtures += parameters.open_share / len(model.alphabet)

    # All letters of one name share their scores. Each state has a column for each name, after the pause's.
    states = np.arange(model.states_per_unit)
    graphs = []
    for one in heard:
        rows = np.array([names[letter.name] for letter in one.letters])
        columns = np.append(PAUSE, FIRST_UNIT_CLASS + rows[:, None] + len(names) * states).astype(np.int32)
        graphs.append(replace(one.hmm.graph, classes=columns[one.hmm.graph.classes]))

    def mixed(one: _Heard) -> tuple[Scores, Scores]:
        """The ratios [time * states, names], and the emission scores."""
        ratios = one.ratios.reshape(-1, len(model.alphabet)) @ mixtures.T
        return ratios, np.column_stack([one.pause_scores, np.log(ratios).reshape(len(one.ratios), -1)])

    def counts_in(number: int) -> Scores:
        """[names, phones]"""
        ratios, scores = mixed(heard[number])
        by_column = forward_backward(scores, graphs[number], graphs[number].classes, scores.shape[1])
        if by_column is None:
            return np.zeros_like(mixtures)
        shares = by_column[:, FIRST_UNIT_CLASS:].reshape(ratios.shape) / ratios
        return mixtures * (shares.T @ heard[number].ratios.reshape(len(shares), -1))

    def posteriors_in(number: int) -> Scores:
        _, scores = mixed(heard[number])
        by_state = forward_backward(scores, graphs[number])
        if by_state is None:
            by_state = np.zeros((len(scores), len(graphs[number].classes)), np.float32)
        return by_state.compress(~heard[number].hmm.is_gap, axis=1).reshape(len(scores), -1, len(states))

    for _ in range(parameters.rounds - 1):
        counts = sum(map_over(counts_in, range(len(heard))), np.full_like(mixtures, _LEAST_COUNT))
        mixtures = counts / counts.sum(axis=1, keepdims=True)
    return list(map_over(posteriors_in, range(len(heard))))


def _numbers(model: AlignerModel, sound: Sound) -> list[int]:
    numbers = (model.alphabet.number(phone_unit(phone)) for phone in sound)
    return [number for number in numbers if number is not None]


def _rules(model: AlignerModel, heard: Sequence[_Heard], parameters: SpellingParameters, map_over: _Map) -> Rules:
    """From narrow contexts to wider ones, gives the letters in each the sound that fits them clearly better."""
    letters = [letter for one in heard for letter in one.letters]
    all_posteriors = _occupancies(model, heard, parameters, map_over)
    frames = np.concatenate([posteriors.sum(axis=0).sum(axis=1) for posteriors in all_posteriors])
    # [letters, the letter's states, the phone's states, phones]
    sums = np.concatenate([np.tensordot(by_letter, one.llrs, (0, 0)) for one, by_letter in zip(heard, all_posteriors)])

    def mean_llrs(sound: Sound) -> Floats:
        """Of each letter's frames, if it had this sound. The sound's states are spread over the letter's."""
        states = [(number, state) for number in _numbers(model, sound) for state in range(model.states_per_unit)]
        if not states:
            return np.zeros(len(letters))
        spread = np.linspace(0, len(states) - 1, model.states_per_unit).round().astype(int)
        phones, phone_states = np.array(states)[spread].T
        summed = sums[:, np.arange(len(spread)), phone_states, phones].sum(axis=1)
        return np.asarray(summed / frames.clip(min=1))

    candidates = [(shown(unit),) for unit in model.alphabet.units] + list(_AFFRICATES)
    by_sound = {sound: mean_llrs(sound) for sound in {*candidates, *(letter.sound for letter in letters)}}
    by_candidate = np.column_stack([by_sound[sound] for sound in candidates])
    present = np.array([by_sound[letter.sound][number] for number, letter in enumerate(letters)])

    rules: Rules = {}
    is_changed = np.zeros(len(letters), bool)
    for size in _CONTEXT_SIZES:
        members = defaultdict(list)
        for number, letter in enumerate(letters):
            if UNKNOWN not in letter.sound:
                members[context(letter.word, letter.position, size)].append(number)
        for key, numbers in members.items():
            word_count = len({letters[number].word for number in numbers})
            if len(numbers) < parameters.least_letters or word_count < parameters.least_words:
                continue
            best = int(by_candidate[numbers].mean(axis=0).argmax())
            found = by_candidate[numbers, best]
            if found.mean() > 0 and percentiles(found - present[numbers], 50)[0] > parameters.least_gain:
                rules[key] = "".join(candidates[best])
                present[numbers] = found
                is_changed[numbers] = True
    return rules if is_changed.mean() >= parameters.least_changed_share else {}
