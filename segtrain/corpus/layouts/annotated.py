"""The utterances of a recording that has a TextGrid or ELAN file, and perhaps a transcript too."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.annotation import tiers
from segtrain.annotation.pauses import word_key
from segtrain.annotation.tiers import retyping
from segtrain.annotation.tiers.candidates import Candidate, letter_count
from segtrain.annotation.tiers.names import Hint
from segtrain.annotation.tiers.speech import named_apart
from segtrain.annotation.tracks import Track, Tracks, turns
from segtrain.audio.reading import duration_of
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import inner_id
from segtrain.base.read_report import SPEAKERS, ReadReport, listed
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts.speakers import speaker_of

_SLOWEST_LETTERS_PER_SECOND = 3
_NEARLY_ALL = 0.8
_LONGEST_MARK_WORDS = 2
_TIME_COLUMN = re.compile(r"\t\d+[.:,]\d|\t\d+\t")


def read_annotated(whole: Utterance, path: Path, settings: CorpusSettings, report: ReadReport) -> list[Utterance]:
    """`whole` spans the recording, and has the transcript file's text. It keeps its id if that text is used."""
    annotation = tiers.read_annotation(path, settings.encoding)
    annotation.note_clock(whole.audio, report)
    try:
        speech = tiers.speech_in(annotation.tiers_for(whole.audio), settings.tiers, path, report)
    except tiers.UnclearTiersError:
        if not whole.tokens:
            raise
        cause = "it is unclear which tier holds the speech, so the transcript file is used"
        report.guess(path, cause, "to use a tier, name it with --tier")
        return [whole]
    if whole.tokens and not speech.outdated_words():
        _weigh_against_transcript(speech, whole, are_chosen=bool(settings.tiers))
    speech.note_in(report)

    if speech.utterances:
        if _leaves_out_transcript(speech, whole):
            cause = "its tiers are used, and the transcript file has more of the same text"
            report.guess(path, cause, "complete the tiers, or move this file away to use the transcript")
        return _from_utterance_tiers(whole, speech, settings, report)
    if speech.words:
        utterances = from_word_tracks(whole, speech.tracks(), path, report)
        if any(utterance.speaker for utterance in utterances):
            report.note(SPEAKERS, "tiers")
        return utterances
    left = [f"{left.tier.name!r} ({left.reason})" for left in speech.left if left.tier.spans]
    if left:
        cause = f"no tier of {path.name} reads as speech: {listed(left)}"
        report.why_no_transcript[whole.recording] = f"{cause}; name the one with the transcript, with --tier"
    return [whole]


def _weigh_against_transcript(speech: tiers.Speech, whole: Utterance, are_chosen: bool) -> None:
    """A transcript file outranks marks, and a lone speaker's tier unless that is all that divides the recording."""
    if not are_chosen:
        unnamed_words = [tier for tier in speech.words if tier.hint is not Hint.WORDS]
        unsure = [*speech.utterances, *unnamed_words]
        if unsure and _are_marks(unsure, [*speech.utterances, *speech.words], whole):
            speech.leave_as_marks(unsure, may_be_speech=lambda tier: _adds_speech(tier, whole))
    if len(speech.utterances) != 1:
        return
    (tier,) = speech.utterances
    if not speech.words and not tier.has_phrases and len(tier.spoken) == len(whole.tokens):
        speech.words.append(speech.utterances.pop())
    elif are_chosen and " ".join(span.label for span in tier.spoken).split() != whole.tokens:
        return
    elif len(speech.words) == 1 or (not speech.words and len(tier.spoken) == 1):
        speech.leave_as_marks([tier], may_be_speech=lambda tier: _adds_speech(tier, whole))


def _are_marks(unsure: Sequence[Candidate], all_speech: Sequence[Candidate], whole: Utterance) -> bool:
    """Whether the tiers hold something else than the speech, or only a small part of it."""
    if _is_export(whole):
        return False
    labels = [span.label for tier in unsure for span in tier.spans]
    is_transcribed = _share_transcribed(labels, whole) > 1 / 2
    if all(tier.is_symbols or tier.is_categories for tier in unsure):
        return not is_transcribed or len(labels) < len(whole.tokens) / 2
    letters = sum(tier.letters for tier in all_speech)
    transcript_letters = letter_count(whole.text)
    are_short = all(len(label.split()) <= _LONGEST_MARK_WORDS for label in labels)
    if are_short and not is_transcribed and letters < _NEARLY_ALL * transcript_letters:
        return True
    if letters >= transcript_letters / 2:
        return False
    seconds = sum(tier.seconds for tier in all_speech)
    is_too_slow_for_speech = letters < _SLOWEST_LETTERS_PER_SECOND * seconds
    if is_too_slow_for_speech or is_transcribed:
        return True
    try:
        return seconds < duration_of(whole.audio) / 2
    except SegtrainError:  # It is reported where the samples are read.
        return True


