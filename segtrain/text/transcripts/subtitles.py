"""Reads SubRip and WebVTT, and finds text that they show twice and nobody says twice.

A cue begins at a line that starts with two times and an arrow, as the WebVTT specification has it. Both formats are
read alike, since programs mix their conventions.
"""

import html
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Span
from segtrain.base.settings import CorpusSettings
from segtrain.text.sentences import Ending, endings_of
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
_OPEN_BRACKET = re.compile(r"[\[(<{【（][^\[\]()<>{}【】（）]*$")

_PHRASE_WORDS = 3  # Fewer words than this may well be said twice.
_MOST_CARRIED_WORDS = 200
_TOUCHING_SECONDS = 0.05


class _Cue(NamedTuple):
    start: float | None
    end: float | None
    lines: tuple[Row, ...]

    @property
    def words(self) -> list[tuple[str, str]]:
        """Each word with its speaker."""
        return [(line.speaker, word) for line in self.lines for word in line.words]

    def touches(self, later: "_Cue") -> bool:
        return self.end is not None and later.start is not None and later.start - self.end <= _TOUCHING_SECONDS

    def without_first(self, word_count: int) -> "_Cue":
        lines = []
        for line in self.lines:
            if word_count < len(line.words):
                lines.append(replace(line, text=" ".join(line.words[word_count:])) if word_count else line)
            word_count = max(0, word_count - len(line.words))
        return self._replace(lines=tuple(lines))


def fits(text: str) -> bool:
    """Whether the text is SubRip or WebVTT."""
    return bool(_CUE_TIMES.search(text)) or _is_webvtt(text)


def _is_webvtt(text: str) -> bool:
    return text.lstrip("\ufeff \n").startswith("WEBVTT")


def parse(text: str, name: str, settings: CorpusSettings, report: ReadReport) -> list[Row]:
    """Gives a row for each cue, or for each speaker in it. A sentence that begins on a new line gets its own row."""
    said = _said_once(list(_cues(text.replace("\ufeff", ""), name)), name, report)
    lines = [row for cue in said for row in _rows_of(cue)]
    rows: list[list[Row]] = []
    for line in with_speakers(lines, settings, report):
        if line.continues and not _begins_sentence(line, above=rows[-1][-1]):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [replace(wrapped[0], text=" ".join(line.text for line in wrapped)) for wrapped in rows]


def _begins_sentence(line: Row, above: Row) -> bool:
    """Whether a cue's line is no wrapped text. The aligner can then pass over a translation as a whole line."""
    if not above.words or _OPEN_BRACKET.search(above.text):  # A label alone, or a comment that goes on.
        return False
    without_pauses = [Span(word, 0, 0) for word in above.words + line.words]
    return endings_of(without_pauses)[len(above.words) - 1] is Ending.SENTENCE


def _cues(text: str, name: str) -> Iterator[_Cue]:
    is_webvtt = _is_webvtt(text)
    lines = text.split("\n")
    time_lines = [(number, times) for number, line in enumerate(lines) if (times := _CUE_TIMES.match(line))]
    for number, line in enumerate(lines, 1):
        if _ARROW.match(line) and not _CUE_TIMES.match(line):
            example = "00:01:02.500 --> 00:01:04.000" if is_webvtt else "00:01:02,500 --> 00:01:04,000"
            raise SegtrainError(f"{name}:{number}: the times of some cues cannot be read; write them as in {example}")

    stops = [number for number, _ in time_lines] + [len(lines)]
    if not is_webvtt:  # Only WebVTT has a header, so text above the first cue may be speech.
        yield _Cue(None, None, _spoken(_without_identifier(["", *lines[: stops[0]]], "1", is_webvtt)))
    # Teams writes 3.049 s as 0:0:3.49.
    counts_milliseconds = any(re.search(r"\d:\d+:\d\.", times[0]) for _, times in time_lines)
    for count, ((number, times), stop) in enumerate(zip(time_lines, stops[1:]), 1):
        below = lines[number + 1 : stop]
        if stop < len(lines):
            below = _without_identifier(below, str(count + 1), is_webvtt)
        below = list(_without_notes(below)) if is_webvtt else below
        own_length = _length_above_footer(below) if stop == len(lines) else len(below)
        start, end = (_seconds(time, counts_milliseconds) for time in times.groups())
        yield _Cue(start, end, _spoken([lines[number][times.end() :], *below[:own_length]]))
        if footer := _spoken(below[own_length:]):
            yield _Cue(start, end, footer)


def _length_above_footer(lines: list[str]) -> int:
    """Counts the last cue's lines down to a blank one. If it begins with a blank line, such lines part nothing."""
    return len(list(itertools.takewhile(str.strip, lines))) or len(lines)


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


def _rows_of(cue: _Cue) -> Iterator[Row]:
    """Splits a cue's lines into turns. A dash, `>>` or another voice begins a new one."""
    voice = None
    for line in cue.lines:
        for position, text in enumerate(_NEXT_SPEAKER.split(line.text)):
            if text.strip():
                continues = position == 0 and line.speaker == voice and cue.start is not None
                yield Row(text, line.speaker, cue.start, cue.end, continues)
                voice = line.speaker


def _said_once(cues: Sequence[_Cue], name: str, report: ReadReport) -> list[_Cue]:
    """Removes the text that each cue carries over, if most cues begin with the end of the previous one."""
    cues = list(dict.fromkeys(cues))  # A stream's segments each hold the cue that spans their join.
    pairs = list(itertools.pairwise(cues))
    carried = [_carried_words(*pair) for pair in pairs]
    # Two cues with the same text are no evidence either way, since `No.` may follow `No.`.
    evidence = [
        count
        for count, (previous, cue) in zip(carried, pairs)
        if previous.lines and cue.lines not in ((), previous.lines)
    ]
    rolled = list(filter(None, evidence))
    if rolled and len(rolled) >= len(evidence) / 2 and max(sum(rolled), *carried) >= _PHRASE_WORDS:
        report.note("rolling captions, whose repeated text is said once", Path(name).name)
        cues[1:] = [cue.without_first(count) for cue, count in zip(cues[1:], carried)]
    return [cue for cue in cues if cue.lines]


def _carried_words(previous: _Cue, cue: _Cue) -> int:
    """Counts the words at the end of the previous cue with which this one begins. They must be lines or a phrase."""
    if previous.lines == cue.lines and not previous.touches(cue):
        return 0
    earlier, later = previous.words, cue.words
    line_starts = set(itertools.accumulate(len(line.words) for line in reversed(previous.lines)))
    for count in range(min(len(earlier), len(later), _MOST_CARRIED_WORDS), 0, -1):
        if (count in line_starts or count >= _PHRASE_WORDS) and earlier[-count:] == later[:count]:
            return count
    return 0
