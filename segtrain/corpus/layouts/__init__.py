"""Recognises a corpus's layout, and reads it into the same records whichever it is."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from segtrain.base import limits
from segtrain.base.errors import SegtrainError, SettingsError
from segtrain.base.ids import last_part, stem
from segtrain.base.read_report import TRANSCRIPTS, ReadReport
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import (
    channels,
    elan_exports,
    folder,
    kaldi,
    librispeech,
    ljspeech,
    nemo,
    summary,
    table,
    timit,
)
from segtrain.corpus.layouts.speakers import speaker_from_name
from segtrain.corpus.listing import Listing, is_audio
from segtrain.corpus.word_times import WordTimes
from segtrain.text import transcripts
from segtrain.text.transcripts.rows import between_spaces


class _Layout(NamedTuple):
    fits: Callable[[Listing, CorpusSettings], bool]
    read: Callable[[Listing, CorpusSettings, ReadReport], Iterable[Utterance | Skipped]]


# The first layout that fits is taken, so the order matters.
_LAYOUTS = {
    "kaldi": _Layout(kaldi.fits, kaldi.read),
    "librispeech": _Layout(librispeech.fits, librispeech.read),
    "timit": _Layout(timit.fits, timit.read),
    "folder": _Layout(folder.fits, folder.read),
    "nemo": _Layout(nemo.fits, nemo.read),
    "table": _Layout(table.fits, table.read),
    "ljspeech": _Layout(ljspeech.fits, ljspeech.read),
    "audio": _Layout(fits=lambda *_: False, read=folder.read_audio_alone),
}
_EXPECTED = (
    "expected audio with a .lab, .txt, .TextGrid, .eaf, .srt, .vtt or .cha file of the same name, a CSV or TSV "
    "table whose header names an audio and a text column, "
    "or a Kaldi, LibriSpeech, TIMIT, LJSpeech or NeMo corpus"
)


@dataclass
class Corpus:
    """The utterances that were read from a corpus, the inputs that were skipped, and how it was read."""

    path: Path
    layout: str
    utterances: list[Utterance]
    """Those of one recording stand together, in the order of time."""
    skipped: list[Skipped]
    reading: list[str] = field(default_factory=list)
    """A line or two on how it was read, and on what in it was left."""
    guesses: list[str] = field(default_factory=list)
    """Each guess that may have dropped speech, with the way to overrule it."""


def read_corpus(
    path: Path,
    settings: CorpusSettings,
    times: WordTimes | None = None,
    text: str | None = None,
    need_text: bool = True,
) -> Corpus:
    """Reads a folder, a table, or one audio file, whose transcript may be given as `text`. It attaches any `times`."""
    if is_audio(settings.transcript_suffix or ""):
        raise SettingsError(f"corpus.transcript_suffix cannot be {settings.transcript_suffix!r}: that is audio")
    listing = _list_files(path)
    layout = _choose_layout(path, listing, settings)
    report = ReadReport()
    if text is None:
        items = _LAYOUTS[layout].read(listing, settings, report)
    else:
        items = _with_given_text(path, text, listing, settings, report)

    corpus = Corpus(path, layout, utterances=[], skipped=list(listing.unreadable))
    utterances = _sift(_distinct(_with_unlisted_audio(items, listing, settings, report)), corpus)
    if settings.one_word:
        utterances = [_with_a_word(utterance, report) for utterance in utterances]
    utterances = [transcripts.with_tokens(utterance, settings, report) for utterance in utterances]
    if layout != "audio":
        utterances = _sift(elan_exports.with_exports(utterances, listing, settings, report), corpus)
    if times:
        report.found_tiers |= times.found_tiers
        times.expect(utterance.recording for utterance in utterances)
        utterances = [turn for utterance in utterances for turn in times.divide(utterance)]
    # The channels tell whose words are whose, so they are found before the times are attached.
    if settings.channel is None:
        utterances = channels.with_heard_channels(utterances, report)
    if times:
        utterances = [times.attach(utterance) for utterance in utterances]
    if settings.channel is None:
        utterances = _sift(channels.with_existing_channels(utterances, report), corpus)
    corpus.utterances = _sift((_checked(utterance, need_text, report) for utterance in utterances), corpus)
    if not corpus.utterances:
        raise _empty_corpus_error(corpus, listing, settings, report)
    corpus.utterances.sort(key=lambda utterance: (utterance.recording, utterance.start, utterance.id))

    summary.note_unused_files(listing, corpus.utterances, report)
    summary.note_unused_options(layout, corpus.utterances, listing, settings, report)
    corpus.reading = report.reading(summary.heading(layout, corpus.utterances))
    corpus.guesses = report.guesses()
    if settings.channel is not None:  # Results keep it, so that the sound that was timed is played and cut.
        corpus.utterances = [replace(utterance, channel=settings.channel) for utterance in corpus.utterances]
    return corpus


def layout_of(path: Path, settings: CorpusSettings) -> str:
    """The name of the layout in which `read_corpus` would read the path."""
    return _choose_layout(path, _list_files(path), settings)


def _sift(items: Iterable[Utterance | Skipped], corpus: Corpus) -> list[Utterance]:
    """The utterances. The rest joins what the corpus has skipped."""
    utterances = []
    for item in items:
        if isinstance(item, Skipped):
            corpus.skipped.append(item)
        else:
            utterances.append(item)
    return utterances


def _list_files(path: Path) -> Listing:
    """A single audio file is listed with the files that are named after it."""
    if path.is_dir():
        return Listing(path)
    if not path.is_file():
        raise SegtrainError(f"{path}: there is no such folder or file; check the path")
    names = [path.name]
    if is_audio(path.name):
        siblings = [other.name for other in path.parent.iterdir() if other.name.startswith(path.stem)]
        names += Listing(path.parent, names=siblings).companions(path.stem)
    return Listing(path.parent, names=names)


def _choose_layout(path: Path, listing: Listing, settings: CorpusSettings) -> str:
    if settings.format != "auto":
        return settings.format
    # TIMIT's transcripts are .txt files too, but need their own reader.
    if (settings.transcript_suffix or "").lower() != ".txt" and folder.has_named_transcripts(listing, settings):
        return "folder"
    is_single_audio = path.is_file() and is_audio(path.name)
    for name in ["timit"] if is_single_audio else _LAYOUTS:
        if _LAYOUTS[name].fits(listing, settings):
            return name
    return "folder"


def _with_given_text(
    path: Path, text: str, listing: Listing, settings: CorpusSettings, report: ReadReport
) -> list[Utterance]:
    if not path.is_file() or len(listing.audio) != 1:
        raise SegtrainError(f"{path}: --text goes with one audio file; leave it out for a corpus")
    report.note(TRANSCRIPTS, "--text")
    speaker = speaker_from_name(path, settings, report)
    parent = Utterance(id=path.stem, recording=path.stem, audio=path.absolute(), text=text, speaker=speaker)
    return transcripts.utterances_of(parent, "--text", settings, report)


def _empty_corpus_error(
    corpus: Corpus, listing: Listing, settings: CorpusSettings, report: ReadReport
) -> SegtrainError:
    """Names the first skipped input, or what keeps a table or manifest from being read, or else the layouts."""
    if corpus.layout == "audio" and not corpus.skipped:
        return SegtrainError(f"{corpus.path}: found {listing.describe()}, and no audio; give a folder of recordings")
    has_read_nothing = not report.used_files
    if has_read_nothing or corpus.layout == "nemo":
        problems = itertools.chain(nemo.problems(listing, settings), table.problems(listing, settings))
        if problem := next(problems, None):
            return SegtrainError(problem)
    if has_read_nothing and listing.not_text and not report.why_no_transcript:
        return SegtrainError(next(iter(listing.not_text.values())))
    # The folder layout is also the fallback, so its being chosen proves nothing.
    has_transcripts = report.used_files or listing.ending(*folder.SUFFIXES)
    is_recognised = corpus.layout != "folder" or (listing.audio and has_transcripts)
    if corpus.skipped and (is_recognised or report.why_no_transcript or listing.unreadable):
        known_cause_first = sorted(corpus.skipped, key=lambda skipped: skipped.id not in report.why_no_transcript)
        return nothing_usable(corpus.path, known_cause_first)
    without_text = ". For audio alone, take -c discovery; for a file for each word, --one-word" if listing.audio else ""
    return SegtrainError(f"{corpus.path}: found {listing.describe()}; {_EXPECTED}{without_text}")


def nothing_usable(path: Path, skipped: list[Skipped]) -> SegtrainError:
    """The error for a corpus whose inputs were all skipped. It gives the first one's reason."""
    message = skipped[0].reason
    if len(skipped) > 1:
        message += f" (the first of {len(skipped)} skipped inputs; nothing in {path} can be used)"
    return SegtrainError(message)


