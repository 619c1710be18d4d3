"""Reads the ELAN files that segtrain exported into the corpus itself, beside their audio.

They lend their word times to the corpus's own utterances, whatever its layout, so that exporting changes no id and
hides no transcript. They are the transcript only where there is no other, or where the user has changed their text.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from segtrain.annotation.pauses import word_key
from segtrain.annotation.tracks import Track, Tracks, in_order
from segtrain.base import ids
from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import TRANSCRIPTS, ReadReport
from segtrain.base.records import Skipped, Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts.tier_files import read_annotated
from segtrain.corpus.listing import Listing
from segtrain.text import transcripts

_SUFFIX = ".eaf"
_EXPORTS = "exported ELAN files"


def with_exports(
    utterances: list[Utterance], listing: Listing, settings: CorpusSettings, report: ReadReport
) -> list[Utterance | Skipped]:
    """Gives utterances, which must have their tokens, the word times or the text of their exported ELAN files."""
    by_recording = defaultdict(list)
    for utterance in utterances:
        by_recording[utterance.recording].append(utterance)
    items: list[Utterance | Skipped] = []
    for recording, own in by_recording.items():
        name = _export_of(own[0], listing)
        try:
            items += _with_export(own, name, listing, settings, report) if name else own
        except SegtrainError as error:
            items.append(Skipped(recording, str(error)))
    return items


def _export_of(utterance: Utterance, listing: Listing) -> str | None:
    if not listing.written:
        return None
    names = (ids.file_name(name) + _SUFFIX for name in (utterance.recording, listing.id_of(utterance.audio)))
    return next((name for name in names if name in listing.written), None)


def _with_export(
    own: list[Utterance], name: str, listing: Listing, settings: CorpusSettings, report: ReadReport
) -> list[Utterance]:
    path = listing.root / name
    if not any(utterance.tokens for utterance in own):
        return _as_transcript(own[0], path, settings, report)

    settings = settings.model_copy(update={"tiers": [], "encoding": "utf-8"})  # These are for the corpus's own files.
    exported = _as_transcript(own[0], path, settings, ReadReport())
    if listing.is_edited(name) and _tokens_of(exported) != _tokens_of(own):
        cause = "you edited it, and it has other words than the recording's transcript, which is not used"
        report.guess(path, cause, "make the two agree, or move one away")
        return _as_transcript(own[0], path, settings, report)
    report.note("word times from", _EXPORTS)
    return _with_word_times(own, exported, report)


def _as_transcript(first: Utterance, path: Path, settings: CorpusSettings, report: ReadReport) -> list[Utterance]:
    parent = Utterance(first.recording, first.recording, first.audio, annotation=path)
    utterances = read_annotated(parent, path, settings, report)
    report.note(TRANSCRIPTS, _EXPORTS)
    return [
        transcripts.with_tokens(replace(one, speaker=one.speaker or first.speaker), settings, report)
        for one in utterances
    ]


def _with_word_times(own: list[Utterance], exported: list[Utterance], report: ReadReport) -> list[Utterance]:
    """A whole recording goes last, and takes the words that the utterances inside it have left."""
    inner = [utterance for utterance in own if utterance.end is not None]
    inner = _attached(inner, _tracks(exported, without=set()), report)
    taken = {word for utterance in inner for word in utterance.words}
    parents = [utterance for utterance in own if utterance.end is None]
    return inner + _attached(parents, _tracks(exported, without=taken), report)


def _tracks(exported: list[Utterance], without: set[Span]) -> Tracks:
    by_speaker: dict[str, list[Span]] = defaultdict(list)
    for utterance in exported:
        by_speaker[utterance.speaker] += [word for word in utterance.words if word not in without]
    return Tracks(Track(in_order([words]), in_order([words]), speaker) for speaker, words in by_speaker.items())


def _attached(utterances: list[Utterance], tracks: Tracks, report: ReadReport) -> list[Utterance]:
    """One whose transcript has changed since the export stays as it is."""
    results = []
    for utterance in utterances:
        attached = tracks.attach(utterance)
        if _words_in(word.label for word in attached.words) == _tokens_of([utterance]):
            results.append(attached)
        else:
            report.note("exported word times not used, as the transcript has other words", utterance.id)
            results.append(utterance)
    return results


def _tokens_of(utterances: list[Utterance]) -> Counter[str]:
    return _words_in(token for utterance in utterances for token in utterance.tokens)


def _words_in(texts: Iterable[str]) -> Counter[str]:
    """In any order, since speakers may overlap."""
    tokens = itertools.chain.from_iterable(map(str.split, texts))
    return Counter(filter(None, map(word_key, tokens)))
