"""ELAN's .eaf files, read as tiers."""

from xml.etree import ElementTree

import numpy as np

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.storage.files import parse_number


def parse_elan(text: str, name: str) -> list[Tier]:
    """A dependent annotation takes its parent's times, and several under one parent are joined."""
    if "<!DOCTYPE" in text:  # Entities could expand without bound.
        raise SegtrainError(f"{name}: it has a DOCTYPE, which ELAN never writes; save it again in ELAN")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise SegtrainError(f"{name}: it is not valid XML ({error}); save it again in ELAN") from error
    slots = _slot_times(root, name)
    times = {
        note.get("ANNOTATION_ID"): (slots.get(note.get("TIME_SLOT_REF1")), slots.get(note.get("TIME_SLOT_REF2")))
        for note in root.iter("ALIGNABLE_ANNOTATION")
    }
    parents = {note.get("ANNOTATION_ID"): note.get("ANNOTATION_REF") for note in root.iter("REF_ANNOTATION")}
    tiers = []
    for tier in root.iter("TIER"):
        labels: dict[tuple[float, float], list[str]] = {}
        for note in tier.findall("ANNOTATION/*"):
            anchor = note.get("ANNOTATION_ID")
            for _ in range(32):  # Deeper than any real hierarchy, and an end to loops.
                anchor = parents.get(anchor, anchor)
            start, end = times.get(anchor, (None, None))
            if start is None or end is None:
                raise SegtrainError(f"{name}: annotation {note.get('ANNOTATION_ID')} has no times; align it in ELAN")
            labels.setdefault((start, end), []).append(note.findtext("ANNOTATION_VALUE") or "")
        spans = [Span(" ".join(parts), *extent) for extent, parts in sorted(labels.items())]
        tiers.append(Tier(tier.get("TIER_ID", ""), spans, dependent="PARENT_REF" in tier.attrib))
    return tiers


def _slot_times(root: ElementTree.Element, name: str) -> dict[str | None, float]:
    """Slots without a time are spread between their neighbours."""
    slots = list(root.iter("TIME_SLOT"))
    known = {at: parse_number(slot.get("TIME_VALUE"), name) for at, slot in enumerate(slots) if slot.get("TIME_VALUE")}
    if not known:
        return {}
    milliseconds = np.interp(range(len(slots)), list(known), list(known.values()))
    return {slot.get("TIME_SLOT_ID"): float(time) / 1000 for slot, time in zip(slots, milliseconds)}
