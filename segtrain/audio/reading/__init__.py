"""Reads audio files. Uncompressed formats, FLAC and undamaged Ogg Opus go to libsndfile, and all else to PyAV."""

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
]
