"""Training sets: a WAV file for each good sentence, listed as Hugging Face's audiofolder, NeMo or LJSpeech has it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import soxr
from anyascii import anyascii

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.matching import predecessors
from segtrain.alignments.training_sets.cutting import Cutter
from segtrain.alignments.training_sets.faults import Judge
from segtrain.alignments.training_sets.records import Cause, Clip, Fault
from segtrain.alignments.utterance_table import is_marked_ok
from segtrain.alignments.writers.base import Destination, Recording, Writer
from segtrain.audio.reading.excerpts import Excerpt, read_excerpts
from segtrain.audio.reading.reader import wave_bytes
from segtrain.base.arrays import Samples
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, duration
from segtrain.base.storage import tables
from segtrain.base.storage.files import as_text_cell, csv_line
from segtrain.text.as_said import has_digits

_LONGEST_NAME = 80
# A program would learn the apostrophe that other tables put before a cell such as `=1` or `- Yes`. It ignores a space.
_GUARD = " "
_REMEDIES = {
    Cause.DRAFT: "check them with segtrain review, or export with --drafts to take them unchecked",
    Cause.TOO_LONG: "see --max-seconds",
    Cause.TOO_SHORT: "see --min-seconds",
}


class Entry(NamedTuple):
    """What a training set lists for a clip. The fields' names are audiofolder's columns."""

    file_name: str
    text: str
    normalized_text: str
    speaker: str
    language: str
    recording: str
    start: float
    end: float
    duration: float
    confidence: float

    @property
    def id(self) -> str:
        return Path(self.file_name).stem


class TrainingSetWriter(Writer):
    """Lays out one kind of training set. A `SentenceCutter` gives it the clips."""

    suffix = ".wav"
    headers: ClassVar[dict[str, str]]
    """The files that list its clips, each with its first line."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        left_out = csv_line(["recording", "speaker", "start", "end", "text", "cause", "reason", "utterance"])
        self._files = {}
        for name, header in {**self.headers, tables.LEFT_OUT: left_out}.items():
            self._files[name] = destination.open_files.enter_context(destination.folder.open(self.output + name))
            self._files[name](header)

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        return [cls.output + name for name in (*cls.headers, tables.LEFT_OUT)]

    def lines_of(self, entry: Entry) -> Sequence[str]:
        """A clip's line in each of the files that list it."""
        raise NotImplementedError

    def add_clip(self, entry: Entry, sound: bytes) -> None:
        self.destination.folder.write(self.output + entry.file_name, sound, durable=False)
        for name, line in zip(self.headers, self.lines_of(entry), strict=True):
            self._files[name](line)

    def leave_out(self, clip: Clip, fault: Fault) -> None:
        place = clip.line.recording, clip.line.speaker, clip.start, clip.end
        self._files[tables.LEFT_OUT](csv_line([*place, clip.text, fault.cause.value, fault.reason, clip.line.id]))


class AudiofolderWriter(TrainingSetWriter):
    output = "audiofolder/"
    headers: ClassVar = {"metadata.csv": csv_line(Entry._fields)}

    def lines_of(self, entry: Entry) -> Sequence[str]:
        return [csv_line(entry, _GUARD)]


class NemoWriter(TrainingSetWriter):
    output = "nemo/"
    headers: ClassVar = {"manifest.jsonl": ""}
    _KEYS: ClassVar = {"file_name": "audio_filepath", "language": "lang"}

    def lines_of(self, entry: Entry) -> Sequence[str]:
        """NeMo reads a relative path from the manifest's folder."""
        fields = {self._KEYS.get(name, name): value for name, value in entry._asdict().items() if value != ""}
        return [json.dumps(fields, ensure_ascii=False) + "\n"]


class LjspeechWriter(TrainingSetWriter):
    output = "ljspeech/"
    _DETAILS = ("id", "speaker", "language", "recording", "start", "end", "confidence")
    headers: ClassVar = {"metadata.csv": "", tables.SPEAKERS: csv_line(_DETAILS)}

    def lines_of(self, entry: Entry) -> Sequence[str]:
        """Its readers split a line at every bar, and know no quoting."""
        texts = (text.replace("|", "\N{FULLWIDTH VERTICAL LINE}") for text in (entry.text, entry.normalized_text))
        line = "|".join([entry.id, *(as_text_cell(text, _GUARD) for text in texts)])
        return [line + "\n", csv_line([getattr(entry, name) for name in self._DETAILS], _GUARD)]


