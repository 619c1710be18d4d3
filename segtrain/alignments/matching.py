"""Decides which words, lines and utterances of two versions are the same. Whatever compares versions asks here."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace

from rapidfuzz.distance import Levenshtein

from segtrain.base.alignment import Alignment
from segtrain.base.ids import comparable_id
from segtrain.base.records import Span

_STEP_SECONDS = 10


def diff(first: Sequence[Hashable], second: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Pairs the positions of two sequences by the fewest edits. Inserted and deleted items have no pair."""
    for block in Levenshtein.opcodes(list(first), list(second)):
        yield from zip(range(block.src_start, block.src_end), range(block.dest_start, block.dest_end))


def unchanged(first: Sequence[Hashable], second: Sequence[Hashable]) -> dict[int, int]:
    """For each item of the first sequence that the second has too, its position there."""
    return {one: other for one, other in diff(first, second) if first[one] == second[other]}


def spans_overlap(first: Span, second: Span) -> bool:
    """Points count too."""
    return first.start == second.start or (first.start < second.end and second.start < first.end)


def overlap(first: Alignment, second: Alignment) -> bool:
    """Whether two utterances share most of the shorter one's time."""
    shared = min(first.end, second.end) - max(first.start, second.start)
    return shared > min(first.end - first.start, second.end - second.start) / 2


def id_of(utterance: Alignment) -> str:
    return comparable_id(utterance.id)


class Index:
    """Finds the few utterances that may be the same as another, or overlap it, among those of a long recording."""

    def __init__(self, utterances: Sequence[Alignment]) -> None:
        self._places = defaultdict(list)
        for place, utterance in enumerate(utterances):
            for key in _keys_of(utterance):
                self._places[key].append(place)

    def near(self, utterance: Alignment) -> list[int]:
        """The position of any that has its id, and then of those at about its time."""
        return list(dict.fromkeys(place for key in _keys_of(utterance) for place in self._places[key]))


