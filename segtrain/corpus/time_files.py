"""Reads word times from files of their own, as --times gives them, and attaches them to a corpus's utterances."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from segtrain.annotation import tiers
from segtrain.annotation.line_formats import OWN_CTM, parse_timit
from segtrain.annotation.pauses import is_pause_label, without_pauses
from segtrain.annotation.tiers.files import AnnotationFile
from segtrain.annotation.tiers.guessing import unit_tracks_in, word_tracks_in
from segtrain.annotation.tracks import Track, Tracks, channel_speaker, in_order, parse_ctm_tracks
from segtrain.audio.reading.reader import sample_rate_of
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted
from segtrain.base.ids import comparable_id, file_name, stem, suffix
from segtrain.base.read_report import UNUSED, ReadReport
from segtrain.base.records import Level, Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import as_text_cell, read_text
from segtrain.corpus import elan_changes
from segtrain.corpus.listing import Listing

SUFFIXES = (*tiers.SUFFIXES, ".wrd", ".ctm")
"""Of two files for one recording, the earlier kind is used: it is the likelier to have been corrected by hand."""

_TIMIT_RATE = 16_000
_CTM_START = re.compile(r"\s*(;;|\S+[ \t]+\w([ \t]+\d+\.\d+){2}[ \t]+\S)")
_REMEDY = "give a CTM file or a folder of TextGrids"


@dataclass
class _Source:
    """What one file has on one recording."""

    path: Path
    tracks: Tracks
    clock: AnnotationFile | None = None
    """A TextGrid or ELAN file without its tiers, since its times may depend on the audio that they are for."""
    shift: float = 0
    """What has been added to the file's times."""
    unchecked: set[float] = field(default_factory=set)
    """The starts of the words in an exported draft's unchecked lines."""
    _audio: Path | None = None

    @property
    def is_named_after_recording(self) -> bool:
        """Whether the file's name is the recording's id. A CTM file spells out its ids instead."""
        return self.path.suffix.lower() in (*tiers.SUFFIXES, ".wrd")

    def tracks_for(self, audio: Path) -> Tracks:
        """The tracks on that audio's clock."""
        if self.clock and audio != self._audio:
            self._audio = audio
            if (shift := self.clock.shift(audio)) != self.shift:
                self.tracks = Tracks(track.shifted(shift - self.shift) for track in self.tracks.all)
                self.shift = shift
        return self.tracks


@dataclass
class WordTimes:
    """The word times of many recordings, for cutting a corpus or scoring an alignment."""

    recordings: dict[str, list[Span]]
    """The words of all speakers, in the order of time."""
    doubtful: set[str] = field(default_factory=set)
    """The ids of utterances."""
    unreadable: list[str] = field(default_factory=list)
    """A message for each file that could not be read."""
    reading: list[str] = field(default_factory=list)
    """A line or two on how they were read."""
    sources: dict[str, _Source] = field(default_factory=dict, kw_only=True, repr=False)
    """The same words by speaker or channel."""
    found_tiers: set[str] = field(default_factory=set, kw_only=True, repr=False)
    """The names given with --tier that some file has."""
    unchecked: dict[str, set[float]] = field(default_factory=dict, kw_only=True, repr=False)
    """By recording, the starts of the words in a draft's unchecked lines."""
    _escaped_ids: set[str] = field(default_factory=set, init=False, repr=False)

    def expect(self, recordings: Iterable[str]) -> None:
        """Keeps the file written for the recording `x:y` from one whose id is that file's name, `x%3Ay`."""
        ids = map(comparable_id, recordings)
        self._escaped_ids = {escaped for name in ids if (escaped := file_name(name)) != name}

    def divide(self, utterance: Utterance) -> list[Utterance]:
        """A whole recording becomes its speakers' turns, if these times have several speakers for it."""
        return self._tracks_of(utterance).divide(utterance)

    def unsaid_lines(self, utterance: Utterance) -> list[Utterance]:
        """Those that `divide` leaves out, as none of their words is said. Only an alignment folder knows of lines."""
        return []

    def attach(self, utterance: Utterance) -> Utterance:
        """The utterance with these times in place of its own. Without a transcript, it takes their words."""
        is_doubtful = as_text_cell(utterance.id) in self.doubtful
        return replace(self._tracks_of(utterance).attach(utterance), doubtful=is_doubtful)

    def has_unchecked_draft(self, utterance: Utterance) -> bool:
        """Whether any of the words that it was given is a recogniser's guess that nobody has checked."""
        starts = self.unchecked.get(comparable_id(utterance.recording), set())
        return any(word.start in starts for word in utterance.words)

    def _tracks_of(self, utterance: Utterance) -> Tracks:
        name = comparable_id(utterance.recording)
        escaped = file_name(name)
        source = self.sources.get(escaped) if escaped != name else None
        if source and source.is_named_after_recording:
            return source.tracks_for(utterance.audio)
        source = self.sources.get(name)
        if source is None:
            words = self.recordings.get(name, [])
            return Tracks([Track(words, words)])
        if source.is_named_after_recording and name in self._escaped_ids:
            return Tracks([])
        return source.tracks_for(utterance.audio)

    def not_among(self, recordings: Iterable[str]) -> list[str]:
        """The recordings that have times here, and are none of those."""
        ids = set(map(comparable_id, recordings))
        file_names = set(map(file_name, ids))
        return [name for name, words in self.recordings.items() if words and name not in ids and name not in file_names]

    def mismatch(self, path: Path, utterance: Utterance) -> SegtrainError:
        """The error for times that fit no recording of the corpus."""
        ids = f"it has {next(iter(self.recordings))!r} where the corpus has {utterance.recording!r}"
        return SegtrainError(f"{path}: none of its ids is in the corpus: {ids}; an id is the path without extension")


