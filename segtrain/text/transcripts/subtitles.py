"""Reads SubRip and WebVTT.

A cue begins at a line that starts with two times and an arrow, as the WebVTT specification has it. Both formats are
read alike, since programs mix their conventions.
"""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import ReadReport
from segtrain.base.settings import CorpusSettings
from segtrain.text.transcripts.repeated_cues import Cue, said_once, seem_bilingual
from segtrain.text.transcripts.rows import Row
from segtrain.text.transcripts.speakers import with_speakers

_TIME = r"(?:\d+:)?\d+:\d+[.,]\d+|\d+:\d+:\d+"
_SETTINGS = r"(?:[ \t]+\w+:\S+)*"
_CUE_TIMES = re.compile(rf"^[ \t]*({_TIME})[ \t]*-->[ \t]*({_TIME}){_SETTINGS}(?!\S)", re.MULTILINE)
_ARROW = re.compile(r"\s*-?\d[\d:.,]*\s*--?>\s*-?\d+:")
_NOT_SHOWN = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)(\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]+)?[ \t]+([^<>]+)>")
_STYLE = re.compile(
    r"<rt>[^<>]*|</?(?:[biuscv]|font|lang|ruby|rt)(?:[. ][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}|\{/?[biu]\}", re.IGNORECASE
)
_NEXT_SPEAKER = re.compile(r"^\s*[-–](?!-)\s*|(?<!\S)>>+\s*")


def fits(text: str) -> bool:
    """Whether the text is SubRip or WebVTT."""
    return bool(_CUE_TIMES.search(text)) or _is_webvtt(text)


def _is_webvtt(text: str) -> bool:
    return text.lstrip("\ufeff \n").startswith("WEBVTT")


def parse(text: str, name: str, settings: CorpusSettings, report: ReadReport) -> list[Row]:
    """Gives a row for each cue, or for each speaker in it."""
    said = said_once(list(_cues(text.replace("\ufeff", ""), name)), name, report)
    if seem_bilingual(said):
        cause = "nearly every cue has two lines of which one may translate the other, and both were read as speech"
        report.guess(Path(name), cause, "if so, remove the translation")
    lines = [row for cue in said for row in _rows_of(cue)]
    turns: list[list[Row]] = []
    for line in with_speakers(lines, name, settings, report):
        if line.continues:
            turns[-1].append(line)
        else:
            turns.append([line])
    return [replace(turn[0], text=" ".join(line.text for line in turn)) for turn in turns]


def _cues(text: str, name: str) -> Iterator[Cue]:
    is_webvtt = _is_webvtt(text)
    lines = text.split("\n")
    time_lines = [(number, times) for number, line in enumerate(lines) if (times := _CUE_TIMES.match(line))]
    for number, line in enumerate(lines, 1):
        if _ARROW.match(line) and not _CUE_TIMES.match(line):
            example = "00:01:02.500 --> 00:01:04.000" if is_webvtt else "00:01:02,500 --> 00:01:04,000"
            raise SegtrainError(f"{name}:{number}: the times of some cues cannot be read; write them as in {example}")

    stops = [number for number, _ in time_lines] + [len(lines)]
    if not is_webvtt:  # Only WebVTT has a header, so text above the first cue may be speech.
        yield Cue(None, None, _spoken(_without_identifier(["", *lines[: stops[0]]], "1", is_webvtt)))
    # Teams writes 3.049 s as 0:0:3.49.
    counts_milliseconds = any(re.search(r"\d:\d+:\d\.", times[0]) for _, times in time_lines)
    for count, ((number, times), stop) in enumerate(zip(time_lines, stops[1:]), 1):
        below = lines[number + 1 : stop]
        if stop < len(lines):
            below = _without_identifier(below, str(count + 1), is_webvtt)
        shown = [lines[number][times.end() :], *(_without_notes(below) if is_webvtt else below)]
        start, end = (_seconds(time, counts_milliseconds) for time in times.groups())
        yield Cue(start, end, _spoken(shown))


def _without_identifier(lines: list[str], counter: str, is_webvtt: bool) -> list[str]:
    """Drops the last line if it names or numbers the next cue: a blank line sets it off, or it is the `counter`."""
    *_, above, last = ["times", "times", *lines]
    is_identifier = (
        (last.strip().isdigit() and not above.strip()) or (is_webvtt and not above) or last.strip() == counter
    )
    return lines[:-1] if is_identifier else lines


def _without_notes(lines: list[str]) -> Iterator[str]:
    is_shown = True
    for above, line in zip(["times", *lines], lines):
        if not above.strip():
            is_shown = not _NOT_SHOWN.match(line)
        if is_shown:
            yield line


def _seconds(time: str, counts_milliseconds: bool) -> float:
    clock, _, fraction = time.replace(",", ".").partition(".")
    seconds = sum(int(field) * 60**power for power, field in enumerate(reversed(clock.split(":"))))
    return round(seconds + float(f"0.{fraction.zfill(3) if counts_milliseconds else fraction}"), 3)


def _spoken(lines: Sequence[str]) -> tuple[Row, ...]:
    """Makes rows of a cue's lines, without their styles, and begins a new row at each `<v Ana>`."""
    spoken = []
    voices = [""]
    for line in lines:
        before, *voices_and_texts = _VOICE.split(line)
        voices = [voices[-1], *(html.unescape(voice).strip() for voice in voices_and_texts[::2])]
        texts = [before, *voices_and_texts[1::2]]
        spoken += [Row(html.unescape(_STYLE.sub("", text)), voice) for voice, text in zip(voices, texts)]
    return tuple(row for row in spoken if row.words)


def _rows_of(cue: Cue) -> Iterator[Row]:
    """Splits a cue's lines into turns. A dash, `>>` or another voice begins a new one."""
    voice = None
    for line in cue.lines:
        for position, text in enumerate(_NEXT_SPEAKER.split(line.text)):
            if text.strip():
                continues = position == 0 and line.speaker == voice and cue.start is not None
                yield Row(text, line.speaker, cue.start, cue.end, continues)
                voice = line.speaker
