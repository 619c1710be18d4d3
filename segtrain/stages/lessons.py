"""Turns a dataset into each preset's model and objective."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Utterance
from segtrain.base.settings import Settings
from segtrain.core.ctc.labels import frames_needed
from segtrain.core.encoder import output_frames
from segtrain.core.ngrams import count_ngrams
from segtrain.core.team import Team
from segtrain.core.text import UNKNOWN, Alphabet, Speller
from segtrain.learning.aligner_objective import AlignerObjective, training_spellings
from segtrain.learning.chains import frames_required, spellings_of
from segtrain.learning.examples import Edges, Example, Examples
from segtrain.learning.long_recordings import Piece, cut_into_pieces, piece_frames
from segtrain.learning.model import Model
from segtrain.learning.objective import Objective
from segtrain.learning.standard_objectives import RecognizerObjective, WordsObjective
from segtrain.stages.cutting import word_edges
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.formats.lexicon import read_lexicon
from segtrain.storage.times import read_times

_ENOUGH_SECONDS = {"aligner": 240, "recognizer": 600}
_ENOUGH_WORDS = 500
_MOSTLY_KNOWN = 0.7
_LONG_ROUTE = (
    "mark the utterances of a few minutes in a TextGrid or ELAN file, train on those, "
    "and then train on everything with --init (docs/corpora.md, Long recordings)"
)


@dataclass
class Lesson:
    dataset: StoredDataset
    settings: Settings
    initial: Model | None
    team: Team
    progress: Progress

    def __post_init__(self) -> None:
        text, corpus, aligns = self.settings.text, self.settings.corpus, self.settings.task == "aligner"
        lexicon = None
        if aligns and text.lexicon:
            carried = self.initial and self.initial.settings.text.lexicon == text.lexicon and not text.lexicon.exists()
            lexicon = (
                self.initial.speller.lexicon
                if self.initial and carried
                else read_lexicon(text.lexicon, corpus.encoding)
            )
        self._speller = Speller(text, lexicon)
        corrected = self.settings.aligner.corrected
        self._corrected = read_times(corrected, corpus) if aligns and corrected else None
        self._longest = self.settings.features.clock.frames_in(limits.UTTERANCE_SECONDS)

    def objective(self) -> Objective:
        objective = {"aligner": self._aligner, "recognizer": self._recognizer, "words": self._words}[
            self.settings.task
        ]()
        examples, task = objective.examples, self.settings.task
        seconds = examples.sizes.sum() * self.settings.features.clock.frame_seconds
        if len(examples) < _ENOUGH_WORDS if task == "words" else seconds < _ENOUGH_SECONDS[task] and not self.initial:
            has = f"{len(examples)} words are" if task == "words" else f"{seconds / 60:.1f} minutes of speech are"
            needs = f"{_ENOUGH_WORDS} words" if task == "words" else f"{_ENOUGH_SECONDS[task] // 60} minutes"
            self.progress.warn(
                f"{has} too little to learn from reliably; bring at least {needs}, or adapt a model with --init"
            )
        objective.facts["examples"] = len(examples)
        return objective

    def corrections(self, utterance: Utterance, frames: int) -> Edges | None:
        """Only from the times that the settings name, never from those that came with the corpus."""
        if self._corrected is None or frames > self._longest:
            return None
        words = [word for word in self._corrected.attach(utterance).words if self._speller.is_word(word.label)]
        if len(words) != sum(map(self._speller.is_word, utterance.tokens)) or len(words) > frames:
            return None
        edges = word_edges(words, utterance.start, frames, self.settings.features.clock)
        return [(first, stop) for first, stop in edges.tolist()]

    def _model(self, counts: Counter[str]) -> Model:
        known = self.initial.alphabet.units if self.initial else []
        alphabet = Alphabet.of(counts, known, share_rare=self.settings.task == "aligner")
        if not len(alphabet):
            raise SegtrainError(f"{self.dataset.path}: its transcripts have no letters; spell the words out")
        model = Model.new(self.settings, self._speller, alphabet)
        if self.initial:
            model.inherit(self.initial)
        return model

    def _letter_counts(self, tokens: Iterator[str]) -> Counter[str]:
        return Counter(letter for token in tokens for letter in self._speller.letters(token))

    def _usable(self, read: Callable[[int], Example], sizes: np.ndarray, fits: list[bool], problem: str) -> Examples:
        examples = Examples(read, np.arange(len(sizes)), sizes).subset(np.array(fits, bool))
        if not len(examples):
            raise SegtrainError(f"{self.dataset.path}: there is nothing to learn from, as all {len(sizes)} {problem}")
        if len(examples) < len(sizes):
            self.progress.warn(f"left out of training: {len(sizes) - len(examples)} of {len(sizes)} {problem}")
        return examples

    def _utterance(self, number: int) -> Example:
        utterance, frames = self.dataset.utterance(number), np.asarray(self.dataset.frames(number))
        return Example(frames, utterance.tokens, utterance.speaker, self.corrections(utterance, len(frames)))

    def _aligner(self) -> Objective:
        counts: Counter[str] = Counter()
        sizes, fits, corrected = np.array(self.dataset.index["frames"]), [], 0
        for utterance, size in zip(self.dataset.utterances(), sizes):
            words = training_spellings(self._speller, utterance.tokens)
            counts.update(unit for variants in words for variant in variants for unit in variant)
            fits.append(frames_required(words, self.settings.aligner.states) <= size)
            corrected += bool(self.corrections(utterance, size))
        self._report_corrections(corrected)
        model, short = self._model(counts), np.flatnonzero(sizes <= self._longest)
        pieces = self._pieces(np.flatnonzero((sizes > self._longest) & fits), len(short))

        def read(number: int) -> Example:
            if number < len(short):
                return self._utterance(int(short[number]))
            owner, span, tokens = pieces[number - len(short)]
            return Example(piece_frames(model, np.asarray(self.dataset.frames(owner)), span), tokens.split())

        sizes = np.array([*sizes[short], *(span.stop - span.start for _, span, _ in pieces)], np.int64)
        usable = [*(fits[number] for number in short), *[True] * len(pieces)]
        examples = self._usable(read, sizes, usable, "utterances have more letters than fit into their audio")
        objective = AlignerObjective(model, examples, self.team, self.progress)
        if self.initial:
            known = sum(count for unit, count in counts.items() if self.initial.alphabet.number(unit) is not None)
            objective.adapts = known >= _MOSTLY_KNOWN * (counts.total() - counts[UNKNOWN])
        if self._corrected:
            objective.facts["corrected_utterances"] = corrected
        return objective

    def _report_corrections(self, used: int) -> None:
        if self._corrected is None:
            return
        for problem in self._corrected.unreadable:
            raise SegtrainError(problem)
        needs = f"the same id and number of words as an utterance of at most {limits.UTTERANCE_SECONDS} s"
        if not used:
            raise SegtrainError(
                f"{self.settings.aligner.corrected}: none of these times can be used; they need {needs}"
            )
        if used < len(self._corrected.recordings):
            self.progress.warn(f"only {used} of {len(self._corrected.recordings)} corrected recordings have {needs}")

    def _pieces(self, numbers: np.ndarray, short: int) -> list[tuple[int, slice, str]]:
        """The well-anchored pieces of the long recordings: the utterance, its frames and its words."""
        if not len(numbers):
            return []
        cutter = self.initial
        if cutter is None:
            if not short:
                raise SegtrainError(
                    f"{self.dataset.path}: it has only recordings longer than {limits.UTTERANCE_SECONDS} s; {_LONG_ROUTE}"
                )
            self.progress.warn(
                f"{len(numbers)} long recordings are aligned but not learnt from; for that, train again with --init"
            )
            return []
        self.progress.start("Cutting long recordings", len(numbers))
        found = []
        for number in numbers[self.team.rank :: self.team.size].tolist():
            tokens = list(filter(cutter.speller.is_word, self.dataset.utterance(number).tokens))
            pieces: list[Piece] = cut_into_pieces(
                cutter, np.asarray(self.dataset.frames(number)), spellings_of(cutter, tokens)
            )
            found += [(number, piece.frames, " ".join(tokens[piece.words])) for piece in pieces if piece.anchored]
            self.progress.advance(self.team.size)
        found = sorted((piece for part in self.team.gather(found) for piece in part), key=lambda piece: piece[0])
        if not found and not short:
            raise SegtrainError(
                f"{self.dataset.path}: the model found no sure place in the long recordings; {_LONG_ROUTE}"
            )
        return found

    def _recognizer(self) -> Objective:
        model = self._model(self._letter_counts(token for one in self.dataset.utterances() for token in one.tokens))
        sizes, subsampling = np.array(self.dataset.index["frames"]), self.settings.model.subsampling
        fits = [
            size <= self._longest and 0 < frames_needed(model.labels(one.tokens)) <= output_frames(size, subsampling)
            for one, size in zip(self.dataset.utterances(), sizes)
        ]
        problem = f"utterances are longer than {limits.UTTERANCE_SECONDS} s, have no letters, or have too many for model.subsampling"
        objective = RecognizerObjective(
            model, self._usable(self._utterance, sizes, fits, problem), self.team, self.progress
        )
        typed: dict[str, Counter[str]] = defaultdict(Counter)

        def keys(utterance: Utterance) -> list[str]:
            tokens = [token for token in utterance.tokens if model.labels([token])]
            for token in tokens:
                typed[self._speller.key(token)][self._speller.bare(token)] += 1
            return list(map(self._speller.key, tokens))

        model.ngrams = count_ngrams(map(keys, self.dataset.utterances()), self.settings.decode.order)
        model.forms = {key: forms.most_common(1)[0][0] for key, forms in typed.items()}
        return objective

    def _words(self) -> Objective:
        self.dataset.require_segments()
        names: dict[str, str] = {}  # One copy of each string, however often it is said.
        rows = [
            (names.setdefault(word.label, word.label), names.setdefault(one.speaker, one.speaker), one.doubtful)
            for one, word in self.dataset.timed_words()
        ]
        model, length = self._model(self._letter_counts(label for label, _, _ in rows)), self.settings.segments.length
        subsampling, needs = (
            self.settings.model.subsampling,
            {name: frames_needed(model.labels([name])) for name in names},
        )
        needed = np.array([needs[label] for label, _, _ in rows])
        too_long, key = (
            needed > output_frames(length, subsampling),
            "resample_to" if self.settings.segments.resample_to else "max_frames",
        )
        fitting = int(needed.max() - 1) * subsampling + 1
        problem = (
            f"words have more labels than their {length} frames hold; segments.{key}={fitting} in prep would fit all"
        )

        def read(number: int) -> Example:
            return Example(np.asarray(self.dataset.segments[number]), [rows[number][0]], rows[number][1])

        examples = self._usable(read, np.full(len(rows), length), list(~too_long), problem)
        trusted = np.array([needed[number] > 0 and not rows[number][2] for number in examples.numbers])
        if trusted.sum() > len(trusted) / 2:  # Otherwise the doubtful words are all that there is to learn from.
            examples = examples.subset(trusted)
        elif not needed[examples.numbers].all():
            examples = examples.subset(needed[examples.numbers] > 0)
        objective = WordsObjective(model, examples, self.team, self.progress)
        objective.facts |= {"words_too_long": int(too_long.sum()), "length_that_fits_all": fitting}
        return objective
