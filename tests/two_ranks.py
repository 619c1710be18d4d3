"""Run under torchrun by test_crashes.py: prep, train and align, and then each rank saves its own weights."""

import sys
from pathlib import Path

import safetensors.numpy

from segtrain.aligner.training.objective import AlignerObjective
from segtrain.base.parallel.process_group import joined_group
from segtrain.base.progress import Progress
from segtrain.commands.align import align_corpus
from segtrain.commands.prep import prep
from segtrain.commands.train import TrainingPlan, train
from segtrain.corpus.preparation import extraction
from segtrain.tasks.user_settings import Choices

corpus, folder = map(Path, sys.argv[1:])
extraction._MEAN_UTTERANCES = 1
AlignerObjective.finish = lambda self: safetensors.numpy.save_file(self.model.weights(), folder / f"rank{group.rank}")
with joined_group() as group:
    choices = Choices.of(None, ["train.epochs=4", "aligner.flat_start_rounds=3", "model.width=16"])
    prep(corpus, folder / "shared", choices, group, Progress())
    train(folder / "shared", folder / "run", choices, TrainingPlan(device="cpu"), group, Progress())
    align_corpus(corpus, folder / "run", folder / "out", Choices.of(), group, Progress(), device="cpu")
