"""What each format's reader gives."""

import functools
import unicodedata
from dataclasses import dataclass

SENTENCE_ENDS = ".?!…。？！।؟።"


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
    """Byte-order marks and other invisible characters are no tokens."""
    chunks = text.replace("\ufeff", "").split()
    return [chunk for chunk in chunks if chunk.isprintable() or not _is_invisible(chunk)]


def _is_invisible(chunk: str) -> bool:
    """Whether it holds only control, format and unassigned characters."""
    return all(unicodedata.category(character).startswith("C") for character in chunk)
