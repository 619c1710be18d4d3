"""ELAN's .eaf files, read as tiers."""

from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring

import numpy as np

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.base.storage.files import parse_number

TYPE_PREFIX = "segtrain "
"""Of the linguistic types of the tiers that segtrain adds."""

_MAX_DEPTH = 32  # Deeper than any real hierarchy, and an end to loops.
_UNITS_PER_SECOND = {"milliseconds": 1000, "PAL-frames": 25, "NTSC-frames": 30_000 / 1001}
_NOBODY = ("", "***", "unknown")  # What importers write for a participant that they do not know.

_Id = str | None
"""An XML attribute, which a damaged file may lack."""


class Medium(NamedTuple):
    """A linked audio or video file."""

    file_names: tuple[str, str]
    """As it stands, since ELAN escapes nothing, and with percent escapes decoded, which other programs write."""
    is_audio: bool
    origin: float
    """The second of the file at which the annotations' clock starts."""


class ElanDocument(NamedTuple):
    media: list[Medium]
    tiers: list[Tier]
    properties: dict[str, str]


def parse_elan(text: str, name: str) -> ElanDocument:
    """Reads an .eaf file. A dependent annotation takes its parent's times, and several under one parent are joined."""
    root = parse_xml(text, name)
    aligned_times = _aligned_slot_times(root, name)
    slot_times = _all_slot_times(root, aligned_times)
    slots = _slots_by_annotation(root)
    types = root.iter("LINGUISTIC_TYPE")
    controlled_types = {one.get("LINGUISTIC_TYPE_ID") for one in types if one.get("CONTROLLED_VOCABULARY_REF")}
    tiers = []
    for element in root.iter("TIER"):
        participant = element.get("PARTICIPANT", "").strip()
        tier = Tier(
            name=element.get("TIER_ID", ""),
            spans=_spans(element, slots, slot_times, name),
            dependent="PARENT_REF" in element.attrib and not _has_own_times(element, aligned_times),
            parent=element.get("PARENT_REF", ""),
            participant="" if participant.lower() in _NOBODY else participant,
            linguistic_type=element.get("LINGUISTIC_TYPE_REF", ""),
            controlled=element.get("LINGUISTIC_TYPE_REF") in controlled_types,
        )
        tiers.append(tier)
    media = [_medium(element, name) for element in root.iter("MEDIA_DESCRIPTOR")]
    return ElanDocument(media, tiers, {one.get("NAME", ""): one.text or "" for one in root.iter("PROPERTY")})


def parse_xml(text: str, name: str, keep_comments: bool = False) -> Element:
    """Parses an .eaf file's XML, and refuses a document that is damaged or unsafe."""
    if "<!DOCTYPE" in text:  # Entities could expand without bound.
        raise SegtrainError(f"{name}: it has a DOCTYPE, which ELAN never writes; save it again in ELAN")
    try:
        builder = TreeBuilder(insert_comments=keep_comments, insert_pis=keep_comments)
        return fromstring(text.lstrip(), XMLParser(target=builder))
    except (ParseError, ValueError) as error:
        raise SegtrainError(f"{name}: it is not valid XML ({error}); save it again in ELAN") from error


def _medium(descriptor: Element, name: str) -> Medium:
    url = descriptor.get("RELATIVE_MEDIA_URL") or descriptor.get("MEDIA_URL", "")
    _folders, _, file_name = url.replace("\\", "/").rpartition("/")
    milliseconds = parse_number(descriptor.get("TIME_ORIGIN") or 0, name)
    is_audio = descriptor.get("MIME_TYPE", "").startswith("audio")
    return Medium((file_name, unquote(file_name)), is_audio, milliseconds / 1000)


def _aligned_slot_times(root: Element, name: str) -> dict[_Id, float]:
    """In seconds, for the slots that have a time."""
    header = root.find("HEADER")
    unit = "milliseconds" if header is None else header.get("TIME_UNITS") or "milliseconds"
    if unit not in _UNITS_PER_SECOND:
        raise SegtrainError(f"{name}: its TIME_UNITS are {unit[:40]!r}, which ELAN lacks; save it again in ELAN")
    times = {}
    for slot in root.iter("TIME_SLOT"):
        value = slot.get("TIME_VALUE")
        if value:
            times[slot.get("TIME_SLOT_ID")] = parse_number(value, name) / _UNITS_PER_SECOND[unit]
    return times


