"""Gives a page its sounds and pictures: as data URLs that it holds, or as recordings that a browser can play itself.

matplotlib is slow to import, and a search's page needs none, so the functions that draw import it themselves.
"""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import soundfile
import soxr

from segtrain.audio.reading.reader import channel_count_of, mono_excerpt, wave_bytes
from segtrain.base.arrays import Frames
from segtrain.base.errors import SegtrainError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK = "#2563a8"
ACCENT = "#c2410c"

_RATE = 16_000
_PEAK = 0.9
_FRAME_RANGE = 3  # Standard deviations.
_CHART_HEIGHT_INCHES = 2.9

_BROWSER_FORMATS = ("WAV", "WAVEX", "FLAC", "MP3", "OGG")
_BROWSER_CODINGS = ("PCM_", "FLOAT", "ULAW", "ALAW", "MPEG_LAYER_III", "VORBIS", "OPUS")
_BROWSER_CONTAINERS = (".m4a", ".m4b", ".mp4", ".m4v", ".mov", ".aac", ".webm", ".weba")


def _data_url(media_type: str, content: bytes) -> str:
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
    sound = _data_url("audio/wav", wave_bytes(np.asarray(_PEAK * mono / peak, np.float32), _RATE))
    return Clip(sound, len(mono) / _RATE, start - first, end - first)


def frames_url(frames: Frames) -> str:
    """Draws frames as a heat map, with one pixel for each value."""
    from matplotlib import image

    file = io.BytesIO()
    image.imsave(file, frames.T, vmin=-_FRAME_RANGE, vmax=_FRAME_RANGE, cmap="RdBu_r", format="png", origin="lower")
    return _data_url("image/png", file.getvalue())


def new_chart(x_label: str, y_label: str, width_inches: float = 5.2) -> tuple["Figure", Any]:
    from matplotlib.figure import Figure

    figure = Figure((width_inches, _CHART_HEIGHT_INCHES), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def chart_url(figure: "Figure") -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return _data_url("image/svg+xml", file.getvalue())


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
