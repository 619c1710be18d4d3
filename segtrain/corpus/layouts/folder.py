"""Audio with a transcript, a TextGrid or an ELAN file of the same name. Subfolders are speakers."""

from collections.abc import Iterator
from dataclasses import replace

from segtrain.annotation import tiers
from segtrain.annotation.tracks import parse_ctm_tracks
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import comparable_id, last_part, stem, suffix
from segtrain.base.read_report import SPEAKERS, TRANSCRIPTS, ReadReport, listed
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import read_text
from segtrain.corpus.layouts.speakers import speaker_of
from segtrain.corpus.layouts.tier_files import from_word_tracks, read_annotated
from segtrain.corpus.listing import AUDIO, Listing
from segtrain.text import transcripts
from segtrain.text.transcripts import tables

_PLAIN = (".lab", ".txt")
_TIMED = (*tiers.SUFFIXES, ".ctm")
SUFFIXES = (*_PLAIN, *_TIMED)
_NOT_TRANSCRIPTS = ("readme", "license", "licence", "lexicon")
_CLEARLY_MORE = 1.1


def fits(listing: Listing, _settings: CorpusSettings) -> bool:
    """Whether most of the audio has a transcript beside it."""
    transcribed = sum(1 for name in listing.audio if listing.beside(stem(name), *SUFFIXES))
    return transcribed > len(listing.audio) / 2


def has_named_transcripts(listing: Listing, settings: CorpusSettings) -> bool:
    """Whether --transcript-suffix finds a file for any recording."""
    ending = settings.transcript_suffix
    return ending is not None and any(listing.with_ending(stem(name), ending) for name in listing.audio)


def read(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Utterance | Skipped]:
    for parent in _whole_recordings(listing):
        recording = parent.recording
        try:
            utterances = _read_recording(parent, listing, settings, report)
        except SegtrainError as error:
            yield Skipped(recording, str(error))
            continue
        for utterance in utterances:
            speaker = utterance.speaker or speaker_of(recording, parent.audio, settings, report)
            yield replace(utterance, speaker=speaker)
    if listing.is_whole_folder:
        yield from _transcripts_without_audio(listing, settings, report)


def read_audio_alone(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Utterance]:
    """Reads each recording as one utterance without text, whatever lies beside it."""
    for parent in _whole_recordings(listing):
        yield replace(parent, speaker=speaker_of(parent.recording, parent.audio, settings, report))


def _whole_recordings(listing: Listing) -> Iterator[Utterance]:
    # Of two files with one stem, the first is kept.
    for name in sorted(listing.audio, key=lambda name: AUDIO.index(suffix(name))):
        yield Utterance(id=stem(name), recording=stem(name), audio=listing.root / name)


def _transcripts_without_audio(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Skipped]:
    """With --transcript-suffix, other text files are not taken for transcripts."""
    endings: tuple[str, ...] = (*_PLAIN, *tiers.SUFFIXES)
    if settings.transcript_suffix and has_named_transcripts(listing, settings):
        endings = (settings.transcript_suffix.lower(), *tiers.SUFFIXES)
    companions: set[str] = set()
    for recording in report.why_no_transcript:
        companions.update(listing.companions(recording))
    for name in listing.ending(*endings):
        ending = next(filter(name.lower().endswith, endings))
        recording = name[: -len(ending)]
        is_transcript = last_part(recording).lower() not in _NOT_TRANSCRIPTS and name not in companions
        if is_transcript and not listing.beside(recording, *AUDIO):
            report.used_files.add(name)
            yield Skipped(recording, f"{listing.root / name}: it has no audio; put a file of the same name beside it")


