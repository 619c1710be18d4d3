"""Transcribes a corpus with a recogniser."""

from dataclasses import dataclass
from pathlib import Path

from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.core.arrays import Frames
from segtrain.core.audio import FrameReader
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.core.parallel.threads import shared_map
from segtrain.learning.recognizer import RECOGNIZER
from segtrain.learning.training.devices import choose_device
from segtrain.stages.choices import Choices
from segtrain.stages.listening import listen
from segtrain.stages.loading import apply_choices, decoder_for, open_model, require_task
from segtrain.stages.outputs import SKIPPED, TRANSCRIPTS, rank_zero_folder, save_skipped
from segtrain.storage.corpora import nothing_usable, read_corpus
from segtrain.storage.formats.lines import format_transcript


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
) -> TranscriptCounts | None:
    """Returns the counts on rank 0."""
    chosen_device = choose_device(device, group)
    model = require_task(open_model(run), RECOGNIZER, run)
    apply_choices(model, run, choices, chosen_device)
    corpus = read_corpus(path, model.settings.corpus, need_text=False)
    reader = FrameReader(model.front_end, model.settings.corpus.channel)
    decoder = decoder_for(model)

    def decode(utterance: Utterance, frames: Frames, _sound: Sound) -> str:
        return format_transcript(utterance.id, decoder.transcribe(frames))

    def transcript_line(number: int) -> str | Skipped:
        return listen(reader, corpus.utterances[number], progress, decode)

    with rank_zero_folder(output, group, [TRANSCRIPTS, SKIPPED]) as folder:
        results = list(shared_map(transcript_line, len(corpus.utterances), group, progress, "Transcribing"))
        lines = [result for result in results if isinstance(result, str)]
        skipped = [result for result in results if isinstance(result, Skipped)] + corpus.skipped
        if not lines:
            raise nothing_usable(path, skipped)
        if folder is None:
            return None
        folder.write(TRANSCRIPTS, "".join(lines))
        save_skipped(folder, skipped)
    return TranscriptCounts(len(lines), len(skipped))
