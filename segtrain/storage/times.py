"""Word times from files of their own, and which utterance each word belongs to."""

import bisect
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.core.audio import sample_rate_of
from segtrain.storage import tiers
from segtrain.storage.alignments import layout
from segtrain.storage.files import as_text_cell, read_text
from segtrain.storage.formats.lines import comparable_id, parse_ctm, parse_timit
from segtrain.storage.listing import Listing

SUFFIXES = (".ctm", ".wrd", *tiers.SUFFIXES)

_TIMIT_RATE = 16_000
_CTM_START = re.compile(r"\s*(;;|\S+[ \t]+\w([ \t]+\d+\.\d+){2}[ \t]+\S)")
_LOOK_BACK_SECONDS = 10  # A word may start before the utterance in which its middle lies.
_REMEDY = "give a CTM file or a folder of TextGrids"

_start_of = attrgetter("start")


@dataclass
class WordTimes:
    recordings: dict[str, list[Span]]
    """Each in the order of time."""
    doubtful: set[str] = field(default_factory=set)
    """The ids of utterances."""
    unreadable: list[str] = field(default_factory=list)
    """A message for each file that could not be read."""
    reading: list[str] = field(default_factory=list)
    """A line or two on how they were read."""

    def attach(self, utterance: Utterance) -> Utterance:
        """The utterance with these times in place of its own. Without a transcript, it takes their words."""
        name = comparable_id(utterance.recording)
        of_recording = self.recordings.get(name) or self.recordings.get(layout.file_name(name), [])
        words = words_within(of_recording, utterance)
        text = utterance.text or " ".join(word.label for word in words)
        is_doubtful = as_text_cell(utterance.id) in self.doubtful
        return replace(utterance, text=text, words=words, doubtful=is_doubtful)

    def mismatch(self, path: Path, utterance: Utterance) -> SegtrainError:
        ids = f"it has {next(iter(self.recordings))!r} where the corpus has {utterance.recording!r}"
        return SegtrainError(f"{path}: none of its ids is in the corpus: {ids}; an id is the path without extension")


def words_within(words: Sequence[Span], utterance: Utterance) -> tuple[Span, ...]:
    """Those whose middle lies in the utterance. Where speakers overlap, the transcript tells whose they are."""
    if utterance.end is None and not utterance.start:
        return tuple(words)
    end = math.inf if utterance.end is None else utterance.end
    first = bisect.bisect(words, utterance.start - _LOOK_BACK_SECONDS, key=_start_of)
    stop = bisect.bisect(words, end, key=_start_of)
    inside = [word for word in words[first:stop] if utterance.start <= word.middle < end]
    return tuple(_spelling_out(utterance.tokens, inside) or inside)


def _spelling_out(tokens: Sequence[str], words: Sequence[Span]) -> list[Span]:
    """A word for each token, in order, or none at all if one is missing."""
    remaining = iter(words)
    chosen = []
    for token in tokens:
        match = next((word for word in remaining if word.label == token), None)
        if match is None:
            return []
        chosen.append(match)
    return chosen


def holds_times(path: Path, settings: CorpusSettings) -> bool:
    """Whether a file is word times by its name, or by a first line that reads as CTM."""
    if path.suffix.lower() in SUFFIXES:
        return True
    return bool(_CTM_START.match(read_text(path, limits.TABLE_BYTES, settings.encoding)))


def read_time_files(path: Path, settings: CorpusSettings) -> WordTimes:
    """From a CTM, TextGrid, ELAN or .wrd file, or a folder of them."""
    if not path.exists():
        raise SegtrainError(f"{path}: there is no such file or folder; {_REMEDY}")
    times = WordTimes(_read_file(path, path.stem, settings)) if path.is_file() else _read_folder(path, settings)
    for words in times.recordings.values():
        words.sort(key=_start_of)
    if times.recordings:
        return times
    if times.unreadable:
        raise SegtrainError(times.unreadable[0])
    raise SegtrainError(f"{path}: it holds no word times; {_REMEDY}")


def _read_folder(path: Path, settings: CorpusSettings) -> WordTimes:
    times = WordTimes({})
    listing = Listing(path, own_output=True)
    for name in listing.ending(*SUFFIXES):
        recording, _, _ = name.rpartition(".")
        try:
            times.recordings |= _read_file(path / name, recording, settings, listing.find_audio(recording))
        except SegtrainError as error:
            times.unreadable.append(str(error))
    return times


def _read_file(
    path: Path, recording: str, settings: CorpusSettings, audio: Path | None = None
) -> dict[str, list[Span]]:
    suffix = path.suffix.lower()
    if suffix in tiers.SUFFIXES:
        return {comparable_id(recording): tiers.read_word_times(path, settings.tiers, settings.encoding)}
    is_own_output = path.name == layout.CTM
    text = read_text(path, limits.ANNOTATION_BYTES, "utf-8" if is_own_output else settings.encoding)
    if suffix == ".wrd":
        sample_rate = sample_rate_of(audio) if audio else _TIMIT_RATE
        return {comparable_id(recording): parse_timit(text, str(path), sample_rate)}
    return parse_ctm(text, str(path))
