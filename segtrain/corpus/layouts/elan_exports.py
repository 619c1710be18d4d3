"""Reads the ELAN files that segtrain exported into the corpus itself, beside their audio.

They lend their word times to the corpus's own utterances, whatever its layout, so that exporting changes no id and
hides no transcript. They are the transcript only where there is no other, or where the user has changed their text.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from segtrain.annotation.pauses import word_keys
from segtrain.annotation.tracks import Track, Tracks, in_order
from segtrain.base import ids
from segtrain.base.read_report import TRANSCRIPTS, ReadReport
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts.files import CorpusFiles
from segtrain.corpus.layouts.tier_files import read_annotated
from segtrain.text import transcripts

_EXPORTS = "exported ELAN files"


def with_exports(utterances: list[Utterance], files: CorpusFiles) -> list[Utterance]:
    """Gives utterances, which must have their tokens, the word times or the text of their exported ELAN files."""
    if not files.written:
        return utterances
    by_recording = defaultdict(list)
    for utterance in utterances:
        by_recording[utterance.recording].append(utterance)
    results = []
    for recording, own in by_recording.items():
        with files.skipping(recording):
            results += _with_export(own, files)
    return results


def _with_export(own: list[Utterance], files: CorpusFiles) -> list[Utterance]:
    first, report = own[0], files.report
    names = (ids.file_name(name) + ".eaf" for name in (first.recording, files.id_of(first.audio)))
    name = next((name for name in names if name in files.written), None)
    if name is None:
        return own
    path = files.root / name
    if not any(utterance.tokens for utterance in own):
        return _as_transcript(first, path, files.settings, report)

    settings = files.settings.model_copy(update={"tiers": [], "encoding": "utf-8"})  # These are for the user's files.
    exported = _as_transcript(first, path, settings, ReadReport())
    ledger, name_in_ledger = files.written[name]
    is_transcript = all(utterance.tokens for utterance in exported)  # A draft's unchecked lines have no text.
    if is_transcript and ledger.belongs_to_user(name_in_ledger) and _tokens_of(exported) != _tokens_of(own):
        cause = "you edited it, and it has other words than the recording's transcript, which is not used"
        report.guess(path, cause, "make the two agree, or move one away")
        return _as_transcript(first, path, settings, report)
    report.note("word times from", _EXPORTS)
    # A whole recording goes last, and takes the words that the utterances inside it have left.
    inner = _attached([one for one in own if one.end is not None], exported, set(), report)
    taken = {word for utterance in inner for word in utterance.words}
    return inner + _attached([one for one in own if one.end is None], exported, taken, report)


def _as_transcript(first: Utterance, path: Path, settings: CorpusSettings, report: ReadReport) -> list[Utterance]:
    parent = Utterance(first.recording, first.recording, first.audio, annotation=path)
    utterances = read_annotated(parent, path, settings, report)
    report.note(TRANSCRIPTS, _EXPORTS)
    return [
        transcripts.with_tokens(replace(one, speaker=one.speaker or first.speaker), settings, report)
        for one in utterances
    ]


def _attached(own: list[Utterance], exported: list[Utterance], taken: set[Span], report: ReadReport) -> list[Utterance]:
    """Gives utterances the exported words that are not taken, unless their transcript has changed since the export."""
    by_speaker: dict[str, list[Span]] = defaultdict(list)
    for utterance in exported:
        by_speaker[utterance.speaker] += [word for word in utterance.words if word not in taken]
    tracks = Tracks(Track(in_order([words]), in_order([words]), speaker) for speaker, words in by_speaker.items())
    results = []
    for utterance in own:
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
    return Counter(word_keys(" ".join(texts).split()))
