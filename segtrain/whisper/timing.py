"""Times what Whisper has written for a chunk, and takes out the words that it has invented."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.timing import Aligner
from segtrain.audio.fine_spectrum import with_fine_spectrum
from segtrain.audio.reading.reader import front_end_frames
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Floats, Samples
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Interval, Line, Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.text.languages import UnknownLanguageError, language_for
from segtrain.text.pronunciation import Pronouncer
from segtrain.text.spacing import spaced
from segtrain.text.tokens import is_event
from segtrain.text.transcripts.rows import Row
from segtrain.text.transcripts.tokenising import tokenised
from segtrain.whisper.chunks import pause_near_middle
from segtrain.whisper.inventions import invented_words
from segtrain.whisper.writing import Writing

_KEPT_OF_A_LOOP = 0.75  # On each try, until the text fits into the audio.
_SHORTEST_MISSED_SECONDS = 0.6
_MARGIN_SECONDS = 0.2
_LEAST_CLARITY = 2.0  # The LLR that the network expects, over that long. Music and animals seldom reach it.


class Token(NamedTuple):
    typed: str
    """With a space before it, if Whisper wrote one."""
    probability: float

    @property
    def label(self) -> str:
        return self.typed.lstrip()


def tokens_of(writing: Writing, settings: CorpusSettings) -> list[Token]:
    """Divides the text as a typed transcript is divided. Whisper's remarks, such as [Music], are no speech."""
    text = " ".join(writing.words)
    labels = [token for line in tokenised([Row(text)], settings, ReadReport()) for token in line.tokens]
    by_character = np.repeat(writing.probabilities, [len(word) + 1 for word in writing.words])
    tokens = []
    position = 0
    for label, typed in zip(labels, spaced(labels, text)):
        position = max(position, text.find(label, position))
        if not is_event(label) and label.strip("♪♫*"):
            tokens.append(Token(typed, float(by_character[position])))
        position = min(position + len(label), len(text))
    return tokens


@dataclass
class TimedText:
    """A chunk's words. Times are on the recording's clock."""

    tokens: list[Token] = field(default_factory=list)
    alignment: Alignment | None = None
    """With a span for each token, none of them unsaid. None without any."""
    invented: list[Span] = field(default_factory=list)
    missed: list[Interval] = field(default_factory=list)
    """The stretches with clear speech and no words."""


class ChunkTimer:
    """Aligns texts with one chunk's audio."""

    def __init__(
        self, model: AlignerModel, parameters: Parameters, samples: Samples, start: float, progress: Progress
    ) -> None:
        self._model = model
        self._parameters = parameters
        self._extent = Interval(start, start + len(samples) / SAMPLE_RATE)
        self._progress = progress
        self._frames, self._spectrum = with_fine_spectrum(
            lambda blocks, rate: front_end_frames(model.front_end, blocks, rate), iter([samples]), SAMPLE_RATE
        )

    def time(self, tokens: list[Token], language: str) -> TimedText:
        labels = [token.label for token in tokens]
        language = self._if_pronounceable(language)
        text = Utterance("", "", Path(), " ".join(labels), language=language)
        pronouncer = self._model.pronouncer.for_corpus([text], self._progress.warn).for_text(labels, language)
        judged = self._as_much_as_fits(labels, pronouncer)
        is_word = np.array(list(map(pronouncer.is_word, labels)), bool)
        is_invented = np.ones(len(tokens), bool)
        places = [Span("", self._extent.start, self._extent.start)]
        if judged:
            places = judged.words
            is_invented[: len(places)] = invented_words(judged, [token.probability for token in tokens])
        places = places + places[-1:] * (len(tokens) - len(places))
        invented = [
            Span(label, round(place.start, 3), place.end).as_soundless()
            for label, place in itertools.compress(zip(labels, places), is_invented & is_word)
        ]
        if not judged or not (is_word & ~is_invented).any():
            return TimedText(invented=invented, missed=list(filter(self._has_clear_speech, self._halves())))

        kept = list(itertools.compress(tokens, ~is_invented))
        if judged.unsaid or is_invented.any():
            judged = self._align([token.label for token in kept], pronouncer, is_verbatim=True)
        missed = list(filter(self._has_clear_speech, self._long_unwritten(judged)))
        return TimedText(kept, replace(judged, language=language), invented, missed)

    def _if_pronounceable(self, language: str) -> str:
        try:
            language_for(language)
        except SegtrainError as error:
            cause = "does not have it" if isinstance(error, UnknownLanguageError) else "is not installed, or fails"
            effect = f"the language {language!r} is timed by its letters, with no phones and only rough numbers"
            self._progress.warn(f"{effect}, since espeak-ng {cause}")
            return ""
        return language

    def _as_much_as_fits(self, labels: Sequence[str], pronouncer: Pronouncer) -> Alignment | None:
        """Whisper may repeat a phrase until it runs out of room, which is more than can be said in the time."""
        while any(map(pronouncer.is_word, labels)):
            try:
                return self._align(labels, pronouncer, is_verbatim=False)
            except SegtrainError:
                labels = labels[: int(_KEPT_OF_A_LOOP * len(labels))]
        return None

    def _align(self, labels: Sequence[str], pronouncer: Pronouncer, is_verbatim: bool) -> Alignment:
        model = self._model.with_pronouncer(pronouncer)
        if is_verbatim:
            model.settings = model.settings.with_values({"aligner.mismatches": False})
        start, end = self._extent
        spectrum = self._spectrum if model.settings.aligner.landmarks else None
        aligner = Aligner(model, self._parameters)
        return aligner.align(self._frames, [Line(tuple(labels))], start, end - start, spectrum=spectrum)

    def _halves(self) -> list[Interval]:
        """Given the whole chunk again, Whisper would write the same."""
        start, end = self._extent
        clock = self._model.clock
        middle = start + clock.edge_time(pause_near_middle(self._model.front_end.energy(self._frames)))
        return [Interval(start, middle), Interval(middle, end)]

    def _long_unwritten(self, alignment: Alignment) -> Iterator[Interval]:
        """With a margin, but within a gap. Beside a word with estimated times, such speech is the rest of it."""
        start, end = self._extent
        words = [word for word in alignment.words if not word.is_soundless]
        for before, after in itertools.pairwise([Span("", start, start), *words, Span("", end, end)]):
            if not before.confidence or not after.confidence:
                continue
            start, end = before.end, after.start
            speech = [one for one in alignment.unwritten if start <= (one.start + one.end) / 2 <= end]
            if sum(one.end - one.start for one in speech) >= _SHORTEST_MISSED_SECONDS:
                first, last = speech[0].start - _MARGIN_SECONDS, speech[-1].end + _MARGIN_SECONDS
                yield Interval(max(start, first), min(end, last))

    def _has_clear_speech(self, stretch: Interval) -> bool:
        clock = self._model.clock
        first, stop = (clock.frames_in(time - self._extent.start) for time in stretch)
        width = clock.frames_in(_SHORTEST_MISSED_SECONDS)
        clarity = self._clarity[max(0, first) : stop]
        return len(clarity) >= width and bool(sliding_window_view(clarity, width).mean(axis=1).max() >= _LEAST_CLARITY)

    @functools.cached_property
    def _clarity(self) -> Floats:
        scores = self._model.scores(self._frames, self._parameters.scores)
        return np.asarray(scores.expected_llrs * scores.is_speech, np.float64)
