"""Discovers words in audio that has no transcript.

Acoustic cues give the first cuts. A segmenter's network is trained on those cuts, and learns what they have in common.
The finished model cuts by the cues and the network together, and groups the words into types.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from segtrain.audio import vad
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Floats, Frames, Integers, NamedArrays, unit_rows
from segtrain.base.records import UNTYPED
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.segmenter import acoustic_cues
from segtrain.segmenter.model import SegmenterModel
from segtrain.segmenter.semi_markov import Durations, Evidence, best_words, bonus_for
from segtrain.segmenter.training import EdgeObjective, window_examples
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.examples import Example, Examples
from segtrain.training.job import Job
from segtrain.training.task import Phase, Preparation, Training

_NO_TYPE = -1
_MOST_WORDS = 5_000  # Types are sought among this many, since time and memory grow with the square of their number.
_PARTS = 4
_ALIKE_DEVIATIONS = 4.5  # Two words of a type are this many standard deviations more alike than two at random.
_MFCC_ALIKE_DEVIATIONS = 3.3  # In MFCCs, hardly any two words are more alike than this.
_FEWEST_WORDS = 3

_SAMPLE_SECONDS = 30 * 60
_ENOUGH_MINUTES = 4
_PEAKS_A_WORD = 1.1  # A word has about this many clear peaks of the level, since many syllables make none.
_LOG_SPREAD = 0.55
_CUE_WEIGHT = 0.5  # Against 1 for the network.
_MFCC_CUE_WEIGHT = 1.5  # On MFCCs alone, the network learns little that the cues lack.
_OFF_PEAK = -2.0  # The score of an edge where the evidence has no local peak.

_PROTOTYPES = "types.prototypes"
_LEAST_LIKENESS = "types.least_likeness"


def _word_vectors(front_end: FrontEnd, frames: Frames, words: FrameSpans) -> Frames:
    """Gives each word a unit vector, which joins the mean frames of its four quarters."""
    projected = frames[:, front_end.own_size :]
    columns = projected if projected.size else frames[:, : 2 * front_end.static_size]
    sums = np.cumsum(np.pad(columns, ((1, 0), (0, 0))), axis=0)
    edges = words.starts[:, None] + words.lengths[:, None] * np.linspace(0, 1, _PARTS + 1)
    parts = sums[np.ceil(edges[:, 1:]).astype(int)] - sums[np.floor(edges[:, :-1]).astype(int)]
    return unit_rows(unit_rows(parts).reshape(len(words), _PARTS * columns.shape[1]))


@dataclass
class WordTypes:
    """Recurring types of word. A word belongs to the nearest prototype, if their likeness reaches `least_likeness`."""

    prototypes: Frames
    """[types, size]: the mean of each type's vectors, the commonest first."""
    least_likeness: float

    @classmethod
    def among(cls, vectors: Frames, front_end: FrontEnd) -> Self:
        """Clusters words by average linkage. A word's product with a prototype is its mean likeness to that type."""
        from scipy.cluster import hierarchy  # Slow to import, and only training comes here.
        from scipy.spatial.distance import squareform

        if len(vectors) < _FEWEST_WORDS:
            return cls(vectors[:0], 1.0)
        likenesses = squareform(vectors @ vectors.T, checks=False)
        deviations = _ALIKE_DEVIATIONS if front_end.projected_size else _MFCC_ALIKE_DEVIATIONS
        least_likeness = float(likenesses.mean() + deviations * likenesses.std())
        tree = hierarchy.linkage((1 - likenesses).clip(min=0), "average")
        clusters = hierarchy.fcluster(tree, 1 - least_likeness, "distance")
        recurring = np.flatnonzero(np.bincount(clusters) >= _FEWEST_WORDS)
        means = np.array([vectors[clusters == one].mean(axis=0) for one in recurring], np.float32)
        unordered = cls(means.reshape(len(recurring), vectors.shape[1]), least_likeness)
        types = unordered.of(vectors)
        counts = np.bincount(types[types != _NO_TYPE], minlength=len(recurring))
        return cls(unordered.prototypes[np.argsort(-counts, kind="stable")], least_likeness)

    def of(self, vectors: Frames) -> Integers:
        """Gives each word's type, or `_NO_TYPE`."""
        if not len(self.prototypes):
            return np.full(len(vectors), _NO_TYPE)
        likenesses = vectors @ self.prototypes.T
        return np.where(likenesses.max(axis=1) >= self.least_likeness, likenesses.argmax(axis=1), _NO_TYPE)


