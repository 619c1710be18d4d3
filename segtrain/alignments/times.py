"""Word times from wherever a user points: an alignment folder, or files of times."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.alignments.edit_reader import StoredRecording
from segtrain.alignments.reader import StoredAlignment, alignment_behind
from segtrain.alignments.records import UtteranceRecord, part_of
from segtrain.alignments.reviewed import Reviewed, reviewed_in
from segtrain.alignments.utterance_table import read_table
from segtrain.annotation.tracks import Track, Tracks, in_order
from segtrain.base.formatting import counted, first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress, tell_lines
from segtrain.base.records import EMPTIED, Interval, Sound, Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import as_text_cell
from segtrain.corpus.word_times import WordTimes, read_time_files

_SAME_LENGTH_SECONDS = 0.08  # Another codec pads the same speech by up to this much.
_MARGIN_SECONDS = 0.03  # A frame needs audio on both sides of its edge.


class _AlignedAudio(NamedTuple):
    path: Path
    checksum: str
    whole_seconds: float | None
    """None if only stretches of it were aligned."""


class _AlignedUtterance(NamedTuple):
    words: tuple[Span, ...]
    transcript: str
    end: float
    new_speaker: str | None
    """Whom the user has given it to."""
    is_emptied: bool

    def is_still(self, utterance: Utterance) -> bool:
        """An id outlives the joining or splitting of utterances, which changes both the transcript and the end."""
        has_same_end = utterance.end is None or abs(utterance.end - self.end) < _SAME_LENGTH_SECONDS
        return has_same_end or utterance.text.split() == self.transcript.split()


@dataclass
class AlignmentTimes(WordTimes):
    """These also know each word's utterance, and the audio that it was timed on."""

    utterances: dict[tuple[str, str], _AlignedUtterance] = field(default_factory=dict)
    """By recording and id."""
    edited: set[tuple[str, str]] = field(default_factory=set)
    """The utterances whose words the user has changed."""
    audio: dict[str, _AlignedAudio] = field(default_factory=dict)
    speakers: dict[str, Tracks] = field(default_factory=dict)
    """The recordings that have several, for a corpus whose utterances have other ids."""
    parts: dict[tuple[str, str], list[UtteranceRecord]] = field(default_factory=dict)
    """Of the utterances that were aligned in parts, by recording and the whole's id."""
    reviewed: dict[str, Reviewed] = field(default_factory=dict)
    """By recording, for those in which the user has changed or checked something."""
    folder: Path = Path()

    def divide(self, utterance: Utterance) -> list[Utterance]:
        """Into nothing, if the user has emptied it."""
        if _key(utterance) in self.parts:
            return self.parts_of(utterance)
        aligned = self.utterances.get(_key(utterance))
        return [] if aligned and aligned.is_emptied and aligned.is_still(utterance) else super().divide(utterance)

    def parts_of(self, utterance: Utterance) -> list[Utterance]:
        """Itself, unless it was aligned in parts."""
        records = self.parts.get(_key(utterance))
        if records is None:
            return [utterance]
        return [
            part_of(utterance, record.id, record.speaker, Interval(record.start, record.end), record.words)
            for record in records
            if record.words
        ]

    def _tracks_of(self, utterance: Utterance) -> Tracks:
        return self.speakers.get(comparable_id(utterance.recording)) or super()._tracks_of(utterance)

    def attach(self, utterance: Utterance) -> Utterance:
        attached = super().attach(utterance)
        aligned = self.utterances.get(_key(utterance))
        if aligned is None or not aligned.is_still(utterance):
            return attached
        words = aligned.words
        attached = replace(attached, words=words, text=utterance.text or " ".join(word.label for word in words))
        if aligned.new_speaker is not None:
            attached = replace(attached, speaker=aligned.new_speaker)
        return _widened(attached) if self.is_edited(utterance) else attached

    def is_edited(self, utterance: Utterance) -> bool:
        return _key(utterance) in self.edited

    def is_of_other_bytes(self, utterance: Utterance, sound: Sound) -> bool:
        """Whether its audio is not the very file that was aligned. It may be a converted or cleaned copy."""
        aligned = self.audio.get(comparable_id(utterance.recording))
        return bool(aligned and aligned.checksum and sound.checksum and aligned.checksum != sound.checksum)

    def is_outdated(self, utterance: Utterance, sound: Sound) -> bool:
        """Whether the file has been replaced since, or has another length."""
        aligned = self.audio.get(comparable_id(utterance.recording))
        if aligned is None:
            return False
        if self.is_of_other_bytes(utterance, sound) and aligned.path.resolve() == utterance.audio.resolve():
            return True
        return (
            aligned.whole_seconds is not None
            and abs(aligned.whole_seconds - sound.recording_seconds) > _SAME_LENGTH_SECONDS
        )


