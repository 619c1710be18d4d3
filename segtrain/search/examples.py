"""Search by spoken example: subsequence DTW on the cosine similarity of frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segtrain.aligner.model import AlignerModel
from segtrain.audio import vad
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames, Integers, unit_rows
from segtrain.search import scan
from segtrain.search.scan import Scores

_STEP_SECONDS = 0.02
_LEAST_LLR = -4  # How badly a class fits beyond this says nothing about the sound.
# Each kind of feature's share of the similarity.
_OWN_SHARE = 0.1
_ENCODER_SHARE = 0.5
_ALIGNER_SHARE = 0.4
# What an encoder's frame shares with those around it is largely the speaker and the position.
_SURROUNDINGS_SECONDS = 0.3
_SURROUNDINGS_SHARE = 0.6


@dataclass
class Representation:
    """What is compared: the front end's features, and any projected columns and aligner's LLRs."""

    front_end: FrontEnd
    aligner: AlignerModel | None = None

    @property
    def step(self) -> int:
        """One frame in so many is used."""
        return max(1, self.front_end.clock.frames_in(_STEP_SECONDS))

    def vectors(self, frames: Frames) -> Frames:
        """What is compared of each frame, [time, size], at unit length."""
        own, projected = np.hsplit(frames, [self.front_end.own_size])
        parts = [(_OWN_SHARE, own[:, : 2 * self.front_end.static_size])]
        if projected.size:
            from scipy.ndimage import uniform_filter1d  # Slow to import, and a search by spelling does without.

            width = self.front_end.clock.frames_in(_SURROUNDINGS_SECONDS)
            parts.append((_ENCODER_SHARE, projected - _SURROUNDINGS_SHARE * uniform_filter1d(projected, width, axis=0)))
        if self.aligner:
            llrs = np.maximum(self.aligner.log_probs(frames) - self.aligner.log_prior(), _LEAST_LLR)
            parts.append((_ALIGNER_SHARE, llrs - llrs.mean(axis=1, keepdims=True)))
        return unit_rows(np.hstack([share**0.5 * unit_rows(part) for share, part in parts]))

    def template(self, hearings: Sequence[Frames]) -> Frames:
        """Averages the `vectors` of one clip in several surroundings and voices, so that it depends on none of them."""
        return unit_rows(np.mean(hearings, axis=0)[:: self.step])


class ExampleFinder:
    """Finds spoken examples. A score is the path's mean cosine similarity, so an example's own place comes near 1."""

    def __init__(self, representation: Representation, templates: Sequence[Frames], queries: Sequence[int]) -> None:
        self._representation = representation
        self._templates = templates
        self.form_queries = np.array(queries)

    def find(self, frames: Frames) -> tuple[Integers, Scores]:
        front_end = self._representation.front_end
        step = self._representation.step
        vectors = np.ascontiguousarray(self._representation.vectors(frames)[::step].T)
        is_speech = vad.has_syllables(front_end.energy(frames), front_end.clock)[::step]
        vectors[:, ~is_speech] = 0
        places = []
        scores = []
        for form, template in enumerate(self._templates):
            means, origins = scan.scan_example(template @ vectors)
            ends = scan.best_ends(means, origins)
            stops = np.minimum(step * (ends + 1), len(frames))
            places.append(np.column_stack([np.full(len(ends), form), step * origins[ends], stops]))
            scores.append(means[ends])
        return np.concatenate(places), np.concatenate(scores)
