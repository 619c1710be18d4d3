"""Aligns a corpus or a dataset into an alignment folder, a few recordings at a time."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.core.audio import FrameReader
from segtrain.core.features import Frames
from segtrain.core.team import Team
from segtrain.learning import aligning
from segtrain.learning.devices import choose_device
from segtrain.learning.examples import Edges
from segtrain.learning.model import Model
from segtrain.stages.extraction import read_or_skip
from segtrain.stages.model import model_for
from segtrain.stages.outputs import leaders_folder
from segtrain.stages.workers import shared_map
from segtrain.storage import alignments, tiers
from segtrain.storage.alignments import Aligned, AlignmentWriter
from segtrain.storage.corpora import nothing_usable, read_corpus
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.files import read_text
from segtrain.storage.folder import OutputFolder
from segtrain.storage.settings import Choices

_NAMED = 5

Corrections = Callable[[Utterance, int], Edges | None]
"""From an utterance and its frame count to the edges that the user has fixed."""


def align_corpus(
    path: Path,
    run: Path,
    output: Path,
    choices: Choices,
    team: Team,
    progress: Progress,
    text: str | None = None,
    extras: Collection[str] = (),
    device: str | None = None,
) -> Counter[str] | None:
    """Returns the counts of each status and of the words, on the leading rank."""
    model = model_for("aligner", run, choices, choose_device(device, team))
    corpus = read_corpus(
        path, model.settings.corpus, text=text and _typed_or_read(text, model.settings.corpus.encoding)
    )
    reader = FrameReader(model.settings.features, model.settings.corpus.channel)

    def work(number: int) -> Aligned | Skipped:
        utterance = corpus.utterances[number]
        audio = read_or_skip(reader, utterance, progress)
        return audio if isinstance(audio, Skipped) else _aligned(model, utterance, *audio, None)

    with leaders_folder(output, team) as folder:
        if folder:
            alignments.claim(folder, {utterance.recording for utterance in corpus.utterances}, extras)
        results = shared_map(work, len(corpus.utterances), team, progress, "Aligning")
        counts = _write(folder, model, results, corpus.skipped, extras, path, progress)
    if counts:
        skipped = (record for record in alignments.read_records(output) if record["status"] == "skipped")
        for record in itertools.islice(skipped, min(counts["skipped"], _NAMED)):
            progress.warn(f"skipped {record['reason']}")
    return counts


def _typed_or_read(text: str, encoding: str) -> str:
    """A file's name with a typing error must not be aligned as a word."""
    if text.lower().endswith(tiers.SUFFIXES):
        raise SegtrainError(f"{text}: --text takes plain text; give this file the audio's name, and leave --text out")
    if os.path.isfile(text) or text.lower().endswith((".txt", ".lab")):  # noqa: PTH113 (pathlib raises on long names)
        return read_text(Path(text), limits.TRANSCRIPT_BYTES, encoding)
    return text


def align_dataset(
    dataset: StoredDataset, model: Model, output: Path, corrections: Corrections, team: Team, progress: Progress
) -> Counter[str] | None:
    def work(number: int) -> Aligned | Skipped:
        (utterance, sound), frames = dataset.record(number), dataset.frames(number)
        return _aligned(model, utterance, frames, sound, corrections(utterance, len(frames)))

    with leaders_folder(output, team) as folder:
        results = shared_map(work, len(dataset), team, progress, "Aligning")
        return _write(folder, model, results, dataset.skipped(), (), Path(dataset.manifest["corpus"]), progress)


def _aligned(
    model: Model, utterance: Utterance, frames: Frames, sound: Sound, edges: Edges | None
) -> Aligned | Skipped:
    try:
        alignment = aligning.align(model, frames, utterance.tokens, utterance.start, sound.seconds, edges)
    except SegtrainError as error:
        return Skipped(utterance.id, f"{utterance.audio}: {error}")
    return Aligned(utterance, sound, alignment)


def _write(
    folder: OutputFolder | None,
    model: Model,
    results: Iterator[Aligned | Skipped],
    skipped: list[Skipped],
    extras: Collection[str],
    corpus: Path,
    progress: Progress,
) -> Counter[str] | None:
    if folder is None:
        for _ in results:  # The other ranks only work.
            pass
        return None
    tier = "phones" if model.speller.lexicon else "letters"
    writer = AlignmentWriter(folder, tier, extras, model.settings.corpus.encoding, progress)
    writer.write(_by_recording(results, skipped, corpus), {"corpus": str(corpus.absolute()), "units": tier})
    return writer.counts


def _by_recording(
    results: Iterable[Aligned | Skipped], skipped: list[Skipped], corpus: Path
) -> Iterator[list[Aligned] | list[Skipped]]:
    failed: list[Skipped] = []
    group: list[Aligned] = []
    for result in results:
        if isinstance(result, Skipped):
            failed.append(result)
            continue
        if group and group[0].utterance.recording != result.utterance.recording:
            yield group
            group = []
        group.append(result)
    if not group:
        raise nothing_usable(corpus, failed + skipped)
    yield group
    yield skipped + failed
