"""Reads a recording's stored lines as running text, whose sentences subtitles and training sets share."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from segtrain.base.alignment import Alignment
from segtrain.base.records import Span
from segtrain.text.scripts import is_unspaced
from segtrain.text.sentences import Ending, endings_of, sentences_of
from segtrain.text.spacing import spaced, spaced_like

_FEWEST_WRAPPED_LINES = 3


class Token(NamedTuple):
    """A token of a passage, with its place in the stored lines."""

    span: Span
    """Its label begins with the space that the transcript has before it, if any."""
    line: Alignment
    number: int
    """Its index among the line's words."""
    is_said: bool

    @property
    def has_sound(self) -> bool:
        return not self.span.lasts_a_millisecond


class Passage(NamedTuple):
    """What one speaker says in one utterance, until someone else takes a turn."""

    speaker: str
    sentences: list[list[Token]]


def passages_of(records: Sequence[Alignment]) -> Iterator[Passage]:
    """Consecutive lines run on, as they may be wrapped in the middle of a sentence."""
    lines_by_parent = defaultdict(list)
    for record in records:
        if record.words:
            lines_by_parent[(record.parent or record).id].append(record)
    for lines in lines_by_parent.values():
        wrapped = _wrapped_lines(lines)
        for speaker, turn in itertools.groupby(lines, lambda line: line.speaker):
            tokens: list[Token] = []
            line_starts = set()
            for line in turn:
                if line.id not in wrapped:
                    line_starts.add(len(tokens))
                tokens += _tokens_of(line, after=tokens[-1].span.label if tokens else "")
            yield Passage(speaker, _divided(tokens, line_starts))


def _divided(tokens: list[Token], line_starts: set[int]) -> list[list[Token]]:
    """Pauses alone do not divide a short utterance, since whoever made the corpus took it for one."""
    spans = [token.span for token in tokens]
    sentences = sentences_of(spans, line_starts)
    if len(sentences) > 1 and not tokens[0].line.parent:
        endings = endings_of(spans)
        if Ending.SENTENCE not in endings[: sentences[-1].start]:
            return [tokens]
    return [tokens[sentence] for sentence in sentences]


def _wrapped_lines(lines: Sequence[Alignment]) -> set[str]:
    """The ids of the lines whose first word did not fit on the line above, if most lines are like that."""
    lengths = [len(line.typed or " ".join(line.labels)) for line in lines]
    width = max(lengths)
    wrapped = {line.id for above, line in zip(lengths, lines[1:]) if above + 1 + len(line.words[0].label) > width}
    return wrapped if len(wrapped) >= max(_FEWEST_WRAPPED_LINES, len(lines) / 2) else set()


def _tokens_of(line: Alignment, after: str) -> Iterator[Token]:
    """`after` is the label before the line. In a script without spaces, a line break is no space."""
    labels = spaced((line.unedited or line).labels, line.typed)
    if line.unedited:
        labels = spaced_like(line.labels, labels)
    if is_unspaced(after) and is_unspaced(labels[0]):
        labels[0] = labels[0].lstrip()
    unsaid = line.unsaid
    for number, (word, label) in enumerate(zip(line.words, labels)):
        span = replace(word, label=label)
        yield Token(span.as_soundless() if number in unsaid else span, line, number, number not in unsaid)


def without_unsaid(tokens: Sequence[Token]) -> list[Token]:
    """Each said token, with the space that the transcript has before it or before the unsaid words there."""
    said = []
    is_spaced = False
    for token in tokens:
        label = token.span.label
        is_spaced = is_spaced or label.startswith(" ")
        if token.is_said:
            said.append(token._replace(span=replace(token.span, label=f" {label.lstrip()}")) if is_spaced else token)
            is_spaced = False
    return said
