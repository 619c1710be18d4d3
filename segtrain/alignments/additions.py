"""Joins a corpus with the lines that a person has checked or corrected elsewhere, so that no speech is there twice."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from segtrain.alignments.added_folders import AddedFolderReader, RecordingVersion
from segtrain.alignments.matching import free_id
from segtrain.alignments.word_times import AlignmentTimes
from segtrain.annotation.pauses import word_keys
from segtrain.base.formatting import counted, duration, first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.checksums import audio_checksum
from segtrain.corpus.dataset import AddedFolder
from segtrain.corpus.layouts import Corpus, transcript_problem
from segtrain.corpus.reviewed_lines import Review, ReviewedLine
from segtrain.corpus.time_files import WordTimes

_STEP_SECONDS = 10
_LEAST_ALIGNED_SHARE = 0.95  # Of a long transcript's words. Lines that are never said may have left its alignment.

_Item = TypeVar("_Item")


class _Line(NamedTuple):
    reviewed: ReviewedLine
    version: RecordingVersion

    @property
    def utterance(self) -> Utterance:
        return self.reviewed.utterance


@dataclass
class Joined:
    """A corpus with the added lines, and what the user must be told of them."""

    corpus: Corpus
    folders: list[AddedFolder]
    warnings: list[str]
    has_only_added: bool


class Additions:
    """The lines of the folders that `--add` names. They are read once, so that every step of a run sees the same."""

    def __init__(self, folders: Sequence[Path], corpus: Path, settings: CorpusSettings, progress: Progress) -> None:
        self._folders = folders
        self._channel = settings.channel
        by_audio: dict[str, list[RecordingVersion]] = defaultdict(list)
        for folder in folders:
            for version in AddedFolderReader(folder, corpus, settings, progress).versions():
                by_audio[version.audio_checksum or str(version.lines[0].utterance.audio)].append(version)
        self._with_reviews = {
            one.folder for own in by_audio.values() for one in own if any(line.is_vouched_for for line in one.lines)
        }
        self._recordings = [_latest_lines(versions, progress) for versions in by_audio.values()]

    def join(self, corpus: Corpus, times: WordTimes | None) -> Joined:
        """The corpus with the lines that a person vouches for, which replace its own version of the same speech."""
        joining = _Joining(corpus, self._folders, self._channel, times)
        for lines in self._recordings:
            joining.add(lines)
        return joining.result()

    def tell(self, joined: Joined, progress: Progress) -> None:
        """Says what each folder has given. A line that several of them have is counted for one."""
        for path, folder in zip(self._folders, joined.folders):
            if folder.utterances:
                added = f"{counted(folder.utterances, 'utterance')} ({duration(folder.seconds)})"
            elif path in self._with_reviews:
                added = "nothing more"
            else:
                added = "nothing, as nothing there is checked or corrected"
            counts = {"left out as unchecked": folder.unchecked, "skipped": folder.unusable}
            others = [f"{count:,} {fate}" for fate, count in counts.items() if count]
            progress.note("; ".join([f"Added from {path}: {added}", *others]))
            if folder.unread:
                progress.note(
                    f"  {folder.unread:,} of those have edits, but a draft's words must be retyped or checked"
                )


def _latest_lines(versions: list[RecordingVersion], progress: Progress) -> list[_Line]:
    """One line for each stretch of speech: that with the higher review, or else that of the later folder."""
    lines = [_Line(line, version) for version in reversed(versions) for line in version.lines]
    kept: _ByTime[_Line] = _ByTime()
    outranked = []
    for line in sorted(lines, key=lambda line: -line.reviewed.review):
        others = [other for other in kept.around(line.utterance) if other.version is not line.version]
        rivals = [other for other in others if _is_same_speech(line.reviewed, other.reviewed, versions)]
        if not rivals:
            kept.add(line.utterance, line)
        elif line.reviewed.review >= Review.IN_FOLDER and rivals[0].utterance.tokens != line.utterance.tokens:
            outranked.append(line.utterance.id)
    if outranked:
        cause = f"{first_few(outranked)} had other corrections in two places"
        progress.warn(f"{cause}; those made in ELAN count, or else those of the folder that was added last")
    return sorted(kept.items, key=lambda line: line.utterance.start)


def _is_same_speech(one: ReviewedLine, other: ReviewedLine, versions: Sequence[RecordingVersion]) -> bool:
    """For lines at the same time. They are different speech only if some version has both speakers."""
    names, other_names = ({line.utterance.speaker, line.first_speaker} for line in (one, other))
    return bool(names & other_names) or not any(names & own.speakers and other_names & own.speakers for own in versions)


class _ByTime(Generic[_Item]):
    """Finds the items whose utterances share most of the shorter one's time with another, on the same channel."""

    def __init__(self) -> None:
        self.items: list[_Item] = []
        self._utterances: list[Utterance] = []
        self._places: dict[int | None, list[int]] = defaultdict(list)

    def add(self, utterance: Utterance, item: _Item) -> None:
        for step in [None] if utterance.end is None else _steps_of(utterance):
            self._places[step].append(len(self.items))
        self.items.append(item)
        self._utterances.append(utterance)

    def around(self, utterance: Utterance) -> list[_Item]:
        places = sorted({place for step in (None, *_steps_of(utterance)) for place in self._places.get(step, ())})
        return [self.items[place] for place in places if _overlap(self._utterances[place], utterance)]


