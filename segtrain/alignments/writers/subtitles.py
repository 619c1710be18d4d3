"""Subtitles for each recording, as SubRip or WebVTT."""

import html
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from segtrain.alignments.writers.base import Recording, RecordingFileWriter
from segtrain.base.alignment import Alignment
from segtrain.base.records import Span
from segtrain.text.scripts import is_unspaced
from segtrain.text.sentences import Ending, endings_of
from segtrain.text.spacing import spaced, spaced_like
from segtrain.text.subtitle_layout import LINE_COLUMNS, Cue, cues_of

_OPENS_MARKUP = re.compile(r"<(?=[/a-z])|\{(?=\\)|--(?=>)", re.IGNORECASE)
_PAUSE_AFTER_LINE_SECONDS = 0.15


class SrtWriter(RecordingFileWriter):
    output = "srt/"
    suffix = ".srt"

    def content(self, recording: Recording, name: str) -> str:
        speakers = _speakers_to_name(recording)
        label_columns = min(LINE_COLUMNS // 2, max((len(f"{speaker}: ") for speaker in speakers), default=0))
        blocks = []
        last_speaker = ""
        for number, cue in enumerate(_cues(recording, label_columns), 1):
            text = "\n".join(cue.lines)
            if cue.speaker in speakers and cue.speaker != last_speaker:
                text = f"{cue.speaker}: {text}"
            last_speaker = cue.speaker
            # SubRip has no escapes. An invisible character keeps a player from reading a tag or an arrow.
            text = _OPENS_MARKUP.sub("\\g<0>\N{WORD JOINER}", text)
            blocks.append(f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n{text}\n\n")
        return "".join(blocks)


class VttWriter(RecordingFileWriter):
    output = "vtt/"
    suffix = ".vtt"

    def content(self, recording: Recording, name: str) -> str:
        speakers = _speakers_to_name(recording)
        blocks = ["WEBVTT\n\n"]
        for cue in _cues(recording):
            text = html.escape("\n".join(cue.lines), quote=False)
            voice = f"<v {html.escape(cue.speaker, quote=False)}>" if cue.speaker in speakers else ""
            blocks.append(f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}\n{voice}{text}\n\n")
        return "".join(blocks)


def _speakers_to_name(recording: Recording) -> set[str]:
    speakers = set(map(_speaker_of, recording.utterances))
    return speakers - {""} if len(speakers) > 1 else set()


def _cues(recording: Recording, label_columns: int = 0) -> list[Cue]:
    lines_by_parent = defaultdict(list)
    for utterance in recording.utterances:
        if utterance.words and not utterance.is_all_unsaid:
            lines_by_parent[(utterance.parent or utterance).id].append(utterance)
    return cues_of([turn for lines in lines_by_parent.values() for turn in _turns(lines)], label_columns)


def _speaker_of(utterance: Alignment) -> str:
    """The speaker's name on one line, since a blank line would end the cue."""
    return " ".join(utterance.speaker.split())


def _turns(lines: Sequence[Alignment]) -> Iterator[tuple[str, list[Span]]]:
    """One speaker's consecutive lines run on, as they may be wrapped in the middle of a sentence.

    In a transcript that marks no sentences, a line that a pause follows is taken for one.
    """
    endings = endings_of([word for line in lines for word in line.said_words])
    marks_sentences = Ending.SENTENCE in endings[:-1]
    for speaker, of_speaker in itertools.groupby(lines, _speaker_of):
        turn: list[Span] = []
        for first, *others in map(_as_typed, of_speaker):
            if turn and not marks_sentences and first.start - turn[-1].end >= _PAUSE_AFTER_LINE_SECONDS:
                yield speaker, turn
                turn = []
            if turn and is_unspaced(turn[-1].label) and is_unspaced(first.label):
                first = replace(first, label=first.label.lstrip())
            turn += [first, *others]
        yield speaker, turn


def _as_typed(utterance: Alignment) -> list[Span]:
    """Its said words, each with the space that the transcript has before it or before the unsaid words there."""
    labels = spaced((utterance.unedited or utterance).labels, utterance.typed)
    if utterance.unedited:
        labels = spaced_like(utterance.labels, labels)
    unsaid = utterance.unsaid
    words = []
    is_spaced = False
    for number, (word, label) in enumerate(zip(utterance.words, labels)):
        is_spaced = is_spaced or label.startswith(" ")
        if number not in unsaid:
            words.append(replace(word, label=f" {word.label}" if is_spaced else word.label))
            is_spaced = False
    return words


def _clock(time: float, decimal_sign: str) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_sign}{milliseconds:03}"
