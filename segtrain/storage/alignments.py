"""An alignment folder: CTM, TextGrids, a row for every input, and further outputs on request."""

import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import soundfile

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Alignment, Skipped, Sound, Span, Tier, Utterance
from segtrain.core.audio import read_excerpt
from segtrain.storage import tiers
from segtrain.storage.files import csv_line, damage_in, parse_manifest
from segtrain.storage.folder import OutputFolder, Write
from segtrain.storage.formats.lines import format_ctm
from segtrain.storage.formats.textgrid import format_textgrid

FORMAT = 1
MANIFEST, RECORDS, CTM, TABLE, TEXTGRIDS = (
    "alignment.json",
    "alignment.jsonl",
    "words.ctm",
    "utterances.csv",
    "textgrids",
)
_JSON, _CSV, _CLIPS = "words.json", "words.csv", "clips"

_REMEDY = "run segtrain align again"
_UNSAFE = re.compile(r'[\x00-\x1f\\:*?"<>|]')


@dataclass
class Aligned:
    utterance: Utterance
    sound: Sound
    alignment: Alignment


def file_name(identifier: str) -> str:
    """A relative path that mirrors the id's folders, cannot leave the output folder and is valid on every system."""

    def safe(part: str) -> str:
        part = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", part)
        part = part if part.strip(".") else part.replace(".", "%2E") or "%2F"
        data = part.encode()
        return part if len(data) <= 240 else data[:200].decode(errors="ignore") + hashlib.sha1(data).hexdigest()[:16]

    return "/".join(map(safe, identifier.split("/")))


def claim(folder: OutputFolder, recordings: Iterable[str], extras: Collection[str]) -> None:
    folder.claim([MANIFEST, RECORDS, CTM, TABLE, *[_JSON] * ("json" in extras), *[_CSV] * ("csv" in extras)])
    folder.claim(map(_textgrid_name, recordings))


def _textgrid_name(recording: str) -> str:
    return f"{TEXTGRIDS}/{file_name(recording)}.TextGrid"


