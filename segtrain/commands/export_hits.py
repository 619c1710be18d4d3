"""Writes a search's confirmed hits in the formats of other programs. Each hit is an utterance of one word."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from segtrain.alignments import writers
from segtrain.alignments.writers.base import Destination, Recording, Writer
from segtrain.alignments.writers.dictionary import HitDictionaryWriter
from segtrain.alignments.writers.hit_tiers import HitElanWriter
from segtrain.base import ids
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, first_few, one_of
from segtrain.base.progress import Progress
from segtrain.base.shell import shell_command
from segtrain.base.storage.folder import OutputFolder, output_folder
from segtrain.search.decisions import CONFIRMED
from segtrain.search.hits import StoredSearch

_WRITERS: dict[str, type[Writer]] = {"eaf": HitElanWriter, "dictionary": HitDictionaryWriter}
_WRITERS |= {kind: writers.ON_REQUEST[kind] for kind in ("clips", "csv", "json")}
_CUT_FROM_AUDIO = {"clips", "dictionary"}


def export_hits(
    path: Path, kinds: Collection[str], output: Path, corpus: Path | None, progress: Progress
) -> tuple[int, int]:
    """Returns the numbers of hits and of recordings. Nothing changes unless all is written."""
    if unfit := [kind for kind in kinds if kind not in _WRITERS]:
        cause = f"it holds a search's hits, and --to {unfit[0]} needs an aligned transcript"
        raise SegtrainError(f"{path}: {cause}; export them to {one_of(_WRITERS)}")
    search = StoredSearch(path, corpus)
    confirmed: dict[str, dict[str, Alignment]] = defaultdict(dict)  # By recording and id, so a repeated row is one hit.
    for hit in sorted(search.decisions().hits, key=lambda hit: (hit.recording, hit.start)):
        if hit.decision == CONFIRMED:
            record = search.record_of(hit)
            confirmed[hit.recording][record.id] = record
    if not confirmed:
        review = shell_command("segtrain", "review", path)
        raise SegtrainError(f"{path}: none of its hits is confirmed; hear them and press Y at the right ones: {review}")

    classes = [_WRITERS[kind] for kind in dict.fromkeys(kinds)]
    with output_folder(output) as folder, folder.together():
        destination = Destination(folder, "utf-8", progress, is_export=True)
        with destination.open_files:
            recordings = _recordings(search, confirmed, kinds, progress)
            writers.feed([writer_class(destination) for writer_class in classes], recordings)
        for writer_class in classes:
            if writer_class is HitElanWriter:
                _warn_of_earlier_files(search.sources.keys() - confirmed.keys(), folder, progress)
            else:
                folder.remove(*writer_class.own_files())
    return sum(map(len, confirmed.values())), len(confirmed)


def _recordings(
    search: StoredSearch, confirmed: Mapping[str, Mapping[str, Alignment]], kinds: Collection[str], progress: Progress
) -> Iterator[Recording]:
    progress.start("Exporting", len(confirmed))
    unlinked = []
    for name, records in confirmed.items():
        try:
            audio = search.audio_of(name)
        except SegtrainError as error:
            if _CUT_FROM_AUDIO.intersection(kinds) or name not in search.sources:
                raise
            audio = Path(search.sources[name].audio)
            unlinked.append(str(error))
        elan_file = search.elan_file_of(name, audio)
        yield Recording([replace(record, audio=audio, annotation=elan_file) for record in records.values()])
        progress.advance()
    if unlinked and "eaf" in kinds:
        progress.warn(f"ELAN may not find the audio of {counted(len(unlinked), 'recording')}: {unlinked[0]}")


def _warn_of_earlier_files(without_hits: Iterable[str], folder: OutputFolder, progress: Progress) -> None:
    """They are not removed, since they may hold another search's hits or an alignment."""
    names = sorted(ids.file_name(recording) + HitElanWriter.suffix for recording in without_hits)
    if earlier := [name for name in names if folder.has_written(name) and (folder.path / name).exists()]:
        progress.warn(f"left from an earlier export, for recordings with no confirmed hit now: {first_few(earlier)}")
