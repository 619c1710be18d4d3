"""Learns from the audio what the letters of a spelling sound like, where that is not what a phone model expects.

Each letter starts as a mixture of its expected sounds and of all phones, and Baum-Welch re-estimates the mixtures. The
frames that each letter then holds show which sound suits it best. Only a clear gain over several words becomes a rule,
so a spelling that the model reads well stays as it is.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.decoding import forward_backward
from segtrain.aligner.graph import FIRST_UNIT_CLASS, PAUSE, Hmm, word_graph
from segtrain.aligner.long_recordings.chunks import cut_into_chunks
from segtrain.aligner.long_recordings.placement import places_to_learn_from
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters, SpellingParameters
from segtrain.aligner.scoring.scores import emissions
from segtrain.aligner.text import Text
from segtrain.base import limits
from segtrain.base.arrays import Floats, Frames
from segtrain.base.formatting import first_few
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


@dataclass
class _Heard:
    """An utterance with an HMM in which each of its letters has a row of states, and each of those a column."""

    letters: list[_Letter]
    hmm: Hmm
    llrs: Tensor
    """[time, phones, states]"""
    ratios: Tensor
    """Like `llrs`, scaled and without the logarithm."""
    pause_scores: Tensor


def with_learnt_spelling(
    model: AlignerModel, read: Callable[[int], Passage | None], count: int, parameters: Parameters, progress: Progress
) -> AlignerModel:
    """Listens to a sample of `count` passages, and gives a model that reads by what it has learnt.

    Only a phone model learns, and only without a language or a lexicon.
    """
    pronouncer = model.pronouncer
    if not isinstance(pronouncer, PhonePronouncer) or pronouncer.gives_phones:
        return model
    heard = list(_sample(model, pronouncer, read, count, parameters))
    rules = _rules(model, heard, parameters.spelling) if heard else {}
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
) -> Iterator[_Heard]:
    frames_left = model.clock.frames_in(parameters.spelling.sample_seconds)
    for passage in filter(None, map(read, np.random.default_rng(0).permutation(count)[:_MOST_PASSAGES].tolist())):
        of_text = pronouncer.for_text(passage.tokens)
        words = list(filter(of_text.is_word, passage.tokens))
        for frames, spoken in _utterances(
            model.with_pronouncer(of_text), passage.frames, words, frames_left, parameters
        ):
            if heard := _listen(model, of_text, frames, spoken, parameters):
                frames_left -= len(frames)
                yield heard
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


def _listen(
    model: AlignerModel, pronouncer: PhonePronouncer, frames: Frames, tokens: list[str], parameters: Parameters
) -> _Heard | None:
    """None if there are no words, or too few frames for them."""
    states = model.states_per_unit
    letters: list[_Letter] = []
    columns_by_word = []
    for token in tokens:
        word = pronouncer.letters(token)
        sounds, *_ = pronouncer.letter_readings(token)
        first_column = FIRST_UNIT_CLASS + states * len(letters)
        letters += [_Letter(word, position, sound) for position, sound in enumerate(sounds) if sound]
        columns_by_word.append([range(first_column, FIRST_UNIT_CLASS + states * len(letters))])
    if not 0 < states * len(letters) <= len(frames):
        return None
    hmm = word_graph(columns_by_word, parameters.graph.training_gap_weight, model.skip_weight)
    scores = model.scores(frames, parameters.scores)
    llrs = scores.llrs[:, model.units.state_classes]
    pause_scores = emissions(scores.llrs, scores.acoustic_scale, parameters.scores.decoding_pause).scores[:, PAUSE]
    return _Heard(letters, hmm, llrs, (scores.acoustic_scale * llrs).exp(), pause_scores)


def _occupancies(model: AlignerModel, heard: Sequence[_Heard], parameters: SpellingParameters) -> list[Tensor]:
    """Fits the letters' mixtures. Gives each utterance's posteriors under them, [time, letters, states]."""
    names = {name: row for row, name in enumerate(sorted({letter.name for one in heard for letter in one.letters}))}
    all_rows = [torch.tensor([names[letter.name] for letter in one.letters]) for one in heard]
    expected = torch.full((len(names), len(model.alphabet)), torch.finfo().eps)
    for letter in (letter for one in heard for letter in one.letters):
        for number in _numbers(model, letter.sound):
            expected[names[letter.name], number] += 1
    mixtures = (expected / expected.sum(dim=1, keepdim=True)).lerp(
        torch.tensor(1 / len(model.alphabet)), parameters.open_share
    )

    all_posteriors: list[Tensor] = []
    for _ in range(parameters.rounds):
        counts = torch.full_like(mixtures, torch.finfo().eps)
        all_posteriors.clear()
        for one, rows in zip(heard, all_rows):
            ratios = torch.einsum("tps,lp->tls", one.ratios, mixtures[rows])
            probabilities = forward_backward(torch.column_stack([one.pause_scores, ratios.log().flatten(1)]), one.hmm)
            posteriors = torch.zeros_like(ratios)
            if probabilities is not None:
                posteriors = torch.from_numpy(probabilities[:, ~one.hmm.is_gap]).view(ratios.shape)
            counts.index_add_(0, rows, mixtures[rows] * torch.einsum("tls,tps->lp", posteriors / ratios, one.ratios))
            all_posteriors.append(posteriors)
        mixtures = counts / counts.sum(dim=1, keepdim=True)
    return all_posteriors


def _numbers(model: AlignerModel, sound: Sound) -> list[int]:
    numbers = (model.alphabet.number(phone_unit(phone)) for phone in sound)
    return [number for number in numbers if number is not None]


def _rules(model: AlignerModel, heard: Sequence[_Heard], parameters: SpellingParameters) -> Rules:
    """From narrow contexts to wider ones, gives the letters in each the sound that fits them clearly better."""
    letters = [letter for one in heard for letter in one.letters]
    all_posteriors = _occupancies(model, heard, parameters)
    frames = torch.cat([posteriors.sum(dim=(0, 2)) for posteriors in all_posteriors]).numpy()
    # [letters, the letter's states, phones, the phone's states]
    sums = torch.cat(
        [torch.einsum("tls,tpr->lspr", by_letter, one.llrs) for one, by_letter in zip(heard, all_posteriors)]
    )

    def mean_llrs(sound: Sound) -> Floats:
        """Of each letter's frames, if it had this sound. The sound's states are spread over the letter's."""
        states = [(number, state) for number in _numbers(model, sound) for state in range(model.states_per_unit)]
        if not states:
            return np.zeros(len(letters))
        spread = np.linspace(0, len(states) - 1, model.states_per_unit).round().astype(int)
        phones, phone_states = np.array(states)[spread].T
        summed = sums.numpy()[:, np.arange(len(spread)), phones, phone_states].sum(axis=1)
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
            if found.mean() > 0 and np.median(found - present[numbers]) > parameters.least_gain:
                rules[key] = "".join(candidates[best])
                present[numbers] = found
                is_changed[numbers] = True
    return rules if is_changed.mean() >= parameters.least_changed_share else {}
