from importlib import resources
from pathlib import Path

import click

from segtrain.base.progress import Progress

from . import options, run
from .scores import show_boundaries
from .summaries import command_line
from .terminal import say, working


@click.command("demo")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="segtrain-demo",
    metavar="DIR",
    show_default=True,
    help="The folder for the results.",
)
@options.overwrite
@options.also
@options.settings()
@options.device
def command(
    output: Path, overwrite: bool, also: tuple[str, ...], choices: "options.Choices", device: str | None
) -> None:
    """Run the whole job on a small embedded corpus of synthetic speech, and score it.

    \b
    Example:
      segtrain demo -o segtrain-demo
    """
    from segtrain.commands import evaluate
    from segtrain.commands.run import Pipeline
    from segtrain.commands.train import TrainingPlan

    data = Path(str(resources.files("segtrain_data")))
    reference = data / "reference.ctm"
    plan = TrainingPlan(overwrite=overwrite, device=device, also=also)
    with working() as (group, progress):
        outcome = Pipeline(data / "corpus", output, choices, plan, group, progress).run(reference)
    if outcome is None:
        return
    run.show(outcome, also)
    if outcome.aligned:
        scores = evaluate.evaluate(reference, outcome.run / "aligned", outcome.record.settings, Progress())
        show_boundaries(scores)
    say("The demo's speech is synthetic, so its word times are known exactly. Real recordings are harder.")
    say(f"Next, with your own recordings: {command_line('run', 'CORPUS', '-o', 'DIR')}")
