"""What an exported ELAN file says about itself, so that a person's changes to it can be told from the rest.

The note is a property in the file's header, which ELAN keeps whatever is done to the tiers and annotations. It holds
only digests of the text, so a name that is removed from the annotations does not stay readable there.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from segtrain.base.records import Span
from segtrain.base.storage.checksums import digest_of
from segtrain.base.storage.files import damage_in
from segtrain.base.storage.manifests import from_fields

PROPERTY = "segtrain export"
"""It is followed by a number, since an export that extends an earlier one adds a note of its own."""
UTTERANCES = "utterances"
CHECKS = "checked"
"""The tier on which a person marks the lines that are right as they stand."""

_CHECK_TIER = re.compile(rf"(.* - )?(new )*{CHECKS}", re.DOTALL | re.IGNORECASE)
_DIGEST_DIGITS = 10


class Digest(NamedTuple):
    """Stands for a sequence of words or times. With its length, it can be found in a longer one."""

    length: int
    digits: str

    @classmethod
    def of(cls, items: Sequence[str]) -> Self:
        return cls(len(items), digest_of([unicodedata.normalize("NFC", item) for item in items])[:_DIGEST_DIGITS])


def are_joined(digests: Iterable[Digest], items: Sequence[str]) -> bool:
    """Whether the items are just those of the digests, one after another."""
    position = 0
    for digest in digests:
        if Digest.of(items[position : position + digest.length]) != digest:
            return False
        position += digest.length
    return position == len(items)


def tokens_in(spans: Iterable[Span]) -> list[str]:
    return [token for span in spans for token in span.label.split()]


def edges_in(spans: Iterable[Span]) -> list[str]:
    return [f"{span.start:.3f} {span.end:.3f}" for span in spans]


@dataclass(frozen=True)
class ExportedLine:
    """An utterance as it was exported. Its times are on the file's clock."""

    id: str
    start: float
    end: float
    text: Digest
    words: Digest
    """Of the labels on the word tier."""
    edges: Digest
    was_reviewed: bool
    """Whether a person had checked or corrected it before the export."""


@dataclass(frozen=True)
class ExportedSpeaker:
    name: str
    text_tier: str
    """Empty if the user's file has no tier of utterances."""
    word_tier: str
    channel: int | None
    language: str
    is_draft: bool
    """Whether the text is a recogniser's, and not a person's."""
    lines: list[ExportedLine]


@dataclass(frozen=True)
class ExportNote:
    recording: str
    audio: str
    audio_checksum: str
    speakers: list[ExportedSpeaker]


def notes_in(properties: Mapping[str, str], path: Path) -> list[ExportNote]:
    """The notes among a file's properties, the latest last."""
    texts = [text for name, text in properties.items() if name.startswith(PROPERTY)]
    with damage_in(path, f"undo the change to its property {PROPERTY!r}, or export it again"):
        return [from_fields(ExportNote, json.loads(text)) for text in texts]


def is_check_tier(name: str) -> bool:
    return bool(_CHECK_TIER.fullmatch(name.strip()))
