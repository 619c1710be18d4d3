"""What a page says first: whether things went well, as far as the figures can tell, and what to do next."""

from typing import NamedTuple

from segtrain.base.shell import shell_command

MOST_SUSPECT_SHARE = 0.2
"""Of the words that are unsaid or unsure, or of the time that is unwritten.

Doubtful utterances are a poor measure: one such word makes its utterance doubtful, and good field recordings have many.
"""


class Step(NamedTuple):
    advice: str
    command: str = ""
    """A command to copy. Its paths start from the page's folder, so that they hold after a move."""


class Verdict(NamedTuple):
    went_well: bool
    summary: str
    steps: list[Step]


def command(*words: object) -> str:
    return shell_command("segtrain", *words)
