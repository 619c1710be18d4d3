"""ELAN's .eaf files, read as tiers."""

from xml.etree import ElementTree

import numpy as np

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.storage.files import parse_number

_MAX_DEPTH = 32  # Deeper than any real hierarchy, and an end to loops.

_Id = str | None
"""An XML attribute, which a damaged file may lack."""
_Extent = tuple[float | None, float | None]
"""A start and an end in seconds. None stands for a time slot that does not exist."""


def parse_elan(text: str, name: str) -> list[Tier]:
    """A dependent annotation takes its parent's times, and several under one parent are joined."""
    root = _parse_xml(text, name)
    extents = _annotation_extents(root, name)
    return [_read_tier(element, extents, name) for element in root.iter("TIER")]


def _parse_xml(text: str, name: str) -> ElementTree.Element:
    if "<!DOCTYPE" in text:  # Entities could expand without bound.
        raise SegtrainError(f"{name}: it has a DOCTYPE, which ELAN never writes; save it again in ELAN")
    try:
        return ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise SegtrainError(f"{name}: it is not valid XML ({error}); save it again in ELAN") from error


def _slot_times(root: ElementTree.Element, name: str) -> dict[_Id, float]:
    """In seconds. Slots without a time are spread between their neighbours."""
    slots = list(root.iter("TIME_SLOT"))
    timed_positions = []
    timed_milliseconds = []
    for position, slot in enumerate(slots):
        value = slot.get("TIME_VALUE")
        if value:
            timed_positions.append(position)
            timed_milliseconds.append(parse_number(value, name))
    if not timed_positions:
        return {}
    milliseconds = np.interp(range(len(slots)), timed_positions, timed_milliseconds)
    return {slot.get("TIME_SLOT_ID"): float(time) / 1000 for slot, time in zip(slots, milliseconds)}


def _annotation_extents(root: ElementTree.Element, name: str) -> dict[_Id, _Extent]:
    """By annotation id. A reference annotation has the extent of its aligned ancestor."""
    slot_times = _slot_times(root, name)
    aligned: dict[_Id, _Extent] = {}
    for annotation in root.iter("ALIGNABLE_ANNOTATION"):
        start = slot_times.get(annotation.get("TIME_SLOT_REF1"))
        end = slot_times.get(annotation.get("TIME_SLOT_REF2"))
        aligned[annotation.get("ANNOTATION_ID")] = (start, end)

    parents: dict[_Id, _Id] = {}
    for annotation in root.iter("REF_ANNOTATION"):
        parents[annotation.get("ANNOTATION_ID")] = annotation.get("ANNOTATION_REF")

    inherited = {child: aligned.get(_top_ancestor(child, parents), (None, None)) for child in parents}
    return aligned | inherited


def _top_ancestor(annotation_id: _Id, parents: dict[_Id, _Id]) -> _Id:
    ancestor = annotation_id
    for _ in range(_MAX_DEPTH):
        ancestor = parents.get(ancestor, ancestor)
    return ancestor


def _read_tier(element: ElementTree.Element, extents: dict[_Id, _Extent], name: str) -> Tier:
    labels_by_extent: dict[tuple[float, float], list[str]] = {}
    for annotation in element.findall("ANNOTATION/*"):
        annotation_id = annotation.get("ANNOTATION_ID")
        start, end = extents.get(annotation_id, (None, None))
        if start is None or end is None:
            raise SegtrainError(f"{name}: annotation {annotation_id} has no times; align it in ELAN")
        label = annotation.findtext("ANNOTATION_VALUE") or ""
        labels_by_extent.setdefault((start, end), []).append(label)
    spans = [Span(" ".join(labels), start, end) for (start, end), labels in sorted(labels_by_extent.items())]
    return Tier(element.get("TIER_ID", ""), spans, dependent="PARENT_REF" in element.attrib)
