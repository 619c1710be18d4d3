"""Transcribes a corpus with a recogniser."""

from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.core.arrays import Frames
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.core.parallel.threads import cores_for, shared_map
from segtrain.learning.recognizer import RECOGNIZER
from segtrain.learning.training.devices import choose_device
from segtrain.stages import compatibility
from segtrain.stages.choices import Choices
from segtrain.stages.listening import frame_reader, listen
from segtrain.stages.loading import apply_choices, decoder_for, open_model, require_task
from segtrain.stages.outputs import rank_zero_folder
from segtrain.stages.reading import require_none_skipped, tell_how_read
from segtrain.storage.corpora import nothing_usable, read_corpus
from segtrain.storage.transcripts import TranscriptFolder


@dataclass
class TranscriptCounts:
    transcribed: int
    skipped: int


def transcribe(
    path: Path,
    run: Path,
    output: Path,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    device: str | None = None,
    strict: bool = False,
) -> TranscriptCounts | None:
    """Returns the counts on rank 0."""
    chosen_device = choose_device(device, group)
    model = require_task(open_model(run), RECOGNIZER, run)
    apply_choices(model, run, choices, chosen_device)
    choices.name_unused(model.settings, compatibility.used_with_model(model.settings), "transcribe", progress)
    corpus = read_corpus(path, model.settings.corpus, need_text=False)
    tell_how_read(corpus.path, corpus, strict, progress)
    reader = frame_reader(model, model.settings.corpus.channel, progress, cores_for(group))
    decoder = decoder_for(model)

    def decode(utterance: Utterance, frames: Frames, _sound: Sound) -> Utterance:
        return replace(utterance, text=decoder.transcribe(frames), words=())

    def transcribe_one(number: int) -> Utterance | Skipped:
        return listen(reader, corpus.utterances[number], progress, decode)

    with rank_zero_folder(output, group) as folder:
        transcripts = TranscriptFolder(folder, path) if folder else None
        if transcripts:
            transcripts.check(corpus.utterances)
        results = list(shared_map(transcribe_one, len(corpus.utterances), group, progress, "Transcribing"))
        transcribed = [result for result in results if isinstance(result, Utterance)]
        skipped = [result for result in results if isinstance(result, Skipped)] + corpus.skipped
        if not transcribed:
            raise nothing_usable(path, skipped)
        if transcripts is None:
            return None
        if strict and transcripts.replaces_results:
            require_none_skipped(skipped, output)
        transcripts.write(transcribed, skipped)
    return TranscriptCounts(len(transcribed), len(skipped))
