"""The segment cutter's own way to find words (after Elsner and Shain 2017), beside discovery's.

Candidate cuts are the peaks of a discovery model's edge scores. Each stretch between two of them becomes a fixed-length
segment, and is judged by how well a lexicon or an autoencoder explains it, less its deleted characters and a penalty
if it is a one-letter word. It compares all segments with each other, and so suits up to half an hour of utterances.

python -m benchmarks.cutter RESULTS REFERENCE.ctm [--tolerance MS]     (RESULTS is from segtrain run -c discovery)
"""

import argparse
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import find_peaks

from benchmarks.common import header, row
from segtrain.annotation.line_formats import parse_ctm
from segtrain.base.arrays import unit_rows
from segtrain.base.records import Span
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.segments import CutWords
from segtrain.evaluation.cuts import cut_scores
from segtrain.segmenter.discovery import DiscoveryModel
from segtrain.segmenter.segmentation import segment
from segtrain.segmenter.semi_markov import Durations
from segtrain.tasks.dataset_frames import PlainFeatures, ProjectedFeatures
from segtrain.tasks.loading import open_model

_LETTER_FRAMES = 5  # A character, for the two penalties. No two candidates are nearer.
_MAX_FRAMES = 80
_LONGEST_FRAMES = 120
_SEGMENT_FRAMES = 10
_COLUMNS = 64
_DELETED_PENALTY = 0.3
_ONE_LETTER_PENALTY = 1.0
_LEAST_EDGE_SCORE = -0.3
_NEIGHBOURS = 3
_CODE_SIZE = 24
_ROUNDS = 3


@dataclass
class Lattice:
    """Of one stretch of speech between two pauses."""

    recording: str
    cuts: np.ndarray
    arcs: np.ndarray
    """[arcs, 2]: from one cut to a later one, by the later."""
    edge_scores: np.ndarray
    vectors: np.ndarray
    deleted: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return self.cuts[self.arcs[:, 1]] - self.cuts[self.arcs[:, 0]]

    def best_arcs(self, scores: np.ndarray) -> list[int]:
        totals = np.r_[0, np.full(len(self.cuts) - 1, -np.inf)]
        last_arcs = np.zeros(len(self.cuts), int)
        for arc, (start, stop) in enumerate(self.arcs.tolist()):
            if totals[start] + scores[arc] > totals[stop]:
                totals[stop] = totals[start] + scores[arc]
                last_arcs[stop] = arc
        path = [last_arcs[-1]]
        while start := self.arcs[path[-1], 0]:
            path.append(last_arcs[start])
        return path[::-1]


def lattices_of(model: DiscoveryModel, recording: str, frames: np.ndarray, words: list[Span]) -> list[Lattice]:
    """The pauses are those between discovery's words."""
    edge = model.evidence(frames, model.network_evidence(frames)).edge
    peaks, _ = find_peaks(edge, height=_LEAST_EDGE_SCORE, distance=_LETTER_FRAMES)
    columns = frames[:, model.front_end.own_size :][:, :_COLUMNS] if model.projection else frames[:, :13]
    starts = {model.clock.nearest_edge(word.start) for word in words}
    stops = {model.clock.nearest_edge(word.end) for word in words}
    lattices = []
    for first, last in zip(sorted(starts - stops), sorted(stops - starts)):
        cuts = np.r_[first, peaks[(first + 3 < peaks) & (peaks < last - 3)], min(last, len(frames))]
        pairs = [(start, stop) for stop in range(len(cuts)) for start in range(stop)]
        arcs = np.array([(a, b) for a, b in pairs if cuts[b] - cuts[a] <= _LONGEST_FRAMES or b == a + 1])
        firsts = cuts[arcs[:, 0]]
        cut = CutWords.of(columns, firsts, cuts[arcs[:, 1]] - firsts, _MAX_FRAMES, _SEGMENT_FRAMES, "linear")
        vectors = unit_rows(cut.segments.reshape(len(arcs), -1))
        lattices.append(Lattice(recording, cuts, arcs, edge[firsts], vectors, cut.deleted))
    return lattices


Judge = Callable[[list[Lattice], list[list[int]]], np.ndarray]
"""From the lattices and their current words to how well each arc is explained."""


