"""The times of words, letters or phones from wherever a user points: an alignment folder, or files of times."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.edits.reader import StoredRecording
from segtrain.alignments.reader import StoredAlignment, alignment_behind
from segtrain.alignments.reviewing import is_unchecked_draft
from segtrain.alignments.utterance_table import UtteranceTable, read_table
from segtrain.annotation.tracks import Track, Tracks, in_order
from segtrain.base.alignment import DRAFT, EMPTIED, WORDS, Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress, tell_lines
from segtrain.base.records import Interval, Level, Line, Sound, Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import as_text_cell
from segtrain.corpus.time_files import WordTimes, holds_only_words, read_time_files

_SAME_LENGTH_SECONDS = 0.08  # Another codec pads the same speech by up to this much.
_MARGIN_SECONDS = 0.03  # A frame needs audio on both sides of its edge.
_PAUSES_AMONG_PHONES = ("_", "pau")  # SAMPA's and Festival's. Among words, neither is sure to be a pause.


@dataclass
class Reviewed:
    """What a user has changed or checked in one recording, as `--corrected` needs it."""

    held: dict[Span, tuple[bool, bool]] = field(default_factory=dict)
    """For each word with an edge of the user's: whether its start is one, and whether its end is."""
    judged: dict[Span, tuple[bool, bool]] = field(default_factory=dict)
    """The words of the utterances that were checked or had edges moved: whether each edge is one that was moved.

    The moved edges alone are the model's worst, and would teach it to move all the good ones too.
    """
    lines: list[Alignment] = field(default_factory=list)
    """For another folder to borrow. A line counts as edited only if the user changed more than its word edges."""
    dismissed: list[Interval] = field(default_factory=list)


