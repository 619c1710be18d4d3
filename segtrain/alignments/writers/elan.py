"""An ELAN file for each recording: the user's own with word tiers added, or else a new one."""

import bisect
import itertools
import mimetypes
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePath

from segtrain.alignments import layout
from segtrain.alignments.reviewing import is_from_draft, remember_export, review_of
from segtrain.alignments.writers.base import Destination, Recording, RecordingFileWriter
from segtrain.annotation import tiers
from segtrain.annotation.elan_writing import Annotation, ElanFile
from segtrain.annotation.export_notes import (
    CHECKS,
    PROPERTY,
    UTTERANCES,
    Digest,
    ExportedLine,
    ExportedSpeaker,
    ExportNote,
    edges_in,
    tokens_in,
)
from segtrain.annotation.tiers.mismatches import MISMATCHES, mismatch_spans
from segtrain.annotation.tracks import words_between
from segtrain.base import limits
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.records import Span, Tier
from segtrain.base.storage.files import read_text
from segtrain.base.storage.manifests import to_json
from segtrain.corpus.reviewed_lines import Review

_ROUNDING_SECONDS = 0.002


class ElanWriter(RecordingFileWriter):
    output = "eaf/"
    suffix = ".eaf"

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._without_parent: list[str] = []
        self._overlapping: list[str] = []
        self._unit_tier = ""
        self._is_draft = False
        self._speakers: list[ExportedSpeaker] = []
        self._draft_folder: Path | None = None

    def content(self, recording: Recording, name: str) -> str:
        self._unit_tier = recording.utterances[0].unit_tier
        self._is_draft = any(map(is_from_draft, recording.utterances))
        self._speakers = []
        if self._is_draft and recording.earlier and self.destination.is_export:
            self._draft_folder = recording.earlier.file.folder
        by_speaker: dict[str, list[Alignment]] = defaultdict(list)
        for utterance in recording.utterances:
            by_speaker[utterance.speaker].append(utterance)
        if any(map(_words_overlap, by_speaker.values())):
            self._overlapping.append(recording.name)
        audio = recording.utterances[0].audio
        originals = (utterance.annotation for utterance in recording.utterances)
        original = next((path for path in originals if path and path.suffix.lower() == self.suffix), None)
        if original:
            file = self._extended(original, audio, by_speaker)
        else:
            file = self._new(audio, self.destination.folder.path / name, by_speaker)
        note = ExportNote(recording.name, str(audio.absolute()), recording.utterances[0].audio_checksum, self._speakers)
        file.add_property(PROPERTY, to_json(note))
        return file.text()

    def _new(self, audio: Path, path: Path, by_speaker: dict[str, list[Alignment]]) -> ElanFile:
        file = file_linked_to(audio, path)
        for speaker, prefix in layout.tier_prefixes(by_speaker).items():
            self._add_with_utterances(file, prefix, by_speaker[speaker], shift=0)
        return file

    def _add_with_utterances(self, file: ElanFile, prefix: str, utterances: list[Alignment], shift: float) -> None:
        """Adds all of one speaker's tiers."""
        speaker = utterances[0].speaker
        words, units = _words_and_units(utterances, shift)
        texts = _utterance_texts(utterances, words, shift)
        parent = file.add_tier(prefix + UTTERANCES, UTTERANCES, texts, speaker, parent="")
        word_tier = self._add_tiers(file, prefix, words, units, speaker, parent)
        _add_mismatches(file, prefix, utterances, speaker, shift)
        lines = self._exported_lines(utterances, texts, words)
        self._note_speaker(utterances[0], parent, word_tier, lines, self._is_draft)
        if self._is_draft:
            checks = [text._replace(label=f"[{CHECKS}]") for text, line in zip(texts, lines) if line.was_reviewed]
            file.add_tier(prefix + CHECKS, CHECKS, checks, speaker, parent="")

    def _exported_lines(
        self, utterances: Sequence[Alignment], texts: Sequence[Annotation], words: Sequence[Annotation]
    ) -> list[ExportedLine]:
        """What the note says of each annotation on a speaker's tier of utterances."""
        timed = list(map(_in_seconds, words))
        owners = dict(zip(timed, _owners_of_words(utterances)))
        lines = []
        for text in map(_in_seconds, texts):
            inside = words_between(timed, text.start, text.end)
            records = list({owners[word].id: owners[word] for word in inside}.values())
            digests = Digest.of(text.label.split()), Digest.of(tokens_in(inside)), Digest.of(edges_in(inside))
            was_reviewed = bool(records) and all(map(self._is_reviewed, records))
            line_id = records[0].id if len(records) == 1 else ""
            lines.append(ExportedLine(line_id, text.start, text.end, *digests, was_reviewed))
        return lines

    def _is_reviewed(self, record: Alignment) -> bool:
        """A draft's line has no reason for doubt once the user has called it ok in the table of utterances."""
        return review_of(record, self._is_draft) is Review.IN_FOLDER or (self._is_draft and not record.reason)

    def _note_speaker(
        self, record: Alignment, text_tier: str, word_tier: str, lines: list[ExportedLine], is_draft: bool
    ) -> None:
        speaker = ExportedSpeaker(
            record.speaker, text_tier, word_tier, record.channel, record.language, is_draft, lines
        )
        self._speakers.append(speaker)

    def _extended(self, original: Path, audio: Path, by_speaker: dict[str, list[Alignment]]) -> ElanFile:
        if not original.is_file():
            raise SegtrainError(f"{original}: it is no longer there; give the corpus's new place to export --corpus")
        annotation = tiers.read_annotation(original, self.destination.encoding)
        file = ElanFile.parse(read_text(original, limits.ANNOTATION_BYTES, self.destination.encoding), str(original))
        if not file.counts_milliseconds:
            raise SegtrainError(f"{original}: its times are video frames, too coarse for words; save it again in ELAN")
        shift = annotation.shift(audio)
        by_name = {tier.name: tier for tier in annotation.tiers}
        taken_names = set(by_name)
        for speaker, utterances in by_speaker.items():
            words, units = _words_and_units(utterances, shift)
            transcript = _transcript_tier(annotation.tiers, utterances, shift)
            parent = by_name.get(file.alignable_ancestor(transcript.name)) if transcript else None
            if parent and not _lie_within(words, parent):
                self._without_parent.append(f"{parent.name!r} in {original.name}")
                parent = None
            own_kinds = (UTTERANCES, CHECKS) if self._is_draft and not transcript else ()
            prefix = f"{speaker} - " if speaker else ""
            while any(prefix + kind in taken_names for kind in (WORDS, self._unit_tier, MISMATCHES, *own_kinds)):
                prefix += "new "  # The tiers of an earlier export stay, as the user may have changed them.
            taken_names.add(prefix + WORDS)
            if own_kinds:
                self._add_with_utterances(file, prefix, utterances, shift)
                continue
            participant = parent.participant if parent else speaker
            word_tier = self._add_tiers(file, prefix, words, units, participant, parent.name if parent else "")
            _add_mismatches(file, prefix, utterances, participant, shift)
            if transcript:
                texts = [_in_milliseconds(span, 0) for span in transcript.spans if span.label.strip()]
            else:
                texts = [text._replace(label="") for text in _utterance_texts(utterances, words, shift)]
            lines = self._exported_lines(utterances, texts, words)
            self._note_speaker(utterances[0], transcript.name if transcript else "", word_tier, lines, is_draft=False)
        return file

    def _add_tiers(
        self, file: ElanFile, prefix: str, words: list[Annotation], units: list[Annotation], speaker: str, parent: str
    ) -> str:
        """Adds the words and their units, and returns the name of the words' tier."""
        word_tier = file.add_tier(prefix + WORDS, WORDS, words, speaker, parent)
        file.add_tier(prefix + self._unit_tier, self._unit_tier, units, speaker, word_tier)
        return word_tier

    def finish(self) -> None:
        if self._draft_folder:
            remember_export(self._draft_folder, self.destination.folder.path)
        if self._overlapping:
            cause = f"one speaker's words overlap in {first_few(self._overlapping)}, so ELAN's tier has them shortened"
            self.destination.progress.warn(f"{cause}; give overlapping tiers different participants, and align again")
        if self._without_parent:
            cause = f"some words lie outside the annotations of {first_few(self._without_parent)}"
            remedy = "widen those in ELAN to have the word tier hang on it"
            self.destination.progress.warn(f"{cause}, so their tier stands by itself; {remedy}")


