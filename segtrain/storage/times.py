"""Word times from files of their own, and which utterance each word belongs to."""

import bisect
import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.core.audio import sample_rate_of
from segtrain.storage import tiers
from segtrain.storage.alignments import CTM, TABLE, TEXTGRIDS, file_name
from segtrain.storage.files import as_text_cell, read_text
from segtrain.storage.formats.lines import comparable_id, parse_ctm, parse_timit
from segtrain.storage.listing import Listing

SUFFIXES = (".ctm", ".wrd", *tiers.SUFFIXES)
_TIMIT_RATE = 16_000
_CTM_START = re.compile(r"\s*(;;|\S+[ \t]+\w([ \t]+\d+\.\d+){2}[ \t]+\S)")


@dataclass
class WordTimes:
    recordings: dict[str, list[Span]]
    """Each in the order of time."""
    doubtful: set[str] = field(default_factory=set)
    unreadable: list[str] = field(default_factory=list)

    def attach(self, utterance: Utterance) -> Utterance:
        """The utterance with these times in place of its own. Without a transcript, it takes their words."""
        name = comparable_id(utterance.recording)
        words = words_within(self.recordings.get(name) or self.recordings.get(file_name(name), []), utterance)
        text = utterance.text or " ".join(word.label for word in words)
        return replace(utterance, text=text, words=words, doubtful=as_text_cell(utterance.id) in self.doubtful)

    def mismatch(self, path: Path, utterance: Utterance) -> SegtrainError:
        ids = f"it has {next(iter(self.recordings))!r} where the corpus has {utterance.recording!r}"
        return SegtrainError(f"{path}: none of its ids is in the corpus: {ids}; an id is the path without extension")


def words_within(words: Sequence[Span], utterance: Utterance) -> tuple[Span, ...]:
    """Those whose middle lies in the utterance. Where speakers overlap, the transcript tells whose they are."""
    if utterance.end is None and not utterance.start:
        return tuple(words)
    end = float("inf") if utterance.end is None else utterance.end
    first, stop = (bisect.bisect(words, time, key=lambda word: word.start) for time in (utterance.start - 10, end))
    inside = [word for word in words[first:stop] if utterance.start <= word.middle < end]
    remaining = iter(inside)
    own = [next((word for word in remaining if word.label == token), None) for token in utterance.tokens]
    return tuple(filter(None, own)) if own and all(own) else tuple(inside)


def holds_times(path: Path, settings: CorpusSettings) -> bool:
    """Whether a file is word times by its name, or by a first line that reads as CTM."""
    if path.suffix.lower() in SUFFIXES:
        return True
    return bool(_CTM_START.match(read_text(path, limits.TABLE_BYTES, settings.encoding)))


def read_times(path: Path, settings: CorpusSettings) -> WordTimes:
    """From a CTM, TextGrid, ELAN or .wrd file, a folder of them, an alignment folder or an aligner's run."""
    if not path.exists():
        raise SegtrainError(f"{path}: there is no such file or folder; give a CTM file or a folder of TextGrids")
    for folder in (path, path / "aligned", path / "run" / "aligned"):
        if (folder / CTM).is_file():
            return read_times(folder / CTM, settings)
    times = WordTimes(_read_file(path, path.stem, settings)) if path.is_file() else _read_folder(path, settings)
    for words in times.recordings.values():
        words.sort(key=lambda word: word.start)
    if path.name in (CTM, TEXTGRIDS) and (table := path.with_name(TABLE)).is_file():
        rows = csv.DictReader(io.StringIO(read_text(table, limits.TABLE_BYTES, None)))
        times.doubtful = {row.get("id", "") for row in rows if row.get("status") == "doubtful"}
    if not times.recordings:
        cause = f"{path}: it holds no word times; give a CTM file or a folder of TextGrids"
        raise SegtrainError(times.unreadable[0] if times.unreadable else cause)
    return times


def _read_folder(path: Path, settings: CorpusSettings) -> WordTimes:
    times, listing = WordTimes({}), Listing(path, own_output=True)
    for name in listing.ending(*SUFFIXES):
        try:
            recording = name.rpartition(".")[0]
            times.recordings |= _read_file(path / name, recording, settings, listing.find_audio(recording))
        except SegtrainError as error:
            times.unreadable.append(str(error))
    return times


def _read_file(
    path: Path, recording: str, settings: CorpusSettings, audio: Path | None = None
) -> dict[str, list[Span]]:
    if path.suffix.lower() in tiers.SUFFIXES:
        return {comparable_id(recording): tiers.read_word_times(path, settings.tiers, settings.encoding)}
    text = read_text(path, limits.ANNOTATION_BYTES, "utf-8" if path.name == CTM else settings.encoding)
    if path.suffix.lower() == ".wrd":
        return {comparable_id(recording): parse_timit(text, str(path), sample_rate_of(audio) if audio else _TIMIT_RATE)}
    return parse_ctm(text, str(path))
