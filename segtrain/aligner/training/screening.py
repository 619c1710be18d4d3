"""Takes the mismatches out of the examples before training, so that the network does not learn them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from segtrain.aligner import builtin
from segtrain.aligner.long_recordings.chunks import runs_of
from segtrain.aligner.mismatches.faintness import FAINT, faintness_of
from segtrain.aligner.mismatches.judge import Heard, Judge
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import FineTuningParameters, Parameters
from segtrain.aligner.text import Text
from segtrain.base.parallel.sharing import shared_map
from segtrain.base.records import Line
from segtrain.training.examples import Example, Examples
from segtrain.training.job import Job


class _Cuts(NamedTuple):
    """What is taken out of one example."""

    word_count: int
    unsaid_words: list[int]
    unsaid_tokens: list[int]
    """The same words, counted with the bare punctuation."""
    unwritten: list[slice]
    is_clear: bool
    """Whether the judge hears its sounds clearly."""

    @property
    def has_mismatch(self) -> bool:
        return bool(self.unsaid_words or self.unwritten)

    def applied_to(self, example: Example) -> Example:
        if not self.has_mismatch:
            return example
        is_kept = np.ones(len(example.frames), bool)
        for frames in self.unwritten:
            is_kept[frames] = False
        corrected = example.corrected
        if corrected:
            corrected = corrected[np.delete(np.arange(self.word_count), self.unsaid_words)].among(
                np.flatnonzero(is_kept)
            )
        tokens = [token for number, token in enumerate(example.tokens) if number not in self.unsaid_tokens]
        return replace(example, frames=example.frames[is_kept], tokens=tokens, corrected=corrected)


@dataclass
class Screening:
    """The judge's findings in every example."""

    examples: Examples
    cuts: list[_Cuts]

    @classmethod
    def of(cls, examples: Examples, listener: AlignerModel, job: Job, parameters: Parameters) -> Self:
        """The `listener` is a model that has not been trained on them."""
        judge = Judge(listener, parameters)

        def cuts_in(number: int) -> _Cuts:
            example = examples[number]
            frames = builtin.converted(example.frames, job.front_end, listener.front_end)
            return _cuts_in(replace(example, frames=frames), listener, judge, parameters)

        may_fork = not listener.needs_torch and not job.front_end.projected_size
        cuts = shared_map(cuts_in, len(examples), job.group, job.progress, "Looking for mismatches", may_fork)
        return cls(examples, list(cuts))

    @property
    def usual_unsaid_share(self) -> float:
        """Of an example's words. It is high if the listener cannot read the text."""
        return float(np.median([len(cuts.unsaid_words) / max(1, cuts.word_count) for cuts in self.cuts]))

    def is_clear_and_verbatim(self, plan: FineTuningParameters) -> bool:
        """Whether the listener hears most examples clearly, and finds nearly all of them as they are written."""
        mismatched_share = np.mean([cuts.has_mismatch for cuts in self.cuts])
        clear_share = np.mean([cuts.is_clear for cuts in self.cuts])
        return bool(mismatched_share <= plan.easy_mismatched_share and clear_share >= plan.easy_clear_share)

    def without_mismatches(self) -> Examples:
        """An example of which no word is said is left out."""
        cut_counts = [sum(frames.stop - frames.start for frames in cuts.unwritten) for cuts in self.cuts]
        screened = Examples.of(
            lambda number: self.cuts[number].applied_to(self.examples[number]), self.examples.frame_counts - cut_counts
        )
        return screened.subset(np.array([len(cuts.unsaid_words) < cuts.word_count for cuts in self.cuts], bool))


def _cuts_in(example: Example, listener: AlignerModel, judge: Judge, parameters: Parameters) -> _Cuts:
    """Faint sounds stay, since they teach what this corpus's pauses are like."""
    pronouncer = listener.pronouncer.for_text(example.tokens, example.language)
    text = Text.of(pronouncer, [Line(tuple(example.tokens))], listener.clock, 0, example.corrected)
    faintness = faintness_of(listener.front_end.energy(example.frames), None, listener.clock, parameters.faintness)
    heard = Heard(example.frames, judge.hearing.scores(example.frames), faintness)
    findings = judge.findings(heard, judge.hearing.reading(text, example.tokens, example.language), weighs=False)
    unsaid = np.flatnonzero(~findings.spans.is_found)
    word_tokens = np.flatnonzero(list(map(pronouncer.is_word, example.tokens)))
    unwritten = runs_of(findings.is_unwritten & (faintness <= FAINT))
    is_clear = judge.caution(heard) <= parameters.judge.binding_caution
    return _Cuts(len(text.words), unsaid.tolist(), word_tokens[unsaid].tolist(), unwritten, is_clear)
