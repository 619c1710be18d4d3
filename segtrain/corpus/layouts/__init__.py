"""Recognises a corpus's layout, and reads it into the same records whichever it is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError, SettingsError
from segtrain.base.ids import last_part, stem
from segtrain.base.read_report import TRANSCRIPTS, ReadReport
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import channels, elan_exports, folder, kaldi, librispeech, summary, tables, timit
from segtrain.corpus.layouts.files import CorpusFiles
from segtrain.corpus.layouts.speakers import speaker_from_name
from segtrain.corpus.listing import is_audio
from segtrain.corpus.time_files import WordTimes
from segtrain.text import transcripts
from segtrain.text.transcripts.rows import between_spaces

# Each layout's test and its reader. The first that fits is taken, so the order matters.
_LAYOUTS = {
    "kaldi": (kaldi.fits, kaldi.read),
    "librispeech": (librispeech.fits, librispeech.read),
    "timit": (timit.fits, timit.read),
    "folder": (folder.fits, folder.read),
    "nemo": (tables.fits_nemo, tables.read_nemo),
    "table": (tables.fits_table, tables.read_table),
    "ljspeech": (tables.fits_ljspeech, tables.read_ljspeech),
    "audio": (lambda _files: False, folder.read_audio_alone),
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
    reading: list[str]
    """A line or two on how it was read, and on what in it was left."""
    guesses: list[str]
    """Each guess that may have dropped speech, with the way to overrule it."""
    unsaid_lines: list[Utterance]
    """The lines that are no utterances, because the word times say that none of their words is said."""
    without_text: list[Utterance] = field(default_factory=list)
    """The inputs that were skipped for that reason."""
    unchecked_drafts: int = 0
    """How many utterances have their text from word times that are a recogniser's guess."""


def read_corpus(
    path: Path,
    settings: CorpusSettings,
    times: WordTimes | None = None,
    text: str | None = None,
    need_text: bool = True,
    may_be_empty: bool = False,
) -> Corpus:
    """Reads a folder, a table, or one audio file, whose transcript may be given as `text`. It attaches any `times`."""
    if is_audio(settings.transcript_suffix or ""):
        raise SettingsError(f"corpus.transcript_suffix cannot be {settings.transcript_suffix!r}: that is audio")
    files = CorpusFiles(path, settings)
    report = files.report
    layout = _choose_layout(files)
    _fits, read = _LAYOUTS[layout]
    found = read(files) if text is None else _with_given_text(text, files)
    utterances = _distinct(_with_unlisted_audio(found, files), files)
    if settings.one_word:
        utterances = [_with_a_word(utterance, report) for utterance in utterances]
    utterances = [transcripts.with_tokens(utterance, settings, report) for utterance in utterances]
    if layout != "audio":
        utterances = elan_exports.with_exports(utterances, files)
    unsaid_lines = []
    untranscribed = {utterance.recording for utterance in utterances if not utterance.tokens}
    if times:
        report.found_tiers |= times.found_tiers
        times.expect(utterance.recording for utterance in utterances)
        unsaid_lines = [times.attach(line) for utterance in utterances for line in times.unsaid_lines(utterance)]
        utterances = [turn for utterance in utterances for turn in times.divide(utterance)]
    # The channels tell whose words are whose, so they are found before the times are attached.
    if settings.channel is None:
        utterances = channels.with_heard_channels(utterances, report)
    if times:
        utterances = [times.attach(utterance) for utterance in utterances]
    if settings.channel is None:
        utterances = list(channels.with_existing_channels(utterances, files))
    without_text = [utterance for utterance in utterances if need_text and not utterance.tokens]
    utterances = list(_usable(utterances, need_text, files))
    if not utterances and not (may_be_empty and without_text):
        raise _empty_corpus_error(layout, files)
    utterances.sort(key=lambda utterance: (utterance.recording, utterance.start, utterance.id))

    reading = summary.reading(layout, utterances, files)
    if settings.channel is not None:  # Results keep it, so that the sound that was timed is played and cut.
        utterances = [replace(utterance, channel=settings.channel) for utterance in utterances]
    drafts = sum(times.has_unchecked_draft(one) for one in utterances if one.recording in untranscribed) if times else 0
    skipped = files.unreadable + files.skipped
    return Corpus(path, layout, utterances, skipped, reading, report.guesses(), unsaid_lines, without_text, drafts)


def layout_of(path: Path, settings: CorpusSettings) -> str:
    """The name of the layout in which `read_corpus` would read the path."""
    return _choose_layout(CorpusFiles(path, settings))


def _choose_layout(files: CorpusFiles) -> str:
    if files.settings.format != "auto":
        return files.settings.format
    # TIMIT's transcripts are .txt files too, but need their own reader.
    if (files.settings.transcript_suffix or "").lower() != ".txt" and folder.has_named_transcripts(files):
        return "folder"
    if files.path.is_file() and is_audio(files.path.name):
        return "timit" if timit.fits(files) else "folder"
    return next((name for name, (fits, _read) in _LAYOUTS.items() if fits(files)), "folder")


