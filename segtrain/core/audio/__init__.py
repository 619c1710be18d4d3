"""Reads audio: through libsndfile where that reads it right, and through FFmpeg otherwise."""

from segtrain.core.audio.channels import to_mono
from segtrain.core.audio.opening import READABLE, UNREADABLE
from segtrain.core.audio.reader import FrameReader, channel_count_of, duration_of, read_excerpt, sample_rate_of

__all__ = [
    "READABLE",
    "UNREADABLE",
    "FrameReader",
    "channel_count_of",
    "duration_of",
    "read_excerpt",
    "sample_rate_of",
    "to_mono",
]
