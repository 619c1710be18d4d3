"""The names in an alignment folder."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from segtrain.storage import runs

FORMAT = 2
MANIFEST = "alignment.json"
RECORDS = "alignment.jsonl"
CTM = "words.ctm"
UTTERANCE_TABLE = "utterances.csv"
TEXTGRIDS = "textgrids"
WORD_TIER = "words"
UNIT_TIERS = ("letters", "phones")

_UNSAFE = re.compile(r'[\x00-\x1f\\:*?"<>|]')
_LOOKS_ESCAPED = re.compile(r"%(?=[01][0-9A-F]|2[25AEF]|3[ACEF]|[57]C)", re.IGNORECASE)  # As this module escapes.
_LONGEST_NAME_BYTES = 240  # File systems allow 255, and an extension follows.
_KEPT_BYTES = 200
_DIGEST_DIGITS = 16


def within_results(results: Path) -> Path:
    """The alignment in the folder of `segtrain run`."""
    return results / runs.WITHIN_RESULTS / runs.ALIGNED


def textgrid_name(recording: str) -> str:
    return f"{TEXTGRIDS}/{file_name(recording)}.TextGrid"


def tier_prefixes(speakers: Iterable[str]) -> dict[str, str]:
    """What the names of each speaker's tiers begin with."""
    distinct = list(dict.fromkeys(speakers))
    return {speaker: f"{speaker} - " if len(distinct) > 1 else "" for speaker in distinct}


def file_name(identifier: str) -> str:
    """A relative path that mirrors the id's folders, cannot leave the output folder and is valid on every system."""
    return "/".join(map(_safe_name, identifier.split("/")))


def _safe_name(name: str) -> str:
    if not name:
        return _escaped("/")
    name = _LOOKS_ESCAPED.sub(_escaped("%"), name)
    if not name.strip("."):
        name = _escaped(name)
    name = _UNSAFE.sub(lambda match: _escaped(match.group()), name)
    encoded = name.encode()
    if len(encoded) <= _LONGEST_NAME_BYTES:
        return name
    digest = hashlib.sha1(encoded).hexdigest()[:_DIGEST_DIGITS]
    return encoded[:_KEPT_BYTES].decode(errors="ignore") + digest


def _escaped(text: str) -> str:
    return "".join(f"%{ord(character):02X}" for character in text)
