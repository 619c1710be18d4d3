from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options, summaries
from .summaries import command_line
from .terminal import say, working

if TYPE_CHECKING:
    from segtrain.stages.run import Outcome
    from segtrain.storage.settings import Choices


@click.command("run")
@click.argument("corpus", type=options.PATH)
@options.output("DIR", "The folder for DIR/dataset and DIR/run.")
@options.overwrite
@options.init
@options.settings(*options.CORPUS, "lexicon", "corrected")
@options.device
@options.strict
def command(
    corpus: Path, output: Path, overwrite: bool, init: Path | None, choices: "Choices", device: str | None, strict: bool
) -> None:
    """Time every word and cut it out: prep, train, prep --times and report in one go.

    After an interruption, the same command goes on where it stopped.

    \b
    Example:
      segtrain run my-corpus -o my-results
    """
    from segtrain.stages.run import run
    from segtrain.stages.train import Plan

    with working() as (team, progress):
        outcome = run(corpus, output, choices, Plan(False, overwrite, init, device), team, progress)
    if outcome is None:
        return
    show(outcome, output)
    if aligned := (outcome.record.summary or {}).get("aligned"):
        say(f"Next, for more recordings: {command_line('align', 'CORPUS', '--model', output / 'run', '-o', 'OUT')}")
        summaries.enforce(strict, aligned["skipped"], output / "run" / "aligned" / "utterances.csv")
    summaries.enforce(strict, len(outcome.manifest["skipped"]), output / "dataset" / "skipped.csv")


def show(outcome: "Outcome", output: Path) -> None:
    summaries.show_dataset(outcome.manifest | {"reused": 0}, output / "dataset")
    summaries.show_run(outcome.record.summary or {}, output / "run")
    say(f"To see and hear the result, open {outcome.report}")
