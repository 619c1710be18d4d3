"""The aligner's lesson: utterances, pieces of long recordings, a lexicon and corrected times."""

import functools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Utterance
from segtrain.core.features import spoken_span
from segtrain.core.team import Team
from segtrain.core.text import UNKNOWN, Lexicon, Speller, is_phone
from segtrain.learning import bootstrap
from segtrain.learning.aligner_objective import AlignerObjective, training_spellings
from segtrain.learning.chains import chain_for_speed, frames_required, spellings_of
from segtrain.learning.examples import Edges, Example, Examples, Numbers
from segtrain.learning.long_recordings import Piece, cut_into_pieces, piece_frames
from segtrain.learning.loop import Trainer
from segtrain.learning.model import Model
from segtrain.stages.cutting import word_edges
from segtrain.stages.lessons.common import Lesson
from segtrain.storage.formats.lexicon import read_lexicon
from segtrain.storage.formats.lines import comparable_id
from segtrain.storage.times import WordTimes, read_times

_Cut = tuple[int, slice, str]
"""A long recording's number, and a piece's frames and words."""

_ENOUGH_MINUTES = 4
_SPEED_SAMPLE = 300
_MOSTLY_KNOWN = 0.7
_FIRST_MODEL_MINUTES = 2
_FIRST_MODEL_EPOCHS = 12
_EVERY = 8  # One in so many of the first pieces is kept back to test the first model.
_FEWEST_ANCHORED = 0.3
_ROUTE = (
    "mark the utterances of a few minutes in a TextGrid or ELAN file and train on those, "
    "then train on everything with --init (see Long recordings in docs/corpora.md)"
)


