"""Subtitles for each recording, as SubRip or WebVTT."""

import html
import re

from segtrain.alignments.passages import passages_of, without_unsaid
from segtrain.alignments.writers.base import Recording, RecordingFileWriter
from segtrain.text.subtitle_layout import LINE_COLUMNS, Cue, cues_of

_OPENS_MARKUP = re.compile(r"<(?=[/a-z])|\{(?=\\)|--(?=>)", re.IGNORECASE)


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
    speakers = {_on_one_line(utterance.speaker) for utterance in recording.utterances}
    return speakers - {""} if len(speakers) > 1 else set()


def _cues(recording: Recording, label_columns: int = 0) -> list[Cue]:
    turns = []
    for speaker, sentences in passages_of(recording.utterances):
        said = [[token.span for token in without_unsaid(sentence)] for sentence in sentences]
        heard = [sentence for sentence in said if not all(span.lasts_a_millisecond for span in sentence)]
        turns.append((_on_one_line(speaker), heard))
    return cues_of(turns, label_columns)


def _on_one_line(name: str) -> str:
    """A blank line would end the cue."""
    return " ".join(name.split())


def _clock(time: float, decimal_sign: str) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_sign}{milliseconds:03}"