def _keys_of(utterance: Alignment) -> list[Hashable]:
    return [id_of(utterance), *range(int(utterance.start // _STEP_SECONDS), int(utterance.end // _STEP_SECONDS) + 1)]


def transcripts_of(utterance: Alignment) -> list[list[str]]:
    """The words that a corpus may have for it: those after the user's edit, or those before."""
    return [version.labels for version in (utterance, utterance.unedited) if version]


def is_same_utterance(new: Alignment, old: Alignment) -> bool:
    """Whether it has the same words, and either the same id or, as when its tier was renamed, the same place."""
    is_in_its_place = overlap(new, old) if new.parent else new.start == old.start
    return (id_of(new) == id_of(old) or is_in_its_place) and new.labels in transcripts_of(old)


def with_earlier_ids(new: Sequence[Alignment], earlier: Sequence[Alignment]) -> list[Alignment]:
    """Gives each line of a realigned recording the id that it had, wherever the model has put it now."""
    lines = sorted((one for one in new if one.parent), key=lambda line: line.start)
    old_lines = sorted((one for one in earlier if one.parent and not one.is_added), key=lambda line: line.start)
    ids = {id(lines[number]): old_lines[old].id for number, old in _earlier_selves(lines, old_lines).items()}
    taken = set(ids.values())
    ids |= {id(line): free_id(line.id, taken) for line in lines if id(line) not in ids}
    return [replace(one, id=ids.get(id(one), one.id)) for one in new]


def predecessors(new: Sequence[Alignment], earlier: Sequence[Alignment]) -> dict[str, list[str]]:
    """For each new line's id, those of the earlier lines that it comes from: its own, and joined or split ones."""
    new_ids, old_ids = {one.id for one in new}, {one.id for one in earlier}
    index = Index(earlier)
    found = {}
    for line in (one for one in new if one.parent):
        nearby = sorted((earlier[place] for place in index.near(line)), key=lambda old: old.start)
        in_its_place = [old.id for old in nearby if old.parent and (old.id == line.id or overlap(line, old))]
        is_new = line.id not in old_ids
        found[line.id] = [name for name in in_its_place if is_new or name == line.id or name not in new_ids]
    return found


def free_id(name: str, taken: Collection[str]) -> str:
    """An id names a line's first start, so a line that starts where another once did needs a number too."""
    names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _earlier_selves(lines: Sequence[Alignment], old_lines: Sequence[Alignment]) -> dict[int, int]:
    """Pairs the positions of lines and old lines, the surest pairs first.

    Those are one speaker's same words in the same place, and then in the same order. After them come the same words in
    the same place under another speaker's name, and last one speaker's other words in the same place.
    """
    index = Index(old_lines)
    old_at = _in_the_same_place(lines, old_lines, index)
    pairs = {number: old for number, old in old_at.items() if lines[number].labels in transcripts_of(old_lines[old])}

    old_keys: list[Hashable] = [(*_voice_of(old), *(old.unedited or old).labels) for old in old_lines]
    keys: list[Hashable] = [(*_voice_of(line), *line.labels) for line in lines]
    for number, old in pairs.items():
        keys[number] = old_keys[old] = old
    pairs |= unchanged(keys, old_keys)

    taken = set(pairs.values())
    for number, line in enumerate(lines):
        for old in index.near(line):
            if number not in pairs and old not in taken and is_same_utterance(line, old_lines[old]):
                pairs[number] = old
                taken.add(old)

    # An edited line stays as it is when the transcript changes, so it still needs its id.
    return {number: old for number, old in old_at.items() if old not in taken and not old_lines[old].unedited} | pairs


def _in_the_same_place(lines: Sequence[Alignment], old_lines: Sequence[Alignment], index: Index) -> dict[int, int]:
    """Pairs lines with the old lines of their speakers that they overlap, each at most once."""
    line_at: dict[int, int] = {}
    for number, line in enumerate(lines):
        of_voice = (old for old in index.near(line) if _voice_of(old_lines[old]) == _voice_of(line))
        begun = [old for old in of_voice if old_lines[old].start <= (line.start + line.end) / 2]
        if begun and overlap(line, old_lines[max(begun)]):
            line_at.setdefault(max(begun), number)
    return {number: old for old, number in line_at.items()}


def _voice_of(line: Alignment) -> tuple[str, str]:
    return comparable_id(line.parent.id) if line.parent else "", line.unedited_speaker


def nearest_run(edited: Alignment, words: Sequence[Span]) -> slice | None:
    """Where an edited utterance's transcript stands among these words."""
    labels = [word.label for word in words]
    runs = []
    for wanted in filter(None, transcripts_of(edited)):
        firsts = [first for first in range(len(labels)) if labels[first : first + len(wanted)] == wanted]
        runs += [slice(first, first + len(wanted)) for first in firsts]
    return min(runs, key=lambda run: abs(words[run.start].start - edited.start), default=None)


def in_complete_lines(words: Sequence[str], lines: Sequence[Sequence[str]]) -> dict[int, int]:
    """As `unchanged`, for words that make up some of a transcript's lines.

    Where a line recurs, the lines around it tell which is meant. If they do not, its words have no pair.
    """
    keys = [key for line in lines for key in line]
    line_edges = set(itertools.accumulate(map(len, lines), initial=0))
    line_starts = defaultdict(list)
    for edge in sorted(line_edges)[:-1]:
        line_starts[keys[edge]].append(edge)

    def agreeing_from(position: int, first: int) -> int:
        """How many words agree, up to the end of a line."""
        agreeing = 0
        most = min(len(words) - position, len(keys) - first)
        while agreeing < most and words[position + agreeing] == keys[first + agreeing]:
            agreeing += 1
        return next(length for length in range(agreeing, -1, -1) if first + length in line_edges)

    pairs: dict[int, int] = {}
    position = earliest = 0
    while position < len(words):
        firsts = [first for first in line_starts[words[position]] if first >= earliest]
        lengths = [agreeing_from(position, first) for first in firsts]
        longest = max(lengths, default=0)
        if longest and lengths.count(longest) == 1:
            first = firsts[lengths.index(longest)]
            pairs |= {position + offset: first + offset for offset in range(longest)}
            earliest = first + longest
        position += max(1, longest)
    return pairs