class AlignmentWriter:
    """Takes one recording at a time, so that memory does not follow the corpus."""

    def __init__(
        self, folder: OutputFolder, unit_tier: str, extras: Collection[str], encoding: str, progress: Progress
    ) -> None:
        self._folder, self._unit_tier, self._extras = folder, unit_tier, extras
        self._encoding, self._progress = encoding, progress
        self._files: dict[str, Write] = {}
        self.counts: Counter[str] = Counter(ok=0, doubtful=0, skipped=0, words=0)

    def write(self, recordings: Iterable[Sequence[Aligned | Skipped]], notes: dict[str, Any]) -> None:
        with ExitStack() as stack:
            names = [RECORDS, CTM, TABLE, *[_JSON] * ("json" in self._extras), *[_CSV] * ("csv" in self._extras)]
            self._files = {name: stack.enter_context(self._folder.open(name)) for name in names}
            self._put(TABLE, csv_line(["id", "status", "confidence", "reason", "recording", "speaker", "start", "end"]))
            self._put(
                _CSV, csv_line(["utterance", "recording", "speaker", "word", "start", "end", "confidence", "status"])
            )
            self._put(_JSON, "[")
            for results in recordings:
                for result in results:
                    self._skip(result) if isinstance(result, Skipped) else self._add(result)
                if aligned := [result for result in results if isinstance(result, Aligned)]:
                    self._add_recording(aligned)
            self._put(_JSON, "\n]\n")
        self._folder.write(MANIFEST, json.dumps({"format": FORMAT, "counts": self.counts} | notes, indent=1) + "\n")
        self._folder.remove(f"{TEXTGRIDS}/", f"{_CLIPS}/", _JSON, _CSV, "report.html")

    def _put(self, name: str, text: str) -> None:
        if name in self._files:
            self._files[name](text)

    def _skip(self, skipped: Skipped) -> None:
        self._put(TABLE, csv_line([skipped.id, "skipped", 0.0, skipped.reason, "", "", "", ""]))
        self._put(RECORDS, json.dumps({"id": skipped.id, "status": "skipped", "reason": skipped.reason}) + "\n")
        self.counts["skipped"] += 1

    def _add(self, result: Aligned) -> None:
        utterance, alignment = result.utterance, result.alignment
        row = {"id": utterance.id, "status": alignment.status, "confidence": alignment.confidence}
        row |= {"reason": alignment.reason, "recording": utterance.recording, "speaker": utterance.speaker}
        row |= {"start": utterance.start, "end": round(utterance.start + result.sound.seconds, 3)}
        self._put(TABLE, csv_line(row.values()))
        row["audio"] = str(utterance.audio)
        spans = {"words": alignment.words, "units": alignment.units}
        brief = {name: [(s.label, s.start, s.end, s.confidence) for s in spans[name]] for name in spans}
        self._put(RECORDS, json.dumps(row | brief) + "\n")
        if _JSON in self._files:
            named = {name: [dict(zip(Span.__slots__, span)) for span in brief[name]] for name in brief}
            self._put(_JSON, ("," if self.counts["words"] else "") + "\n" + json.dumps(row | named, ensure_ascii=False))
        for number, word in enumerate(alignment.words if self._extras else (), 1):
            owner = utterance.id, utterance.recording, utterance.speaker
            self._put(_CSV, csv_line([*owner, word.label, word.start, word.end, word.confidence, alignment.status]))
            if "clips" in self._extras and any(map(str.isalnum, word.label)):
                self._add_clip(utterance, number, word)
        self.counts.update({alignment.status: 1, "words": len(alignment.words)})

    def _add_clip(self, utterance: Utterance, number: int, word: Span) -> None:
        samples, rate = read_excerpt(utterance.audio, word.start, word.end)
        clip, label = io.BytesIO(), re.sub(r"[\x00-/:-@\[-`{-\x7f]", "", word.label)[:40]
        soundfile.write(clip, samples.clip(-1, 1), rate, "PCM_16", format="WAV")
        self._folder.write(f"{_CLIPS}/{file_name(utterance.id)}/{number:03d}_{label}.wav", clip.getvalue(), False)

    def _add_recording(self, results: Sequence[Aligned]) -> None:
        first = results[0].utterance
        words = sorted((word for result in results for word in result.alignment.words), key=lambda word: word.start)
        self._put(CTM, format_ctm(first.recording, words))
        speakers: dict[str, list[Alignment]] = {}
        for result in results:
            speakers.setdefault(result.utterance.speaker, []).append(result.alignment)
        ours = []
        for speaker, alignments in speakers.items():
            prefix = f"{speaker} - " if len(speakers) > 1 else ""
            ours.append(Tier(prefix + "words", [word for one in alignments for word in one.words]))
            ours.append(Tier(prefix + self._unit_tier, [unit for one in alignments for unit in one.units]))
        taken = {tier.name for tier in ours}
        theirs = [replace(tier, name=tier.name + tiers.DISPLACED * (tier.name in taken)) for tier in self._kept(first)]
        text = format_textgrid([*theirs, *ours], max(result.sound.recording_seconds for result in results))
        self._folder.write(_textgrid_name(first.recording), text, False)

    def _kept(self, utterance: Utterance) -> list[Tier]:
        try:
            return tiers.read_tiers(utterance.annotation, self._encoding) if utterance.annotation else []
        except SegtrainError as error:
            self._progress.warn(f"your own tiers are missing from the TextGrid: {error}")
            return []


def read_manifest(folder: Path) -> dict[str, Any]:
    return parse_manifest((folder / MANIFEST).read_bytes(), folder / MANIFEST, FORMAT, _REMEDY)


def read_records(folder: Path) -> Iterator[dict[str, Any]]:
    with damage_in(folder / RECORDS, _REMEDY), (folder / RECORDS).open("rb") as file:
        yield from map(json.loads, file)
