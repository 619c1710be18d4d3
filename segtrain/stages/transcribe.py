"""Transcribes a corpus with a recogniser."""

from collections import Counter
from pathlib import Path

from segtrain.base.progress import Progress
from segtrain.base.records import Skipped
from segtrain.core.audio import FrameReader
from segtrain.core.team import Team
from segtrain.learning.devices import choose_device
from segtrain.stages.extraction import read_or_skip
from segtrain.stages.model import decoder_for, model_for
from segtrain.stages.outputs import SKIPPED, TRANSCRIPTS, leaders_folder, save_skipped
from segtrain.stages.workers import shared_map
from segtrain.storage.corpora import nothing_usable, read_corpus
from segtrain.storage.formats.lines import format_transcript
from segtrain.storage.settings import Choices


def transcribe(
    path: Path, run: Path, output: Path, choices: Choices, team: Team, progress: Progress, device: str | None = None
) -> Counter[str] | None:
    """Returns the counts of transcribed and skipped utterances, on the leading rank."""
    model = model_for("recognizer", run, choices, choose_device(device, team))
    corpus = read_corpus(path, model.settings.corpus, need_text=False)
    reader, decoder = FrameReader(model.settings.features, model.settings.corpus.channel), decoder_for(model)

    def work(number: int) -> str | Skipped:
        utterance = corpus.utterances[number]
        audio = read_or_skip(reader, utterance, progress)
        return audio if isinstance(audio, Skipped) else format_transcript(utterance.id, decoder.transcribe(audio[0]))

    with leaders_folder(output, team, [TRANSCRIPTS, SKIPPED]) as folder:
        results = list(shared_map(work, len(corpus.utterances), team, progress, "Transcribing"))
        lines = [result for result in results if isinstance(result, str)]
        skipped = [result for result in results if isinstance(result, Skipped)] + corpus.skipped
        if not lines:
            raise nothing_usable(path, skipped)
        if folder is None:
            return None
        folder.write(TRANSCRIPTS, "".join(lines))
        save_skipped(folder, skipped)
    return Counter(transcribed=len(lines), skipped=len(skipped))
