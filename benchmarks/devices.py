"""Times every preset and the pretrained extraction on a GPU, beside the same machine's CPU.

python -m benchmarks.devices CORPUS REFERENCE.ctm [--pretrained openai/whisper-base] [--device cuda]
"""

import argparse
import itertools
import statistics
from pathlib import Path

from benchmarks.common import evaluate, header, row, segtrain, workplace
from segtrain.tasks.registry import TASKS
from segtrain.training import runs

EPOCHS = 4


def epoch_seconds(run: Path) -> float:
    """Without the first, which compiles."""
    summary = runs.read_record(run).summary
    ends = [figures["seconds"] for figures in summary.history]
    return statistics.mean(end - start for start, end in itertools.pairwise(ends))


def show(job: str, on_cpu: float, on_gpu: float, remark: str = "") -> None:
    row(job, f"{on_cpu:.2f}", f"{on_gpu:.2f}", on_cpu / on_gpu, remark)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--pretrained", help="download it first, or that is timed too")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    devices = {"cpu": "cpu", "gpu": options.device}

    header("job", "CPU (s)", "GPU (s)", "times as fast", "mean error (ms)")
    with workplace(None) as folder:

        def on_both(job: str, *command: object) -> list[float]:
            return [
                segtrain(*command, "-o", folder / job / name, "--device", device).seconds
                for name, device in devices.items()
            ]

        def errors(job: str) -> str:
            return " and ".join(str(evaluate(options.reference, folder / job / name)["mean_ms"]) for name in devices)

        show("`run`", *on_both("run", "run", options.corpus), errors("run"))
        for preset in TASKS:
            on_both(preset, "train", folder / "run/cpu/dataset", "-c", preset, f"--set=train.epochs={EPOCHS}")
            show(f"an epoch of `{preset}`", *(epoch_seconds(folder / preset / name) for name in devices))
        if options.pretrained:
            encoder = "--pretrained", options.pretrained
            show("`prep --pretrained`", *on_both("prep", "prep", options.corpus, *encoder))
            show("`run --pretrained`", *on_both("whole", "run", options.corpus, *encoder), errors("whole"))


if __name__ == "__main__":
    main()