def _read_recording(
    parent: Utterance, listing: Listing, settings: CorpusSettings, report: ReadReport
) -> list[Utterance]:
    """`parent` spans the recording, and has no text or speaker yet."""
    transcript_name, timed_name = _files_of(parent.id, listing, settings)
    report.used_files.update(filter(None, (transcript_name, timed_name)))
    if transcript_name:
        parent = replace(parent, text=transcripts.read_transcript(listing.root / transcript_name, settings.encoding))
    if timed_name is None:
        utterances = [parent]
    elif suffix(timed_name) == ".ctm":
        utterances = _from_ctm(parent, timed_name, listing, settings, report)
    else:
        path = listing.root / timed_name
        utterances = read_annotated(replace(parent, annotation=path), path, settings, report)
        _doubt_choice_of_file(parent.id, timed_name, utterances, listing, settings, report)

    uses_transcript = bool(parent.tokens) and [utterance.id for utterance in utterances] == [parent.id]
    source_name = transcript_name if uses_transcript else timed_name
    if source_name:
        ending = comparable_id(source_name)[len(comparable_id(parent.id)) :]
        report.note(TRANSCRIPTS, f"{ending} files")
    elif transcript_name is None or suffix(transcript_name) in _PLAIN:
        _suggest_suffix(parent.id, listing, report)
    if transcript_name and parent.tokens and not uses_transcript:
        report.used_files.discard(transcript_name)
    if transcript_name and uses_transcript:
        return transcripts.utterances_of(utterances[0], str(listing.root / transcript_name), settings, report)
    return utterances


def _doubt_choice_of_file(
    recording: str,
    used: str,
    utterances: list[Utterance],
    listing: Listing,
    settings: CorpusSettings,
    report: ReadReport,
) -> None:
    """A TextGrid is often a copy of the ELAN file beside it, but may also hold just a part."""
    other = listing.beside(recording, ".eaf")
    if other is None or other == used or settings.transcript_suffix:
        return
    parent = Utterance(id=recording, recording=recording, audio=utterances[0].audio)
    try:
        others = read_annotated(parent, listing.root / other, settings, ReadReport())
    except SegtrainError:
        return
    if sum(len(one.tokens) for one in others) > _CLEARLY_MORE * sum(len(one.tokens) for one in utterances):
        cause = "it has more speech than the TextGrid beside it, which is used"
        report.guess(listing.root / other, cause, "choose with --transcript-suffix .eaf or .TextGrid")


def _files_of(recording: str, listing: Listing, settings: CorpusSettings) -> tuple[str | None, str | None]:
    """The names of its plain transcript, and of its file with times."""
    transcript_name = listing.beside(recording, *_PLAIN)
    timed_name = listing.beside(recording, *_TIMED)
    named = listing.with_ending(recording, settings.transcript_suffix) if settings.transcript_suffix else None
    if named:
        return (None, named) if suffix(named) in _TIMED else (named, timed_name)
    if transcript_name or timed_name:
        return transcript_name, timed_name
    return listing.beside(recording, *transcripts.TIMED_SUFFIXES) or _table_of_turns(recording, listing, settings), None


def _table_of_turns(recording: str, listing: Listing, settings: CorpusSettings) -> str | None:
    """A table beside a recording may also hold measurements."""
    names = filter(None, (listing.beside(recording, ending) for ending in transcripts.TABLE_SUFFIXES))
    return next((name for name, content in listing.texts(names, settings.encoding) if tables.fits(content, name)), None)


def _suggest_suffix(recording: str, listing: Listing, report: ReadReport) -> None:
    endings = [name.removeprefix(recording) for name in listing.companions(recording)]
    unknown = [ending for ending in endings if ending.lower() not in SUFFIXES]
    unreadable = [ending for ending in unknown if transcripts.why_unreadable(ending)]
    if unreadable and unreadable == unknown:
        other = last_part(recording) + unreadable[0]
        report.why_no_transcript[recording] = (
            f"it has no transcript that is read: {other} is {transcripts.why_unreadable(other)}"
        )
    elif unknown:
        unknown.sort(key=unreadable.__contains__)
        cause = f"it has no transcript, but {listed([last_part(recording) + ending for ending in unknown])} beside it"
        remedy = f"if that is its transcript, give --transcript-suffix {unknown[0]}"
        report.why_no_transcript[recording] = f"{cause}; {remedy}"


def _from_ctm(
    parent: Utterance, name: str, listing: Listing, settings: CorpusSettings, report: ReadReport
) -> list[Utterance]:
    """A lone id is this recording's, however it is spelt."""
    path = listing.root / name
    tracks_by_id = parse_ctm_tracks(read_text(path, limits.ANNOTATION_BYTES, settings.encoding), str(path))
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
