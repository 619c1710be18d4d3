"""Puts timed words together again as they were typed, with a space only where the transcript had one."""

import itertools
from collections.abc import Iterable, Sequence

from rapidfuzz.distance import Levenshtein

from segtrain.text.scripts import clusters, is_unspaced


def spaced(labels: Sequence[str], typed: str) -> list[str]:
    """Puts a space before each label that has one in the `typed` text, so `dawn—` and `The` join as `dawn—The`.

    If the labels do not spell `typed`, words get spaces, and the characters of a script without spaces get none.
    """
    with_spaces = []
    position = 0
    for label in labels:
        start = typed.find(label, position)
        between = typed[position:start]
        if start < 0 or any(map(str.isalnum, between)):
            return _spaced_by_script(labels)
        with_spaces.append(label if position and " " not in between else f" {label}")
        position = start + len(label)
    return with_spaces


def as_text(labels: Iterable[str]) -> str:
    """Joins labels that carry their own spaces into one line."""
    return " ".join("".join(labels).split())


def _spaced_by_script(labels: Sequence[str]) -> list[str]:
    is_character = [is_unspaced(label) and len(clusters(label)) == 1 for label in labels]
    has_longer_words = any(is_unspaced(label) and label.isalpha() and len(clusters(label)) > 1 for label in labels)
    are_joined = [False, *(not has_longer_words and all(pair) for pair in itertools.pairwise(is_character))]
    return [label if is_joined else f" {label}" for label, is_joined in zip(labels, are_joined)]


def spaced_like(labels: Sequence[str], earlier: Sequence[str]) -> list[str]:
    """Spaces the labels that a user has edited. `earlier` is what `spaced` gave for them before the edit."""
    with_spaces = _spaced_by_script(labels)
    earlier_labels = [label.lstrip() for label in earlier]
    for block in Levenshtein.opcodes(earlier_labels, labels):
        if block.tag not in ("equal", "replace"):
            continue
        for old, new in zip(range(block.src_start, block.src_end), range(block.dest_start, block.dest_end)):
            if old and new and _ends_alike(earlier_labels[old - 1], labels[new - 1]):
                with_spaces[new] = f" {labels[new]}" if earlier[old].startswith(" ") else labels[new]
    return with_spaces


def _ends_alike(first: str, second: str) -> bool:
    """Whether both end with a letter, or neither. A word that has lost its final dash needs a space after it."""
    return first[-1:].isalnum() == second[-1:].isalnum()
