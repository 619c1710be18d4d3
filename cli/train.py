from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options, summaries
from .summaries import command_line
from .terminal import say, working

if TYPE_CHECKING:
    from segtrain.storage.settings import Choices


@click.command("train")
@click.argument("dataset", type=options.PATH)
@options.output("RUN", "The run's folder.")
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint, if there is one.")
@options.overwrite
@options.init
@options.settings("lexicon", "corrected", "tier", "encoding")
@options.device
@options.strict
def command(
    dataset: Path,
    output: Path,
    resume: bool,
    overwrite: bool,
    init: Path | None,
    choices: "Choices",
    device: str | None,
    strict: bool,
) -> None:
    """Train an aligner, a recogniser or a word encoder with the CTC loss.

    An aligner ends by aligning its dataset into RUN/aligned.

    \b
    Example:
      segtrain train dataset -o run
      segtrain train dataset -c words -o words --set train.epochs=50
    """
    from segtrain.stages.prep import how_it_was_made
    from segtrain.stages.train import Plan, train

    if resume and overwrite:
        raise click.UsageError("--resume and --overwrite contradict each other; give one")
    with working() as (team, progress):
        record = train(dataset, output, choices, Plan(resume, overwrite, init, device), team, progress)
    if not team.leads or record.summary is None:
        return
    summaries.show_run(record.summary, output)
    if record.settings.task == "aligner":
        corpus, *settings = how_it_was_made(dataset)
        cut = command_line("prep", corpus, "-o", dataset, "--times", output / "aligned", *settings)
        say(f"Next, to cut the words: {cut}")
        summaries.enforce(strict, record.summary["aligned"]["skipped"], output / "aligned" / "utterances.csv")
    elif record.settings.task == "recognizer":
        say(f"Next: {command_line('transcribe', 'CORPUS', '--model', output, '-o', output.parent / 'transcribed')}")
    else:
        say(f"Next: {command_line('embed', dataset, '--model', output, '-o', output.parent / 'words.npz')}")
