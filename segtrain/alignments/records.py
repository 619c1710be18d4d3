"""What an alignment folder stores: its manifest, and a line of JSON for each utterance, line or skipped input."""

import itertools
import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from segtrain.base.alignment import SKIPPED, WORDS, Alignment, Parent
from segtrain.base.ids import inner_id
from segtrain.base.mismatches import mismatch_reasons
from segtrain.base.records import UNWRITTEN, Interval, Mismatch, Sound, Span, Utterance
from segtrain.base.statistics import AlignmentCounts
from segtrain.text.spacing import spaced

ALIGN = "align"
TRANSCRIBE = "transcribe"
COLUMNS = ("id", "status", "confidence", "reason", "recording", "speaker", "start", "end")

_EARLIER_FINDING = re.compile(r"(?:^|; )unexplained speech (from [^;]*)")
_EARLIER_PLACE = re.compile(r"from ([\d.]+) to ([\d.]+) s")


@dataclass
class AlignmentManifest:
    format: int
    counts: AlignmentCounts
    corpus: str
    """The source that the folder began with, or that its model was last trained on."""
    units: str
    """The name of the tier below the words, `letters` or `phones`, for the records that do not name their own."""
    records_checksum: int | None = None
    """Format version 1 has none."""
    origin: str = ALIGN
    """The command that timed the words: `align`, or else one that guesses them."""
    model: str = ""
    """Where the aligner was that last wrote there, unless that is the built-in one or the run around the folder."""
    text: dict[str, Any] = field(default_factory=dict)
    """The text settings that the user chose for it, such as a lexicon, by their dotted keys."""
    spelling: dict[str, str] = field(default_factory=dict)
    """What it had learnt from the audio about the letters' sounds."""


@dataclass
class SkippedRecord:
    id: str
    reason: str
    source: str = ""


def heading_of(record: Alignment) -> dict[str, Any]:
    """The fields with which an utterance begins in the records, in utterances.csv and in words.json."""
    return {name: getattr(record, name) for name in COLUMNS}


def encode_record(record: Alignment | SkippedRecord) -> str:
    """The user's edits are not stored here, but in the TextGrid."""
    if isinstance(record, SkippedRecord):
        return json.dumps(vars(record) | {"status": SKIPPED}) + "\n"
    fields = heading_of(record) | {"audio": str(record.audio)}
    for key, spans in (("words", record.words), ("units", record.units)):
        fields[key] = [(span.label, span.start, span.end, span.confidence) for span in spans]
    fields |= {"channel": record.channel, "audio_checksum": record.audio_checksum, "source": record.source}
    if record.parent:
        fields |= {"whole": record.parent, "unexplained": record.unexplained}
    optional = {"annotation": str(record.annotation or ""), "held": record.held, "typed": record.typed}
    optional |= {"language": record.language, "tier": record.unit_tier, "mismatches": record.mismatches}
    optional |= {"invented": [(word.label, word.start) for word in record.invented]}
    return json.dumps(fields | {key: value for key, value in optional.items() if value}) + "\n"


def decode_record(line: bytes, manifest: AlignmentManifest, with_units: bool = True) -> Alignment | SkippedRecord:
    """In format version 1, a folder has one source, which its records do not name."""
    fields = {"source": manifest.corpus} | json.loads(line)
    if fields.pop("status") == SKIPPED:
        return SkippedRecord(fields["id"], fields["reason"], fields["source"])
    words, units = fields.pop("words"), fields.pop("units")
    unit_tier = fields.pop("tier", manifest.units)
    tiers = {WORDS: [Span(*word) for word in words], unit_tier: [Span(*unit) for unit in units if with_units]}
    if "whole" in fields:
        fields["parent"] = Parent(*fields.pop("whole"))
        fields["unexplained"] = tuple(Interval(*stretch) for stretch in fields["unexplained"])
    fields["audio"] = Path(fields["audio"])
    fields["annotation"] = Path(fields["annotation"]) if fields.get("annotation") else None
    fields["held"] = tuple(fields.get("held", ()))
    fields["mismatches"] = tuple(Mismatch(*mismatch) for mismatch in fields.get("mismatches", ()))
    fields["invented"] = tuple(Span(label, start, start).as_soundless() for label, start in fields.get("invented", ()))
    record = Alignment(tiers, **fields)
    if manifest.origin == TRANSCRIBE and not record.reason:  # Earlier releases called a draft's lines ok.
        return record.as_draft()
    return record if record.mismatches else _with_speech_named_in_reason(record)


def _with_speech_named_in_reason(record: Alignment) -> Alignment:
    """Earlier releases recorded the unwritten speech inside an utterance only in its reason for doubt."""
    finding = _EARLIER_FINDING.search(record.reason)
    if finding is None:
        return record
    places = [(float(start), float(end)) for start, end in _EARLIER_PLACE.findall(finding[1])]
    mismatches = tuple(Mismatch(UNWRITTEN, start, end) for start, end in places if start < end)
    if not mismatches:
        return record
    others = _EARLIER_FINDING.sub("", record.reason, count=1).removeprefix("; ")
    reason = "; ".join(filter(None, [*mismatch_reasons(mismatches, record.words), others]))
    return replace(record, mismatches=mismatches, reason=reason)


def placed(alignment: Alignment, utterance: Utterance, sound: Sound) -> Alignment:
    """With the id, the speaker, the extent and the files of that utterance."""
    return replace(
        alignment,
        id=utterance.id,
        recording=utterance.recording,
        speaker=utterance.speaker,
        start=utterance.start,
        end=round(utterance.start + sound.seconds, 3),
        audio=utterance.audio,
        channel=utterance.channel,
        audio_checksum=sound.checksum,
        annotation=utterance.annotation,
    )


def records_of(alignment: Alignment, transcript: str) -> list[Alignment]:
    """What a folder stores of a placed alignment: its lines if it has any, or else itself."""
    records = [_line_of(alignment, part) for part in alignment.parts] or [alignment]
    spaced_labels = iter(spaced(alignment.labels, transcript))
    for position, record in enumerate(records):
        own = list(itertools.islice(spaced_labels, len(record.words)))
        if not all(label.startswith(" ") for label in own[1:]):
            records[position] = replace(record, typed="".join(own).lstrip())
    return records


def _line_of(parent: Alignment, part: Alignment) -> Alignment:
    return replace(
        parent.with_times_of(part),
        parts=(),
        unexplained=part.unexplained,
        id=inner_id(parent.id, part.speaker, part.start),
        speaker=part.speaker or parent.speaker,
        start=part.start,
        end=part.end,
        parent=Parent(parent.id, parent.start, parent.end),
        held=tuple(time for time in parent.held if part.start <= time <= part.end),
    )
