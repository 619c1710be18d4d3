"""Reads CHAT, the format of TalkBank and CLAN. Of its main lines, only what is said is kept."""

import re

from segtrain.base.read_report import ReadReport
from segtrain.text.transcripts.rows import Row

_SIGNATURE = re.compile(r"^@(Begin|Participants:|UTF8)|^\*\w+:\t", re.MULTILINE)
_MAIN_LINE = re.compile(r"^\*([^\s:]+):(.*)", re.MULTILINE)
_DEPENDENT_TIER = re.compile(r"^%(\w+):", re.MULTILINE)
_CONTINUATION = re.compile(r"\n[\t ]+")
_BULLET = re.compile("[\x15•·][^\x15•·\n]*?(\\d+)_(\\d+)[\x15•·]")
_ITEM = re.compile(r"\[x ?(?P<times>\d\d?)\]|\[[^\[\]]*\]|(?P<scope>[<>])|(?P<word>[^\s<>\[\]]+)")
_UNINTELLIGIBLE = ("xxx", "yyy", "www")
_MOST_REPEATED_WORDS = 30  # Without a limit, repeated groups inside groups would grow exponentially.
_NOT_SAID = re.compile(r"[0+]|&[*{}]")  # Omitted words, terminators and linkers, and another speaker's word.
_WORD_MARKUP = re.compile(
    r"""^&[-+~]?                # a filler or a fragment
    | [@$].*                    # a special form, or a part of speech
    | \([^()]*\)                # omitted sounds, or a pause
    | ↫[^↫]*↫                   # a stuttered segment, which is no part of the word
    | [\^~ˈˌ⌈⌉⌊⌋‹›〔〕‡„↑↓↻≠∙∾⁑⤆⤇⁇§⁎°∆∇∬∮▁▔◉☺♋⇗↗→↘⇘≈≋∞≡\x01-\x08]  # prosody, voice and overlap""",
    re.VERBOSE,
)


def fits(text: str) -> bool:
    """Whether the text is in CHAT."""
    return bool(_SIGNATURE.search(text) and _MAIN_LINE.search(text))


def parse(text: str, report: ReadReport) -> list[Row]:
    """Gives a row for each main line, with the times of its bullets."""
    report.note("CHAT tiers left", *(f"%{name}" for name in _DEPENDENT_TIER.findall(text)))
    rows = []
    for speaker, content in _MAIN_LINE.findall(_CONTINUATION.sub(" ", text)):
        said = " ".join(filter(None, _words_of(_BULLET.sub(" ", content))))
        times = [int(milliseconds) / 1000 for bullet in _BULLET.findall(content) for milliseconds in bullet]
        rows.append(Row(said, speaker, times[0], times[-1]) if times else Row(said, speaker))
    return rows


def _words_of(content: str) -> list[str]:
    """Lists the words that are said. The code `[x 3]` has the word or `<group>` before it said three times."""
    words: list[str] = []
    group_starts = []
    scope: list[str] = []
    for item in _ITEM.finditer(content):
        if item["word"]:
            scope = [_as_said(item["word"])]
            words += scope
        elif item["scope"] == "<":
            group_starts.append(len(words))
        elif item["scope"] and group_starts:
            start = group_starts.pop()
            scope = words[start : start + _MOST_REPEATED_WORDS]
        elif item["times"]:
            words += scope * (int(item["times"]) - 1)
    return words


def _as_said(word: str) -> str:
    """Removes a word's markup. Events and unintelligible speech become tags such as `[xxx]`, which match any sound."""
    if word.startswith("&="):
        return f"[{word.removeprefix('&=')}]"
    said = _WORD_MARKUP.sub("", word)
    if said in _UNINTELLIGIBLE:
        return f"[{said}]"
    return "" if _NOT_SAID.match(word) or not any(map(str.isalnum, said)) else said