def _steps_of(utterance: Utterance) -> range:
    return range(int(utterance.start // _STEP_SECONDS), int((utterance.end or 0) // _STEP_SECONDS) + 1)


def _overlap(one: Utterance, other: Utterance) -> bool:
    if one.channel and other.channel and one.channel != other.channel:
        return False
    end, other_end = (math.inf if utterance.end is None else utterance.end for utterance in (one, other))
    return min(end, other_end) - max(one.start, other.start) > min(end - one.start, other_end - other.start) / 2


class _Joining:
    """Puts added lines into a corpus, one recording at a time."""

    def __init__(self, corpus: Corpus, folders: Sequence[Path], channel: int | None, times: WordTimes | None) -> None:
        self._corpus = corpus
        self._channel = channel
        self._times = times if isinstance(times, AlignmentTimes) else None
        self._folders = {folder: AddedFolder(str(folder.resolve())) for folder in folders}
        self._own = {utterance.id: utterance for utterance in corpus.utterances}
        self._added: list[Utterance] = []
        self._skipped: list[Skipped] = []
        self._now_transcribed: set[str] = set()
        self._warnings: list[str] = []

        self._by_size: dict[int, dict[Path, list[Utterance]]] = defaultdict(dict)
        inputs = [*corpus.utterances, *corpus.without_text]
        for utterance in inputs:
            self._by_size[_size_of(utterance.audio)].setdefault(utterance.audio, []).append(utterance)
        # Some disks cannot tell the TextGrids of `a` and `A` apart.
        self._recording_names = {_loose(utterance.recording) for utterance in inputs}
        self._ids = {comparable_id(utterance.id) for utterance in corpus.utterances}

    def add(self, lines: list[_Line]) -> None:
        """Adds what is vouched for among one recording's lines."""
        vouched = [line for line in lines if self._counts(line)]
        if not vouched:
            return
        first = vouched[0]
        in_corpus = self._with_same_audio(first.utterance.audio)
        own = [utterance for utterance in in_corpus if utterance.id in self._own]
        rivals = _rivals_of(lines, own)
        lines_in: dict[str, list[_Line]] = defaultdict(list)
        for line, of_line in zip(lines, rivals):
            for rival in of_line:
                lines_in[rival.id].append(line)

        taken = {id(line) for line in vouched}
        replaced = [one for one in own if any(_replaces(line) and id(line) in taken for line in lines_in[one.id])]
        staying = {one.id for one in replaced if not self._can_be_replaced(one, lines_in[one.id], taken)}
        gone = {one.id for one in replaced} - staying
        for name in gone:
            del self._own[name]
            self._ids.discard(comparable_id(name))

        recording = in_corpus[0] if in_corpus else self._new_recording(first)
        without_text = [one for one in in_corpus if not one.tokens]
        self._now_transcribed.update(one.id for found in _rivals_of(vouched, without_text) for one in found)
        for line, of_line in zip(lines, rivals):
            names = {rival.id for rival in of_line}
            if line.utterance.tokens and not names & staying and (id(line) in taken or names & gone):
                self._take(line, recording, is_counted=id(line) in taken)

    def _counts(self, line: _Line) -> bool:
        """Whether it is vouched for and can be used. If not, it is counted or listed."""
        utterance, folder = line.utterance, self._folders[line.version.folder]
        if not line.reviewed.is_vouched_for:
            folder.unchecked += bool(utterance.tokens)
            folder.unread += line.reviewed.review is Review.UNREAD
            return False
        problem = line.version.problem
        if self._channel and utterance.channel not in (None, self._channel):
            cause = f"it is said on channel {utterance.channel}, and --channel is {self._channel}"
            problem = f"{utterance.audio}: {cause}; leave that option out"
        elif utterance.tokens and (cause := transcript_problem(utterance.tokens) or ""):
            problem = f"{utterance.audio}: {cause}"
        if problem and utterance.tokens:
            self._skipped.append(Skipped(f"{utterance.id} in {line.version.folder}", problem))
            folder.unusable += 1
        return not problem

    def _with_same_audio(self, audio: Path) -> list[Utterance]:
        """The corpus's inputs from that file, or from a copy of it."""
        candidates = self._by_size.get(_size_of(audio), {})
        if audio in candidates:
            return candidates[audio]
        checksum = audio_checksum(audio)
        return next((own for path, own in candidates.items() if audio_checksum(path) == checksum), [])

    def _can_be_replaced(self, utterance: Utterance, lines: list[_Line], taken: set[int]) -> bool:
        """Whether the lines hold all of it: as a draft that is checked throughout, or as its own transcript."""
        others = [line for line in lines if id(line) not in taken and line.utterance.tokens]
        if not others and any(line.reviewed.is_draft for line in lines):
            return True
        transcript = Counter(word_keys(utterance.tokens))
        other_words = Counter(word_keys(token for line in others for token in line.utterance.tokens))
        word_counts = (max(line.reviewed.first_word_count, len(line.utterance.tokens)) for line in lines)
        lacking = len(utterance.tokens) - sum(word_counts)
        is_own_text = other_words <= transcript and not any(line.reviewed.is_draft for line in others)
        if is_own_text and lacking <= (1 - _LEAST_ALIGNED_SHARE) * len(utterance.tokens):
            if lacking > 0:
                cause = f"{lines[0].version.folder} lacks {counted(lacking, 'word')} of {utterance.id}'s transcript"
                self._warnings.append(f"{cause}, and so does the dataset; if they are said, align it again")
            return True
        vouched = [line for line in lines if id(line) in taken and line.utterance.tokens]
        for line in vouched:
            cause = f"{line.version.folder} has only part of {utterance.id} checked, and the corpus's version stays"
            remedy = "check the rest, or align the corpus's transcript and correct that"
            self._skipped.append(Skipped(f"{line.utterance.id} in {line.version.folder}", f"{cause}; {remedy}"))
            self._folders[line.version.folder].unusable += 1
        return False

    def _new_recording(self, line: _Line) -> Utterance:
        """If other audio has its id, the added folder's name goes before it."""
        name = line.utterance.recording
        while _loose(name) in self._recording_names:
            name = f"{line.version.folder.resolve().stem}/{name}"
        self._recording_names.add(_loose(name))
        return Utterance(name, name, line.utterance.audio)

    def _take(self, line: _Line, recording: Utterance, is_counted: bool) -> None:
        utterance = line.utterance
        name = utterance.id
        if utterance.recording != recording.recording:
            ending = name.removeprefix(utterance.recording)
            name = recording.recording + (ending if ending != name else f"_{name}")
        name = free_id(comparable_id(name), self._ids) if comparable_id(name) in self._ids else name
        self._ids.add(comparable_id(name))
        utterance = replace(
            utterance,
            id=name,
            recording=recording.recording,
            audio=recording.audio,
            annotation=recording.annotation,
            channel=utterance.channel or self._channel,
            language=utterance.language or recording.language,
        )
        has_persons_times = is_counted and utterance.words and not line.reviewed.is_draft
        if self._times and not has_persons_times and self._times.has_aligned(utterance):
            utterance = self._times.attach(utterance)
        self._added.append(utterance)
        if is_counted:
            folder = self._folders[line.version.folder]
            folder.utterances += 1
            folder.seconds = round(folder.seconds + (utterance.end or 0) - utterance.start, 3)

    def result(self) -> Joined:
        utterances = [*self._own.values(), *self._added]
        utterances.sort(key=lambda utterance: (utterance.recording, utterance.start, utterance.id))
        skipped = [one for one in self._corpus.skipped if one.id not in self._now_transcribed] + self._skipped
        corpus = replace(self._corpus, utterances=utterances, skipped=skipped)
        return Joined(corpus, list(self._folders.values()), self._warnings, has_only_added=not self._own)


def _rivals_of(lines: Sequence[_Line], own: Sequence[Utterance]) -> list[list[Utterance]]:
    """For each line, the utterances of the same speech. Where people talk at once, its speaker's alone."""
    by_time: _ByTime[Utterance] = _ByTime()
    for utterance in own:
        by_time.add(utterance, utterance)
    speakers_of = {utterance.id: utterance.speakers for utterance in own}
    known = set().union(*speakers_of.values())
    rivals = []
    for line in lines:
        names = {line.reviewed.first_speaker} & known or {line.utterance.speaker} & known
        rivals.append([one for one in by_time.around(line.utterance) if not names or names & speakers_of[one.id]])
    return rivals


def _replaces(line: _Line) -> bool:
    """Removing a recogniser's guess says nothing against a transcript of the same speech."""
    return bool(line.utterance.tokens) or not line.reviewed.is_draft


def _size_of(audio: Path) -> int:
    try:
        return audio.stat().st_size
    except (OSError, ValueError):  # It is reported where the samples are read.
        return -1


def _loose(name: str) -> str:
    return comparable_id(name).casefold()
