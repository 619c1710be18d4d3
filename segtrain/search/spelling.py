"""Search by spelling: a word's states in the aligner's topology, on a path that may begin and end anywhere."""

import itertools
from collections.abc import Sequence

import numpy as np

from segtrain.aligner.model import AlignerModel
from segtrain.aligner.text import words_of
from segtrain.audio import vad
from segtrain.base import limits
from segtrain.base.arrays import Frames, Integers
from segtrain.base.formatting import first_few
from segtrain.search import scan
from segtrain.search.scan import Scores
from segtrain.text.alphabet import UNKNOWN, Spelling, shown
from segtrain.text.scripts import is_han

# A path's sum grows with its length. Each frame pays this share of its best LLR, and this share of the typical one.
_BEST_SHARE = 0.6
_TYPICAL_SHARE = 0.3
_STEP_SECONDS = 0.02  # It finds as much as a scan of every frame, provided that states are cheap to skip.
_FEWEST_STATES_TO_SKIP = 3
_SKIP_SCORE = -1.0  # The log of the topology's skip weight, in place of the model's own.
_SECONDS_A_MATCH = 5  # Poor matches are scored this often, since they may be the best that there are.
_MOST_UNKNOWN_SHARE = 0.25  # Of a query's units.
_FORMS_AT_ONCE = 256


def spellings_of(model: AlignerModel, query: str) -> list[Spelling]:
    """A single word's pronunciations, or the usual one of a phrase."""
    words = words_of(model.pronouncer.for_text(query.split()), query.split())
    if len(words) == 1:
        return list(words[0])
    return [tuple(unit for usual, *_ in words for unit in usual)]


def unknown_units(model: AlignerModel, query: str) -> list[str]:
    """The query's units that the model lacks, as they are shown and as often as the usual spelling has them."""
    usual, *_ = spellings_of(model, query)
    # A phone model spells a kanji as it spells a digit, so only the letters tell which it was.
    letters = _letters_of(model, query)
    soundless = (letter for letter in letters if letter == UNKNOWN or (is_han(letter) and letter not in usual))
    return [shown(unit or next(soundless, UNKNOWN)) for unit in usual if model.alphabet.number(unit) is None]


def problem_with(model: AlignerModel, query: str) -> str | None:
    """Why the query cannot be searched for."""
    usual, *_ = spellings_of(model, query)
    if not usual:
        return "it has no letters; type a word"
    for units, name in ((_letters_of(model, query), "letters"), (usual, "phones")):
        if len(units) > limits.QUERY_UNITS:
            return f"it has {len(units)} {name}, and the limit is {limits.QUERY_UNITS}; search for a part of it"
    unknown = unknown_units(model, query)
    if len(unknown) <= _MOST_UNKNOWN_SHARE * len(usual):
        return None
    if shown(UNKNOWN) in unknown:
        return "digits, symbols and tags have no sound of their own; spell it out"
    lacking = first_few(list(dict.fromkeys(unknown)))
    remedy = "write it in kana" if UNKNOWN in usual else "spell it as the transcripts do"
    return f"the model lacks its letters {lacking}; {remedy}, or search by --example"


def _letters_of(model: AlignerModel, query: str) -> list[str]:
    pronouncer = model.pronouncer.for_text(query.split())
    return [letter for token in query.split() for letter in pronouncer.letters(token)]


class SpellingFinder:
    """Finds typed queries. A score is the units' mean LLR over the typical one, so 1 is as good as in training."""

    def __init__(self, model: AlignerModel, queries: Sequence[str]) -> None:
        self._model = model
        self._log_prior = model.log_prior()
        can_skip = model.states_per_unit >= _FEWEST_STATES_TO_SKIP
        self._step = max(1, model.clock.frames_in(_STEP_SECONDS)) if can_skip else 1
        by_query = [spellings_of(model, query) for query in queries]
        forms = list(map(model.units.classes_of, itertools.chain(*by_query)))
        self.form_queries = np.repeat(np.arange(len(queries)), list(map(len, by_query)))
        self._classes = np.concatenate(forms).astype(np.int64)
        self._edges = np.cumsum([0, *map(len, forms)])

    def find(self, frames: Frames) -> tuple[Integers, Scores]:
        model = self._model
        llrs = self._llrs(frames)
        scan_scores = llrs - (_BEST_SHARE * llrs.max(axis=1, keepdims=True) + _TYPICAL_SHARE * model.typical_llr)
        is_speech = vad.has_syllables(model.front_end.energy(frames), model.clock)
        scan_scores[~is_speech[:: self._step]] = scan.IMPOSSIBLE
        fewest = 2 + len(frames) // model.clock.frames_in(_SECONDS_A_MATCH)
        all_places = []
        all_means = []
        for first in range(0, len(self.form_queries), _FORMS_AT_ONCE):
            edges = self._edges[first : first + _FORMS_AT_ONCE + 1]
            classes = self._classes[edges[0] : edges[-1]]
            places, means = scan.best_spellings(
                scan_scores, llrs, classes, edges - edges[0], model.states_per_unit, _SKIP_SCORE, fewest
            )
            places[:, 0] += first
            places[:, 1:] = np.minimum(self._step * places[:, 1:], len(frames))
            all_places.append(places)
            all_means.append(means)
        return np.concatenate(all_places), np.concatenate(all_means) / np.float32(model.typical_llr)

    def _llrs(self, frames: Frames) -> Scores:
        """[steps, classes + 1]. The last is for a unit that the model lacks, and says nothing."""
        model = self._model
        # A network that sees only a frame's neighbours, as on a pretrained encoder, does as well on every other frame.
        if not model.is_wide and sum(kernel // 2 for kernel in model.settings.model.kernels) <= 1:
            log_probs = model.log_probs(frames[:: self._step])
        else:
            log_probs = model.log_probs(frames)[:: self._step]
        llrs = np.zeros((len(log_probs), model.class_count + 1), np.float32)
        np.subtract(log_probs, self._log_prior, out=llrs[:, :-1])
        return llrs
