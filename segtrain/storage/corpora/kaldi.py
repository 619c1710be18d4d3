"""Kaldi data folders: wav.scp, text, and optionally segments and utt2spk. The ids are the folder's own."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.files import parse_number, read_text
from segtrain.storage.formats.lines import parse_keyed
from segtrain.storage.listing import Listing


def fits(listing: Listing, _settings: CorpusSettings) -> bool:
    return bool(listing.called("wav.scp"))


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name in listing.called("wav.scp"):
        scp = listing.root / name
        if re.search(r"(^|/)split\d+(utt)?/", name):  # Kaldi's copies for parallel jobs.
            continue
        sources, texts, segments, speakers = (
            parse_keyed(read_text(path, limits.TABLE_BYTES, settings.encoding), str(path)) if path.is_file() else {}
            for path in (scp, *map(scp.with_name, ("text", "segments", "utt2spk")))
        )
        for key in {**(segments or sources), **texts}:
            try:
                recording, start, end = (
                    _segment(key, segments, scp.with_name("segments")) if segments else (key, 0, None)
                )
                audio = _audio(sources.get(recording), recording, scp, listing)
                yield Utterance(key, recording, audio, texts.get(key, ""), speakers.get(key, ""), start, end)
            except SegtrainError as error:
                yield Skipped(key, str(error))


def _segment(key: str, segments: dict[str, str], path: Path) -> tuple[str, float, float | None]:
    fields = segments.get(key, "").split()
    if len(fields) < 3:
        raise SegtrainError(f"{path}: {key!r} needs a line `utterance recording start end`; add or correct it")
    start, end = (parse_number(field, f"{path}, {key}") for field in fields[1:3])
    return fields[0], start, None if end == -1 else end


def _audio(source: str | None, recording: str, scp: Path, listing: Listing) -> Path:
    if not source:
        raise SegtrainError(f"{scp}: {recording!r} has no audio; add its line")
    if source.endswith("|") or source.startswith("|"):
        remedy = "run it yourself, save the output as a WAV file and list that"
        raise SegtrainError(f"{scp}: {recording!r} is a shell pipe, which is never executed; {remedy}")
    # Recipes give paths from their own folder, above data/<set>/.
    near = [Path(os.path.normpath(folder / source)) for folder in scp.parents[:3]]
    return next(filter(os.path.isfile, near), None) or listing.locate(source, scp.parent)
