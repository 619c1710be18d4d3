"""Gives each row the speaker that its label names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.base.read_report import LABELS, ReadReport
from segtrain.base.settings import CorpusSettings
from segtrain.text.tokens import fold, is_event
from segtrain.text.transcripts.labels import labels_of
from segtrain.text.transcripts.openings import Opening, openings_of
from segtrain.text.transcripts.rows import SENTENCE_ENDS, Row

_SENTENCE_WITH_COLON = re.compile(rf"(?:^|(?<=[{SENTENCE_ENDS}\])\"”—–-])\s+)(?=\S[^:：?!]{{0,50}}[:：])")
_BEFORE_COLON = re.compile(r"(?<![\w-])([\w-]+):(?![:\d])")
_LIST_THEM = "begin a line with each label, and list all speakers, or none, as in --set corpus.speakers=[Ana,Ben]"


def with_speakers(rows: Sequence[Row], name: str, settings: CorpusSettings, report: ReadReport) -> list[Row]:
    """Moves each label from a row's text to its `speaker`, and splits a row where a label stands inside it.

    A row without a label goes on with the speaker before it. No row may be blank.
    """
    if settings.verbatim:
        return list(rows)
    has_own_speakers = sum(bool(row.speaker) for row in rows) > len(rows) / 2  # From a column, or from voices.
    labels, doubted = labels_of(rows, settings.speakers or [] if has_own_speakers else settings.speakers)
    candidates = [dict(_possible_labels(row.text, labels.get(at))) for at, row in enumerate(rows)]
    names = [label.name for label in labels.values()]
    # Where each line holds a question and its answer, one speaker's labels all stand inside lines.
    for inner, count in Counter(one.name for at in labels for one in candidates[at].values()).items():
        if count > 1 and (inner.isupper() or (inner.istitle() and count >= len(labels) / 2)):
            names.append(inner)
    speakers = {
        fold(one.rstrip(":：")): one for one in reversed(settings.speakers or names)
    }  # The first spelling wins.
    parenthetical_counts = Counter(label.parenthetical for label in labels.values())

    spoken = []
    speaker = ""
    for row, of_row in zip(rows, candidates):
        speaker = row.speaker or speaker
        label_by_start = {0: None} | {start: one for start, one in of_row.items() if _is_among(one, speakers)}
        for (start, label), stop in zip(label_by_start.items(), [*label_by_start, len(row.text)][1:]):
            if label is None:
                spoken.append(replace(row, text=row.text[:stop], speaker=speaker))
                continue
            speaker = speakers[label.key]
            report.note(LABELS, speaker)
            # The parenthetical of `Ana (she/her):` recurs, and is dropped. That of `Ana (laughs):` is a comment.
            is_comment = parenthetical_counts[label.parenthetical] < 2 and is_event(label.parenthetical)
            said = f"{label.parenthetical if is_comment else ''} {row.text[start + label.length : stop]}"
            spoken.append(replace(row, text=said, speaker=speaker, continues=False))

    before_colons = Counter(word for row in spoken if row.speaker for word in _BEFORE_COLON.findall(row.text))
    unsure = [one.name for one in doubted]
    unsure += [word for word, count in before_colons.items() if count > 1 and (word in names or word.isupper())]
    if settings.speakers is None and unsure:
        cause = "some words were read as speech, but may be speakers' labels"
        report.guess(Path(name), cause, _LIST_THEM, map(repr, unsure))
    return spoken


def _is_among(opening: Opening, speakers: dict[str, str]) -> bool:
    """Whether the opening names one of the speakers. The word `will` does not name `Will`."""
    return opening.key in speakers and (speakers[opening.key].islower() or not opening.name.islower())


def _possible_labels(text: str, label: Opening | None) -> Iterator[tuple[int, Opening]]:
    """Yields the row's own label, and each name with a colon that begins a later sentence, with their positions."""
    start = 0
    if label:
        yield 0, label
        start = label.length
    for space in _SENTENCE_WITH_COLON.finditer(text, start):
        if opening := openings_of(text, space.end()).get("colon"):
            yield space.end(), opening