def _with_unlisted_audio(
    items: Iterable[Utterance | Skipped], listing: Listing, settings: CorpusSettings, report: ReadReport
) -> Iterator[Utterance | Skipped]:
    """Adds an utterance without a transcript for each audio file that no item mentions."""
    mentioned = set()
    for item in items:
        if isinstance(item, Utterance):
            mentioned.add(listing.id_of(item.audio))
        else:
            mentioned.add(item.id)
        yield item
    for name in listing.audio:
        recording = stem(name)
        if recording not in mentioned:
            audio = listing.root / name
            speaker = speaker_from_name(audio, settings, report)
            yield Utterance(id=recording, recording=recording, audio=audio, speaker=speaker)


def _distinct(items: Iterable[Utterance | Skipped]) -> Iterator[Utterance | Skipped]:
    """Drops exact repeats, and skips the later of two that claim one id."""
    utterance_by_id: dict[str, Utterance] = {}
    audio_by_recording: dict[str, Path] = {}
    for item in items:
        if isinstance(item, Skipped):
            yield item
            continue
        first_audio = audio_by_recording.setdefault(item.recording, item.audio)
        if first_audio != item.audio:
            clash = f"it would share the id {item.recording!r} with {first_audio}; rename or remove one"
            yield Skipped(item.id + item.audio.suffix, f"{item.audio}: {clash}")
        elif item.id not in utterance_by_id:
            utterance_by_id[item.id] = item
            yield item
        elif utterance_by_id[item.id] != item:
            yield Skipped(f"{item.id} (again)", f"{item.audio}: the id {item.id!r} has two transcripts; remove one")