def _leaves_out_transcript(speech: tiers.Speech, whole: Utterance) -> bool:
    labels = [span.label for tier in speech.utterances for span in tier.spans]
    if _is_export(whole) or sum(map(letter_count, labels)) >= _NEARLY_ALL * letter_count(whole.text):
        return False
    return _share_transcribed(labels, whole) > 1 / 2


def _is_export(whole: Utterance) -> bool:
    """ELAN and Praat export tiers as tables with times, which are no transcripts."""
    return bool(_TIME_COLUMN.search(whole.text))


def _share_transcribed(labels: Sequence[str], whole: Utterance) -> float:
    transcribed = set(map(word_key, whole.tokens))
    keys = [word_key(token) for label in labels for token in label.split()]
    return sum(1 for key in keys if key in transcribed) / len(keys)


def _adds_speech(tier: Candidate, whole: Utterance) -> bool:
    """Whether it has words that the transcript lacks."""
    if tier.is_symbols or tier.is_categories:
        return False
    return _share_transcribed([span.label for span in tier.spans], whole) < 1 / 2


def from_word_tracks(whole: Utterance, tracks: list[Track], path: Path, report: ReadReport) -> list[Utterance]:
    """The whole recording with its words, or the turns of several speakers."""
    if len(tracks) == 1:
        whole = replace(whole, speaker=tracks[0].speaker)
    recording_tracks = Tracks(tracks)
    parts = recording_tracks.divide(whole)
    if len(tracks) > 1 and parts == [whole]:
        cause = "it has other words than the transcript file, which is used, so its speakers are not kept apart"
        report.guess(path, cause, "to use its words, move the transcript file away")
    return [recording_tracks.attach(part) for part in parts]


def _from_utterance_tiers(
    whole: Utterance, speech: tiers.Speech, settings: CorpusSettings, report: ReadReport
) -> list[Utterance]:
    """One utterance for each span. Its id has the tier's name, whoever the speaker is."""
    tracks = speech.tracks()
    names = named_apart([tier.name for tier in speech.utterances])
    speakers = [tier.speaker or name for tier, name in zip(speech.utterances, names)]
    own_tracks = {track.speaker: Tracks([track]) for track in tracks}
    speakers_with_tiers = set(speakers)
    serving = [track for track, tier in zip(tracks, speech.words) if speech.serves_utterances(tier)]
    shared_tracks = Tracks(track for track in serving if track.speaker not in speakers_with_tiers)

    utterances = []
    for tier, name, speaker in zip(speech.utterances, names, speakers):
        tracks_of_speaker = own_tracks.get(speaker, shared_tracks)
        for span in tier.spoken:
            start = max(0, span.start)
            utterance_id = inner_id(whole.id, name, start)
            utterance = replace(whole, id=utterance_id, text=span.label, speaker=speaker, start=start, end=span.end)
            utterances.append(tracks_of_speaker.attach(utterance))
    other_turns = _turns_outside(utterances, tracks, whole, speech, report)
    if speech.is_aligned:
        utterances = [_without_outdated_words(utterance, report) for utterance in utterances]

    is_lone = len(speech.utterances) == 1 and not other_turns and not speech.utterances[0].speaker
    if is_lone and (speaker := speaker_of(whole.recording, whole.audio, settings, report)):
        return [replace(utterance, speaker=speaker) for utterance in utterances]
    report.note(SPEAKERS, "tiers")
    return utterances + other_turns


def _without_outdated_words(utterance: Utterance, report: ReadReport) -> Utterance:
    if not utterance.words or retyping.spell(utterance.words, utterance.text):
        return utterance
    report.note(retyping.NOTE, utterance.id)
    return replace(utterance, words=())


def _turns_outside(
    utterances: list[Utterance], tracks: list[Track], whole: Utterance, speech: tiers.Speech, report: ReadReport
) -> list[Utterance]:
    """The words of a speaker who has no utterance tier are utterances too."""
    placed: set[Span] = {word for utterance in utterances for word in utterance.words}
    other_turns = []
    for track, tier in zip(tracks, speech.words):
        outside = [word for word in track.words if word not in placed and word_key(word.label)]
        if len(outside) > len(track.words) / 2:
            other_turns += turns(replace(track, words=outside), whole)
        elif outside and not speech.is_aligned:
            cause = "some words belong to no utterance, and were not read"
            report.guess(speech.path, cause, "to read them all, name only their tier with --tier", [repr(tier.name)])
    return other_turns