def by_lexicon(lattices: list[Lattice], paths: list[list[int]]) -> np.ndarray:
    """The likeness to its nearest neighbours among the current words of other recordings."""
    lexicon = np.concatenate([lattice.vectors[path] for lattice, path in zip(lattices, paths)])
    owners = np.repeat([lattice.recording for lattice in lattices], list(map(len, paths)))
    fits = []
    for lattice in lattices:
        likenesses = lattice.vectors @ lexicon[owners != lattice.recording].T
        fits.append(np.partition(likenesses, -_NEIGHBOURS)[:, -_NEIGHBOURS:].mean(axis=1))
    return np.concatenate(fits)


def by_autoencoder(lattices: list[Lattice], paths: list[list[int]]) -> np.ndarray:
    """The share that a linear autoencoder of the current words rebuilds."""
    words = np.concatenate([lattice.vectors[path] for lattice, path in zip(lattices, paths)])
    _, _, directions = np.linalg.svd(words, full_matrices=False)
    codes = np.concatenate([lattice.vectors for lattice in lattices]) @ directions[:_CODE_SIZE].T
    return (codes**2).sum(axis=1)


def search(lattices: list[Lattice], judge: Judge, edge_weight: float, mean_frames: float) -> list[list[int]]:
    """Judges and cuts in turn, from random cuts. Words keep the mean length that discovery expects."""
    lengths = np.concatenate([lattice.lengths for lattice in lattices])
    penalties = _DELETED_PENALTY * np.concatenate([lattice.deleted for lattice in lattices]) / _LETTER_FRAMES
    penalties += _ONE_LETTER_PENALTY * (lengths < 2 * _LETTER_FRAMES)
    fixed = edge_weight * np.concatenate([lattice.edge_scores for lattice in lattices]) - penalties
    paths = _at_the_rate(lattices, fixed + np.random.default_rng(0).normal(size=len(fixed)), mean_frames)
    for _ in range(_ROUNDS):
        fits = judge(lattices, paths)
        fits -= np.polyval(np.polyfit(np.log(lengths), fits, 2), np.log(lengths))  # Short segments always fit better.
        paths = _at_the_rate(lattices, fixed + 0.7 * fits / fits.std() * lengths / mean_frames, mean_frames)
    return paths


def _at_the_rate(lattices: list[Lattice], scores: np.ndarray, mean_frames: float) -> list[list[int]]:
    by_lattice = np.split(scores, np.cumsum([len(lattice.arcs) for lattice in lattices])[:-1])
    low, high = -10.0, 10.0
    for _ in range(10):
        bonus = (low + high) / 2
        paths = [lattice.best_arcs(own + bonus) for lattice, own in zip(lattices, by_lattice)]
        found_mean = np.concatenate([lattice.lengths[path] for lattice, path in zip(lattices, paths)]).mean()
        low, high = (bonus, high) if found_mean > mean_frames else (low, bonus)
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--tolerance", type=float, default=40)
    options = parser.parse_args()
    reference = parse_ctm(options.reference.read_text(encoding="utf-8"), options.reference.name)
    model = open_model(options.results)
    dataset = StoredDataset(options.results / "dataset")
    features = ProjectedFeatures(dataset, model.projection) if model.projection else PlainFeatures(dataset)

    def show(name: str, found: dict[str, list[Span]]) -> None:
        scores = cut_scores(((words, found.get(one, [])) for one, words in reference.items()), options.tolerance / 1000)
        row(name, scores["boundary_f1"], scores["token_f1"])

    discovered = {}
    lattices = []
    for number, (utterance, sound) in enumerate(dataset.records()):
        frames = features.frames(number)
        discovered[utterance.id] = segment(model, frames, 0, sound.seconds).words
        lattices += lattices_of(model, utterance.id, frames, discovered[utterance.id])
    header("method", "boundary F1", "token F1")
    show("discovery", discovered)

    mean_frames = Durations(*model.durations).mean_seconds / model.clock.frame_seconds
    for edge_weight, judge in itertools.product((0, 1), (by_lexicon, by_autoencoder)):
        found: dict[str, list[Span]] = {}
        for lattice, path in zip(lattices, search(lattices, judge, edge_weight, mean_frames)):
            extents = (map(model.clock.edge_time, lattice.cuts[lattice.arcs[arc]]) for arc in path)
            found.setdefault(lattice.recording, []).extend(Span("", *extent) for extent in extents)
        show(judge.__name__.replace("_", " ") + (", with discovery's edge scores" if edge_weight else ""), found)


if __name__ == "__main__":
    main()
