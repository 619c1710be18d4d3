"""Stretches of a recording for people to hear."""

import io
from pathlib import Path

import numpy as np
import soundfile

from segtrain.audio.reading.reader import read_excerpt, to_mono
from segtrain.base.arrays import Samples


def channel_excerpt(audio: Path, start: float, end: float, channel: int | None) -> tuple[Samples, int]:
    """A stretch as [samples, channels], and the file's own sample rate. A `channel` that the file has comes alone."""
    samples, rate = read_excerpt(audio, start, end)
    if channel and channel <= samples.shape[1]:
        samples = samples[:, [channel - 1]]
    return samples, rate


def mono_excerpt(audio: Path, start: float, end: float, channel: int | None) -> tuple[Samples, int]:
    samples, rate = channel_excerpt(audio, start, end, channel)
    return to_mono(np.nan_to_num(samples)), rate


def wave_bytes(samples: Samples, rate: int) -> bytes:
    """A 16-bit WAV file, which the pages' scripts read too. A compressed format would shift the words."""
    file = io.BytesIO()
    soundfile.write(file, samples.clip(-1, 1), rate, "PCM_16", format="WAV")
    return file.getvalue()
