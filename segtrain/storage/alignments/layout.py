"""The names in an alignment folder."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from segtrain.storage import runs

FORMAT = 3
MANIFEST = "alignment.json"
RECORDS = "alignment.jsonl"
CTM = "words.ctm"
UTTERANCE_TABLE = "utterances.csv"
TEXTGRIDS = "textgrids"
HISTORY = ".segtrain-history"
WORD_TIER = "words"
UNIT_TIERS = ("letters", "phones")

_UNSAFE = re.compile(r'[\x00-\x1f\\:*?"<>|]')
_LOOKS_ESCAPED = re.compile(r"%(?=[01][0-9A-F]|2[25AEF]|3[ACEF]|[57]C)", re.IGNORECASE)  # As this module escapes.
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE | re.DOTALL)
_LONGEST_NAME_BYTES = 240  # File systems allow 255, and an extension follows.
_KEPT_BYTES = 200
_DIGEST_DIGITS = 16


def within_results(results: Path) -> Path:
    """The alignment in the folder of `segtrain run`."""
    return results / runs.WITHIN_RESULTS / runs.ALIGNED


def textgrid_name(recording: str) -> str:
    return f"{TEXTGRIDS}/{file_name(recording)}.TextGrid"


def textgrid_names(recording: str) -> list[str]:
    """Its name, and any other that it had in format versions 1 and 2, which did not escape what Windows reserves."""
    earlier_name = "/".join(_shortened(_with_safe_characters(name)) for name in recording.split("/"))
    return list(dict.fromkeys([textgrid_name(recording), f"{TEXTGRIDS}/{earlier_name}.TextGrid"]))


def tier_prefixes(speakers: Iterable[str]) -> dict[str, str]:
    """What the names of each speaker's tiers begin with."""
    distinct = list(dict.fromkeys(speakers))
    return {speaker: f"{speaker} - " if len(distinct) > 1 else "" for speaker in distinct}


def kind_of_tier(name: str) -> str:
    """`words` for `Ana - Words`."""
    return name.rpartition(" - ")[2].strip().casefold()


def file_name(identifier: str) -> str:
    """A relative path that mirrors the id's folders, cannot leave the output folder and is valid on every system."""
    return "/".join(_shortened(_unreserved(_with_safe_characters(name))) for name in identifier.split("/"))


def _with_safe_characters(name: str) -> str:
    if not name:
        return _escaped("/")
    name = _LOOKS_ESCAPED.sub(_escaped("%"), name)
    if not name.strip("."):
        name = _escaped(name)
    return _UNSAFE.sub(lambda match: _escaped(match.group()), name)


def _unreserved(name: str) -> str:
    """Windows takes `aux` or `nul.x` for a device, and drops a final dot or space.

    A name that looks as if it was escaped here is escaped once more, so that no two ids share a file.
    """
    if _DEVICE.fullmatch(unquote(name)):
        name = _escaped(name[0]) + name[1:]
    if name.endswith("%20"):
        return name.removesuffix("%20") + _escaped("%") + "20"
    return name[:-1] + _escaped(name[-1]) if name.endswith((".", " ")) else name


def _shortened(name: str) -> str:
    encoded = name.encode()
    if len(encoded) <= _LONGEST_NAME_BYTES:
        return name
    digest = hashlib.sha1(encoded).hexdigest()[:_DIGEST_DIGITS]
    return encoded[:_KEPT_BYTES].decode(errors="ignore") + digest


def _escaped(text: str) -> str:
    return "".join(f"%{ord(character):02X}" for character in text)
