from pathlib import Path

import click

from segtrain.tasks.registry import task_of

from . import options, summaries
from .summaries import command_line
from .terminal import say, working


@click.command("train")
@click.argument("dataset", type=options.PATH)
@options.output("RUN", "The run's folder.")
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint, if there is one.")
@options.overwrite
@options.init
@options.also
@options.settings("lexicon", "corrected", "tier", "encoding")
@options.device
@options.strict
def command(
    dataset: Path,
    output: Path,
    resume: bool,
    overwrite: bool,
    init: Path | None,
    also: tuple[str, ...],
    choices: "options.Choices",
    device: str | None,
    strict: bool,
) -> None:
    """Train an aligner, or with -c a recogniser, a word encoder, a segmenter or word discovery.

    An aligner and discovery end by timing their dataset's words into RUN/aligned.

    \b
    Example:
      segtrain train dataset -o run
      segtrain train dataset -c words -o words --set train.epochs=50
    """
    from segtrain.commands.train import TrainingPlan, train

    if resume and overwrite:
        raise click.UsageError("--resume and --overwrite contradict each other; give one")
    plan = TrainingPlan(resume=resume, overwrite=overwrite, init=init, device=device, strict=strict, also=also)
    with working() as (group, progress):
        record = train(dataset, output, choices, plan, group, progress)
    if not group.is_rank_zero or record.summary is None:
        return
    summaries.show_run(record, output, also)
    if record.summary.aligned:
        _suggest_cutting(dataset, output / "aligned")
        summaries.enforce(strict, record.summary.aligned.skipped, output / "aligned" / "utterances.csv")
    else:
        _suggest_using(task_of(record.settings).verb, dataset, output)


def _suggest_cutting(dataset: Path, aligned: Path) -> None:
    from segtrain.corpus.dataset import StoredDataset

    corpus = StoredDataset(dataset).manifest.corpus
    say(f"Next, to cut the words: {command_line('prep', corpus, '-o', dataset, '--times', aligned)}")


def _suggest_using(verb: str, dataset: Path, run: Path) -> None:
    arguments = {
        "transcribe": ["CORPUS", "--model", run, "-o", run.parent / "transcribed"],
        "segment": ["AUDIO", "--model", run, "-o", run.parent / "cut"],
        "embed": [dataset, "--model", run, "-o", run.parent / "words.npz"],
    }
    if verb in arguments:
        say(f"Next: {command_line(verb, *arguments[verb])}")
