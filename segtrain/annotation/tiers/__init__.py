"""Reads TextGrid and ELAN files, and tells the words, the utterances and the rest apart among their tiers."""

from segtrain.annotation.tiers.annotation import SUFFIXES, Annotation, read_annotation, read_tiers
from segtrain.annotation.tiers.names import DISPLACED, in_tier_order
from segtrain.annotation.tiers.roles import UnclearTiersError
from segtrain.annotation.tiers.speech import Speech, speech_in, word_tracks_in
from segtrain.annotation.tiers.units import unit_tracks_in

__all__ = [
    "DISPLACED",
    "SUFFIXES",
    "Annotation",
    "Speech",
    "UnclearTiersError",
    "in_tier_order",
    "read_annotation",
    "read_tiers",
    "speech_in",
    "unit_tracks_in",
    "word_tracks_in",
]
