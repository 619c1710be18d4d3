from pathlib import Path

import click

from . import options
from .terminal import Messages, say, stop_if_signalled


@click.command("embed")
@click.argument("dataset", type=options.PATH)
@options.model
@options.output("FILE.npz", "The file for the vectors.")
@options.device
def command(dataset: Path, model: Path, output: Path, device: str | None) -> None:
    """Write a vector for every word segment, with a model from train -c words.

    \b
    Example:
      segtrain embed dataset --model words -o words.npz
    """
    from segtrain.commands.embed import embed

    stop_if_signalled()
    count, size = embed(dataset, model, output, Messages(), device)
    say(f"Embeddings: {count:,} words of {size} numbers in {output}, with words, utterances, speakers, starts and ends")
    say(f"Next, in Python: numpy.load({str(output)!r})['embeddings']; the dot product of two rows is their cosine")
