from pathlib import Path

import click

from segtrain.tasks.registry import task_of

from . import options, summaries
from .summaries import command_line
from .terminal import say, working


@click.command("prep")
@click.argument("corpus", type=options.PATH)
@options.output("DATASET", "The dataset's folder.")
@click.option(
    "--times", type=options.PATH, help="Word times: a CTM file, a folder of TextGrids or an alignment folder."
)
@options.settings(*options.CORPUS, "one_word", "pretrained")
@options.device
@options.strict
def command(
    corpus: Path, output: Path, times: Path | None, choices: "options.Choices", device: str | None, strict: bool
) -> None:
    """Extract frames, and cut word segments where there are word times.

    Frames that are up to date are reused, so it also goes on after an interruption. The settings are inherited
    from the dataset that is there, or else from the run that gave the times; -c and --set outrank them.

    \b
    Example:
      segtrain prep my-corpus -o dataset
      segtrain prep my-corpus -o dataset --pretrained openai/whisper-base
      segtrain prep my-corpus -o dataset --times run/aligned --set segments.max_frames=80
      segtrain prep word-list -o dataset --one-word
      segtrain prep untranscribed-audio -c discovery -o dataset
    """
    from segtrain.commands.prep import prep

    with working() as (group, progress):
        prepared = prep(corpus, output, choices, group, progress, times, strict, device)
    if prepared is None:
        return
    manifest = prepared.manifest
    summaries.show_dataset(manifest, output, prepared.reused)
    if manifest.statistics:
        say(f"Next, for word vectors: {command_line('train', output, '-c', 'words', '-o', output.parent / 'words')}")
    elif not task_of(manifest.settings).needs_text:
        say(f"Next: {command_line('train', output, '-c', manifest.settings.task, '-o', output.parent / 'run')}")
    else:
        say("There are no word times, so no segments were cut. Give them with --times, or train an aligner.")
        say(f"Next: {command_line('train', output, '-o', output.parent / 'run')}")
    summaries.enforce(strict, len(manifest.skipped) + len(manifest.uncut), output / "skipped.csv")
