"""Trains a recogniser by standard CTC on a dataset's utterances, and validates it by greedy decoding."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from segtrain.acoustic.sizes import output_frames
from segtrain.base import limits
from segtrain.base.arrays import Frames
from segtrain.base.records import Utterance
from segtrain.ctc.labels import frames_needed
from segtrain.ctc.search import greedy_decode
from segtrain.evaluation import error_rates
from segtrain.recognizer.decoding import split_words
from segtrain.recognizer.model import RecognizerModel
from segtrain.recognizer.ngrams import count_ngrams
from segtrain.text.pronunciation import Pronouncer
from segtrain.training import augmentation
from segtrain.training.examples import Example, Examples
from segtrain.training.job import Job
from segtrain.training.objective import Forward
from segtrain.training.standard_ctc import LabelledBatch, StandardCtcObjective, count_letters
from segtrain.training.task import Phase, Training

_ENOUGH_MINUTES = 10


def phases(job: Job) -> Iterator[Phase]:
    pronouncer = Pronouncer(job.settings.text)
    tokens = (token for utterance in job.data.utterances() for token in utterance.tokens)
    model = job.new_model(RecognizerModel, pronouncer, job.alphabet(count_letters(pronouncer, tokens)))

    is_usable = []
    for utterance, frame_count, is_long in zip(job.data.utterances(), job.data.frame_counts, job.is_long):
        needed = frames_needed(model.labels(_said_tokens(utterance)))
        available = output_frames(frame_count, job.settings.model.subsampling)
        is_usable.append(not is_long and 0 < needed <= available)
    problem = f"utterances are over {limits.UTTERANCE_SECONDS} s, or have no letters or too many for model.subsampling"

    def example(number: int) -> Example:
        return replace(job.example(number), tokens=_said_tokens(job.data.utterance(number)))

    examples = job.keep_usable(Examples.of(example, job.data.frame_counts), is_usable, problem)
    job.warn_if_little_speech(examples, _ENOUGH_MINUTES)
    _learn_the_text(model, job.data.utterances())
    yield Training(RecognizerObjective(model, examples, job.group, job.progress))


def _said_tokens(utterance: Utterance) -> list[str]:
    """The transcript without the words that an aligner has found unsaid, for which the dataset keeps no times."""
    timed = [word.label for word in utterance.words]
    remaining = iter(utterance.tokens)
    is_subsequence = all(label in remaining for label in timed)
    return timed if utterance.doubtful and timed and is_subsequence else utterance.tokens


def _learn_the_text(model: RecognizerModel, utterances: Iterable[Utterance]) -> None:
    """Stores in the model the n-grams of the transcripts, and the commonest way to type each word."""
    pronouncer = model.pronouncer
    form_counts: dict[str, Counter[str]] = defaultdict(Counter)

    def sentences() -> Iterator[list[str]]:
        for utterance in utterances:
            words = [token for token in utterance.tokens if model.labels([token])]
            for word in words:
                form_counts[pronouncer.key(word)][pronouncer.bare(word)] += 1
            yield list(map(pronouncer.key, words))

    model.ngram_counts = count_ngrams(sentences(), model.settings.decode.order)
    model.typed_forms = {key: max(forms, key=forms.__getitem__) for key, forms in form_counts.items()}


class RecognizerObjective(StandardCtcObjective[RecognizerModel]):
    def change_timing(self, frames: Frames, labels: Sequence[int], random: np.random.Generator) -> Frames:
        fewest_frames = frames_needed(labels) * self.settings.model.subsampling
        return augmentation.change_speed(frames, self.settings.augment, fewest_frames, random)

    def loss(self, forward: Forward, batch: LabelledBatch, share_done: float) -> Tensor:
        logits, _ = forward(batch.frames, batch.labels.frames)
        return self.ctc_loss(logits, batch)

    def validate(self, model: RecognizerModel) -> dict[str, float]:
        letter_pairs = []
        word_pairs = []
        for example in self.validation:
            reference = model.labels(example.tokens)
            (hypothesis,) = greedy_decode(torch.from_numpy(model.log_probs(example.frames)))
            letter_pairs.append((reference, hypothesis))
            word_pairs.append((split_words(reference), split_words(hypothesis)))
        if not letter_pairs:
            return {}
        return {
            "validation_cer": error_rates.edit_counts(letter_pairs)["rate"],
            "validation_wer": error_rates.edit_counts(word_pairs)["rate"],
        }