@dataclass
class AlignmentTimes(WordTimes):
    """The word times of an alignment folder, which also knows each word's utterance and the audio that was timed."""

    utterances: dict[tuple[str, str], Alignment] = field(default_factory=dict)
    """By recording and id. Their units are left out, to save memory."""
    lines: dict[tuple[str, str], list[Alignment]] = field(default_factory=dict)
    """By recording and their parent's id."""
    without_parent: dict[str, list[Alignment]] = field(default_factory=dict)
    """By recording. A draft's lines are among them."""
    numbered: dict[tuple[str, str], list[Alignment]] = field(default_factory=dict)
    """A draft's lines `<id>#0001` and so on, by recording and that id."""
    last_utterances: dict[str, Alignment] = field(default_factory=dict)
    """By recording. They tell which audio was aligned."""
    speakers: dict[str, Tracks] = field(default_factory=dict)
    """The recordings that have several, for a corpus whose utterances have other ids."""
    reviewed: dict[str, Reviewed] = field(default_factory=dict)
    """By recording, for those in which the user has changed or checked something."""
    unsaid: dict[str, set[Span]] = field(default_factory=dict)
    """The unsaid words, by recording."""
    folder: Path = Path()

    def divide(self, utterance: Utterance) -> list[Utterance]:
        """The utterances to cut it into: its lines that are said, itself, or none if the user has emptied it."""
        if lines := [line for line in self.lines.get(_key(utterance), []) if line.words]:
            return [as_utterance(line, utterance) for line in lines if not line.is_all_unsaid] or [utterance]
        if _key(utterance) in self.lines:
            return []
        if lines := self._lines_of_untranscribed(utterance):
            return [as_utterance(line, utterance) for line in lines if line.words and not line.is_all_unsaid]
        record = self._record_of(utterance)
        return [] if record and record.reason == EMPTIED else super().divide(utterance)

    def _lines_of_untranscribed(self, utterance: Utterance) -> list[Alignment]:
        """The utterances that the folder has within an input without text, such as those that `transcribe` found."""
        if utterance.tokens:
            return []
        records = self.without_parent.get(comparable_id(utterance.recording), [])
        if utterance.end is None and not utterance.start and not utterance.channel:
            return [] if list(map(_key, records)) == [_key(utterance)] else records
        return self.numbered.get(_key(utterance), [])

    def has_aligned(self, utterance: Utterance) -> bool:
        """Whether the folder has timed this very utterance, with the same words."""
        record = self._record_of(utterance)
        return record is not None and record.labels == utterance.tokens

    def unsaid_lines(self, utterance: Utterance) -> list[Utterance]:
        lines = [line for line in self.lines.get(_key(utterance), []) if line.words]
        unsaid = [as_utterance(line, utterance) for line in lines if line.is_all_unsaid]
        return unsaid if len(unsaid) < len(lines) else []

    def lines_of(self, utterance: Utterance) -> list[Utterance]:
        """An utterance for each line, or just itself if it was not aligned by line."""
        lines = self.lines.get(_key(utterance))
        return [utterance] if lines is None else [as_utterance(line, utterance) for line in lines if line.words]

    def _record_of(self, utterance: Utterance) -> Alignment | None:
        """The utterance's record, unless it was joined or split since, which changes both its end and its text."""
        record = self.utterances.get(_key(utterance))
        if record is None or utterance.end is None or abs(utterance.end - record.end) < _SAME_LENGTH_SECONDS:
            return record
        return record if utterance.text.split() == (record.unedited or record).utterance.tokens else None

    def _tracks_of(self, utterance: Utterance) -> Tracks:
        return self.speakers.get(comparable_id(utterance.recording)) or super()._tracks_of(utterance)

    def attach(self, utterance: Utterance) -> Utterance:
        """An unsaid word has its millisecond again, even if moving its neighbour has stretched it."""
        attached = self._with_words(utterance)
        unsaid = self.unsaid.get(comparable_id(utterance.recording), set())
        words = (word.as_soundless() if word in unsaid else word for word in attached.words)
        return replace(attached, words=tuple(words))

    def _with_words(self, utterance: Utterance) -> Utterance:
        attached = super().attach(utterance)
        record = self._record_of(utterance)
        if record is None:
            return attached
        attached = replace(attached, words=tuple(record.words), text=utterance.text or " ".join(record.labels))
        if record.corpus_speaker is not None:
            attached = replace(attached, speaker=record.speaker)
        return widened(attached) if _has_edited_words(record) else attached

    def is_of_other_bytes(self, utterance: Utterance, sound: Sound) -> bool:
        """Whether its audio is not the very file that was aligned. It may be a converted or cleaned copy."""
        record = self.last_utterances.get(comparable_id(utterance.recording))
        return bool(record and record.audio_checksum and sound.checksum and record.audio_checksum != sound.checksum)

    def is_outdated(self, utterance: Utterance, sound: Sound) -> bool:
        """Whether the file has been replaced since, or has another length."""
        record = self.last_utterances.get(comparable_id(utterance.recording))
        if record is None:
            return False
        if self.is_of_other_bytes(utterance, sound) and record.audio.resolve() == utterance.audio.resolve():
            return True
        aligned = record.parent or record
        is_all_of_recording = aligned.id == record.recording and not aligned.start
        return is_all_of_recording and abs(aligned.end - sound.recording_seconds) > _SAME_LENGTH_SECONDS


def _has_edited_words(record: Alignment) -> bool:
    """Whether the user has changed the words, their times or their speaker."""
    return record.words != (record.unedited or record).words or record.corpus_speaker is not None


def as_utterance(line: Alignment, parent: Utterance) -> Utterance:
    lines = (Line(tuple(line.labels)),) if any(" " in label for label in line.labels) else ()
    utterance = replace(parent, id=line.id, speaker=line.speaker, start=line.start, end=line.end)
    return replace(utterance, text=" ".join(line.labels), lines=lines, words=(), channel=parent.channel or line.channel)


def widened(utterance: Utterance) -> Utterance:
    """The utterance, widened to hold the words that the user has moved or added outside it."""
    start = min((word.start for word in utterance.words), default=utterance.start)
    if start < utterance.start:
        utterance = replace(utterance, start=max(0, start - _MARGIN_SECONDS))
    end = max((word.end for word in utterance.words), default=0)
    if utterance.end is not None and end > utterance.end:
        utterance = replace(utterance, end=end + _MARGIN_SECONDS)
    return utterance


def _key(utterance: Utterance | Alignment) -> tuple[str, str]:
    return comparable_id(utterance.recording), comparable_id(utterance.id)


