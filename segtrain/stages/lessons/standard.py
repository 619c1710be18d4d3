"""The lessons of the two presets that use standard CTC."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from segtrain.base import limits
from segtrain.base.records import Utterance
from segtrain.core.ctc.labels import frames_needed
from segtrain.core.encoder import output_frames
from segtrain.core.ngrams import count_ngrams
from segtrain.core.text import Speller
from segtrain.learning.examples import Example, Examples
from segtrain.learning.model import Model
from segtrain.learning.objective import Objective
from segtrain.learning.standard_objectives import RecognizerObjective, WordsObjective
from segtrain.stages.lessons.common import Lesson

_ENOUGH_MINUTES = 10
_ENOUGH_WORDS = 500


def _count_letters(speller: Speller, tokens: Iterable[str]) -> Counter[str]:
    return Counter(letter for token in tokens for letter in speller.letters(token))


class RecognizerLesson(Lesson):
    def objective(self) -> Objective:
        tokens = (token for utterance in self.dataset.utterances() for token in utterance.tokens)
        model, subsampling = self.new_model(_count_letters(self.speller, tokens)), self.settings.model.subsampling
        fits = [
            size <= self.longest and 0 < frames_needed(model.labels(one.tokens)) <= output_frames(size, subsampling)
            for one, size in zip(self.dataset.utterances(), self.sizes)
        ]
        problem = (
            f"utterances are over {limits.UTTERANCE_SECONDS} s, or have no letters or too many for model.subsampling"
        )
        examples = self.usable(Examples.of(self.utterance, self.sizes), fits, problem)
        self.warn_if_small(self.minutes(examples), _ENOUGH_MINUTES, "minutes of speech")
        self._learn_the_text(model)
        return RecognizerObjective(model, examples, self.team, self.progress)

    def _learn_the_text(self, model: Model) -> None:
        typed: dict[str, Counter[str]] = defaultdict(Counter)

        def keys(utterance: Utterance) -> list[str]:
            tokens = [token for token in utterance.tokens if model.labels([token])]
            for token in tokens:
                typed[self.speller.key(token)][self.speller.bare(token)] += 1
            return list(map(self.speller.key, tokens))

        model.ngrams = count_ngrams(map(keys, self.dataset.utterances()), self.settings.decode.order)
        model.forms = {key: forms.most_common(1)[0][0] for key, forms in typed.items()}


class WordsLesson(Lesson):
    def objective(self) -> Objective:
        self.dataset.require_segments()
        kinds: dict[str, int] = {}
        rows = np.fromiter(
            ((kinds.setdefault(word.label, len(kinds)), one.doubtful) for one, word in self.dataset.timed_words()),
            (np.int64, 2),
        )
        model = self.new_model(_count_letters(self.speller, kinds))
        needed = np.array([frames_needed(model.labels([label])) for label in kinds])[rows[:, 0]]
        cut, subsampling = self.settings.segments, self.settings.model.subsampling
        fits, fitting = needed <= output_frames(cut.length, subsampling), int(needed.max() - 1) * subsampling + 1
        remedy = f"segments.{'resample_to' if cut.resample_to else 'max_frames'}={fitting} in prep would fit all"
        examples = Examples.of(self._word, np.full(len(rows), cut.length))
        examples = self.usable(examples, list(fits), f"words have more labels than {cut.length} frames hold; {remedy}")
        examples = self.usable(examples, list(needed[examples.numbers] > 0), "words have no letters")
        trusted = rows[examples.numbers, 1] == 0
        if trusted.mean() > 0.5:  # Otherwise the doubtful words are most of what there is to learn from.
            examples = examples.subset(trusted)
        self.warn_if_small(len(examples), _ENOUGH_WORDS, "words")
        objective = WordsObjective(model, examples, self.team, self.progress)
        objective.facts |= {"words_too_long": int((~fits).sum()), "length_that_fits_all": fitting}
        return objective

    def _word(self, number: int) -> Example:
        owner, position = self.dataset.words[number].item()[:2]
        utterance = self.dataset.utterance(owner)
        return Example(np.asarray(self.dataset.segments[number]), [utterance.words[position].label], utterance.speaker)
