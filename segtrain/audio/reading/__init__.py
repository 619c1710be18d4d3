"""Reads audio: through libsndfile where that reads it right, and through FFmpeg otherwise."""

from segtrain.audio.reading.channels import to_mono
from segtrain.audio.reading.reader import (
    AudioReader,
    FrameReader,
    channel_count_of,
    duration_of,
    read_excerpt,
    sample_rate_of,
)
from segtrain.audio.reading.suffixes import LOSSLESS_SUFFIXES, SUFFIXES, VIDEO_SUFFIXES

__all__ = [
    "LOSSLESS_SUFFIXES",
    "SUFFIXES",
    "VIDEO_SUFFIXES",
    "AudioReader",
    "FrameReader",
    "channel_count_of",
    "duration_of",
    "read_excerpt",
    "sample_rate_of",
    "to_mono",
]