def read_times(
    path: Path, settings: CorpusSettings, progress: Progress | None = None, level: Level = "words"
) -> WordTimes:
    """Reads times from an alignment folder, a run, a CTM, TextGrid, ELAN or .wrd file, or a folder of them."""
    progress = progress or Progress()
    of_folder, of_files = (_folder_times, _file_times) if level == "words" else (_folder_units, _file_units)
    folder = alignment_behind(path)
    times = of_folder(StoredAlignment(folder), progress) if folder else of_files(path, settings, progress)
    tell_lines(f"Read {path}", times.reading, progress)
    return times


def _file_times(path: Path, settings: CorpusSettings, progress: Progress) -> WordTimes:
    """Reads files of times. They may be an alignment folder's, copied without its records."""
    for folder in layout.places_within(path):
        if (folder / layout.CTM).is_file():
            if (folder / layout.TEXTGRIDS).is_dir():
                progress.warn(f"{folder / layout.TEXTGRIDS} is not read; to use it in place of {layout.CTM}, name it")
            return _file_times(folder / layout.CTM, settings, progress)
    times = read_time_files(path, settings)
    if path.name in (layout.CTM, layout.TEXTGRIDS):
        times.doubtful = read_table(path.parent).doubtful_ids()
    return times


def _by_speaker(records: list[Alignment]) -> Iterator[Track]:
    for speaker in dict.fromkeys(record.speaker for record in records):
        own = [record for record in records if record.speaker == speaker]
        words = in_order(record.words for record in own)
        yield Track(words, words, speaker, own[0].channel)


def _folder_times(alignment: StoredAlignment, progress: Progress) -> AlignmentTimes:
    table = read_table(alignment.path)
    listed = {name: in_order([words]) for name, words in (alignment.edits.edited_ctm or {}).items()}
    times = AlignmentTimes(listed, doubtful=table.doubtful_ids(), folder=alignment.path)
    unread_tiers = []
    for recording in alignment.recordings():
        name = comparable_id(recording.name)
        times.recordings[name] = in_order(record.words for record in recording.utterances)
        for record in (one.with_spans(one.words, units=[]) for one in recording.utterances):
            times.utterances[_key(record)] = times.last_utterances[name] = record
            if record.parent:
                times.lines.setdefault((name, comparable_id(record.parent.id)), []).append(record)
            else:
                times.without_parent.setdefault(name, []).append(record)
                times.numbered.setdefault((name, comparable_id(record.id.rpartition("#")[0])), []).append(record)
            if is_unchecked_draft(record):
                times.unchecked.setdefault(name, set()).update(word.start for word in record.words)
        if len(tracks := list(_by_speaker(recording.utterances))) > 1:
            times.speakers[name] = Tracks(tracks)
        if reviewed := _reviewed_in(recording):
            times.reviewed[name] = reviewed
        times.unsaid[name] = {word for record in recording.utterances for word in record.unsaid_words}
        newer = _newer_than(table, recording)
        times.doubtful -= {as_text_cell(record.id) for record in newer}
        times.doubtful |= {as_text_cell(record.id) for record in newer if record.reason}
        unread_tiers += _unread_word_tiers(recording)

    times.reading = [f"the alignment of {counted(len(times.recordings), 'recording')}"]
    if edited := {name for (name, _), record in times.utterances.items() if _has_edited_words(record)}:
        times.reading[0] += f", with your edits to {first_few(sorted(edited))}"
    if emptied := [name for (_, name), record in times.utterances.items() if record.reason == EMPTIED]:
        count = counted(len(emptied), "utterance")
        times.reading.append(f"without {count} that you have emptied: {first_few(emptied)}")
    if unread_tiers:
        remedy = "add that speaker's utterances to the corpus, and align again"
        progress.warn(f"not read, as no such speaker was aligned: {first_few(unread_tiers)}; {remedy}")
    alignment.tell_findings(progress)
    return times


def _newer_than(table: UtteranceTable, recording: StoredRecording) -> list[Alignment]:
    """The records whose rows may be outdated: edits reach the table later, and earlier releases called drafts ok."""
    users_statuses = recording.users_statuses(table)
    records = (record for record in recording.utterances if record.unedited or DRAFT in record.reason)
    return [record for record in records if record.id not in users_statuses]