@dataclass
class DiscoveryModel(SegmenterModel):
    """A segmenter that scores an edge by a weighted sum of the cues and its network's log odds, and names types."""

    edge_weights: Sequence[float] = ()
    """A weight for each cue, then the network's weight, and then the offset."""
    word_bonus: float = 0.0
    """Added for each word, so that words get the mean length of `durations`."""
    types: WordTypes | None = None
    """The recurring types of word, which are stored among the network's weights."""
    type_names: dict[str, str] = field(default_factory=dict)
    """From each type's label to itself, or to the user's word for it."""

    stored_fields: ClassVar[Mapping[str, str]] = {name: name for name in ("durations", "edge_weights", "word_bonus")}
    duration_weight: ClassVar[float] = 0.3

    @property
    def length_scores(self) -> Floats:
        return super().length_scores + self.word_bonus

    def cue_sum(self, frames: Frames) -> Floats:
        return acoustic_cues.edge_cues(self.front_end, frames) @ self.edge_weights[:-2]

    def evidence(self, frames: Frames, of_network: Evidence) -> Evidence:
        *_, network_weight, offset = self.edge_weights
        edge = self.cue_sum(frames) + network_weight * of_network.edge + offset
        is_peak = np.r_[False, (edge[:-2] < edge[1:-1]) & (edge[1:-1] >= edge[2:]), False][: len(edge)]
        pause = acoustic_cues.pause_cue(self.front_end, frames)
        return super().evidence(frames, Evidence(np.where(is_peak, edge, _OFF_PEAK), pause))

    def labels(self, frames: Frames, words: FrameSpans) -> list[str]:
        assert self.types
        numbers = self.types.of(_word_vectors(self.front_end, frames, words))
        names = list(self.type_names.values())
        return [UNTYPED if number == _NO_TYPE else names[number] for number in numbers]

    def take_types(self, types: WordTypes) -> None:
        self.types = types
        self.type_names = {f"w{number}": f"w{number}" for number in range(1, len(types.prototypes) + 1)}

    def weights(self) -> NamedArrays:
        assert self.types
        types = {_PROTOTYPES: self.types.prototypes, _LEAST_LIKENESS: np.array([self.types.least_likeness])}
        return super().weights() | types

    def load_weights(self, weights: NamedArrays) -> None:
        weights = dict(weights)
        self.take_types(WordTypes(weights.pop(_PROTOTYPES), float(weights.pop(_LEAST_LIKENESS)[0])))
        super().load_weights(weights)


class DiscoveryObjective(EdgeObjective):
    model: DiscoveryModel

    def words_of(self, example: Example) -> FrameSpans:
        """Cuts the example with the model as it is. Until training ends, that is by the cues alone."""
        return best_words(_evidence(self.model, example.frames), self.model.length_scores, self.model.clock)

    def finish(self) -> None:
        """Weighs the trained network against the cues, and finds the types. Every rank does so on the same sample."""
        model = self.model
        sample = _sample(self.examples, model)
        *cue_weights, _, _ = model.edge_weights
        columns = [
            np.column_stack([model.cue_sum(one.frames), model.network_evidence(one.frames).edge]) for one in sample
        ]
        cue_weight = _CUE_WEIGHT if model.front_end.projected_size else _MFCC_CUE_WEIGHT
        of_cues, of_network, offset = _standardising(np.concatenate(columns), np.array([cue_weight, 1]))
        model.edge_weights = [*(of_cues * weight for weight in cue_weights), of_network, offset]
        _fit_word_bonus(model, sample)

        vectors = [_word_vectors(model.front_end, example.frames, self.words_of(example)) for example in sample]
        shuffled = np.random.default_rng(0).permutation(np.concatenate(vectors))
        model.take_types(WordTypes.among(shuffled[:_MOST_WORDS], model.front_end))
        self.facts["types"] = len(model.type_names)


