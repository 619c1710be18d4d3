"""The ids of recordings and utterances, and the names of their files."""

import hashlib
import re
import unicodedata
from urllib.parse import unquote

_UNSAFE = re.compile(r'[\x00-\x1f\\:*?"<>|]')
_LOOKS_ESCAPED = re.compile(r"%(?=[01][0-9A-F]|2[25AEF]|3[ACEF]|[57]C)", re.IGNORECASE)  # As this module escapes.
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE | re.DOTALL)
_LONGEST_NAME_BYTES = 240  # File systems allow 255, and an extension follows.
_KEPT_BYTES = 200
_DIGEST_DIGITS = 16


def comparable_id(name: str) -> str:
    """The form in which ids are compared: macOS spells accented file names in another Unicode form than editors."""
    return unicodedata.normalize("NFC", name)


def inner_id(recording: str, speaker: str, start: float) -> str:
    """The id of an utterance inside a recording. It stays the same when others are added."""
    milliseconds = round(start * 1000)
    parts = [recording, speaker, f"{milliseconds:08d}"]
    return "_".join(filter(None, parts))


def stem(name: str) -> str:
    """A file's name without its suffix, but with its folders."""
    before_dot, _, after_dot = name.rpartition(".")
    if before_dot and "/" not in after_dot:
        return before_dot
    return name


def suffix(name: str) -> str:
    """A file's suffix, with its dot and in lower case."""
    return name[len(stem(name)) :].lower()


def last_part(name: str) -> str:
    """A file's name without its folders."""
    return name.rpartition("/")[-1]


def file_name(identifier: str) -> str:
    """A relative path that mirrors the id's folders, cannot leave the output folder and is valid on every system."""
    return "/".join(_shortened(_unreserved(_with_safe_characters(name))) for name in identifier.split("/"))


def earlier_file_name(identifier: str) -> str:
    """As format versions 1 and 2 had it, which did not escape what Windows reserves."""
    return "/".join(_shortened(_with_safe_characters(name)) for name in identifier.split("/"))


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
