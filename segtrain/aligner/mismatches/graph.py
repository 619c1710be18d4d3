"""The HMM of a transcript that need not be verbatim.

Each gap has a pause, and two garbage states for unwritten speech. The cheaper one lies between pauses, as laughs,
breaths and fillers do. Beside each word stand states that pass over it. They score so low that a path holds one for a
single frame, and that is the cost of an unsaid word.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.graph import PAUSE, Hmm, Units
from segtrain.aligner.parameters import MismatchCosts
from segtrain.aligner.text import Text, Word
from segtrain.base.arrays import Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.ctc.topology import GraphBuilder


class Role(IntEnum):
    PAUSE = 0
    GARBAGE = 1
    SAID = 2
    UNSAID = 3


@dataclass
class LooseHmm(Hmm):
    roles: NDArray[np.int8]

    def word_spans(self, path: Integers) -> FrameSpans:
        """The frames of each word. One that the path passes over is not found."""
        frames = np.flatnonzero(self.roles[path] == Role.SAID)
        return FrameSpans.of_frames(frames, self.word[path[frames]], len(self.first_states))


def loose_hmm(units: Units, text: Text, may_be_unsaid: Mask, costs: MismatchCosts) -> LooseHmm:
    builder = GraphBuilder()
    roles: list[Role] = []
    word_numbers: list[int] = []
    first_states: list[list[int]] = []

    def add_states(classes: Sequence[int], role: Role, skip_weight: float = 0.0) -> range:
        roles.extend([role] * len(classes))
        word_numbers.extend([len(first_states)] * len(classes))
        return builder.add_run(classes, skip_weight)

    def add_gap(after_said: list[int], after_unsaid: list[int], is_between_lines: bool) -> list[int]:
        """Returns the states that it may end in."""
        pause_weight = 1.0 if is_between_lines else math.exp(-costs.pause)
        before = add_states([PAUSE] * costs.parting_frames, Role.PAUSE)
        (joined,) = add_states([units.garbage_class], Role.GARBAGE)
        (parted,) = add_states([units.garbage_class], Role.GARBAGE)
        after = add_states([PAUSE] * costs.parting_frames, Role.PAUSE)
        builder.link([*after_said, *after_unsaid], before[0], pause_weight)
        builder.link([*after_said, before[0]], joined, math.exp(-costs.unwritten))
        builder.link(after_unsaid, joined, math.exp(costs.replacement_discount - costs.unwritten))
        builder.link([joined], after[-1], pause_weight)
        builder.link([before[-1]], parted, math.exp(-costs.parted_unwritten))
        builder.link([parted], after[0])
        return [before[0], joined, after[-1]]

    def add_passing(word: Word, entries: list[int], after_unsaid: list[int]) -> list[int]:
        """One state begins a run of unsaid words, and one continues it."""
        beginning, continuing = (add_states([units.unsaid_class], Role.UNSAID)[0] for _ in range(2))
        builder.link(entries, beginning)
        if units.knows_any(word[0]):
            builder.link(after_unsaid[:1], continuing)
            builder.link(after_unsaid[1:], continuing, math.exp(costs.run_discount))
        else:  # Digits fit any speech, so in a footer they must go with the words before them.
            builder.link(after_unsaid, continuing, math.exp(costs.unsaid))
        return [beginning, continuing]

    said_exits: list[int] = []
    unsaid_exits: list[int] = []
    for word, starts_line, is_optional in zip(text.words, text.starts_line, may_be_unsaid):
        entries = [*said_exits, *add_gap(said_exits, unsaid_exits, starts_line)]
        runs = [add_states(units.classes_of(variant), Role.SAID, math.exp(-costs.skipped_state)) for variant in word]
        for run in runs:
            builder.link([*entries, *unsaid_exits], run[0])
        said_exits = [run[-1] for run in runs]
        unsaid_exits = add_passing(word, entries, unsaid_exits) if is_optional else []
        first_states.append([run[0] for run in runs])

    final = [*said_exits, *unsaid_exits, *add_gap(said_exits, unsaid_exits, is_between_lines=False)]
    graph = builder.graph([0, *first_states[0]] if text.words else [0], final)
    by_state = np.array(roles, np.int8)
    return LooseHmm(graph, by_state < Role.SAID, np.array(word_numbers, np.int32), first_states, by_state)
