"""Drafts by a recogniser that segtrain has trained."""

from collections.abc import Sequence
from pathlib import Path

from segtrain.alignments.update import Result
from segtrain.base.arrays import Frames
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.sharing import shared_map
from segtrain.base.parallel.threads import cores_for
from segtrain.base.progress import Progress
from segtrain.base.records import Sound, Utterance
from segtrain.commands.transcribe.utterances import recording_of
from segtrain.recognizer import RECOGNIZER
from segtrain.recognizer.timing import timed_words, utterances_of
from segtrain.tasks.audio_frames import frame_reader, listen
from segtrain.tasks.loading import model_for_command, require_task
from segtrain.tasks.recognition import decoder_for
from segtrain.tasks.user_settings import Choices


class RecognizerTranscriber:
    def __init__(
        self, run: Path, choices: Choices, device: str | None, group: ProcessGroup, progress: Progress
    ) -> None:
        model = require_task(model_for_command(RECOGNIZER, run, choices, device, group, progress), RECOGNIZER, run)
        self.settings = model.settings.corpus
        self._reader = frame_reader(model, self.settings.channel, progress, cores_for(group))
        self._decoder = decoder_for(model)
        self._group = group
        self._progress = progress

    def transcribe(self, utterances: Sequence[Utterance]) -> list[Result]:
        def transcribe_one(number: int) -> Result:
            return listen(self._reader, utterances[number], self._progress, self._decode)

        return list(shared_map(transcribe_one, len(utterances), self._group, self._progress, "Transcribing"))

    def _decode(self, utterance: Utterance, frames: Frames, sound: Sound) -> Result:
        words = timed_words(self._decoder.spelt_words(frames), utterance.start, sound.seconds)
        return recording_of({None: utterances_of(words) if words else []}, utterance, sound)
