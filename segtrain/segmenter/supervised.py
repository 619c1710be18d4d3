"""Sets up a segmenter's training from a dataset's word times."""

from collections.abc import Iterator

import numpy as np

from segtrain.corpus.frame_spans import FrameSpans
from segtrain.segmenter.model import SegmenterModel
from segtrain.segmenter.objective import EdgeObjective, window_examples
from segtrain.segmenter.semi_markov import Durations
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.job import Job
from segtrain.training.task import Phase, Training

_ENOUGH_WORDS = 500


def phases(job: Job) -> Iterator[Phase]:
    pronouncer = Pronouncer(job.settings.text)
    words = _words_by_utterance(job, pronouncer)
    lengths = np.concatenate([spans.lengths for spans in words.values()])
    job.warn_if_little(len(lengths), _ENOUGH_WORDS, "words")
    durations = Durations.of(lengths * job.clock.frame_seconds)
    model = job.new_model(SegmenterModel, pronouncer, Alphabet([]), durations=list(durations))
    objective = EdgeObjective(model, window_examples(job, words), job.group, job.progress)
    objective.facts["word_ms"] = round(1000 * durations.mean_seconds)
    yield Training(objective)


def _words_by_utterance(job: Job, pronouncer: Pronouncer) -> dict[int, FrameSpans]:
    """Finds the frames of each utterance's words. Doubtful utterances are left out, unless they hold most words."""
    trusted: dict[int, FrameSpans] = {}
    doubtful: dict[int, FrameSpans] = {}
    for number, utterance in enumerate(job.data.utterances()):
        words = [word for word in utterance.words if pronouncer.is_word(word.label)]
        frame_count = int(job.data.frame_counts[number])
        if 0 < len(words) <= frame_count:
            spans = FrameSpans.of_words(words, utterance.start, frame_count, job.clock)
            (doubtful if utterance.doubtful else trusted)[number] = spans
    if sum(len(spans) for spans in trusted.values()) > sum(len(spans) for spans in doubtful.values()):
        return trusted
    return dict(sorted((trusted | doubtful).items()))
