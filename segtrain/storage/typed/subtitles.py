"""SRT and WebVTT."""

import html
import re

import pysubs2

from segtrain.base.errors import SegtrainError
from segtrain.storage.typed.rows import Row

_CUE_TIMES = re.compile(r"^\s*[\d:]+[.,]\d+ *--> *[\d:]+[.,]\d+", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[\w.-]+)? ([^<>]+)>")
_STYLE = re.compile(r"</?(?:[biusc]|v|font|lang|ruby)(?:[. ][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}|<rt>[^<>]*</rt>", re.I)
_NEXT_SPEAKER = re.compile(r"\n(?=\s*(?:[-–]\s*\S|>>|<v[ .]|[A-Z][A-Z0-9 ]+: ))")
_DASH = re.compile(r"^\s*(?:[-–]|>>)\s*")
_LINE_BREAK = r"\N"


def fits(text: str) -> bool:
    return bool(_CUE_TIMES.search(text)) or text.lstrip("\ufeff").startswith("WEBVTT")


def parse(text: str, name: str) -> list[Row]:
    """A cue in which two people speak gives two rows."""
    try:
        # WebVTT's times are SRT's with optional hours.
        cues = pysubs2.SSAFile.from_string(text, format_="vtt", keep_html_tags=True)
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise SegtrainError(f"{name}: its subtitles cannot be read ({error}); save them again as SRT") from error
    rows = []
    for cue in cues:
        # After a blank line come notes, and the next cue's name.
        said, *_ = re.split(r"\n\s*\n", cue.text.replace(_LINE_BREAK, "\n"))
        for turn in _NEXT_SPEAKER.split(said):
            voice = _VOICE.search(turn)
            plain = html.unescape(_DASH.sub("", _STYLE.sub("", turn)))
            rows.append(Row(plain, voice[1].strip() if voice else "", cue.start / 1000, cue.end / 1000))
    return rows
