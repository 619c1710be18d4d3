"""The utterances of a recording that has a TextGrid or ELAN file, and perhaps a transcript too."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.annotation import tiers
from segtrain.annotation.export_notes import CHECKS, ExportNote
from segtrain.annotation.pauses import word_key
from segtrain.annotation.tiers.candidates import NEARLY_ALL, Candidate, letter_count
from segtrain.annotation.tiers.files import AnnotationFile
from segtrain.annotation.tiers.guessing import UnclearTiersError, speech_in
from segtrain.annotation.tiers.names import Kind
from segtrain.annotation.tiers.speech import RETYPED, Speech, are_words_of, named_apart
from segtrain.annotation.tracks import Track, Tracks, turns
from segtrain.audio.reading.reader import duration_of
from segtrain.base.alignment import DRAFT
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import inner_id
from segtrain.base.read_report import SPEAKERS, ReadReport, listed
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.shell import shell_command
from segtrain.corpus import elan_changes
from segtrain.corpus.layouts.speakers import speaker_of

_SLOWEST_LETTERS_PER_SECOND = 3
_LONGEST_MARK_WORDS = 2
_TIME_COLUMN = re.compile(r"\t\d+[.:,]\d|\t\d+\t")


def read_annotated(parent: Utterance, path: Path, settings: CorpusSettings, report: ReadReport) -> list[Utterance]:
    """Reads a recording's utterances from its TextGrid or ELAN file.

    `parent` spans the recording, and has the transcript file's text. It keeps its id if that text is used.
    """
    annotation = tiers.read_annotation(path, settings.encoding)
    annotation.note_clock(parent.audio, report)
    if annotation.draft and not settings.tiers:
        return _from_draft(parent, annotation, annotation.draft, report)
    try:
        speech = speech_in(annotation.tiers_for(parent.audio), settings.tiers, path, report)
    except UnclearTiersError:
        if not parent.tokens:
            raise
        cause = "it is unclear which tier holds the speech, so the transcript file is used"
        report.guess(path, cause, "to use a tier, name it with --tier")
        return [parent]
    if parent.tokens and not speech.outdated_words():
        _weigh_against_transcript(speech, parent, are_chosen=bool(settings.tiers))
    speech.note_in(report)

    if speech.utterances:
        if _leaves_out_transcript(speech, parent):
            cause = "its tiers are used, and the transcript file has more of the same text"
            report.guess(path, cause, "complete the tiers, or move this file away to use the transcript")
        return _from_utterance_tiers(parent, speech, settings, report)
    if speech.words:
        utterances = from_word_tracks(parent, speech.tracks(), path, report)
        if any(utterance.speaker for utterance in utterances):
            report.note(SPEAKERS, "tiers")
        return utterances
    if left := [tier for tier in speech.left if tier.spans]:
        left.sort(key=lambda tier: (not tier.has_sentences, tier.position))
        reasons = listed([f"{tier.name!r} ({speech.left[tier]})" for tier in left])
        remedy = f"name any that is spoken, as in {shell_command('--tier', left[0].name)}"
        report.why_no_transcript[parent.recording] = f"no tier of {path.name} reads as speech: {reasons}; {remedy}"
    return [parent]


def _from_draft(parent: Utterance, annotation: AnnotationFile, note: ExportNote, report: ReadReport) -> list[Utterance]:
    """The lines of an exported draft. Those that nobody has checked or corrected have no text."""
    lines = [line for line in elan_changes.lines_in(annotation, note, parent) if line.utterance.tokens]
    remedy = f"correct it in ELAN, or mark it on the tier {CHECKS!r}"
    report.why_no_transcript[parent.recording] = f"its text in {annotation.path.name} is {DRAFT}; {remedy}"
    if not all(line.is_vouched_for for line in lines):
        report.note("drafts whose unchecked lines are not read", annotation.path.name)
    if not any(line.is_vouched_for for line in lines):
        return [parent]
    if parent.tokens:
        cause = "it is a draft, and the transcript file is used"
        report.guess(annotation.path, cause, "to use its checked lines, move the transcript file away")
        return [parent]
    return [line.utterance if line.is_vouched_for else replace(line.utterance, text="", words=()) for line in lines]


def _weigh_against_transcript(speech: Speech, parent: Utterance, are_chosen: bool) -> None:
    """A transcript file outranks marks, and a lone speaker's tier unless that is all that divides the recording."""
    if not are_chosen:
        unnamed_words = [tier for tier in speech.words if tier.kind is not Kind.WORDS]
        unsure = [*speech.utterances, *unnamed_words]
        if unsure and _are_marks(unsure, [*speech.utterances, *speech.words], parent):
            _leave_for_transcript(speech, unsure, parent)
    if len(speech.utterances) != 1:
        return
    (tier,) = speech.utterances
    if not speech.words and not tier.has_phrases and len(tier.spoken) == len(parent.tokens):
        speech.words.append(speech.utterances.pop())
    elif are_chosen and " ".join(span.label for span in tier.spoken).split() != parent.tokens:
        return
    elif len(speech.words) == 1 or (not speech.words and len(tier.spoken) == 1):
        _leave_for_transcript(speech, [tier], parent)


