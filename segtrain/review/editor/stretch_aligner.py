"""Aligns one stretch of a recording, around edges that are fixed."""

from pathlib import Path

import numpy as np

from segtrain.aligner import ALIGNER
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Floats
from segtrain.base.progress import Progress
from segtrain.base.records import Interval, Line
from segtrain.corpus.frame_spans import CorrectedSpans
from segtrain.tasks.audio_frames import aligning_reader
from segtrain.tasks.loading import open_model, require_task


class StretchAligner:
    def __init__(self, run: Path, progress: Progress) -> None:
        self._model = require_task(open_model(run), ALIGNER, run)
        self._reader = aligning_reader(self._model, None, progress)

    def align(self, audio: Path, channel: int | None, line: Line, stretch: Interval, fixed: Floats) -> Alignment:
        """Aligns the line there. `fixed` is [tokens, 2]: times on the recording's clock, or NaN."""
        model = self._model
        (frames, spectrum), sound = self._reader.read(audio, *stretch, channel)
        of_words = fixed[list(map(model.pronouncer.is_word, line.tokens))] - stretch.start
        corrected = None if np.isnan(of_words).all() else CorrectedSpans.of_edges(of_words, len(frames), model.clock)
        return ALIGNER.align(model, frames, [line], stretch.start, sound.seconds, corrected, spectrum)
