"""Transcribes a corpus with a recogniser: a line of text for each input, and timed utterances."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.alignments.records import placed
from segtrain.alignments.transcript_folder import TRANSCRIPTS, TranscriptFolder
from segtrain.alignments.update import OtherOriginError, Result, Update
from segtrain.alignments.writers.base import Recording
from segtrain.base.alignment import NO_SPEECH, WORDS, Alignment
from segtrain.base.arrays import Frames
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.parallel.threads import cores_for, shared_map
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.checksums import audio_checksum
from segtrain.base.storage.folder import OutputFolder, require_none_skipped
from segtrain.corpus.layouts import Corpus, nothing_usable, read_corpus
from segtrain.recognizer import RECOGNIZER
from segtrain.recognizer.timing import timed_words, utterances_of
from segtrain.tasks.audio_frames import frame_reader, listen
from segtrain.tasks.loading import decoder_for, model_for_command, require_task
from segtrain.tasks.user_settings import Choices

_MARGIN_SECONDS = 0.2  # Of a pause, on each side of an utterance that is split off.


@dataclass
class TranscriptCounts:
    transcribed: int
    skipped: int
    timed: AlignmentCounts | None


def transcribe(
    path: Path,
    run: Path,
    output: Path,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    device: str | None = None,
    strict: bool = False,
    also: Collection[str] = (),
) -> TranscriptCounts | None:
    """Does `segtrain transcribe`. Returns the counts on rank 0."""
    model = require_task(model_for_command(RECOGNIZER, run, choices, device, group, progress), RECOGNIZER, run)
    corpus = read_corpus(path, model.settings.corpus, need_text=False)
    tell_how_read(corpus.path, corpus, strict, progress)
    reader = frame_reader(model, model.settings.corpus.channel, progress, cores_for(group))
    decoder = decoder_for(model)

    def decode(utterance: Utterance, frames: Frames, sound: Sound) -> Result:
        words = timed_words(decoder.spelt_words(frames), utterance.start, sound.seconds)
        alignments = utterances_of(words) if words else [Alignment({WORDS: []}, confidence=0.0, reason=NO_SPEECH)]
        sound = replace(sound, checksum=audio_checksum(utterance.audio))
        utterances = _with_own_extents([placed(one, utterance, sound) for one in alignments])
        return Recording(utterances, sound.recording_seconds)

    def transcribe_one(number: int) -> Result:
        return listen(reader, corpus.utterances[number], progress, decode)

    with rank_zero_folder(output, group) as folder:
        transcripts = TranscriptFolder(folder, path, corpus.utterances) if folder else None
        update = _checked_update(folder, corpus, also, progress) if folder else None
        results = list(shared_map(transcribe_one, len(corpus.utterances), group, progress, "Transcribing"))
        drafts = [
            replace(utterance, text=" ".join(label for one in result.utterances for label in one.labels))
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
                update.write(results, model.settings.corpus.encoding)
    return TranscriptCounts(len(drafts), len(skipped), update.counts if update else None)


def _checked_update(folder: OutputFolder, corpus: Corpus, also: Collection[str], progress: Progress) -> Update | None:
    """The writing of the timed draft, or None where its guesses would replace the times of real transcripts."""
    try:
        return Update(folder, corpus, also, progress, RECOGNIZER.verb)
    except OtherOriginError as error:
        cause, _, remedy = str(error).rpartition("; ")
        progress.warn(f"{cause}, which stay, so only {TRANSCRIPTS} is written; {remedy} to have the draft timed")
        return None


def _with_own_extents(utterances: list[Alignment]) -> list[Alignment]:
    """Divides one input's time among its utterances, and numbers them. A single one keeps the input's id and extent."""
    if len(utterances) == 1:
        return utterances
    middles = [(one.words[-1].end + after.words[0].start) / 2 for one, after in itertools.pairwise(utterances)]
    bounds = itertools.pairwise([utterances[0].start, *middles, utterances[0].end])
    divided = []
    for number, (one, (earliest, latest)) in enumerate(zip(utterances, bounds), 1):
        start = round(max(earliest, one.words[0].start - _MARGIN_SECONDS), 3)
        end = round(min(latest, one.words[-1].end + _MARGIN_SECONDS), 3)
        divided.append(replace(one, id=f"{one.id}#{number:04}", start=start, end=end))
    return divided
