from pathlib import Path

import click

from . import options, summaries
from .summaries import command_line
from .terminal import say, working


@click.command("align")
@click.argument("corpus", type=options.PATH)
@options.model
@options.output("OUT", "The alignment folder.")
@click.option("--text", help="For one audio file: its transcript, or a text file that holds it.")
@options.also
@options.settings(*options.CORPUS, "pretrained", "lexicon")
@options.device
@options.strict
def command(
    corpus: Path,
    model: Path,
    output: Path,
    text: str | None,
    also: tuple[str, ...],
    choices: "options.Choices",
    device: str | None,
    strict: bool,
) -> None:
    """Time the words of a corpus, or of one audio file, with a trained aligner.

    \b
    Example:
      segtrain align new-corpus --model run -o aligned --also csv
      segtrain align story.wav --text story.txt --model run -o story
    """
    from segtrain.commands.align import align_corpus

    with working() as (group, progress):
        counts = align_corpus(corpus, model, output, choices, group, progress, text, also, device, strict)
    if counts is None:
        return
    summaries.show_alignment(counts, output, also)
    say(f"Next, to hear and correct them: {command_line('review', output)}")
    summaries.enforce(strict, counts.skipped, output / "utterances.csv")
