"""Adds time-aligned tiers to an ELAN file, and leaves all that it holds as it is."""

import itertools
import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from segtrain.annotation.elan import TYPE_PREFIX, parse_xml

_ORDER = ("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE", "CONSTRAINT")
"""The schema's, as far as anything is added."""
_INCLUDED_IN = "Included_In"
_LAST_ID = "lastUsedAnnotationId"
_ANNOTATION_ID = re.compile(r"a([0-9]{1,15})")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SCHEMA_KEY = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_SCHEMA = "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"


class Annotation(NamedTuple):
    """A label to write, with its times in milliseconds on the document's clock."""

    label: str
    start: int
    end: int


class ElanFile:
    """An ELAN document, new or the user's own, to which tiers are added."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._new_slots: list[Element] = []
        used_ids = {value for one in root.iter() for key, value in one.items() if key.endswith("_ID")}
        self._slot_ids = (f"ts{number}" for number in itertools.count(1) if f"ts{number}" not in used_ids)
        matches = filter(None, map(_ANNOTATION_ID.fullmatch, [*used_ids, f"a{self._last_id().text}"]))
        self._last_number = max((int(match[1]) for match in matches), default=0)

    @classmethod
    def parse(cls, text: str, name: str) -> Self:
        return cls(parse_xml(text, name, keep_comments=True))

    @classmethod
    def new(cls, date: str, media_url: str, relative_url: str, media_type: str) -> Self:
        root = Element("ANNOTATION_DOCUMENT", {_SCHEMA_KEY: _SCHEMA}, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0")
        header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
        link = {"MEDIA_URL": media_url, "MIME_TYPE": media_type, "RELATIVE_MEDIA_URL": relative_url}
        SubElement(header, "MEDIA_DESCRIPTOR", {key: _as_xml_text(value) for key, value in link.items() if value})
        return cls(root)

    @property
    def counts_milliseconds(self) -> bool:
        return self._only("HEADER").get("TIME_UNITS", "milliseconds") == "milliseconds"

    def alignable_ancestor(self, tier: str) -> str:
        """The tier on which words can hang: this one if it has time slots, or else the one whose times it takes."""
        by_name = {element.get("TIER_ID"): element for element in self._root.iter("TIER")}
        while tier in by_name and by_name[tier].find("ANNOTATION/REF_ANNOTATION") is not None:
            tier = by_name.pop(tier).get("PARENT_REF", "")
        return tier

    def add_tier(self, name: str, kind: str, annotations: Sequence[Annotation], participant: str, parent: str) -> str:
        """Adds a tier, and returns its name as it is stored. Its annotations must lie within the parent's, if any."""
        name = _as_xml_text(name)
        tier = Element("TIER", LINGUISTIC_TYPE_REF=self._linguistic_type(kind, bool(parent)), TIER_ID=name)
        if parent:
            tier.set("PARENT_REF", parent)
        if participant:
            tier.set("PARTICIPANT", _as_xml_text(participant))
        for label, start, end in annotations:
            self._last_number += 1
            slots = {"TIME_SLOT_REF1": self._new_slot(start), "TIME_SLOT_REF2": self._new_slot(end)}
            wrapper = SubElement(tier, "ANNOTATION")
            annotation = SubElement(wrapper, "ALIGNABLE_ANNOTATION", slots, ANNOTATION_ID=f"a{self._last_number}")
            SubElement(annotation, "ANNOTATION_VALUE").text = _as_xml_text(label)
        self._insert(tier)
        return name

    def add_property(self, name: str, value: str) -> None:
        """Adds a property to the header, with the first free number after its name."""
        header = self._only("HEADER")
        taken = {one.get("NAME") for one in header.iter("PROPERTY")}
        names = (f"{name} {number}" for number in itertools.count(1))
        SubElement(header, "PROPERTY", NAME=next(one for one in names if one not in taken)).text = value

    def text(self) -> str:
        """The document as XML, ready to be saved."""
        self._last_id().text = str(self._last_number)
        self._merge_new_slots()
        ElementTree.indent(self._root, "    ")
        document = ElementTree.tostring(self._root, encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'

    def _new_slot(self, milliseconds: int) -> str:
        name = next(self._slot_ids)
        self._new_slots.append(Element("TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(milliseconds)))
        return name

    def _merge_new_slots(self) -> None:
        """Into the order of time. The old slots keep theirs, which is all that places an unaligned one."""
        time_order = self._only("TIME_ORDER")
        waiting = deque(sorted(self._new_slots, key=_time_of))
        self._new_slots = []
        merged = []
        for slot in time_order:
            while waiting and slot.get("TIME_VALUE") and _time_of(waiting[0]) < _time_of(slot):
                merged.append(waiting.popleft())
            merged.append(slot)
        time_order[:] = [*merged, *waiting]

    def _linguistic_type(self, kind: str, has_parent: bool) -> str:
        wanted = {"GRAPHIC_REFERENCES": "false", "TIME_ALIGNABLE": "true"}
        if has_parent:
            wanted["CONSTRAINTS"] = _INCLUDED_IN
            if self._root.find(f"CONSTRAINT[@STEREOTYPE='{_INCLUDED_IN}']") is None:
                description = "Annotations with times of their own inside their parent's; there may be gaps"
                self._insert(Element("CONSTRAINT", DESCRIPTION=description, STEREOTYPE=_INCLUDED_IN))
        existing = {one.get("LINGUISTIC_TYPE_ID"): one.attrib for one in self._root.iter("LINGUISTIC_TYPE")}
        for number in itertools.count(1):
            name = TYPE_PREFIX + (kind if number == 1 else f"{kind} {number}")
            attributes = wanted | {"LINGUISTIC_TYPE_ID": name}
            if name not in existing:
                self._insert(Element("LINGUISTIC_TYPE", attributes))
            if existing.get(name, attributes) == attributes:
                break
        return name

    def _last_id(self) -> Element:
        """ELAN numbers its next annotation from this."""
        header = self._only("HEADER")
        found = header.find(f"PROPERTY[@NAME='{_LAST_ID}']")
        return SubElement(header, "PROPERTY", NAME=_LAST_ID) if found is None else found

    def _only(self, tag: str) -> Element:
        element = self._root.find(tag)
        if element is None:
            element = Element(tag)
            self._insert(element)
        return element

    def _insert(self, element: Element) -> None:
        earlier_tags = _ORDER[: _ORDER.index(element.tag) + 1]
        positions = [position for position, child in enumerate(self._root, 1) if child.tag in earlier_tags]
        self._root.insert(max(positions, default=0), element)


def _time_of(slot: Element) -> float:
    return float(slot.attrib["TIME_VALUE"].replace(",", "."))


def _as_xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)
