"""Pictures and sound as data that a page can hold."""

import base64
import io
from typing import Any

import numpy as np
import soundfile
import soxr
from matplotlib import image
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from segtrain.core.audio import Samples

INK, ACCENT = "#2563a8", "#c2410c"
_RATE = 16_000
_WINDOW, _HOP = 160, 64  # A 10 ms window shows formants, as phoneticians read them.
_RANGE_DB = 60


def _data_url(kind: str, data: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def for_listening(samples: Samples, rate: int) -> Samples:
    mono = soxr.resample(np.nan_to_num(samples.mean(axis=1)), rate, _RATE)
    return np.asarray(0.9 * mono / max(1e-6, np.abs(mono).max(initial=0)), np.float32)


def sound_url(samples: Samples) -> str:
    """WAV, which every browser plays and seeks exactly, where a compressed format would shift the words."""
    data = io.BytesIO()
    soundfile.write(data, samples, _RATE, "PCM_16", format="WAV")
    return _data_url("audio/wav", data)


def spectrogram_url(samples: Samples) -> str:
    emphasised = np.pad(np.r_[0, samples[1:] - 0.95 * samples[:-1]], _WINDOW // 2)
    power = np.abs(np.fft.rfft(sliding_window_view(emphasised, _WINDOW)[::_HOP] * np.hanning(_WINDOW), 256)) ** 2
    decibels, data = 10 * np.log10(power.T + 1e-12), io.BytesIO()
    top = np.percentile(decibels, 99.9)
    image.imsave(data, decibels, top - _RANGE_DB, top, "gray_r", "jpeg", "lower", pil_kwargs={"quality": 60})
    return _data_url("image/jpeg", data)


def frames_url(frames: Any) -> str:
    """[time, features], one pixel each."""
    data = io.BytesIO()
    image.imsave(data, frames.T, -3, 3, "RdBu_r", "png", "lower")
    return _data_url("image/png", data)


def new_chart(x_label: str, y_label: str, width: float = 5.2) -> tuple[Figure, Any]:
    figure = Figure((width, 2.9), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def chart_url(figure: Figure) -> str:
    data = io.BytesIO()
    figure.savefig(data, format="svg", metadata={"Date": None, "Creator": None})
    return _data_url("image/svg+xml", data)
