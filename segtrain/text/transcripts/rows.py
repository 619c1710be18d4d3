"""The row, which is what the reader of every transcript format returns."""

import functools
import unicodedata
from dataclasses import dataclass

SENTENCE_ENDS = ".?!…。？！।؟።"
FEWEST_FOR_A_PATTERN = 3
"""How often something must occur in a file to count as the transcriber's convention."""


@dataclass(frozen=True)
class Row:
    """A line, cue or turn, before its text is divided into tokens."""

    text: str
    speaker: str = ""
    start: float | None = None
    end: float | None = None
    continues: bool = False
    """Whether it stands right below another line of its paragraph or cue."""

    @functools.cached_property
    def words(self) -> list[str]:
        return between_spaces(self.text)


def ends_sentence(text: str) -> bool:
    return text.rstrip().rstrip("\"”’'»」").endswith(tuple(SENTENCE_ENDS))


def between_spaces(text: str) -> list[str]:
    """Splits at spaces, and drops byte-order marks and other invisible characters that stand alone."""
    words = text.replace("\ufeff", "").split()
    return [word for word in words if word.isprintable() or not _is_invisible(word)]


def _is_invisible(word: str) -> bool:
    return all(unicodedata.category(character).startswith("C") for character in word)  # Control and format.
