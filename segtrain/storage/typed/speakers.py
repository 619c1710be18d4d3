"""Gives each row the speaker that its label names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.base.settings import CorpusSettings
from segtrain.core.text import is_event
from segtrain.storage.account import LABELS, Account
from segtrain.storage.typed.labels import Labels, is_capitalised
from segtrain.storage.typed.openings import COLON, Opening, openings_of
from segtrain.storage.typed.rows import SENTENCE_ENDS, Row

_BEFORE_INNER_LABEL = re.compile(rf"(?<=[{SENTENCE_ENDS}\])\"”—–-])\s+(?=\S[^:：?!]{{0,50}}[:：])")
_BEFORE_COLON = re.compile(r"(?<![\w-])([\w-]+):(?![:\d])")
_FEWEST_INSIDE = 3
_LONGEST_LABEL = 150
_LIST_THEM = "begin a line with each label, and list all speakers, or none, as in --set corpus.speakers=[Ana,Ben]"

_Inner = dict[int, list[tuple[int, Opening]]]
"""By row, the labels inside it, with their positions."""


def with_speakers(rows: Sequence[Row], name: str, settings: CorpusSettings, account: Account) -> list[Row]:
    """A line without a label goes on with the speaker before it. The rows are not blank."""
    if settings.verbatim:
        return list(rows)
    has_own_speakers = sum(bool(row.speaker) for row in rows) > len(rows) / 2  # From a column, or from voices.
    labels = Labels(rows, settings.speakers or [] if has_own_speakers else settings.speakers)
    inner = _inner_labels(rows, labels, may_add_speakers=settings.speakers is None)
    aside_counts = Counter(label.aside for label in labels.by_row.values())

    spoken = []
    speaker = ""
    for number, row in enumerate(rows):
        speaker = row.speaker or speaker
        turns = [(0, labels.by_row.get(number)), *inner.get(number, [])]
        stops = [start for start, _ in turns[1:]] + [len(row.text)]
        for (start, label), stop in zip(turns, stops):
            if label is None:
                spoken.append(replace(row, text=row.text[:stop], speaker=speaker))
                continue
            speaker = label.name
            account.note(LABELS, speaker)
            # `Ana (she/her):` always has its parentheses. Those of `Ana (laughs):` are a comment on one turn.
            comment = label.aside if aside_counts[label.aside] < 2 and is_event(label.aside) else ""
            said = f"{comment} {row.text[start + label.length : stop]}"
            spoken.append(replace(row, text=said, speaker=speaker, continues=False))
    if settings.speakers is None and (unsure := labels.unsure + _left_inside(spoken, labels, inner)):
        cause = "some words were read as speech, but may be speakers' labels"
        account.guess(Path(name), cause, _LIST_THEM, map(repr, unsure))
    return spoken


def _left_inside(spoken: Sequence[Row], labels: Labels, inner: _Inner) -> list[str]:
    """Names and codes that stay before a colon, if they stand inside lines again and again."""
    speakers = {row.speaker for row in spoken}
    left = Counter(word for row in spoken if row.speaker for word in _BEFORE_COLON.findall(row.text))
    counts = left + Counter(label.name for of_row in inner.values() for _, label in of_row)
    recurring = [word for word in left if counts[word] >= _FEWEST_INSIDE]
    return [word for word in recurring if word in speakers or labels.speech.is_code(word)]


def _inner_labels(rows: Sequence[Row], labels: Labels, may_add_speakers: bool) -> _Inner:
    """Those that follow the end of a sentence.

    Where each line holds a question and its answer, one speaker's labels are all of this kind.
    """
    found = []
    for number, row in enumerate(rows):
        end_of_label = labels.by_row[number].length if number in labels.by_row else 0
        for space in _BEFORE_INNER_LABEL.finditer(row.text):
            opening = openings_of(row.text[space.end() : space.end() + _LONGEST_LABEL]).get(COLON)
            if opening and space.end() > end_of_label:
                found.append((number, space.end(), opening))
    counts = Counter(opening.key for _, _, opening in found)

    inner: _Inner = {}
    for number, position, opening in found:
        is_as_frequent = 0 < len(labels.by_row) <= 2 * counts[opening.key] and counts[opening.key] > 1
        is_name = is_capitalised(opening.name) and not labels.speech.is_word(opening.name)
        label = labels.among({COLON: opening}) or (opening if may_add_speakers and is_as_frequent and is_name else None)
        earlier = inner.get(number)
        if label and (not earlier or position >= earlier[-1][0] + earlier[-1][1].length):
            inner.setdefault(number, []).append((position, label))
    return inner
