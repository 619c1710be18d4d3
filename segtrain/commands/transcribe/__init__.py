"""Transcribes a corpus with Whisper or a recogniser: a line of text for each input, and timed utterances."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.alignments.transcript_folder import TRANSCRIPTS, TranscriptFolder
from segtrain.alignments.update import OtherOriginError, Update
from segtrain.alignments.writers.base import Recording
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.records import Skipped
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.folder import OutputFolder, require_none_skipped
from segtrain.commands.transcribe.with_recognizer import RecognizerTranscriber
from segtrain.commands.transcribe.with_whisper import WhisperTranscriber, names_whisper
from segtrain.corpus.layouts import Corpus, nothing_usable, read_corpus
from segtrain.recognizer import RECOGNIZER
from segtrain.tasks.user_settings import Choices


@dataclass
class TranscriptCounts:
    transcribed: int
    skipped: int
    timed: AlignmentCounts | None
    invented_words: int
    has_references: bool
    """Whether the corpus has transcripts of its own."""


def transcribe(
    path: Path,
    model: Path,
    output: Path,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    device: str | None = None,
    strict: bool = False,
    also: Collection[str] = (),
    language: str | None = None,
) -> TranscriptCounts | None:
    """Does `segtrain transcribe`. Returns the counts on rank 0."""
    transcriber: WhisperTranscriber | RecognizerTranscriber
    if names_whisper(model):
        transcriber = WhisperTranscriber(model, language, output, choices, device, group, progress)
    else:
        transcriber = RecognizerTranscriber(model, choices, device, group, progress)
        if language:
            progress.warn("only Whisper uses --language; a recogniser writes the language that it was trained on")
    corpus = read_corpus(path, transcriber.settings, need_text=False)
    tell_how_read(corpus.path, corpus, strict, progress)

    with rank_zero_folder(output, group) as folder:
        transcripts = TranscriptFolder(folder, path, corpus.utterances) if folder else None
        update = _checked_update(folder, corpus, also, progress) if folder else None
        results = transcriber.transcribe(corpus.utterances)
        drafts = [
            replace(utterance, text=" ".join(one.typed or " ".join(one.labels) for one in result.utterances))
            for utterance, result in zip(corpus.utterances, results)
            if isinstance(result, Recording)
        ]
        skipped = [result for result in results if isinstance(result, Skipped)] + corpus.skipped
        if not drafts:
            raise nothing_usable(path, skipped)
        if folder is None or transcripts is None:
            return None
        if strict and transcripts.replaces_results:
            require_none_skipped(skipped, output)
        with folder.together():
            transcripts.write(drafts, skipped)
            if update:
                update.write(results, transcriber.settings.encoding)
    invented = sum(
        len(one.invented) for result in results if isinstance(result, Recording) for one in result.utterances
    )
    has_references = any(utterance.text for utterance in corpus.utterances)
    return TranscriptCounts(len(drafts), len(skipped), update.counts if update else None, invented, has_references)


def _checked_update(folder: OutputFolder, corpus: Corpus, also: Collection[str], progress: Progress) -> Update | None:
    """The writing of the timed draft, or None where its guesses would replace the times of real transcripts."""
    try:
        return Update(folder, corpus, also, progress, RECOGNIZER.verb)
    except OtherOriginError as error:
        cause, _, remedy = str(error).rpartition("; ")
        progress.warn(f"{cause}, which stay, so only {TRANSCRIPTS} is written; {remedy} to have the draft timed")
        return None
