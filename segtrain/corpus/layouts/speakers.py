"""The speaker of a recording for which the corpus itself names none."""

import functools
import re
from pathlib import Path

from segtrain.base.ids import comparable_id
from segtrain.base.read_report import SPEAKERS, ReadReport
from segtrain.base.settings import SPEAKER_FIELD, CorpusSettings
from segtrain.corpus.listing import is_audio

FILE_NAMES = "file names"

_WILDCARD = re.compile(rf"(\*+|{re.escape(SPEAKER_FIELD)})")


def speaker_of(recording: str, audio: Path, settings: CorpusSettings, report: ReadReport) -> str:
    """A part of the file's name if the settings ask for it, or else the folder that the recording lies in."""
    if speaker := speaker_from_name(audio, settings, report):
        return speaker
    folder, _, _file_name = recording.rpartition("/")
    if folder:
        report.note(SPEAKERS, "subfolders")
    return folder


def speaker_from_name(audio: Path, settings: CorpusSettings, report: ReadReport) -> str:
    """The speaker that --speaker-from-name finds in a file's name. Empty without that, or if the name does not fit."""
    if settings.speaker_from_name is None:
        return ""
    expression = _as_expression(settings.speaker_from_name)
    has_extension = is_audio(settings.speaker_from_name)
    match = expression.fullmatch(comparable_id(audio.name if has_extension else audio.stem))
    if match is None:
        report.note("names that do not fit --speaker-from-name", audio.name)
        return ""
    report.note(SPEAKERS, FILE_NAMES)
    return match["speaker"]


@functools.cache
def _as_expression(part: str) -> re.Pattern[str]:
    """Each * and the speaker take as few characters as they can."""
    if part.isdecimal():
        return re.compile(rf"(?P<speaker>.{{{part}}}).*", re.DOTALL)
    first, *pieces = _WILDCARD.split(comparable_id(part))
    steps = []
    for wildcard, fixed in zip(pieces[::2], pieces[1::2]):
        steps.append(("(?P<speaker>.+?)" if wildcard == SPEAKER_FIELD else ".*?") + _fixed_text(fixed))
    # Atomic groups keep a pattern with many stars from backtracking without end.
    atomic_steps = "".join(f"(?>{step})" for step in steps[:-1])
    return re.compile(_fixed_text(first) + atomic_steps + steps[-1], re.DOTALL | re.IGNORECASE)


def _fixed_text(text: str) -> str:
    return ".".join(map(re.escape, text.split("?")))
