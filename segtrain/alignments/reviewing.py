"""Which of a folder's utterances a person vouches for, and where a draft was exported to be corrected in ELAN."""

import os
from contextlib import suppress
from pathlib import Path

from segtrain.base.alignment import DRAFT, Alignment
from segtrain.corpus.reviewed_lines import Review

_EXPORTS = ".segtrain-exports"


def is_from_draft(record: Alignment) -> bool:
    """Whether a recogniser wrote its first text, whatever has been done to it since."""
    return DRAFT in (record.unedited or record).reason


def review_of(record: Alignment, is_guessed: bool) -> Review:
    """Any edit counts for a person's transcript. If the words were guessed, they must be retyped or checked."""
    if record.unedited is None:
        return Review.NONE
    is_read = record.is_checked or record.labels != record.unedited.labels
    return Review.IN_FOLDER if is_read or not is_guessed else Review.UNREAD


def is_unchecked_draft(record: Alignment) -> bool:
    return DRAFT in record.reason and review_of(record, is_guessed=True) <= Review.UNREAD


def exports_of(draft: Path) -> list[Path]:
    """The folders into which `export` has written the draft's ELAN files."""
    listing = draft / _EXPORTS
    lines = os.fsdecode(listing.read_bytes()).split("\n") if listing.is_file() else []
    return [Path(os.path.normpath(draft.resolve() / line)) for line in lines if line]


def remember_export(draft: Path, export: Path) -> None:
    """The path is relative, so that both may move together. A draft that cannot be written to is still exported."""
    with suppress(OSError, ValueError):  # On Windows, no relative path leads to another drive.
        if export.resolve() not in exports_of(draft):
            relative = Path(os.path.relpath(export.resolve(), draft.resolve())).as_posix()
            with (draft / _EXPORTS).open("ab") as file:
                file.write(os.fsencode(relative) + b"\n")
