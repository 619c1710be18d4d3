"""Sets up a word encoder's training from a dataset's word segments."""

from collections.abc import Iterator

import numpy as np

from segtrain.acoustic.encoder import output_frames
from segtrain.ctc.labels import frames_needed
from segtrain.embeddings.model import WordsModel
from segtrain.embeddings.objective import WordsObjective
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.examples import Examples
from segtrain.training.job import Job
from segtrain.training.standard_ctc import count_letters
from segtrain.training.task import Phase, Training

_ENOUGH_WORDS = 500
_WORD = np.dtype([("type", np.int64), ("is_doubtful", np.bool_)])


def phases(job: Job) -> Iterator[Phase]:
    word_types: dict[str, int] = {}
    rows = (
        (word_types.setdefault(word.label, len(word_types)), utterance.doubtful)
        for utterance, word in job.data.timed_words()
    )
    words = np.fromiter(rows, _WORD)
    pronouncer = Pronouncer(job.settings.text)
    model = job.new_model(WordsModel, pronouncer, job.alphabet(count_letters(pronouncer, word_types)))

    segments = job.settings.segments
    subsampling = job.settings.model.subsampling
    needed_by_type = np.array([frames_needed(model.labels([label])) for label in word_types])
    needed = needed_by_type[words["type"]]
    fits = needed <= output_frames(segments.length, subsampling)
    length_that_fits_all = int(needed.max() - 1) * subsampling + 1
    length_key = "segments.resample_to" if segments.resample_to else "segments.max_frames"
    remedy = f"{length_key}={length_that_fits_all} in prep would fit all"

    examples = Examples.of(job.data.word_segment, np.full(len(words), segments.length))
    examples = job.keep_usable(examples, fits, f"words have more labels than {segments.length} frames hold; {remedy}")
    examples = job.keep_usable(examples, needed[examples.numbers] > 0, "words have no letters")
    is_trusted = ~words["is_doubtful"][examples.numbers]
    if is_trusted.mean() > 0.5:  # Otherwise the doubtful words are most of what there is to learn from.
        examples = examples.subset(is_trusted)
    job.warn_if_little(len(examples), _ENOUGH_WORDS, "words")

    objective = WordsObjective(model, examples, job.group, job.progress)
    objective.facts["words_too_long"] = int(np.count_nonzero(~fits))
    objective.facts["length_that_fits_all"] = length_that_fits_all
    yield Training(objective)