def _with_a_word(utterance: Utterance, report: ReadReport) -> Utterance:
    """In a word list, a file without a transcript is named after its word."""
    if utterance.tokens:
        return utterance
    report.note(TRANSCRIPTS, "the files' names")
    return replace(utterance, text=last_part(utterance.recording))


def _checked(utterance: Utterance, need_text: bool, report: ReadReport) -> Utterance | Skipped:
    """The utterance with single spaces between its tokens, or else why it cannot be used."""
    problem = None
    has_no_duration = utterance.end is not None and utterance.end <= utterance.start
    if utterance.start < 0 or has_no_duration:
        problem = f"the utterance runs from {utterance.start} to {utterance.end} s; correct its times"
    elif need_text:
        known_cause = None if utterance.tokens else report.why_no_transcript.get(utterance.recording)
        problem = known_cause or transcript_problem(utterance.tokens)
    if problem:
        return Skipped(utterance.id, f"{utterance.audio}: {problem}")
    return replace(utterance, text=" ".join(between_spaces(utterance.text)))


def transcript_problem(tokens: Sequence[str]) -> str | None:
    """Why a transcript cannot be aligned, with the remedy, or None if it can."""
    if sum(map(len, tokens)) + len(tokens) - 1 > limits.TRANSCRIPT_BYTES:
        return f"its transcript is longer than the limit of {limits.TRANSCRIPT_BYTES // 2**20} MB; split the recording"
    if not tokens:
        return "it has no transcript, or an empty one; add one of the same name, or its row"
    longest = max(map(len, tokens))
    if longest > limits.TOKEN_CHARACTERS:
        return f"a word has {longest} characters, and the limit is {limits.TOKEN_CHARACTERS}; put spaces between words"
    return None
