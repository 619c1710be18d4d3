"""Subtitles for each recording, as SubRip or WebVTT."""

import html
import re

from segtrain.core.cues import LINE_COLUMNS, Cue, cues_of
from segtrain.storage.alignments.writers.base import Recording, RecordingFileWriter

_OPENS_TAG = re.compile(r"<(?=[/a-z])|\{(?=\\)", re.IGNORECASE)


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
            # SubRip has no escapes. An invisible character keeps a player from reading a tag.
            text = _OPENS_TAG.sub("\\g<0>\N{WORD JOINER}", text)
            blocks.append(f"{number}\n{_times(cue, ',')}\n{text}\n\n")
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
            blocks.append(f"{_times(cue, '.')}\n{voice}{text}\n\n")
        return "".join(blocks)


def _speakers_to_name(recording: Recording) -> set[str]:
    speakers = {aligned.utterance.speaker for aligned in recording.utterances}
    return speakers - {""} if len(speakers) > 1 else set()


def _cues(recording: Recording, label_columns: int = 0) -> list[Cue]:
    return cues_of([(one.utterance.speaker, one.alignment.words) for one in recording.utterances], label_columns)


def _times(cue: Cue, decimal_sign: str) -> str:
    return f"{_clock(cue.start, decimal_sign)} --> {_clock(cue.end, decimal_sign)}"


def _clock(time: float, decimal_sign: str) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_sign}{milliseconds:03}"