def _widened(utterance: Utterance) -> Utterance:
    """To hold the words that the user has moved or added outside it."""
    start = min((word.start for word in utterance.words), default=utterance.start)
    if start < utterance.start:
        utterance = replace(utterance, start=max(0, start - _MARGIN_SECONDS))
    end = max((word.end for word in utterance.words), default=0)
    if utterance.end is not None and end > utterance.end:
        utterance = replace(utterance, end=end + _MARGIN_SECONDS)
    return utterance


def _key(utterance: Utterance | UtteranceRecord) -> tuple[str, str]:
    return comparable_id(utterance.recording), comparable_id(utterance.id)


def read_times(path: Path, settings: CorpusSettings, progress: Progress | None = None) -> WordTimes:
    """From an alignment folder, an aligner's run, a CTM, TextGrid, ELAN or .wrd file, or a folder of them."""
    progress = progress or Progress()
    folder = alignment_behind(path)
    times = _folder_times(StoredAlignment(folder), progress) if folder else _file_times(path, settings, progress)
    tell_lines(f"Read {path}", times.reading, progress)
    return times


def _file_times(path: Path, settings: CorpusSettings, progress: Progress) -> WordTimes:
    """A copy of an alignment folder's CTM file or TextGrids may have come without its records."""
    for folder in (path, path / layout.WITHIN_RUN, layout.within_results(path)):
        if (folder / layout.CTM).is_file():
            if (folder / layout.TEXTGRIDS).is_dir():
                progress.warn(f"{folder / layout.TEXTGRIDS} is not read; to use it in place of {layout.CTM}, name it")
            return _file_times(folder / layout.CTM, settings, progress)
    times = read_time_files(path, settings)
    if path.name in (layout.CTM, layout.TEXTGRIDS):
        times.doubtful = read_table(path.parent).doubtful_ids()
    return times


def _by_speaker(records: list[UtteranceRecord]) -> list[Track]:
    tracks: dict[str, Track] = {}
    for record in records:
        track = tracks.setdefault(record.speaker, Track([], [], record.speaker, record.channel))
        track.words.extend(record.words)
    return [
        replace(track, words=in_order([track.words]), labelled=in_order([track.words])) for track in tracks.values()
    ]


def _folder_times(alignment: StoredAlignment, progress: Progress) -> AlignmentTimes:
    table = read_table(alignment.path)
    times = AlignmentTimes(dict(alignment.edits.edited_ctm or {}), doubtful=table.doubtful_ids(), folder=alignment.path)
    unread_tiers = []
    for recording in alignment.recordings():
        name = comparable_id(recording.name)
        times.recordings[name] = [word for record in recording.utterances for word in record.words]
        for record, unedited in zip(recording.utterances, recording.unedited):
            new_speaker = None if record.corpus_speaker is None else record.speaker
            times.utterances[_key(record)] = _AlignedUtterance(
                tuple(record.words), unedited.utterance.text, record.end, new_speaker, record.reason == EMPTIED
            )
            if record.words != unedited.words or new_speaker is not None:
                times.edited.add(_key(record))
            if record.whole:
                times.parts.setdefault((name, comparable_id(record.whole.id)), []).append(record)
            extent = record.whole or record
            whole_seconds = extent.end if extent.id == record.recording and not extent.start else None
            times.audio[name] = _AlignedAudio(Path(record.audio), record.audio_checksum, whole_seconds)
        if len(tracks := _by_speaker(recording.utterances)) > 1:
            times.speakers[name] = Tracks(tracks)
        if reviewed := reviewed_in(recording):
            times.reviewed[name] = reviewed
        times.doubtful -= {as_text_cell(record.id) for record in recording.utterances if record.is_checked}
        # Until a review has ended, the table has the row of the stretch that an added line was typed into.
        added_ids = {record.id for record in recording.utterances if record.is_added}
        times.doubtful -= added_ids - recording.users_verdicts(table).keys()
        unread_tiers += _unread_word_tiers(recording)
    for words in times.recordings.values():
        words.sort(key=lambda word: word.start)

    times.reading = [f"the alignment of {counted(len(times.recordings), 'recording')}"]
    if times.edited:
        times.reading[0] += f", with your edits to {first_few(sorted({name for name, _ in times.edited}))}"
    if emptied := [name for (_, name), aligned in times.utterances.items() if aligned.is_emptied]:
        times.reading.append(
            f"without {counted(len(emptied), 'utterance')} that you have emptied: {first_few(emptied)}"
        )
    if unread_tiers:
        remedy = "add that speaker's utterances to the corpus, and align again"
        progress.warn(f"not read, as no such speaker was aligned: {first_few(unread_tiers)}; {remedy}")
    alignment.tell_findings(progress)
    return times


def _unread_word_tiers(recording: StoredRecording) -> list[str]:
    if recording.textgrid is None:
        return []
    others = recording.textgrid.other_tiers(record.speaker for record in recording.utterances)
    names = [tier.name for tier in others if tier.name.endswith(f" - {layout.WORD_TIER}")]
    speakers = {f"{record.speaker} - {layout.WORD_TIER}" for record in recording.utterances}
    return [f"the tier {name!r} of {recording.textgrid.path}" for name in names if name not in speakers]
