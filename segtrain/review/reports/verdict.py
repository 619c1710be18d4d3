"""What a page says first: whether things went well, as far as the figures can tell, and what to do next."""

from typing import NamedTuple

from segtrain.base.shell import shell_command

MOST_DOUBTFUL_SHARE = 0.25  # In field recordings, a tenth are doubtful as a rule.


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
