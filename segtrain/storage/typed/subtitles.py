"""SRT and WebVTT."""

import html
import re
from typing import TYPE_CHECKING

from segtrain.base.errors import SegtrainError
from segtrain.storage.typed.rows import Row

if TYPE_CHECKING:
    from pysubs2 import SSAFile

_CUE_TIMES = re.compile(r"^[ \t]*[\d:]+[.,]\d+ *--> *[\d:]+[.,]\d+", re.MULTILINE)
_ARROW = re.compile(r"\d *--?> *\d+:")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)? ([^<>]+)>")
_STYLE = re.compile(r"</?(?:[biusc]|v|font|lang|ruby)(?:[. ][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}|<rt>[^<>]*</rt>", re.I)
_NEXT_SPEAKER = re.compile(r"\n(?=\s*(?:[-–]\s*\S|>>|<v[ .]|[A-Z][A-Z0-9 ]+: ))")
_DASH = re.compile(r"^\s*(?:[-–]|>>)\s*")
_BLANK_LINES = re.compile(r"\n(?:[ \t]*\n)+")
_LINE_BREAK = r"\N"


def fits(text: str) -> bool:
    return bool(_CUE_TIMES.search(text)) or _is_webvtt(text)


def _is_webvtt(text: str) -> bool:
    return text.lstrip("\ufeff \n").startswith("WEBVTT")


def parse(text: str, name: str) -> list[Row]:
    """A cue in which two people speak gives two rows."""
    rows = []
    for cue in _cues(text, name):
        said = cue.text.replace(_LINE_BREAK, "\n")
        if _is_webvtt(text):  # After a blank line come notes, and the next cue's name.
            said, *_ = re.split(r"\n\s*\n", said)
        for turn in _NEXT_SPEAKER.split(said):
            voice = _VOICE.search(turn)
            plain = html.unescape(_DASH.sub("", _STYLE.sub("", turn)))
            rows.append(Row(plain, voice[1].strip() if voice else "", cue.start / 1000, cue.end / 1000))
    return rows


def _cues(text: str, name: str) -> "SSAFile":
    """pysubs2 takes a line of times that it cannot read for the text of the cue before."""
    import pysubs2  # Most corpora have no subtitles, and need not wait for it.

    kind = "vtt" if _is_webvtt(text) else "srt"
    text = _BLANK_LINES.sub("\n\n", text)  # Its time grows with the square of their number.
    cues = pysubs2.SSAFile.from_string(text, format_=kind, keep_html_tags=True)
    if len(cues) < len(_ARROW.findall(text)):
        example = "00:01:02.500 --> 00:01:04.000" if kind == "vtt" else "00:01:02,500 --> 00:01:04,000"
        raise SegtrainError(f"{name}: the times of some cues cannot be read; write them as in {example}")
    return cues
