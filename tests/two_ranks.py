"""Run under torchrun by test_crashes.py: prep, train and align, and then each rank saves its own weights."""

import sys
from pathlib import Path

import safetensors.numpy

from segtrain.base.progress import Progress
from segtrain.core.team import joined_team
from segtrain.learning.aligner_objective import AlignerObjective
from segtrain.stages import extraction
from segtrain.stages.align import align_corpus
from segtrain.stages.prep import prep
from segtrain.stages.train import Plan, train
from segtrain.storage.settings import Choices

corpus, folder = map(Path, sys.argv[1:])
extraction._MEAN_UTTERANCES = 1
AlignerObjective.finish = lambda self: safetensors.numpy.save_file(self.model.saved()[0], folder / f"rank{team.rank}")
with joined_team() as team:
    choices = Choices.of(None, ["train.epochs=4", "aligner.flat_start_rounds=3", "model.width=16"])
    prep(corpus, folder / "shared", choices.resolve(), team, Progress())
    train(folder / "shared", folder / "run", choices, Plan(device="cpu"), team, Progress())
    align_corpus(corpus, folder / "run", folder / "out", Choices.of(), team, Progress(), device="cpu")
