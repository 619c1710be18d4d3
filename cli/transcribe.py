from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options, summaries
from .summaries import command_line
from .terminal import say, working

if TYPE_CHECKING:
    from segtrain.stages.choices import Choices


@click.command("transcribe")
@click.argument("corpus", type=options.PATH)
@options.model
@options.output("OUT", "The folder for transcripts.txt.")
@options.settings("beam", "arpa", *options.CORPUS, "pretrained")
@options.device
@options.strict
def command(corpus: Path, model: Path, output: Path, choices: "Choices", device: str | None, strict: bool) -> None:
    """Write down what is said, with a trained recogniser. The corpus needs no transcripts.

    \b
    Example:
      segtrain transcribe new-audio --model recognizer -o transcribed
    """
    from segtrain.stages.transcribe import transcribe

    with working() as (group, progress):
        counts = transcribe(corpus, model, output, choices, group, progress, device, strict)
    if counts is None:
        return
    say(f"Transcripts: {counts.transcribed} in {output / 'transcripts.txt'}")
    if counts.skipped:
        say(f"Skipped: {counts.skipped}, listed in {output / 'skipped.csv'}")
    say(f"Next, if the corpus has transcripts to score against: {command_line('evaluate', corpus, output)}")
    summaries.enforce(strict, counts.skipped, output / "skipped.csv")
