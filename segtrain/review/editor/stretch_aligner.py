"""Aligns one stretch of a recording, around edges that are fixed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from segtrain.aligner import ALIGNER
from segtrain.alignments.records import AlignmentManifest
from segtrain.base.alignment import PHONES, Alignment
from segtrain.base.arrays import Floats
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Interval, Line
from segtrain.corpus.frame_spans import CorrectedSpans
from segtrain.tasks.audio_frames import aligning_reader
from segtrain.tasks.loading import apply_choices, open_model, require_task
from segtrain.tasks.user_settings import Choices
from segtrain.text.phone_pronunciation import PhonePronouncer


class StretchAligner:
    """Reads text as the folder's `align` did, and labels it as the line's tier is labelled."""

    def __init__(self, run: Path | None, manifest: AlignmentManifest, progress: Progress) -> None:
        model = self._model = require_task(open_model(run), ALIGNER, run)
        with suppress(SegtrainError):  # Where the lexicon or espeak-ng has gone, phones are guessed.
            apply_choices(model, run, Choices.of(options=manifest.text))
        # What a user types or vouches for is said.
        model.settings = model.settings.with_values({"aligner.mismatches": False})
        if isinstance(pronouncer := model.pronouncer, PhonePronouncer):
            known = pronouncer.letter_sounds
            model.pronouncer = pronouncer.with_letter_sounds(replace(known, learnt=known.learnt | manifest.spelling))
        self._reader = aligning_reader(model, None, progress)
        self._progress = progress

    def align(self, record: Alignment, tokens: Sequence[str], stretch: Interval, fixed: Floats) -> Alignment:
        """Aligns tokens in the record's audio. `fixed` is [tokens, 2]: times on the recording's clock, or NaN."""
        line, utterance = Line(tuple(tokens)), record.utterance
        pronouncer = self._model.pronouncer.for_corpus([replace(utterance, lines=(line,))], self._progress.warn)
        pronouncer = pronouncer.for_text(tokens, utterance.language)
        if isinstance(pronouncer, PhonePronouncer):
            pronouncer.gives_phones |= record.unit_tier == PHONES
        model = self._model.with_pronouncer(pronouncer)
        (frames, spectrum), sound = self._reader.read(utterance.audio, *stretch, utterance.channel)
        of_words = fixed[list(map(pronouncer.is_word, tokens))] - stretch.start
        corrected = None if np.isnan(of_words).all() else CorrectedSpans.of_edges(of_words, len(frames), model.clock)
        return ALIGNER.align(model, frames, [line], stretch.start, sound.seconds, corrected, spectrum)
