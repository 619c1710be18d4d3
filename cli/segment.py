from pathlib import Path

import click

from . import options, summaries
from .summaries import command_line
from .terminal import say, working


@click.command("segment")
@click.argument("audio", type=options.PATH)
@options.model
@options.output("OUT", "The alignment folder.")
@click.option("--names", type=options.PATH, metavar="FILE", help="Your words for discovered types, as in w12,water.")
@options.also
@options.settings(*options.CORPUS, "pretrained")
@options.device
@options.strict
def command(
    audio: Path,
    model: Path,
    output: Path,
    names: Path | None,
    also: tuple[str, ...],
    choices: "options.Choices",
    device: str | None,
    strict: bool,
) -> None:
    """Cut audio that has no transcript into words and pauses, with a model from -c segmenter or -c discovery.

    \b
    Example:
      segtrain segment hours --model segmenter -o cut
      segtrain segment hours --model discovered --names names.csv -o named
    """
    from segtrain.commands.segment import segment_audio

    with working() as (group, progress):
        counts = segment_audio(audio, model, output, choices, group, progress, names, also, device, strict)
    if counts is None:
        return
    summaries.show_alignment(counts, output, also)
    say(f"Next, to hear and correct them: {command_line('review', output)}")
    summaries.enforce(strict, counts.skipped, output / "utterances.csv")
