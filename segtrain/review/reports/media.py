"""Gives a page its sounds: as data URLs that it holds, or as recordings that a browser can play itself."""

import base64
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from segtrain.audio.reading.reader import channel_count_of, mono_excerpt, wave_bytes
from segtrain.base.errors import SegtrainError

_RATE = 16_000
_PEAK = 0.9

_BROWSER_FORMATS = ("WAV", "WAVEX", "FLAC", "MP3", "OGG")
_BROWSER_CODINGS = ("PCM_", "FLOAT", "ULAW", "ALAW", "MPEG_LAYER_III", "VORBIS", "OPUS")
_BROWSER_CONTAINERS = (".m4a", ".m4b", ".mp4", ".m4v", ".mov", ".aac", ".webm", ".weba")


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


class Clip(NamedTuple):
    """A word with the speech around it. The times are on the clip's own clock."""

    sound: str
    seconds: float
    word_start: float
    word_end: float


def clip_of(audio: Path, start: float, end: float, channel: int | None, context_seconds: float = 0) -> Clip:
    """Reads a stretch of a recording in mono, at the same rate and peak level as every other."""
    first = max(0, start - context_seconds)
    samples, rate = mono_excerpt(audio, first, end + context_seconds, channel)
    mono = soxr.resample(samples, rate, _RATE)
    peak = max(1e-6, np.abs(mono).max(initial=0))
    sound = data_url("audio/wav", wave_bytes(np.asarray(_PEAK * mono / peak, np.float32), _RATE))
    return Clip(sound, len(mono) / _RATE, start - first, end - first)


class Playback(NamedTuple):
    """A recording's URL, or else the reason why a page cannot play it."""

    address: str = ""
    obstacle: str = ""


def playback_of(audio: Path, channel: int | None) -> Playback:
    """Gives the recording's address if a browser would play it right. This opens the file, so callers cache it."""
    if not audio.is_file():
        return Playback(obstacle="The recording has moved")
    if not _has_a_browser_format(audio):
        return Playback(obstacle="A browser does not play this format")
    try:
        if channel and channel_count_of(audio) > 1:
            return Playback(obstacle=f"A browser cannot play channel {channel} alone")
    except SegtrainError:
        return Playback(obstacle="The recording cannot be read")
    return Playback(audio.absolute().as_uri())


def _has_a_browser_format(audio: Path) -> bool:
    """Judges by the file's content where possible, since SPHERE files are often named .WAV."""
    try:
        with soundfile.SoundFile(audio) as file:
            return file.format in _BROWSER_FORMATS and file.subtype.startswith(_BROWSER_CODINGS)
    except (soundfile.SoundFileError, TypeError):  # soundfile raises TypeError for a file named *.raw.
        return audio.suffix.lower() in _BROWSER_CONTAINERS
