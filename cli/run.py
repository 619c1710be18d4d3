from pathlib import Path
from typing import TYPE_CHECKING

import click

from segtrain.tasks.registry import task_of

from . import options, summaries
from .summaries import command_line
from .terminal import say, working

if TYPE_CHECKING:
    from segtrain.commands.run import Outcome


@click.command("run")
@click.argument("corpus", type=options.PATH)
@options.output("DIR", "The folder for DIR/dataset and DIR/run.")
@options.overwrite
@options.init
@options.also
@options.settings(*options.CORPUS, "one_word", "pretrained", "lexicon", "corrected")
@options.device
@options.strict
def command(
    corpus: Path,
    output: Path,
    overwrite: bool,
    init: Path | None,
    also: tuple[str, ...],
    choices: "options.Choices",
    device: str | None,
    strict: bool,
) -> None:
    """Time every word and cut it out: prep, train, prep --times and report in one go.

    After an interruption, the same command goes on where it stopped.

    \b
    Example:
      segtrain run my-corpus -o my-results
      segtrain run my-corpus -o my-results --pretrained openai/whisper-base
      segtrain run untranscribed-audio -c discovery -o discovered
    """
    from segtrain.commands.run import Pipeline
    from segtrain.commands.train import TrainingPlan

    plan = TrainingPlan(overwrite=overwrite, init=init, device=device, strict=strict, also=also)
    with working() as (group, progress):
        outcome = Pipeline(corpus, output, choices, plan, group, progress).run()
    if outcome is None:
        return
    show(outcome, also)
    if outcome.aligned:
        verb = task_of(outcome.record.settings).verb
        say(f"Next, for more recordings: {command_line(verb, 'CORPUS', '--model', outcome.run, '-o', 'OUT')}")
        summaries.enforce(strict, outcome.aligned.skipped, outcome.run / "aligned" / "utterances.csv")
    summaries.enforce(strict, len(outcome.manifest.skipped), outcome.dataset / "skipped.csv")


def show(outcome: "Outcome", also: tuple[str, ...]) -> None:
    summaries.show_dataset(outcome.manifest, outcome.dataset)
    summaries.show_run(outcome.record, outcome.run, also)
    say(f"To see and hear the result, open {outcome.report}")
    if outcome.aligned:
        say(f"To correct it: {command_line('review', outcome.run / 'aligned')}")
