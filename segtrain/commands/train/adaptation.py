"""Teaches a trained aligner where its user puts edges."""

from contextlib import suppress
from typing import Any

import numpy as np

from segtrain.aligner import ALIGNER
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.timing import Aligner
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.spectra import spectrum_of
from segtrain.tasks.training_data import StoredTrainingData


def adapt_boundaries(
    model: AlignerModel, dataset: StoredDataset, data: StoredTrainingData, progress: Progress
) -> dict[str, Any]:
    """Gives a new model its boundary adaptation, the same on every rank. Returns the figures for the run's summary."""
    from segtrain.aligner.training import adaptation  # It imports scipy's optimisers, which most runs do without.

    aligner = Aligner(model, ALIGNER.parameters)
    numbers = [number for number, one in enumerate(dataset.utterances()) if data.judged_edges(one)]
    np.random.default_rng(model.settings.train.seed).shuffle(numbers)
    progress.start("Learning from your corrections", len(numbers))
    evidence = []
    edge_count = 0
    for number in numbers:
        utterance, sound = dataset.record(number)
        users = data.judged_edges(utterance)
        spectrum = spectrum_of(dataset, utterance, sound)
        if users and spectrum and not np.isnan(users.seconds).all():
            with suppress(SegtrainError):  # The alignment names what it cannot align.
                heard = data.frames(number), utterance.all_lines, sound.seconds, spectrum
                evidence.append(adaptation.evidence_in(aligner, *heard, users))
                edge_count += len(evidence[-1].shifts)
        progress.advance()
        if edge_count >= aligner.parameters.adaptation.most_edges:
            break
    model.adaptation, report = adaptation.learn(model.alphabet, evidence, aligner.parameters.adaptation)
    return report