def phases(job: Job) -> Iterator[Phase]:
    examples = window_examples(job)
    has_speech = [vad.has_syllables(job.front_end.energy(example.frames), job.clock).any() for example in examples]
    examples = job.keep_usable(examples, np.array(has_speech), "stretches of audio hold only silence or steady noise")
    job.warn_if_little_speech(examples, _ENOUGH_MINUTES)

    model = job.new_model(DiscoveryModel, Pronouncer(job.settings.text), Alphabet([]))
    calibration = Preparation("cues", lambda: job.group.broadcast(_calibrated(model, _sample(examples, model))))
    yield calibration
    for name, value in calibration.result.items():
        setattr(model, name, value)
    objective = DiscoveryObjective(model, examples, job.group, job.progress)
    objective.facts["word_ms"] = round(1000 * Durations(*model.durations).mean_seconds)
    yield Training(objective)


def _sample(examples: Examples, model: DiscoveryModel) -> Examples:
    return examples.sample(model.clock.frames_in(_SAMPLE_SECONDS), np.random.default_rng(0))


def _calibrated(model: DiscoveryModel, sample: Examples) -> dict[str, Any]:
    """Fits the word length and the cues' weights to the sample, and gives the values that the model stores."""
    front_end = model.front_end
    spoken_frames = 0
    peak_count = 0
    for example in sample:
        is_speech = vad.has_syllables(front_end.energy(example.frames), model.clock)
        is_speech &= acoustic_cues.pause_cue(front_end, example.frames) < 0
        spoken_frames += int(is_speech.sum())
        peak_count += int(is_speech[acoustic_cues.level_peaks(front_end, example.frames)].sum())
    mean_seconds = _PEAKS_A_WORD * max(1, spoken_frames) * model.clock.frame_seconds / max(1, peak_count)
    model.durations = [float(np.log(mean_seconds)) - _LOG_SPREAD**2 / 2, _LOG_SPREAD]

    all_cues = np.concatenate([acoustic_cues.edge_cues(front_end, example.frames) for example in sample])
    *cue_weights, offset = _standardising(all_cues, acoustic_cues.WEIGHTS[: all_cues.shape[1]])
    model.edge_weights = [*cue_weights, 0.0, offset]
    _fit_word_bonus(model, sample)
    return model.stored_values()


def _standardising(columns: Floats, weights: Floats) -> list[float]:
    """Gives factors and an offset that standardise the columns, add them with the weights, and standardise the sum."""
    factors = weights / columns.std(axis=0).clip(min=1e-9)
    total = columns @ factors
    return [float(value) for value in np.append(factors, -total.mean()) / max(total.std(), 1e-9)]


def _evidence(model: DiscoveryModel, frames: Frames) -> Evidence:
    *_, network_weight, _ = model.edge_weights
    silent = np.zeros(len(frames))
    of_network = model.network_evidence(frames) if network_weight else Evidence(silent, silent)
    return model.evidence(frames, of_network)


def _fit_word_bonus(model: DiscoveryModel, sample: Examples) -> None:
    evidence = [_evidence(model, example.frames) for example in sample]
    durations = Durations(*model.durations)
    length_scores = durations.scores(model.clock, model.duration_weight)
    model.word_bonus = bonus_for(durations.mean_seconds, evidence, length_scores, model.clock)
