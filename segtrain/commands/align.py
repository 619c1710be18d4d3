"""Aligns a corpus or a dataset into an alignment folder, a few recordings at a time."""

import os
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from segtrain.acoustic.model import Model
from segtrain.aligner import ALIGNER
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.refinement.edges import close_join
from segtrain.aligner.spelling import Passage, with_learnt_spelling
from segtrain.alignments.layout import MISSING_WORDS
from segtrain.alignments.missing_words import list_missing_words
from segtrain.alignments.reader import StoredAlignment, is_alignment
from segtrain.alignments.records import placed, records_of
from segtrain.alignments.update import Result, Update
from segtrain.alignments.writers.base import Recording
from segtrain.annotation import tiers
from segtrain.base.alignment import Alignment
from segtrain.base.errors import DamagedError, SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.parallel.sharing import shared_map
from segtrain.base.parallel.threads import cores_for
from segtrain.base.progress import KeptWarnings, Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.base.settings import keys_among
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.checksums import audio_checksum
from segtrain.corpus.frame_spans import CorrectedSpans
from segtrain.corpus.layouts import Corpus, read_corpus
from segtrain.tasks.audio_frames import Heard, aligning_reader, frame_reader, listen
from segtrain.tasks.loading import model_for_command, settle_readings
from segtrain.tasks.registry import task_of
from segtrain.tasks.user_settings import Choices
from segtrain.text import transcripts
from segtrain.text.phone_pronunciation import PhonePronouncer

_Remark = TypeVar("_Remark")

_NAMED = 5
_LANGUAGE = "text.language"


def align_corpus(
    path: Path,
    run: Path | None,
    output: Path,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    text: str | None = None,
    also: Collection[str] = (),
    device: str | None = None,
    strict: bool = False,
) -> AlignmentCounts | None:
    """Does `segtrain align`, by default with the built-in model. Returns the counts of this corpus on rank 0."""
    model = model_for_command(ALIGNER, run, choices, device, group, progress)
    settings = model.settings.corpus
    if text:
        text = _typed_or_read(text, settings.encoding)
    corpus = read_corpus(path, settings, text=text)
    tell_how_read(corpus.path, corpus, strict, progress)
    if model.settings.aligner.phones and _LANGUAGE not in choices.entries and not model.settings.text.language:
        corpus = _with_earlier_languages(corpus, output, progress)
    settle_readings(model, corpus.utterances, choices, progress)
    if isinstance(model, AlignerModel) and model.settings.aligner.phones and model.settings.aligner.learn_spelling:
        model = _having_listened(model, corpus.utterances, group, progress)
    chosen_keys = keys_among("text").intersection(choices.entries) - {_LANGUAGE}  # Each record has its language.
    chosen = {key: value for key, value in model.settings.flat().items() if key in chosen_keys}
    return write_times(model, corpus, output, group, progress, also, strict, run, chosen)


def _with_earlier_languages(corpus: Corpus, output: Path, progress: Progress) -> Corpus:
    """An utterance that is aligned into its folder again keeps the language that it had there."""
    languages = {}
    with suppress(DamagedError):  # Aligning repairs it.
        for record in StoredAlignment(output).outlines() if is_alignment(output) else ():
            if record.language:
                languages[record.audio, (record.parent or record).id] = record.language
    utterances = [
        replace(one, language=one.language or languages.get((one.audio, one.id), "")) for one in corpus.utterances
    ]
    if tags := sorted({new.language for new, old in zip(utterances, corpus.utterances) if new != old}):
        progress.note(f"Language inherited from {output}: {first_few(tags)}; --set {_LANGUAGE}=null drops it")
    return replace(corpus, utterances=utterances)


def _having_listened(
    model: AlignerModel, utterances: Sequence[Utterance], group: ProcessGroup, progress: Progress
) -> AlignerModel:
    reader = frame_reader(model, model.settings.corpus.channel, progress)

    def passage(number: int) -> Passage | None:
        """Aligning will name what cannot be read."""
        heard = listen(reader, utterances[number], Progress(), lambda one, frames, _: Passage(frames, one.tokens))
        return heard if isinstance(heard, Passage) else None

    return with_learnt_spelling(model, passage, len(utterances), ALIGNER.parameters, progress, group)