def _add_mismatches(file: ElanFile, prefix: str, utterances: Iterable[Alignment], speaker: str, shift: float) -> None:
    annotations: list[Annotation] = []
    for label, start, end in (_in_milliseconds(span, shift) for span in mismatch_spans(utterances)):
        start = max(start, annotations[-1].end if annotations else 0)
        annotations.append(Annotation(label, start, max(end, start + 1)))
    if annotations:
        file.add_tier(prefix + MISMATCHES, MISMATCHES, annotations, speaker, parent="")


def file_linked_to(audio: Path, path: Path) -> ElanFile:
    """An empty ELAN file for the audio. It has the audio's date, so that one alignment always gives the same bytes."""
    audio = Path(os.path.normpath(audio.absolute()))
    date = datetime.fromtimestamp(int(audio.stat().st_mtime) if audio.exists() else 0, UTC)
    relative_url = ""
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        relative = Path(os.path.relpath(audio, path.absolute().parent)).as_posix()
        relative_url = relative if relative.startswith("../") else f"./{relative}"
    media_type = "audio/x-wav" if audio.suffix.lower() == ".wav" else mimetypes.guess_type(audio.name)[0]
    return ElanFile.new(date.isoformat(), media_url(audio), relative_url, media_type or "audio/*")


def media_url(path: PurePath) -> str:
    """A file's URL as ELAN writes it. ELAN decodes no percent escapes, so spaces and accents stand as they are."""
    name = path.as_posix()
    is_on_server = name.startswith("//")
    return f"file:{name}" if is_on_server else f"file:///{name.removeprefix('/')}"