class AlignerLesson(Lesson):
    def objective(self) -> AlignerObjective:
        self.speller = Speller(self.settings.text, self._lexicon())
        self._counts: Counter[str] = Counter()
        corrected: list[str] = []
        for utterance, size in zip(self.dataset.utterances(), self.sizes):
            words = training_spellings(self.speller, utterance.tokens)
            self._counts.update(unit for variants in words for variant in variants for unit in variant)
            corrected += [utterance.recording] * bool(self.corrections(utterance, size))
        self._check_corrections(corrected)
        short, long = np.flatnonzero(self.sizes <= self.longest), np.flatnonzero(self.sizes > self.longest)
        cuts = self._cut(self.initial or self._first_model(short, long), long, len(short)) if len(long) else []
        objective = self._objective(short, cuts, self.team)
        self.warn_if_small(self.minutes(objective.examples), _ENOUGH_MINUTES, "minutes of speech")
        if self.initial:
            known = sum(count for unit, count in self._counts.items() if self.initial.alphabet.number(unit) is not None)
            objective.adapts = known >= _MOSTLY_KNOWN * (self._counts.total() - self._counts[UNKNOWN])
        if self.speller.lexicon:
            objective.facts["lexicon_coverage"] = self._lexicon_coverage()
        if corrected:
            objective.facts["corrected_utterances"] = len(corrected)
        return objective

    def _lexicon(self) -> Lexicon | None:
        path = self.settings.text.lexicon
        if path and self.initial and self.initial.settings.text.lexicon == path and not path.exists():
            return self.initial.speller.lexicon
        return read_lexicon(path, self.settings.corpus.encoding) if path else None

    def _lexicon_coverage(self) -> float:
        """The percentage of the corpus's words that the lexicon has."""
        words = (
            word for utterance in self.dataset.utterances() for word in utterance.tokens if self.speller.is_word(word)
        )
        listed = Counter(is_phone(self.speller.variants(word)[0][0]) for word in words)
        coverage = round(100 * listed[True] / listed.total(), 1)
        if coverage < 50:
            self.progress.warn(f"the lexicon has only {coverage}% of the words; the rest are aligned by their letters")
        return coverage

    @functools.cached_property
    def _corrected(self) -> WordTimes | None:
        path = self.settings.aligner.corrected
        return read_times(path, self.settings.corpus) if path else None

    def corrections(self, utterance: Utterance, frames: int) -> Edges | None:
        """Only from the times that the settings name, never from those that came with the corpus."""
        if self._corrected is None or frames > self.longest:
            return None
        words = [word for word in self._corrected.attach(utterance).words if self.speller.is_word(word.label)]
        if len(words) != sum(map(self.speller.is_word, utterance.tokens)) or len(words) > frames:
            return None
        return [(first, stop) for first, stop in word_edges(words, utterance.start, frames, self.clock).tolist()]

    def _check_corrections(self, used: list[str]) -> None:
        if self._corrected is None:
            return
        if self._corrected.unreadable:
            raise SegtrainError(self._corrected.unreadable[0])
        needs = f"the id and the number of words of an utterance of at most {limits.UTTERANCE_SECONDS} s"
        if not used:
            raise SegtrainError(f"{self.settings.aligner.corrected}: none of its times can be used; they need {needs}")
        if unused := sorted(self._corrected.recordings.keys() - set(map(comparable_id, used))):
            names = ", ".join(unused[:5]) + f" and {len(unused) - 5} more" * (len(unused) > 5)
            self.progress.warn(f"the corrected times of {names} are not used; they need {needs}")

    def _piece(self, cut: _Cut) -> Example:
        owner, span, text = cut
        return Example(piece_frames(self.settings, np.asarray(self.dataset.frames(owner)), span), text.split())

    def _objective(self, short: Numbers, cuts: Sequence[_Cut], team: Team) -> AlignerObjective:
        def read(number: int) -> Example:
            return self.utterance(int(short[number])) if number < len(short) else self._piece(cuts[number - len(short)])

        examples = Examples.of(read, np.r_[self.sizes[short], [span.stop - span.start for _, span, _ in cuts]])
        states, skip_weight = chain_for_speed(self._seconds_a_unit(examples))
        model = self.new_model(
            self._counts, self.initial.states if self.initial else self.settings.aligner.states or states
        )
        model.skip_weight = skip_weight
        fits = [
            frames_required(training_spellings(self.speller, one.tokens), model.states) <= len(one.frames)
            for one in examples
        ]
        examples = self.usable(examples, fits, "utterances have more letters than fit into their audio")
        return AlignerObjective(model, examples, team, self.progress)

    def _seconds_a_unit(self, examples: Examples) -> float:
        speeds = [
            len(one.frames[spoken_span(one.frames[:, 0], 0)])
            / max(1, sum(len(self.speller.variants(token)[0]) for token in one.tokens))
            for one in examples.subset(np.linspace(0, len(examples) - 1, min(len(examples), _SPEED_SAMPLE)).astype(int))
        ]
        return float(np.median(speeds)) * self.clock.frame_seconds

    def _spoken(self, number: int) -> list[str]:
        return list(filter(self.speller.is_word, self.dataset.utterance(number).tokens))

    def _cuts(self, number: int, pieces: Sequence[Piece]) -> list[_Cut]:
        tokens = self._spoken(number)
        return [(number, piece.frames, " ".join(tokens[piece.words])) for piece in pieces if piece.anchored]

    def _first_model(self, short: Numbers, long: Numbers) -> Model:
        """A rough model to cut the long recordings with. Every rank trains the same one by itself."""
        cuts: list[_Cut] = []
        if self.sizes[short].sum() < self.clock.frames_in(60 * _FIRST_MODEL_MINUTES):
            recordings = ((np.asarray(self.dataset.frames(number)), self._spoken(number)) for number in long.tolist())
            pieces = bootstrap.first_pieces(self.new_model(self._counts), recordings, self.progress)
            cuts = [cut for number, found in zip(long.tolist(), pieces) for cut in self._cuts(number, found)]
        if not cuts and not len(short):
            raise self._stranded()
        unseen, cuts = cuts[_EVERY // 2 :: _EVERY], [cut for at, cut in enumerate(cuts) if at % _EVERY != _EVERY // 2]
        objective = self._objective(short, cuts, Team())
        brief = self.settings.train.model_copy(update={"epochs": min(self.settings.train.epochs, _FIRST_MODEL_EPOCHS)})
        objective.settings = self.settings.model_copy(update={"train": brief})
        Trainer(objective, objective.model.device).run(lambda _: None, "Training a first model")
        if cuts and not bootstrap.has_learnt(objective.model, map(self._piece, unseen)):
            raise self._stranded()
        return objective.model

    def _cut(self, model: Model, long: Numbers, others: int) -> list[_Cut]:
        self.progress.start("Cutting long recordings", len(long))
        ours, words = [], 0
        for number in long[self.team.rank :: self.team.size].tolist():
            frames, spellings = np.asarray(self.dataset.frames(number)), spellings_of(model, self._spoken(number))
            if frames_required(spellings, model.states) <= len(frames):
                ours += self._cuts(number, cut_into_pieces(model, frames, spellings))
            words += len(spellings)
            self.progress.advance(self.team.size)
        cuts = sorted((cut for part in self.team.gather(ours) for cut in part), key=lambda cut: cut[0])
        if sum(len(text.split()) for _, _, text in cuts) < _FEWEST_ANCHORED * sum(self.team.gather(words)):
            if not others:
                raise self._stranded()
            self.progress.warn(f"few words of the long recordings could be placed; to do better, {_ROUTE}")
        return cuts

    def _stranded(self) -> SegtrainError:
        return SegtrainError(f"{self.dataset.path}: too few words of its long recordings could be placed; {_ROUTE}")
