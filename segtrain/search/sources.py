"""Where the recordings of a search's hits are. hits.csv only names them, and the frames may be elsewhere or gone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from segtrain.base.records import Sound, Utterance
from segtrain.base.storage.manifests import read_manifest, to_manifest
from segtrain.corpus.dataset import StoredDataset

SOURCES = "recordings.json"

_FORMAT = 1


class Turn(NamedTuple):
    """A stretch that was searched: a whole recording, or one of a dataset's utterances."""

    start: float
    end: float
    channel: int | None
    speaker: str


@dataclass(frozen=True)
class Source:
    """A recording as it was searched."""

    audio: str
    checksum: str
    annotation: str | None
    turns: list[Turn]

    @property
    def channels(self) -> set[int | None]:
        return {turn.channel for turn in self.turns}

    def speaker_at(self, time: float, channel: int | None) -> str:
        """Empty if nobody is known to speak there, or several do."""
        speakers = {turn.speaker for turn in self.turns if turn.channel == channel and turn.start <= time <= turn.end}
        speakers.discard("")
        return speakers.pop() if len(speakers) == 1 else ""


@dataclass
class _Manifest:
    format: int
    recordings: dict[str, Source]


def record_of(dataset: StoredDataset, number: int) -> tuple[Utterance, Sound]:
    """An utterance with the channel that its frames come from, which early datasets have only in their settings."""
    utterance, sound = dataset.record(number)
    return replace(utterance, channel=dataset.settings.corpus.channel or utterance.channel), sound


def sources_of(records: Iterable[tuple[Utterance, Sound]]) -> dict[str, Source]:
    """By recording."""
    firsts: dict[str, tuple[Utterance, Sound]] = {}
    turns: dict[str, dict[Turn, None]] = defaultdict(dict)
    for one, sound in records:
        firsts.setdefault(one.recording, (one, sound))
        turns[one.recording][Turn(one.start, one.start + sound.seconds, one.channel, one.speaker)] = None
    return {
        name: Source(str(one.audio), sound.checksum, str(one.annotation) if one.annotation else None, list(turns[name]))
        for name, (one, sound) in firsts.items()
    }


def sources_in(dataset: StoredDataset) -> dict[str, Source]:
    return sources_of(record_of(dataset, number) for number in range(len(dataset)))


def format_sources(sources: Mapping[str, Source]) -> str:
    return to_manifest(_Manifest(_FORMAT, dict(sources)))


def read_sources(path: Path) -> dict[str, Source]:
    return read_manifest(_Manifest, path, _FORMAT, "delete it, and give the recordings with --corpus").recordings