def _reviewed_in(recording: StoredRecording) -> Reviewed | None:
    reviewed = Reviewed(dismissed=recording.dismissed)
    for record in recording.utterances:
        reviewed.lines.append(replace(record, unedited=None))
        if record.unedited is None and not record.held:
            continue
        unedited = record.unedited or record
        is_retyped = record.labels != unedited.labels
        # A model has timed retyped words, so it is not known which of their edges a person has moved.
        moved = {} if is_retyped else _moved_edges(record, unedited)
        reviewed.held |= dict.fromkeys(record.said_words, (True, True)) if record.is_checked or is_retyped else moved
        if record.is_checked or moved:
            reviewed.judged |= dict.fromkeys(record.said_words, (False, False)) | moved
        if record.is_checked or is_retyped or record.speaker != unedited.speaker or _has_own_units(record, unedited):
            reviewed.lines[-1] = record
    return reviewed if reviewed.held or reviewed.dismissed or any(one.unedited for one in reviewed.lines) else None


def _moved_edges(record: Alignment, unedited: Alignment) -> dict[Span, tuple[bool, bool]]:
    """The said words with an edge that the user has moved, here or in the corrections that this was aligned with."""
    times = set(record.held)
    for word, old in zip(record.words, unedited.words):
        times.update(time for time, before in ((word.start, old.start), (word.end, old.end)) if time != before)
    sides = {word: (word.start in times, word.end in times) for word in record.said_words}
    return {word: is_moved for word, is_moved in sides.items() if any(is_moved)}


def _has_own_units(record: Alignment, unedited: Alignment) -> bool:
    """Whether the user has changed letters or phones, beyond letting them follow their words' edges."""
    known = {time for span in (*record.words, *unedited.units) for time in (span.start, span.end)}
    labels = {unit.label for unit in unedited.units}
    return any(unit.start not in known or unit.end not in known or unit.label not in labels for unit in record.units)


def _unread_word_tiers(recording: StoredRecording) -> list[str]:
    if recording.textgrid is None:
        return []
    others = recording.textgrid.other_tiers(record.speaker for record in recording.utterances)
    names = [tier.name for tier in others if tier.name.endswith(f" - {WORDS}")]
    speakers = {f"{record.speaker} - {WORDS}" for record in recording.utterances}
    return [f"the tier {name!r} of {recording.textgrid.path}" for name in names if name not in speakers]


def _file_units(path: Path, settings: CorpusSettings, progress: Progress) -> WordTimes:
    """Reads files of letters or phones. Of a folder that was copied without its records, the TextGrids have them."""
    if holds_only_words(path):
        remedy = "give an alignment folder, TextGrids or a CTM file of units, or leave out --level units"
        raise SegtrainError(f"{path}: by its name it holds words, and no letters or phones; {remedy}")
    copies = (folder / layout.TEXTGRIDS for folder in layout.places_within(path) if (folder / layout.CTM).is_file())
    times = read_time_files(next(filter(Path.is_dir, copies), path), settings, "units")
    labels = [span.label for spans in times.recordings.values() for span in spans]
    if pauses := [label for label in labels if label in _PAUSES_AMONG_PHONES]:
        for name, spans in times.recordings.items():
            times.recordings[name] = [span for span in spans if span.label not in _PAUSES_AMONG_PHONES]
        times.reading.append(f"{len(pauses)} of them left out as pauses ({first_few(sorted(set(pauses)))})")
    return times


def _folder_units(alignment: StoredAlignment, progress: Progress) -> WordTimes:
    times = WordTimes({})
    edited = []
    for recording in alignment.recordings():
        name = comparable_id(recording.name)
        units = [record.units if record.words else [] for record in recording.utterances]
        times.recordings[name] = in_order(units)
        if units != [record.units for record in recording.unedited]:
            edited.append(name)
    times.reading = [f"the {alignment.manifest.units} of {counted(len(times.recordings), 'aligned recording')}"]
    if edited:
        times.reading[0] += f", with your edits to {first_few(edited)}"
    alignment.tell_findings(progress)
    return times
