"""Reads TextGrid and ELAN files, and tells the words, the utterances and the rest apart among their tiers."""

from segtrain.annotation.tiers.files import SUFFIXES, read_annotation, read_tiers
from segtrain.annotation.tiers.names import DISPLACED, in_tier_order

__all__ = ["DISPLACED", "SUFFIXES", "in_tier_order", "read_annotation", "read_tiers"]
