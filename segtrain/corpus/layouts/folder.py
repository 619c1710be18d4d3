"""Audio with a transcript, a TextGrid or an ELAN file of the same name. Subfolders are speakers."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from segtrain.annotation import tiers
from segtrain.annotation.tracks import parse_ctm_tracks
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import comparable_id, last_part, stem, suffix
from segtrain.base.read_report import SPEAKERS, TRANSCRIPTS, ReadReport, listed
from segtrain.base.records import Utterance
from segtrain.corpus.layouts.files import CorpusFiles
from segtrain.corpus.layouts.speakers import speaker_of
from segtrain.corpus.layouts.tier_files import from_word_tracks, read_annotated
from segtrain.corpus.listing import AUDIO
from segtrain.text import transcripts
from segtrain.text.transcripts import tables

_PLAIN = (".lab", ".txt")
_TIMED = (*tiers.SUFFIXES, ".ctm")
SUFFIXES = (*_PLAIN, *_TIMED)
_NOT_TRANSCRIPTS = ("readme", "license", "licence", "lexicon")
_CLEARLY_MORE = 1.1


def fits(files: CorpusFiles) -> bool:
    """Whether most of the audio has a transcript beside it."""
    transcribed = sum(1 for name in files.audio if files.beside(stem(name), *SUFFIXES))
    return transcribed > len(files.audio) / 2


def has_named_transcripts(files: CorpusFiles) -> bool:
    """Whether --transcript-suffix finds a file for any recording."""
    return any(_named_transcript(stem(name), files) for name in files.audio)


def _named_transcript(recording: str, files: CorpusFiles) -> str | None:
    ending = files.settings.transcript_suffix  # It may be more than a suffix, such as `_trans.txt`.
    return files.beside(stem(recording + ending), suffix(recording + ending)) if ending else None


def read(files: CorpusFiles) -> Iterator[Utterance]:
    for parent in _whole_recordings(files):
        with files.skipping(parent.id):
            for utterance in _read_recording(parent, files):
                speaker = utterance.speaker or speaker_of(parent.id, parent.audio, files.settings, files.report)
                yield replace(utterance, speaker=speaker)
    if files.path.is_dir():
        _skip_transcripts_without_audio(files)


def read_audio_alone(files: CorpusFiles) -> Iterator[Utterance]:
    """Reads each recording as one utterance without text, whatever lies beside it."""
    for parent in _whole_recordings(files):
        yield replace(parent, speaker=speaker_of(parent.id, parent.audio, files.settings, files.report))


def _whole_recordings(files: CorpusFiles) -> Iterator[Utterance]:
    # Of two files with one stem, the first is kept.
    for name in sorted(files.audio, key=lambda name: AUDIO.index(suffix(name))):
        yield Utterance(id=stem(name), recording=stem(name), audio=files.root / name)


def _skip_transcripts_without_audio(files: CorpusFiles) -> None:
    """With --transcript-suffix, other text files are not taken for transcripts."""
    endings: tuple[str, ...] = (*_PLAIN, *tiers.SUFFIXES)
    if files.settings.transcript_suffix and has_named_transcripts(files):
        endings = (files.settings.transcript_suffix.lower(), *tiers.SUFFIXES)
    companions = {name for recording in files.report.why_no_transcript for name in files.companions(recording)}
    for name in files.ending(*endings):
        ending = next(filter(name.lower().endswith, endings))
        recording = name[: -len(ending)]
        is_transcript = last_part(recording).lower() not in _NOT_TRANSCRIPTS and name not in companions
        if is_transcript and not files.beside(recording, *AUDIO):
            files.report.used_files.add(name)
            files.skip(recording, f"{files.root / name}: it has no audio; put a file of the same name beside it")


def _read_recording(parent: Utterance, files: CorpusFiles) -> list[Utterance]:
    """`parent` spans the recording, and has no text or speaker yet."""
    settings, report = files.settings, files.report
    transcript_name, timed_name = _files_of(parent.id, files)
    report.used_files.update(filter(None, (transcript_name, timed_name)))
    if transcript_name:
        parent = replace(parent, text=transcripts.read_transcript(files.root / transcript_name, settings.encoding))
    if timed_name is None:
        utterances = [parent]
    elif suffix(timed_name) == ".ctm":
        utterances = _from_ctm(parent, timed_name, files)
    else:
        path = files.root / timed_name
        utterances = read_annotated(replace(parent, annotation=path), path, settings, report)
        _doubt_choice_of_file(parent, timed_name, utterances, files)

    uses_transcript = bool(parent.tokens) and [utterance.id for utterance in utterances] == [parent.id]
    source_name = transcript_name if uses_transcript else timed_name
    if source_name:
        ending = comparable_id(source_name)[len(comparable_id(parent.id)) :]
        report.note(TRANSCRIPTS, f"{ending} files")
    elif transcript_name is None or suffix(transcript_name) in _PLAIN:
        _suggest_suffix(parent.id, files)
    if transcript_name and parent.tokens and not uses_transcript:
        report.used_files.discard(transcript_name)
    if transcript_name and uses_transcript:
        return transcripts.utterances_of(utterances[0], str(files.root / transcript_name), settings, report)
    return utterances


def _doubt_choice_of_file(parent: Utterance, used: str, utterances: list[Utterance], files: CorpusFiles) -> None:
    """A TextGrid is often a copy of the ELAN file beside it, but may also hold just a part."""
    other = files.beside(parent.id, ".eaf")
    if other is None or other == used or files.settings.transcript_suffix:
        return
    with suppress(SegtrainError):
        others = read_annotated(replace(parent, text=""), files.root / other, files.settings, ReadReport())
        if sum(len(one.tokens) for one in others) > _CLEARLY_MORE * sum(len(one.tokens) for one in utterances):
            cause = "it has more speech than the TextGrid beside it, which is used"
            files.report.guess(files.root / other, cause, "choose with --transcript-suffix .eaf or .TextGrid")


def _files_of(recording: str, files: CorpusFiles) -> tuple[str | None, str | None]:
    """The names of its plain transcript, and of its file with times."""
    transcript_name = files.beside(recording, *_PLAIN)
    timed_name = files.beside(recording, *_TIMED)
    if named := _named_transcript(recording, files):
        return (None, named) if suffix(named) in _TIMED else (named, timed_name)
    if transcript_name or timed_name:
        return transcript_name, timed_name
    if captions_name := files.beside(recording, *transcripts.TIMED_SUFFIXES):
        return captions_name, None
    # A table beside a recording may hold its turns, but also measurements.
    names = filter(None, (files.beside(recording, ending) for ending in transcripts.TABLE_SUFFIXES))
    return next((name for name, content in files.texts(names) if tables.fits(content, name)), None), None


def _suggest_suffix(recording: str, files: CorpusFiles) -> None:
    endings = [name.removeprefix(recording) for name in files.companions(recording)]
    unknown = [ending for ending in endings if ending.lower() not in SUFFIXES]
    unreadable = [ending for ending in unknown if transcripts.why_unreadable(ending)]
    if unreadable and unreadable == unknown:
        other = last_part(recording) + unreadable[0]
        cause = f"it has no transcript that is read: {other} is {transcripts.why_unreadable(other)}"
        files.report.why_no_transcript[recording] = cause
    elif unknown:
        unknown.sort(key=unreadable.__contains__)
        cause = f"it has no transcript, but {listed([last_part(recording) + ending for ending in unknown])} beside it"
        remedy = f"if that is its transcript, give --transcript-suffix {unknown[0]}"
        files.report.why_no_transcript[recording] = f"{cause}; {remedy}"


def _from_ctm(parent: Utterance, name: str, files: CorpusFiles) -> list[Utterance]:
    """A lone id is this recording's, however it is spelt."""
    path, report = files.root / name, files.report
    tracks_by_id = parse_ctm_tracks(files.text(name, limits.ANNOTATION_BYTES), str(path))
    spellings = map(comparable_id, (parent.id, last_part(parent.id), parent.audio.name))
    own_ids = [spelling for spelling in spellings if spelling in tracks_by_id]
    if len(tracks_by_id) == 1:
        own_ids = list(tracks_by_id)
    other_ids = [other for other in tracks_by_id if other not in own_ids[:1]]
    report.note("ids of other recordings, left in CTM files", *other_ids)
    if not own_ids:
        if other_ids:
            cause = f"{path.name} has the ids {listed(other_ids)}, and not this recording's"
            report.why_no_transcript[parent.recording] = f"{cause}; correct them"
        return [parent]
    utterances = from_word_tracks(parent, tracks_by_id[own_ids[0]], path, report)
    if len(utterances) > 1:
        report.note(SPEAKERS, "channels")
    return utterances