def _all_slot_times(root: Element, aligned_times: dict[_Id, float]) -> dict[_Id, float]:
    """Unaligned slots are spread evenly along the annotations that share them, or else in the order of all slots."""
    times = dict(aligned_times)
    parents = {tier.get("TIER_ID"): tier.get("PARENT_REF") for tier in root.iter("TIER") if "PARENT_REF" in tier.attrib}
    # A subdivision's ends may be its parent's unaligned slots, so parents go first.
    for tier in sorted(root.iter("TIER"), key=lambda tier: len(_lineage(tier.get("TIER_ID"), parents))):
        following = dict(map(_slots_of, tier.iter("ALIGNABLE_ANNOTATION")))
        for first in [slot for slot in following if slot in times]:
            chain = [first, following.pop(first)]
            while chain[-1] not in times and chain[-1] in following:
                chain.append(following.pop(chain[-1]))
            if len(chain) > 2 and chain[-1] in times:
                times |= _spread(chain, times)
    all_slots = [slot.get("TIME_SLOT_ID") for slot in root.iter("TIME_SLOT")]
    return _spread(all_slots, times) if times else {}


def _slots_of(annotation: Element) -> tuple[_Id, _Id]:
    return annotation.get("TIME_SLOT_REF1"), annotation.get("TIME_SLOT_REF2")


def _spread(slots: list[_Id], times: dict[_Id, float]) -> dict[_Id, float]:
    """A time for each slot, between those of its neighbours that have one."""
    timed_positions = [position for position, slot in enumerate(slots) if slot in times]
    known_times = [times[slots[position]] for position in timed_positions]
    return dict(zip(slots, np.interp(range(len(slots)), timed_positions, known_times).tolist()))


def _has_own_times(tier: Element, aligned_times: dict[_Id, float]) -> bool:
    """Tokenising a tier makes a subdivision whose inner slots are all unaligned."""
    slots = [slot for annotation in tier.iter("ALIGNABLE_ANNOTATION") for slot in _slots_of(annotation)]
    unaligned = sum(1 for slot in slots if slot not in aligned_times)
    return unaligned < len(slots) / 4


def _slots_by_annotation(root: Element) -> dict[_Id, tuple[_Id, _Id]]:
    """The slots of each annotation's start and end. A reference annotation has those of its aligned ancestor."""
    aligned = {one.get("ANNOTATION_ID"): _slots_of(one) for one in root.iter("ALIGNABLE_ANNOTATION")}
    parents = {one.get("ANNOTATION_ID"): one.get("ANNOTATION_REF") for one in root.iter("REF_ANNOTATION")}
    return aligned | {child: aligned.get(_lineage(child, parents)[-1], (None, None)) for child in parents}


def _lineage(child: _Id, parents: dict[_Id, _Id]) -> list[_Id]:
    """From the child up to its topmost ancestor."""
    lineage = [child]
    while lineage[-1] in parents and len(lineage) <= _MAX_DEPTH:
        lineage.append(parents[lineage[-1]])
    return lineage


def _spans(tier: Element, slots: dict[_Id, tuple[_Id, _Id]], times: dict[_Id, float], name: str) -> list[Span]:
    labels_by_extent: dict[tuple[float, float], list[str]] = {}
    for annotation in tier.findall("ANNOTATION/*"):
        annotation_id = annotation.get("ANNOTATION_ID")
        start, end = map(times.get, slots.get(annotation_id, (None, None)))
        if start is None or end is None:
            raise SegtrainError(f"{name}: annotation {annotation_id} has no times; align it in ELAN")
        label = annotation.findtext("ANNOTATION_VALUE") or ""
        labels_by_extent.setdefault((start, end), []).append(label)
    return [Span(" ".join(labels), start, end) for (start, end), labels in sorted(labels_by_extent.items())]
