from pathlib import Path

import click

from . import options, summaries
from .summaries import command_line
from .terminal import say, working


@click.command("transcribe")
@click.argument("corpus", type=options.PATH)
@options.model
@options.output("OUT", "The folder for transcripts.txt and the timed words.")
@options.also
@options.settings("beam", "arpa", *options.CORPUS, "pretrained")
@options.device
@options.strict
def command(
    corpus: Path,
    model: Path,
    output: Path,
    also: tuple[str, ...],
    choices: "options.Choices",
    device: str | None,
    strict: bool,
) -> None:
    """Draft what is said, with a trained recogniser: as text, and as timed words in utterances split at pauses.

    \b
    Example:
      segtrain transcribe new-audio --model recognizer -o transcribed
    """
    from segtrain.commands.transcribe import transcribe

    with working() as (group, progress):
        counts = transcribe(corpus, model, output, choices, group, progress, device, strict, also)
    if counts is None:
        return
    say(f"Transcripts: {counts.transcribed} in {output / 'transcripts.txt'}")
    if counts.timed:
        summaries.show_alignment(counts.timed, output, also)
    if counts.skipped:
        say(f"Skipped: {counts.skipped}, listed in {output / 'skipped.csv'}")
    say(f"Next, if the corpus has transcripts to score against: {command_line('evaluate', corpus, output)}")
    summaries.enforce(strict, counts.skipped, output / "skipped.csv")
