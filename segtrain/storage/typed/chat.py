"""CHAT, the format of TalkBank and CLAN. Of its main lines, only what is said is kept."""

import re

from segtrain.storage.account import Account
from segtrain.storage.typed.rows import Row

_HEADER = re.compile(r"^@(Begin|Participants:|UTF8)", re.MULTILINE)
_MAIN_LINE = re.compile(r"^\*([^\s:]+):(.*)", re.MULTILINE)
_DEPENDENT_TIER = re.compile(r"^%(\w+):", re.MULTILINE)
_CONTINUATION = re.compile(r"\n[\t ]+")
_BULLET = re.compile("[\x15•·][^\x15•·\n]*?(\\d+)_(\\d+)[\x15•·]")
_CODE = re.compile(r"\[[^\[\]]*\]|[<>⌈⌉⌊⌋↫‡„]|\([\d:.]+\)")
_UNINTELLIGIBLE = ("xxx", "yyy", "www")
_NOT_SAID = re.compile(r"[0+]|&[*{}]")  # Omitted words, terminators and linkers, and another speaker's word.
_WORD_MARKUP = re.compile(r"^&[-+~]?|@.*|\([^()]*\)|\^")


def fits(text: str) -> bool:
    return bool(_HEADER.search(text) and _MAIN_LINE.search(text))


def parse(text: str, account: Account) -> list[Row]:
    account.note("CHAT tiers left", *(f"%{name}" for name in _DEPENDENT_TIER.findall(text)))
    rows = []
    for speaker, content in _MAIN_LINE.findall(_CONTINUATION.sub(" ", text)):
        words = map(_as_said, _CODE.sub(" ", _BULLET.sub(" ", content)).split())
        said = " ".join(filter(None, words))
        times = [int(milliseconds) / 1000 for bullet in _BULLET.findall(content) for milliseconds in bullet]
        rows.append(Row(said, speaker, times[0], times[-1]) if times else Row(said, speaker))
    return rows


def _as_said(word: str) -> str:
    """Events and unintelligible speech become tags, which match any sound."""
    if word.startswith("&="):
        return f"[{word.removeprefix('&=')}]"
    if word in _UNINTELLIGIBLE:
        return f"[{word}]"
    if _NOT_SAID.match(word) or not any(map(str.isalnum, word)):
        return ""
    return _WORD_MARKUP.sub("", word)