def write_times(
    model: Model,
    corpus: Corpus,
    output: Path,
    group: ProcessGroup,
    progress: Progress,
    also: Collection[str],
    strict: bool,
    run: Path | None = None,
    text: Mapping[str, object] | None = None,
) -> AlignmentCounts | None:
    """Times a corpus with the `align` of the model's task.

    For the editor, the folder remembers the `run`, the `text` settings that the user chose, and the learnt spelling.
    """
    reader = aligning_reader(model, model.settings.corpus.channel, progress, cores_for(group))

    def align_heard(utterance: Utterance, heard: Heard, sound: Sound) -> Result:
        return aligned(model, utterance, heard, replace(sound, checksum=audio_checksum(utterance.audio)))

    def align(number: int) -> tuple[Result, KeptWarnings]:
        kept = KeptWarnings()
        return listen(reader, corpus.utterances[number], kept, align_heard), kept

    verb = task_of(model.settings).verb
    learnt = model.pronouncer.letter_sounds.learnt if isinstance(model.pronouncer, PhonePronouncer) else None
    with rank_zero_folder(output, group) as folder:
        update = Update(folder, corpus, also, progress, verb, run, text, learnt) if folder else None
        if folder and model.pronouncer.lexicon:
            folder.claim([MISSING_WORDS])
        results = shared_map(align, len(corpus.utterances), group, progress, "Aligning", not model.needs_torch)
        counts = write_results(update, results, lambda kept: kept.tell_to(progress), model, progress, strict)
    for reason in list(dict.fromkeys(skipped.reason for skipped in update.skipped))[:_NAMED] if update else ():
        progress.warn(f"skipped {reason}")
    return counts


def _typed_or_read(text: str, encoding: str) -> str:
    """The transcript that `--text` gives or names. A mistyped file name must not be aligned as a word."""
    if text.lower().endswith(tiers.SUFFIXES):
        raise SegtrainError(f"{text}: --text takes plain text; give this file the audio's name, and leave --text out")
    suffixes = ".txt", ".lab", *transcripts.TIMED_SUFFIXES, *transcripts.TABLE_SUFFIXES
    if text.lower().endswith(suffixes) or os.path.isfile(text):  # noqa: PTH113 (pathlib raises on long names)
        return transcripts.read_transcript(Path(text), encoding)
    return text


def aligned(
    model: Model,
    utterance: Utterance,
    heard: Heard,
    sound: Sound,
    corrected: CorrectedSpans | None = None,
    check: Callable[[Alignment], None] = lambda _: None,
) -> Result:
    """Aligns one utterance. `check` sees the alignment before it is divided into lines."""
    task = task_of(model.settings)
    frames, spectrum = heard
    if utterance.language:
        model = model.with_pronouncer(model.pronouncer.for_text(utterance.tokens, utterance.language))
    try:
        alignment = task.align(model, frames, utterance.all_lines, utterance.start, sound.seconds, corrected, spectrum)
    except SegtrainError as error:
        return Skipped(utterance.id, f"{utterance.audio}: {error}")
    alignment = placed(alignment, utterance, sound)
    if model.settings.aligner.phones:
        alignment = replace(alignment, language=utterance.language or model.settings.text.language or "")
    if corrected is not None:
        wanted = set((utterance.start + corrected.seconds).round(3).ravel().tolist())
        edges = {time for word in alignment.words for time in (word.start, word.end)}
        alignment = replace(alignment, held=tuple(sorted(edges & wanted)))
    check(alignment)
    return Recording(records_of(alignment, utterance.text), sound.recording_seconds)


def write_results(
    update: Update | None,
    results: Generator[tuple[Result, _Remark], None, None],
    take: Callable[[_Remark], None],
    model: Model,
    progress: Progress,
    strict: bool = False,
    corrections: Callable[[Utterance], CorrectedSpans | None] = lambda _: None,
) -> AlignmentCounts | None:
    """Does the work of the `results` on every rank. Rank 0 has the `update`, writes them and returns their counts.

    Another process may have made a result, so it comes with whatever else there is to say, for rank 0 to `take`.
    """

    def without_remarks() -> Iterator[Result]:
        for result, remark in results:
            take(remark)
            yield result

    def close_joins(utterances: list[Alignment]) -> None:
        """Closes the false pauses between touching utterances, except beside corrections and words without letters."""
        latest_by_speaker: dict[str, Alignment] = {}
        for later in utterances:
            if later.parent or not later.units or corrections(later.utterance):
                continue
            earlier = latest_by_speaker.get(later.speaker)
            if earlier and len(earlier.words) - 1 not in earlier.unsaid and 0 not in later.unsaid:
                close_join(earlier, later, ALIGNER.parameters.edges)
            latest_by_speaker[later.speaker] = later

    with closing(results):
        if update is None:
            for _ in results:
                pass
            return None
        update.write(without_remarks(), model.settings.corpus.encoding, strict, close_joins)
    list_missing_words(update.folder, model.pronouncer, progress)
    return update.counts
