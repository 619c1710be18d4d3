"""The folder of a search. Each search replaces the hits of the one before, and keeps its frames and all decisions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.alignments.audio_finder import AudioFinder
from segtrain.annotation.textgrid import format_textgrid
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import inner_id
from segtrain.base.records import Hit, Skipped, Sound, Span, Tier, Utterance
from segtrain.base.storage.checksums import audio_checksum
from segtrain.base.storage.files import csv_line
from segtrain.base.storage.folder import REPORT, SKIPPED, OutputFolder, finish_interrupted, save_skipped
from segtrain.corpus.dataset import StoredDataset, is_dataset
from segtrain.search.decisions import DECISIONS, Decisions, ListedHit, read_decisions
from segtrain.search.sources import SOURCES, Source, format_sources, read_sources, sources_in, sources_of

HITS = "hits.csv"
FRAMES = "frames"


class LocatedHit(NamedTuple):
    """A hit with its utterance and audio, which the page needs to play it."""

    hit: Hit
    utterance: Utterance
    sound: Sound


def is_search(path: Path) -> bool:
    finish_interrupted(path)
    return (path / HITS).is_file() and not (path / layout.MANIFEST).exists()


class StoredSearch:
    """A search's folder, opened to read its decisions and to find its recordings."""

    def __init__(self, path: Path, corpus: Path | None = None) -> None:
        """`corpus` is where the recordings are now."""
        self.path = path
        self.sources: dict[str, Source] = {}
        # Earlier releases wrote no list of the recordings, but the dataset that was searched has one.
        dataset = corpus if corpus and is_dataset(corpus) else path / FRAMES
        if (path / SOURCES).is_file():
            self.sources = read_sources(path / SOURCES)
        elif is_dataset(dataset):
            self.sources = sources_in(StoredDataset(dataset))
        self._corpus = corpus
        self._finder = AudioFinder(corpus)

    def decisions(self) -> Decisions:
        return read_decisions(self.path / DECISIONS, self.sources)

    def record_of(self, hit: ListedHit) -> Alignment:
        """A hit as an utterance of one word, with its files where they were when it was found."""
        source = self._source_of(hit.recording)
        name = f"{hit.query}_{hit.channel}" if len(source.channels) > 1 and hit.channel else hit.query
        return replace(
            self._file_record(hit.recording),
            tiers={WORDS: [Span(hit.query, hit.start, hit.end, min(1.0, max(0.0, hit.score)))]},
            id=inner_id(hit.recording, name, hit.start),
            speaker=source.speaker_at((hit.start + hit.end) / 2, hit.channel),
            start=hit.start,
            end=hit.end,
            channel=hit.channel,
            is_checked=True,
        )

    def audio_of(self, recording: str) -> Path:
        """The file that was searched. One that has changed since is refused, as the times would not fit it."""
        if recording not in self.sources and not self._corpus:
            cause = f"it does not say where the recording {recording!r} is"
            raise SegtrainError(f"{self.path}: {cause}; give the folder of the recordings with --corpus")
        record = self._file_record(recording)
        audio = self._finder.place_of(record)
        if record.audio_checksum not in ("", audio_checksum(audio)):
            raise SegtrainError(f"{audio}: it has changed since it was searched; give the original with --corpus")
        return audio

    def elan_file_of(self, recording: str, audio: Path) -> Path | None:
        """The ELAN file that a dataset was read from, or else the one beside the audio."""
        # Without a checksum, the finder looks beside the audio. A search of recordings reads no annotation.
        record = replace(self._file_record(recording), audio_checksum="")
        if record.annotation and record.annotation.suffix.lower() != ".eaf":
            record = replace(record, annotation=None)
        return self._finder.annotation_of(record, audio)

    def _source_of(self, recording: str) -> Source:
        return self.sources.get(recording) or Source(recording, "", None, [])

    def _file_record(self, recording: str) -> Alignment:
        source = self._source_of(recording)
        annotation = Path(source.annotation) if source.annotation else None
        audio = Path(source.audio)
        return Alignment(
            {}, 1.0, recording=recording, audio=audio, audio_checksum=source.checksum, annotation=annotation
        )


def claim(folder: OutputFolder) -> None:
    """Refuses a folder that holds another command's results, since a search would replace files of the same names."""
    folder.claim([HITS, REPORT, SKIPPED, SOURCES])
    if folder.holds("*") and not folder.has_written(HITS):
        raise SegtrainError(f"{folder.path}: it holds another command's results; give the search a folder of its own")


def decided_sources(path: Path) -> dict[str, Source]:
    """The recordings that have decisions. A new search must go on listing them, whatever it finds."""
    if not (path / DECISIONS).exists():
        return {}
    earlier = StoredSearch(path)
    names = dict.fromkeys(hit.recording for hit in earlier.decisions().hits)
    return {name: earlier.sources[name] for name in names if name in earlier.sources}


def at_present_places(decided: Mapping[str, Source], dataset: StoredDataset, output: Path) -> dict[str, Source]:
    """Follows decided recordings that have moved, and refuses other audio under their names."""
    searched = sources_in(dataset) if decided else {}
    sources = {}
    for name, earlier in decided.items():
        present = searched.get(name, earlier)
        if earlier.checksum and present.checksum and earlier.checksum != present.checksum:
            cause = f"its decisions on {name!r} were made on other audio than {present.audio} now holds"
            raise SegtrainError(f"{output / DECISIONS}: {cause}; choose another -o, or delete those rows")
        sources[name] = replace(present, turns=earlier.turns, annotation=present.annotation or earlier.annotation)
    return sources


def write_hits(
    folder: OutputFolder,
    located: Sequence[LocatedHit],
    decided: Mapping[str, Source],
    skipped: Sequence[Skipped],
    page: str,
) -> None:
    spans: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))  # By recording and query.
    seconds: dict[str, float] = {}
    for hit, _, sound in located:
        spans[hit.recording][hit.query].append(Span(f"{hit.query} {hit.score:.2f}", hit.start, hit.end))
        seconds[hit.recording] = max(sound.recording_seconds, seconds.get(hit.recording, 0))
    sources = sources_of((one.utterance, one.sound) for one in located)
    for name, earlier in decided.items():
        new_turns = sources[name].turns if name in sources else []
        sources[name] = replace(earlier, turns=list(dict.fromkeys([*earlier.turns, *new_turns])))
    with folder.together():
        folder.write(HITS, _format_hits(located, any(len(source.channels) > 1 for source in sources.values())))
        folder.write(SOURCES, format_sources(sources))
        for recording, by_query in spans.items():
            tiers = [Tier(query, sorted(own, key=lambda span: span.start)) for query, own in by_query.items()]
            folder.write(layout.textgrid_name(recording), format_textgrid(tiers, seconds[recording]), durable=False)
        folder.remove(f"{layout.TEXTGRIDS}/*.TextGrid")
        save_skipped(folder, skipped)
        folder.write(REPORT, page)


def _format_hits(located: Sequence[LocatedHit], with_channels: bool) -> str:
    if with_channels:
        rows = (csv_line([*one.hit, one.utterance.channel]) for one in located)
        return csv_line([*Hit._fields, "channel"]) + "".join(rows)
    return "".join(map(csv_line, [Hit._fields, *(one.hit for one in located)]))