def _in_milliseconds(span: Span, shift: float) -> Annotation:
    return Annotation(span.label, round(1000 * (span.start - shift)), round(1000 * (span.end - shift)))


def _in_seconds(annotation: Annotation) -> Span:
    return Span(annotation.label, annotation.start / 1000, annotation.end / 1000)


def _owners_of_words(utterances: Iterable[Alignment]) -> list[Alignment]:
    """The utterance of each word, in the order of the word tier."""
    pairs = [(word.start, utterance) for utterance in utterances for word in utterance.words]
    return [utterance for _, utterance in sorted(pairs, key=lambda pair: pair[0])]


def _words_overlap(utterances: Iterable[Alignment]) -> bool:
    words = sorted((word for utterance in utterances for word in utterance.words), key=lambda word: word.start)
    return any(earlier.end - later.start > _ROUNDING_SECONDS for earlier, later in itertools.pairwise(words))


def _words_and_units(utterances: Iterable[Alignment], shift: float) -> tuple[list[Annotation], list[Annotation]]:
    """The annotations of both tiers. ELAN allows no overlap, no time before 0 and no annotation without a length."""
    spelt = [pair for utterance in utterances for pair in zip(utterance.words, utterance.units_by_word())]
    words = []
    units = []
    covered_until = 0
    for span, own_units in sorted(spelt, key=lambda pair: pair[0].start):
        word = _in_milliseconds(span, shift)
        start = max(word.start, covered_until)
        covered_until = max(word.end, start + 1)
        words.append(Annotation(word.label, start, covered_until))
        for unit in (_in_milliseconds(unit, shift) for unit in own_units):
            unit = Annotation(unit.label, max(unit.start, start), min(unit.end, covered_until))
            if unit.start < unit.end:
                units.append(unit)
                start = unit.end
    return words, units


def _utterance_texts(utterances: Sequence[Alignment], words: Sequence[Annotation], shift: float) -> list[Annotation]:
    """An annotation for each utterance. It holds its words, and as much of its extent as its neighbours leave."""
    spoken = sorted((one for one in utterances if one.words), key=lambda one: one.words[0].start)
    stops = itertools.accumulate((len(one.words) for one in spoken), initial=0)
    texts: list[Annotation] = []
    for utterance, (first, stop) in zip(spoken, itertools.pairwise(stops)):
        start = min(max(0, round(1000 * (utterance.start - shift))), words[first].start)
        end = max(round(1000 * (utterance.end - shift)), words[stop - 1].end)
        if texts:
            start = max(start, texts[-1].end)
        if stop < len(words):
            end = min(end, words[stop].start)
        texts.append(Annotation(" ".join(word.label for word in words[first:stop]), start, end))
    return texts


def _transcript_tier(candidates: Sequence[Tier], utterances: Sequence[Alignment], shift: float) -> Tier | None:
    """The tier that these utterances were read from: it has their starts, and best of all their text and speaker."""
    texts: dict[int, str] = defaultdict(str)
    for utterance in utterances:
        start = round(1000 * ((utterance.parent or utterance).start - shift))
        texts[start] += "".join((utterance.unedited or utterance).labels)
    speaker = utterances[0].speaker

    def likeness(tier: Tier) -> tuple[int, int, bool]:
        annotations = [_in_milliseconds(span, 0) for span in tier.spans]
        in_place = [one for one in annotations if one.start in texts]
        same_text = [one for one in in_place if one.label.replace(" ", "") == texts[one.start].replace(" ", "")]
        return len(same_text), len(in_place), speaker in (tier.name, tier.participant)

    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best)[1] else None


def _lie_within(words: Iterable[Annotation], parent: Tier) -> bool:
    extents = [_in_milliseconds(span, 0) for span in parent.spans]
    starts = [extent.start for extent in extents]
    for word in words:
        following = bisect.bisect(starts, word.start)
        if not following or extents[following - 1].end < word.end:
            return False
    return True
