"""Decides whether a browser can play a recording itself, for the sounds that a page does not hold."""

from pathlib import Path
from typing import NamedTuple

import soundfile

from segtrain.audio.reading.reader import channel_count_of
from segtrain.base.errors import SegtrainError

_BROWSER_FORMATS = ("WAV", "WAVEX", "FLAC", "MP3", "OGG")
_BROWSER_CODINGS = ("PCM_", "FLOAT", "ULAW", "ALAW", "MPEG_LAYER_III", "VORBIS", "OPUS")
_BROWSER_CONTAINERS = (".m4a", ".m4b", ".mp4", ".m4v", ".mov", ".aac", ".webm", ".weba")


class Playback(NamedTuple):
    """A recording's URL, or else the reason why a page cannot play it."""

    address: str = ""
    obstacle: str = ""


def playback_of(audio: Path, channel: int | None) -> Playback:
    """Gives the recording's address if a browser would play it right. This opens the file, so callers cache it."""
    obstacle = _obstacle(audio, channel)
    return Playback("" if obstacle else audio.absolute().as_uri(), obstacle)


def _obstacle(audio: Path, channel: int | None) -> str:
    if not audio.is_file():
        return "The recording has moved"
    if not _has_a_browser_format(audio):
        return "A browser does not play this format"
    try:
        is_one_of_several = channel and channel_count_of(audio) > 1
    except SegtrainError:
        return "The recording cannot be read"
    return f"A browser cannot play channel {channel} alone" if is_one_of_several else ""


def _has_a_browser_format(audio: Path) -> bool:
    """Judges by the file's content where possible, since SPHERE files are often named .WAV."""
    try:
        with soundfile.SoundFile(audio) as file:
            return file.format in _BROWSER_FORMATS and file.subtype.startswith(_BROWSER_CODINGS)
    except (soundfile.SoundFileError, TypeError):  # soundfile raises TypeError for a file named *.raw.
        return audio.suffix.lower() in _BROWSER_CONTAINERS