def _are_marks(unsure: Sequence[Candidate], all_speech: Sequence[Candidate], parent: Utterance) -> bool:
    """Whether the tiers hold something else than the speech, or only a small part of it."""
    if _is_export(parent):
        return False
    labels = [label for tier in unsure for label in tier.labels]
    is_transcribed = _share_transcribed(labels, parent) > 1 / 2
    if all(tier.is_marks for tier in unsure):
        return not is_transcribed or len(labels) < len(parent.tokens) / 2
    letters = sum(letter_count(label) for tier in all_speech for label in tier.labels)
    transcript_letters = letter_count(parent.text)
    are_short = all(len(label.split()) <= _LONGEST_MARK_WORDS for label in labels)
    if are_short and not is_transcribed and letters < NEARLY_ALL * transcript_letters:
        return True
    if letters >= transcript_letters / 2:
        return False
    seconds = sum(tier.seconds for tier in all_speech)
    is_too_slow_for_speech = letters < _SLOWEST_LETTERS_PER_SECOND * seconds
    if is_too_slow_for_speech or is_transcribed:
        return True
    try:
        return seconds < duration_of(parent.audio) / 2
    except SegtrainError:  # It is reported where the samples are read.
        return True


def _leaves_out_transcript(speech: Speech, parent: Utterance) -> bool:
    labels = [label for tier in speech.utterances for label in tier.labels]
    if _is_export(parent) or sum(map(letter_count, labels)) >= NEARLY_ALL * letter_count(parent.text):
        return False
    return _share_transcribed(labels, parent) > 1 / 2


def _is_export(parent: Utterance) -> bool:
    """ELAN and Praat export tiers as tables with times, which are no transcripts."""
    return bool(_TIME_COLUMN.search(parent.text))


def _share_transcribed(labels: Sequence[str], parent: Utterance) -> float:
    transcribed = set(map(word_key, parent.tokens))
    keys = [word_key(token) for label in labels for token in label.split()]
    return sum(1 for key in keys if key in transcribed) / len(keys)


def _leave_for_transcript(speech: Speech, outranked: Sequence[Candidate], parent: Utterance) -> None:
    speech.words = [tier for tier in speech.words if tier not in outranked]
    speech.utterances = [tier for tier in speech.utterances if tier not in outranked]
    for tier in outranked:
        has_other_words = not tier.is_marks and _share_transcribed(tier.labels, parent) < 1 / 2
        speech.leave(tier, "the transcript file is used", may_be_speech=has_other_words)


def from_word_tracks(parent: Utterance, tracks: list[Track], path: Path, report: ReadReport) -> list[Utterance]:
    """The whole recording with its words, or the turns of several speakers."""
    if len(tracks) == 1:
        parent = replace(parent, speaker=tracks[0].speaker)
    recording_tracks = Tracks(tracks)
    utterances = recording_tracks.divide(parent)
    if len(tracks) > 1 and utterances == [parent]:
        cause = "it has other words than the transcript file, which is used, so its speakers are not kept apart"
        report.guess(path, cause, "to use its words, move the transcript file away")
    return [recording_tracks.attach(utterance) for utterance in utterances]


def _from_utterance_tiers(
    parent: Utterance, speech: Speech, settings: CorpusSettings, report: ReadReport
) -> list[Utterance]:
    """One utterance for each span. Its id has the tier's name, whoever the speaker is."""
    tracks = speech.tracks()
    names = named_apart([tier.name for tier in speech.utterances])
    speakers = [tier.speaker or name for tier, name in zip(speech.utterances, names)]
    own_tracks = {track.speaker: Tracks([track]) for track in tracks}
    speakers_with_tiers = set(speakers)
    serving = [track for track, tier in zip(tracks, speech.words) if _times_utterances(tier, speech)]
    shared_tracks = Tracks(track for track in serving if track.speaker not in speakers_with_tiers)

    utterances = []
    for tier, name, speaker in zip(speech.utterances, names, speakers):
        tracks_of_speaker = own_tracks.get(speaker, shared_tracks)
        for span in tier.spoken:
            start = max(0, span.start)
            utterance_id = inner_id(parent.id, name, start)
            utterance = replace(parent, id=utterance_id, text=span.label, speaker=speaker, start=start, end=span.end)
            utterances.append(tracks_of_speaker.attach(utterance))
    other_turns = _turns_outside(utterances, tracks, parent, speech, report)
    if speech.aligned:
        utterances = [_without_outdated_words(utterance, report) for utterance in utterances]

    is_lone = len(speech.utterances) == 1 and not other_turns and not speech.utterances[0].speaker
    if is_lone and (speaker := speaker_of(parent.recording, parent.audio, settings, report)):
        return [replace(utterance, speaker=speaker) for utterance in utterances]
    report.note(SPEAKERS, "tiers")
    return utterances + other_turns


def _times_utterances(words: Candidate, speech: Speech) -> bool:
    """Whether a word tier times the utterance tiers' words, and not those of a further speaker."""
    return words in speech.paired.values() or (words.kind is Kind.WORDS and not words.speaker)


def _without_outdated_words(utterance: Utterance, report: ReadReport) -> Utterance:
    if not utterance.words or are_words_of(utterance.words, utterance.text):
        return utterance
    report.note(RETYPED, utterance.id)
    return replace(utterance, words=())


def _turns_outside(
    utterances: list[Utterance], tracks: list[Track], parent: Utterance, speech: Speech, report: ReadReport
) -> list[Utterance]:
    """The words of a speaker who has no utterance tier are utterances too."""
    placed: set[Span] = {word for utterance in utterances for word in utterance.words}
    other_turns: list[Utterance] = []
    for track, tier in zip(tracks, speech.words):
        outside = [word for word in track.words if word not in placed and word_key(word.label)]
        if len(outside) > len(track.words) / 2:
            other_turns += turns(replace(track, words=outside), parent)
        elif outside and not speech.aligned:
            cause = "some words belong to no utterance, and were not read"
            report.guess(speech.path, cause, "to read them all, name only their tier with --tier", [repr(tier.name)])
    return other_turns
