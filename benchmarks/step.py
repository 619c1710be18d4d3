"""Profiles the steps of an aligner's training by operator, in its last epoch.

python -m benchmarks.step DATASET [--device cpu] [--set KEY=VALUE]
"""

import argparse
from pathlib import Path

from torch.profiler import profile, record_function

from benchmarks.common import header, row
from segtrain.base.devices import choose_device, flushing_denormals
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks.registry import task_of
from segtrain.tasks.training_data import StoredTrainingData
from segtrain.tasks.user_settings import Choices
from segtrain.training.job import Job
from segtrain.training.loop import Checkpoint, Trainer

EPOCHS = 4
OPERATORS_SHOWN = 16
OUTSIDE = "Python, numpy and the CTC kernel"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    overrides = [f"train.epochs={EPOCHS}", "aligner.flat_start_rounds=3", *options.set]
    settings = Choices.of(overrides=overrides).resolve()
    device = choose_device(options.device)
    data = StoredTrainingData(StoredDataset(options.dataset), settings, None, Progress())
    *_, training = task_of(settings).phases(Job(settings, data, None, ProcessGroup(), device, Progress()))

    profiler = profile()
    whole_epoch = record_function(OUTSIDE)

    def at_checkpoint(checkpoint: Checkpoint) -> None:
        if len(checkpoint.history) == EPOCHS - 1:
            profiler.start()
            whole_epoch.__enter__()
        elif len(checkpoint.history) == EPOCHS:
            whole_epoch.__exit__(None, None, None)
            profiler.stop()

    with flushing_denormals():
        Trainer(training.objective, device).run(at_checkpoint, "Training")
    operators = sorted(profiler.key_averages(), key=lambda operator: -operator.self_cpu_time_total)
    total = sum(operator.self_cpu_time_total for operator in operators)
    header("operator", "calls", "ms an epoch", "share (%)")
    for operator in operators[:OPERATORS_SHOWN]:
        own = operator.self_cpu_time_total
        row(operator.key, operator.count, own / 1000, 100 * own / total)
    row("all", "", total / 1000, 100.0)


if __name__ == "__main__":
    main()
