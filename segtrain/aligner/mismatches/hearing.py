"""Which networks hear the audio for the judge.

A network that was trained on a corpus may have learnt the corpus's mistakes too. So the built-in model hears in its
place, or with it if it was adapted from that.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

from segtrain.acoustic.softmax import log_softmax
from segtrain.aligner import builtin
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.remembering import Records, open_records, remembered
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.text import Text, words_of
from segtrain.base.arrays import Frames


class Hearing:
    """Scores a model's frames, and spells its text in the units of those scores."""

    def __init__(self, model: AlignerModel, parameters: Parameters) -> None:
        self._model = model
        self._parameters = parameters
        self._builtin = _builtin_on(model.device, open_records()) if model.is_judged_by_builtin else None
        self.is_adapted = self._builtin is not None and _scores_same_phones(model, self._builtin)
        """Whether both networks hear."""
        self.scorer = self._builtin or model
        """The model whose units and topology the scores have."""

    def reading(self, text: Text, tokens: Sequence[str], language: str = "") -> Text:
        """The model's text of these tokens, as the scorer reads it."""
        if self._builtin is None or self._model.settings.aligner.phones:
            return text
        pronouncer = builtin.pronouncer_of(self._builtin, self._model.settings, lexicon={})
        return replace(text, words=words_of(pronouncer.for_text(tokens, language), tokens))

    def scores(self, frames: Frames, own: AcousticScores | None = None) -> AcousticScores:
        """`own` are the model's own scores of these frames, if they are at hand."""
        model, parameters = self._model, self._parameters
        if self._builtin is None:
            return own or model.scores(frames, parameters.scores)
        converted = builtin.converted(frames, model.front_end, self._builtin.front_end)
        unbiased = replace(self._builtin.scores(converted, parameters.scores), clock=model.clock)
        if not self.is_adapted:
            return unbiased
        own = own or model.scores(frames, parameters.scores)
        mixed = own.mixed_with(unbiased.llrs, parameters.judge.builtin_share).llrs
        return replace(unbiased, llrs=log_softmax(mixed + unbiased.log_prior) - unbiased.log_prior)


@functools.lru_cache(maxsize=2)
def _builtin_on(device: str, _records: Records | None) -> AlignerModel:
    model = builtin.model()
    model.move_to(device)
    return remembered(model)


def _scores_same_phones(model: AlignerModel, other: AlignerModel) -> bool:
    is_alike = model.is_wide and model.ties is None and model.states_per_unit == other.states_per_unit
    return is_alike and model.alphabet.units == other.alphabet.units