class SentenceCutter(Writer):
    """Cuts each recording once for all training sets, and sums up what was kept and lost."""

    def __init__(self, destination: Destination, sets: Sequence[TrainingSetWriter]) -> None:
        super().__init__(destination)
        self._sets = sets
        self._names: Counter[str] = Counter()
        self._counts: Counter[Cause | None] = Counter()
        self._seconds: dict[Cause | None, float] = defaultdict(float)
        """By the cause of their loss, which is None for the clips that are kept."""
        self._rates: set[int] = set()
        self._with_digits = 0

    def add_recording(self, recording: Recording) -> None:
        options = self.destination.clip_options
        audio = self._audio_of(recording)
        judge = Judge(self._users_statuses(recording), options.drafts)
        clips = Cutter(recording.utterances, judge, options).clips(audio)
        for clip in clips:
            cause = clip.fault.cause if clip.fault else None
            self._counts[cause] += 1
            self._seconds[cause] += clip.seconds
            if clip.fault:
                for training_set in self._sets:
                    training_set.leave_out(clip, clip.fault)
        if isinstance(audio, Path):
            kept = [clip for clip in clips if not clip.fault]
            excerpts = [Excerpt(clip.start, clip.end, clip.line.channel) for clip in kept]
            read_excerpts(audio, excerpts, lambda number, samples, rate: self._add_clip(kept[number], samples, rate))

    def _audio_of(self, recording: Recording) -> Path | Fault:
        """The audio of a recording that was aligned earlier may have gone or changed, which must not stop `--also`."""
        record = recording.utterances[0]
        try:
            return AudioFinder(None).audio_of(record) if recording.is_kept else record.audio
        except SegtrainError:
            return Fault(Cause.NO_AUDIO, f"{record.audio.name} has gone or changed since it was aligned")

    def _users_statuses(self, recording: Recording) -> dict[str, dict[str, str]]:
        """As in the table of utterances, a doubt also goes to the lines that a realignment has made of its line."""
        earlier, table = recording.earlier, self.destination.earlier_table
        if not earlier or not table or not (statuses := earlier.users_statuses(table)):
            return {}
        doubts = {name: cells for name, cells in statuses.items() if not is_marked_ok(cells)}
        earlier_ids = predecessors(recording.utterances, earlier.utterances)
        return statuses | {new: doubts[old] for new, olds in earlier_ids.items() for old in olds if old in doubts}

    def _add_clip(self, clip: Clip, samples: Samples, rate: int) -> None:
        wanted_rate = self.destination.clip_options.sample_rate or rate
        if wanted_rate != rate:
            samples = soxr.resample(samples, rate, wanted_rate)
        line = clip.line
        texts = clip.text, clip.text_as_said
        times = clip.start, clip.end, round(len(samples) / wanted_rate, 4)
        entry = Entry(
            self._file_name(clip), *texts, line.speaker, line.language, line.recording, *times, clip.confidence
        )
        sound = wave_bytes(samples, wanted_rate)
        for training_set in self._sets:
            training_set.add_clip(entry, sound)
        self._rates.add(wanted_rate)
        self._with_digits += has_digits(entry.normalized_text)

    def _file_name(self, clip: Clip) -> str:
        """In capitals, because `datasets` takes a `train` or `test` in small letters for the name of a split."""
        recording = re.sub("[^A-Z0-9]+", "-", anyascii(clip.line.recording).upper())[-_LONGEST_NAME:].strip("-")
        name = f"{recording}_{round(1000 * clip.start):08d}".lstrip("_")
        self._names[name] += 1
        return f"wavs/{name}.wav" if self._names[name] == 1 else f"wavs/{name}_{self._names[name]}.wav"

    def finish(self) -> None:
        progress = self.destination.progress
        lost = [cause for cause in Cause if self._counts[cause]]
        rates = " and ".join(map(str, sorted(self._rates)))
        progress.note(f"Training set: kept {self._amount([None], 'clip')}" + (f", at {rates} Hz" if rates else ""))
        if lost:
            listing = self.destination.folder.path / self._sets[0].output / tables.LEFT_OUT
            progress.note(f"  left out {self._amount(lost, 'sentence')}; each is listed, with the reason, in {listing}")
        for cause in lost:
            remedy = f"; {_REMEDIES[cause]}" if cause in _REMEDIES else ""
            progress.note(f"    {cause.value}: {self._amount([cause], 'sentence')}{remedy}")
        if not self._counts[None]:
            progress.warn("the training set is empty, as no sentence is fit for it")
        if len(self._rates) > 1:
            progress.warn("the clips differ in sample rate, as the recordings do; export --sample-rate gives them one")
        if self._with_digits:
            problem = f"the text as said still has digits in {counted(self._with_digits, 'clip')}"
            progress.warn(f"{problem}; align with --language, or type those numbers in words")

    def _amount(self, causes: Sequence[Cause | None], noun: str) -> str:
        count = sum(self._counts[cause] for cause in causes)
        seconds = sum(self._seconds[cause] for cause in causes)
        return f"{counted(count, noun)}, {duration(seconds)}"