def holds_times(path: Path, settings: CorpusSettings) -> bool:
    """Whether a file is word times by its name, or by a first line that reads as CTM."""
    if path.suffix.lower() in SUFFIXES:
        return True
    return bool(_CTM_START.match(read_text(path, limits.TABLE_BYTES, settings.encoding)))


def holds_only_words(path: Path) -> bool:
    """Whether a file's name shows that it has no letters or phones."""
    return path.name == OWN_CTM or path.suffix.lower() == ".wrd"


def read_time_files(path: Path, settings: CorpusSettings, level: Level = "words") -> WordTimes:
    """Reads a CTM, TextGrid, ELAN or .wrd file, or a folder of them. At the level of units, those are the words."""
    if not path.exists():
        raise SegtrainError(f"{path}: there is no such file or folder; {_REMEDY}")
    report = ReadReport()
    unreadable: list[str] = []
    if path.is_file():
        sources = _read_file(path, path.stem, settings, level, report)
    else:
        sources = _read_folder(path, settings, level, report, unreadable)
    noun = level.removesuffix("s")
    if not sources:
        raise SegtrainError(unreadable[0] if unreadable else f"{path}: it holds no {noun} times; {_REMEDY}")

    recordings = {name: source.tracks.merged.words for name, source in sources.items()}
    if any(source.clock for source in sources.values()):
        report.note_missing_tiers(settings.tiers)
    reading = _reading(sources, noun, report)
    times = WordTimes(recordings, set(), unreadable, reading, sources=sources, found_tiers=report.found_tiers)
    times.unchecked = {name: source.unchecked for name, source in sources.items()}
    return times


def _reading(sources: dict[str, _Source], noun: str, report: ReadReport) -> list[str]:
    word_count = 0
    for name, source in sources.items():
        merged = source.tracks.merged
        word_count += len(merged.words)
        if any(track.channel for track in source.tracks.all):
            report.note("words by channel in", name)
        pauses = {span.label for span in merged.labelled} - {word.label for word in merged.words}
        report.note("pauses left out", *sorted(pauses))
    files = counted(len({source.path for source in sources.values()}), "file")
    return report.reading(f"times of {counted(word_count, noun)} in {counted(len(sources), 'recording')}, from {files}")


def _read_folder(
    path: Path, settings: CorpusSettings, level: Level, report: ReadReport, unreadable: list[str]
) -> dict[str, _Source]:
    listing = Listing(path, own_output=True)
    report.note(UNUSED, *(f"{skipped.id} (cannot be opened)" for skipped in listing.unreadable))
    sources: dict[str, _Source] = {}
    # The preferred files go last, and replace the others.
    for name in sorted(listing.ending(*SUFFIXES), key=lambda name: -SUFFIXES.index(suffix(name))):
        if level == "units" and holds_only_words(path / name):
            report.note(UNUSED, name)
            continue
        try:
            found = _read_file(path / name, stem(name), settings, level, report, listing.find_audio(stem(name)))
        except SegtrainError as error:
            unreadable.append(str(error))
            continue
        for recording, source in found.items():
            earlier = sources.get(recording)
            if earlier and not _add_other_channel(source, earlier):
                report.note("two files for one recording", f"{name} is used and not {earlier.path.name}")
            sources[recording] = source
    return sources


def _add_other_channel(source: _Source, earlier: _Source) -> bool:
    """Each side of a conversation may have a CTM file of its own. Returns whether these two are such a pair."""
    if source.is_named_after_recording or earlier.is_named_after_recording:
        return False
    tracks = [*earlier.tracks.all, *source.tracks.all]
    by_channel = {track.channel or 1: track for track in tracks}
    if len(by_channel) < len(tracks):
        return False
    sides = sorted(by_channel.items())
    source.tracks = Tracks(replace(track, speaker=channel_speaker(side), channel=side) for side, track in sides)
    return True


def _read_file(
    path: Path, recording: str, settings: CorpusSettings, level: Level, report: ReadReport, audio: Path | None = None
) -> dict[str, _Source]:
    kind = path.suffix.lower()
    if kind in tiers.SUFFIXES:
        annotation = tiers.read_annotation(path, settings.encoding)
        tracks_in = unit_tracks_in if level == "units" else word_tracks_in
        tracks = Tracks(tracks_in(annotation.tiers_for(audio), settings.tiers, path, report))
        annotation.note_clock(audio, report)
        source = _Source(path, tracks, replace(annotation, tiers=[], notes=()), annotation.shift(audio))
        if annotation.draft:
            lines = elan_changes.lines_in(annotation, annotation.draft, Utterance(recording, recording, audio or path))
            source.unchecked = {
                word.start for line in lines if not line.is_vouched_for for word in line.utterance.words
            }
        return {comparable_id(recording): source}
    is_own_output = path.name == OWN_CTM
    text = read_text(path, limits.ANNOTATION_BYTES, "utf-8" if is_own_output else settings.encoding)
    if kind == ".wrd":
        sample_rate = sample_rate_of(audio) if audio else _TIMIT_RATE
        spans = in_order([parse_timit(text, str(path), sample_rate)])
        return {comparable_id(recording): _Source(path, Tracks([Track(without_pauses(spans), spans)]))}
    recordings = parse_ctm_tracks(text, str(path))
    if level == "units":  # `sil` may be a word, but is never a letter or phone.
        for track in itertools.chain(*recordings.values()):
            track.words[:] = [span for span in track.words if not is_pause_label(span.label)]
    return {name: _Source(path, Tracks(tracks)) for name, tracks in recordings.items()}
