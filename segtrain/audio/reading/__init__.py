"""Reads audio files. Uncompressed formats and FLAC go to libsndfile, and all others to FFmpeg, through PyAV."""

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
