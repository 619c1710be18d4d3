"""Trained models as Python programs see them."""

import copy
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from segtrain.acoustic.model import Model
from segtrain.aligner import ALIGNER
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.spelling import Passage, with_learnt_spelling
from segtrain.audio import vad
from segtrain.audio.windows import heard_in, windows
from segtrain.base import limits
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Hit, Sound, Span
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import transcript_problem
from segtrain.embeddings import WORDS
from segtrain.recognizer import RECOGNIZER
from segtrain.segmenter import SEGMENTER
from segtrain.tasks.audio_frames import Heard, aligning_reader
from segtrain.tasks.loading import apply_choices, open_model, put_on_device, require_task, require_verb
from segtrain.tasks.registry import task_of
from segtrain.tasks.user_settings import Choices
from segtrain.text import transcripts

if TYPE_CHECKING:  # Aligning does without torch.
    from torch import Tensor

    from segtrain.recognizer.decoding import Decoder

Audio: TypeAlias = "str | os.PathLike[str] | NDArray[Any] | Tensor"


class LoadedModel:
    """A trained model, which aligns, transcribes, searches, segments or embeds audio, depending on its task.

    Audio is a file's path, or samples as [samples] or [samples, channels] with their `sample_rate`.
    """

    def __init__(self, run: Path | None, device: str | None, pretrained: str | os.PathLike[str] | None = None) -> None:
        self._run = run
        self._model = open_model(run)
        put_on_device(self._model, device)
        if pretrained is not None:
            choices = Choices.of(options={"features.pretrained": os.fspath(pretrained)})
            apply_choices(self._model, run, choices)
        self._reader = aligning_reader(self._model, None, Progress())
        self._decoder: Decoder | None = None

    @property
    def task(self) -> str:
        return self._model.settings.task

    def align(
        self,
        audio: Audio,
        text: str | Path,
        sample_rate: int | None = None,
        verbatim: bool = False,
        language: str | None = None,
    ) -> Alignment:
        """Times each token of the text that is said, in seconds. With `verbatim`, all between spaces is a token.

        A `language`, such as "de", gives phones in IPA and reads numbers aloud.
        """
        require_verb(self._model, ALIGNER, self._run)
        name = str(text) if isinstance(text, Path) else "the text"
        if isinstance(text, Path):
            text = transcripts.read_transcript(text, None)
        report = ReadReport()
        lines = transcripts.lines_of(text, name, CorpusSettings(verbatim=verbatim), report)
        for guess in report.guesses():
            warnings.warn(guess, stacklevel=2)
        tokens = [token for line in lines for token in line.tokens]
        if problem := transcript_problem(tokens):
            raise SegtrainError(f"the audio cannot be aligned: {problem}")
        model = self._in_language(language)
        (frames, spectrum), sound = self._listen(audio, sample_rate)
        if isinstance(model, AlignerModel) and model.settings.aligner.learn_spelling:
            model = with_learnt_spelling(model, lambda _: Passage(frames, tokens), 1, ALIGNER.parameters, Progress())
        alignment = task_of(model.settings).align(
            model, frames, lines, start=0, seconds=sound.seconds, spectrum=spectrum
        )
        return replace(alignment, end=round(sound.seconds, 3))

    def transcribe(self, audio: Audio, sample_rate: int | None = None) -> str:
        """With a recogniser: the words that are said, as text."""
        from segtrain.tasks.recognition import decoder_for

        if self._decoder is None:
            self._decoder = decoder_for(require_task(self._model, RECOGNIZER, self._run))
        (frames, _), _ = self._listen(audio, sample_rate)
        return self._decoder.transcribe(frames)

    def search(
        self,
        audio: Audio,
        word: str,
        sample_rate: int | None = None,
        top: int = limits.HITS_PER_QUERY,
        language: str | None = None,
    ) -> list[Hit]:
        """With an aligner: the best places of a word or phrase, best first."""
        from segtrain.search import spelling  # It imports numba, which aligning does without.
        from segtrain.search.matches import best_matches, hit_of, matches_in

        aligner = require_task(self._in_language(language), ALIGNER, self._run, "search")
        if problem := spelling.problem_with(aligner, word):
            raise SegtrainError(f"the query {word[: limits.QUERY_UNITS]!r}: {problem}")
        if top < 1:
            raise SegtrainError(f"top cannot be {top}; ask for at least 1 hit")
        if unknown := spelling.unknown_units(aligner, word):
            warnings.warn(f"the model lacks the letters {' '.join(unknown)}, which match any sound", stacklevel=2)
        (frames, _), sound = self._listen(audio, sample_rate)
        finder = spelling.SpellingFinder(aligner, [word])
        by_window = (
            matches_in(finder, heard_in(window, frames, aligner.front_end), 0, window)
            for window in windows(len(frames), aligner.clock)
        )
        best = best_matches(by_window, finder, top)
        recording = Path(audio).stem if isinstance(audio, str | os.PathLike) else ""
        return [hit_of(match, word, recording, 0, sound.seconds, aligner.clock) for match in best]

    def segment(self, audio: Audio, sample_rate: int | None = None) -> Alignment:
        """With a model from `segmenter` or `discovery`: the words, without a transcript."""
        require_verb(self._model, SEGMENTER, self._run)
        (frames, _), sound = self._listen(audio, sample_rate)
        alignment = task_of(self._model.settings).align(self._model, frames, [], start=0, seconds=sound.seconds)
        return replace(alignment, end=round(sound.seconds, 3))

    def embed(
        self, audio: Audio, sample_rate: int | None = None, words: Sequence[Span | Hit] | None = None
    ) -> NDArray[np.float32]:
        """With a model from `words`: the unit vector of a clip of one word, or [words, size] for those timed words."""
        model = require_task(self._model, WORDS, self._run)
        (frames, _), sound = self._listen(audio, sample_rate)
        if words is None:
            only_word = vad.only_word(model.front_end.energy(frames), model.clock, sound.seconds)
            return np.asarray(model.embed_words(frames, [Span("", *only_word)])[0])
        spans = [Span("", word.start, word.end) for word in words]
        for span in spans:
            if not max(0, span.start) <= span.middle <= sound.seconds:
                cause = f"{span.start} to {span.end} s is no stretch of the audio's {sound.seconds:.2f} s"
                raise SegtrainError(f"{cause}; check the times")
        return model.embed_words(frames, spans)

    def _in_language(self, language: str | None) -> Model:
        if language is None:
            return self._model
        model = copy.copy(self._model)
        apply_choices(model, self._run, Choices.of(options={"text.language": language}))
        return model

    def _listen(self, audio: Audio, sample_rate: int | None) -> tuple[Heard, Sound]:
        if isinstance(audio, str | os.PathLike):
            heard, sound = self._reader.read(Path(audio))
        elif sample_rate is None:
            raise SegtrainError("samples do not say how fast they run; give their sample_rate")
        else:
            torch = sys.modules.get("torch")
            samples = audio.float().numpy(force=True) if torch and isinstance(audio, torch.Tensor) else audio
            heard, sound = self._reader.convert(np.asarray(samples, np.float32), sample_rate)
        if sound.warning:
            warnings.warn(sound.warning, stacklevel=3)
        return heard, sound


def load_model(
    run: str | os.PathLike[str] | None = None,
    device: str | None = None,
    pretrained: str | os.PathLike[str] | None = None,
) -> LoadedModel:
    """Opens the folder that `segtrain train` wrote, or else the built-in model.

    The device is chosen as by the commands, unless one is named. `pretrained` is where the model's pretrained encoder
    lies now, if it has moved.
    """
    return LoadedModel(None if run is None else Path(run), device, pretrained)
