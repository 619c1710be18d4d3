"""Cuts untranscribed audio into words, as an alignment folder."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from segtrain.acoustic.model import Model
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.statistics import AlignmentCounts
from segtrain.commands.align import write_times
from segtrain.corpus.layouts import read_corpus
from segtrain.segmenter import SEGMENTER
from segtrain.segmenter.discovery import DiscoveryModel
from segtrain.tasks.loading import model_for_command
from segtrain.tasks.user_settings import Choices
from segtrain.text.word_lists import read_type_names


def segment_audio(
    path: Path,
    run: Path,
    output: Path,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    names: Path | None = None,
    also: Collection[str] = (),
    device: str | None = None,
    strict: bool = False,
) -> AlignmentCounts | None:
    """Does `segtrain segment`. `names` is a file that says which word each type is. Returns the counts on rank 0."""
    model = model_for_command(SEGMENTER, run, choices, device, group, progress)
    if names:
        _name_types(model, run, names, progress)
    corpus = read_corpus(path, model.settings.corpus, need_text=False)
    tell_how_read(corpus.path, corpus, strict, progress)
    if any(utterance.text for utterance in corpus.utterances):
        progress.note("  the transcripts are not used; segtrain align times their words")
    corpus.utterances = [replace(utterance, text="", words=()) for utterance in corpus.utterances]
    return write_times(model, corpus, output, group, progress, also, strict)


def _name_types(model: Model, run: Path, path: Path, progress: Progress) -> None:
    if not isinstance(model, DiscoveryModel):
        raise SegtrainError(f"{run}: only a model from -c discovery has types of words; leave out --names")
    names = read_type_names(path, model.settings.corpus.encoding)
    if foreign := [label for label in names if label not in model.type_names]:
        cause = f"the model has no type {first_few(foreign)}"
        raise SegtrainError(f"{path}: {cause}; each training numbers its types anew, so give the run that found these")
    model.type_names |= names