def _with_given_text(text: str, files: CorpusFiles) -> list[Utterance]:
    path = files.path
    if not path.is_file() or len(files.audio) != 1:
        raise SegtrainError(f"{path}: --text goes with one audio file; leave it out for a corpus")
    files.report.note(TRANSCRIPTS, "--text")
    files.report.used_files.update(files.names)  # The user has said which transcript counts.
    speaker = speaker_from_name(path, files.settings, files.report)
    parent = Utterance(id=path.stem, recording=path.stem, audio=path.absolute(), text=text, speaker=speaker)
    return transcripts.utterances_of(parent, "--text", files.settings, files.report)


def _empty_corpus_error(layout: str, files: CorpusFiles) -> SegtrainError:
    """Names the first skipped input, or what keeps a table or manifest from being read, or else the layouts."""
    report = files.report
    skipped = files.unreadable + files.skipped
    if layout == "audio" and not skipped:
        return SegtrainError(f"{files.path}: found {files.describe()}, and no audio; give a folder of recordings")
    has_read_nothing = not report.used_files
    if (has_read_nothing or layout == "nemo") and (problem := next(tables.problems(files), None)):
        return SegtrainError(problem)
    if has_read_nothing and files.not_text and not report.why_no_transcript:
        return SegtrainError(next(iter(files.not_text.values())))
    # The folder layout is also the fallback, so its being chosen proves nothing.
    has_transcripts = report.used_files or files.ending(*folder.SUFFIXES)
    is_recognised = layout != "folder" or (files.audio and has_transcripts)
    if skipped and (is_recognised or report.why_no_transcript or files.unreadable):
        known_cause_first = sorted(skipped, key=lambda one: one.id not in report.why_no_transcript)
        return nothing_usable(files.path, known_cause_first)
    without_text = ". For audio alone, take -c discovery; for a file for each word, --one-word" if files.audio else ""
    return SegtrainError(f"{files.path}: found {files.describe()}; {_EXPECTED}{without_text}")


def nothing_usable(path: Path, skipped: list[Skipped]) -> SegtrainError:
    """The error for a corpus whose inputs were all skipped. It gives the first one's reason."""
    message = skipped[0].reason
    if len(skipped) > 1:
        message += f" (the first of {len(skipped)} skipped inputs; nothing in {path} can be used)"
    return SegtrainError(message)


def _with_unlisted_audio(utterances: Iterable[Utterance], files: CorpusFiles) -> Iterator[Utterance]:
    """Adds an utterance without a transcript for each audio file that has been neither read nor skipped."""
    mentioned = set()
    for utterance in utterances:
        mentioned.add(files.id_of(utterance.audio))
        yield utterance
    mentioned.update(skipped.id for skipped in files.skipped)
    for name in files.audio:
        if stem(name) not in mentioned:
            speaker = speaker_from_name(files.root / name, files.settings, files.report)
            yield Utterance(id=stem(name), recording=stem(name), audio=files.root / name, speaker=speaker)


def _distinct(utterances: Iterable[Utterance], files: CorpusFiles) -> list[Utterance]:
    """Drops exact repeats, and skips the later of two that claim one id."""
    utterance_by_id: dict[str, Utterance] = {}
    audio_by_recording: dict[str, Path] = {}
    for one in utterances:
        first_audio = audio_by_recording.setdefault(one.recording, one.audio)
        if first_audio != one.audio:
            clash = f"it would share the id {one.recording!r} with {first_audio}; rename or remove one"
            files.skip(one.id + one.audio.suffix, f"{one.audio}: {clash}")
        elif utterance_by_id.setdefault(one.id, one) != one:
            files.skip(f"{one.id} (again)", f"{one.audio}: the id {one.id!r} has two transcripts; remove one")
    return list(utterance_by_id.values())


def _with_a_word(utterance: Utterance, report: ReadReport) -> Utterance:
    """In a word list, a file without a transcript is named after its word."""
    if utterance.tokens:
        return utterance
    report.note(TRANSCRIPTS, "the files' names")
    return replace(utterance, text=last_part(utterance.recording))


def _usable(utterances: list[Utterance], need_text: bool, files: CorpusFiles) -> Iterator[Utterance]:
    """Skips those with wrong times or no fit transcript. The rest get single spaces between their tokens."""
    for utterance in utterances:
        problem = None
        if utterance.start < 0 or (utterance.end is not None and utterance.end <= utterance.start):
            problem = f"the utterance runs from {utterance.start} to {utterance.end} s; correct its times"
        elif need_text:
            known_cause = None if utterance.tokens else files.report.why_no_transcript.get(utterance.recording)
            problem = known_cause or transcript_problem(utterance.tokens)
        if problem:
            files.skip(utterance.id, f"{utterance.audio}: {problem}")
        else:
            yield replace(utterance, text=" ".join(between_spaces(utterance.text)))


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
