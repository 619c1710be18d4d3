"""The commands that make datasets and models: demo, run, prep and train."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import click

from segtrain.base.formatting import Fact, counted, duration
from segtrain.base.progress import Progress
from segtrain.tasks.registry import task_of

from . import options
from .inference import show_alignment
from .scoring import show_boundaries
from .terminal import command_line, say, working

if TYPE_CHECKING:
    from segtrain.commands.run import Outcome
    from segtrain.corpus.dataset import DatasetManifest
    from segtrain.training.runs import RunRecord, RunSummary

_REASONS_SHOWN = 5

_add = click.option(
    "--add",
    "added",
    type=options.PATH,
    multiple=True,
    metavar="FOLDER",
    help="Add what you checked or corrected in a draft, an alignment or their ELAN files. Repeatable.",
)
_forget_added = click.option("--forget-added", is_flag=True, help="Leave out the folders that were added earlier.")


@click.command()
@options.output(
    metavar="DIR", help="The folder for the results.", required=False, default="segtrain-demo", show_default=True
)
@options.overwrite
@options.also
@options.settings()
@options.device
def demo(output: Path, overwrite: bool, also: tuple[str, ...], choices: "options.Choices", device: str | None) -> None:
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
    _show_outcome(outcome, also)
    if outcome.aligned:
        scores = evaluate.evaluate(reference, outcome.run / "aligned", outcome.record.settings, Progress())
        show_boundaries(scores)
    say("The demo's speech is synthetic, so its word times are known exactly. Real recordings are harder.")
    say(f"Next, with your own recordings: {command_line('run', 'CORPUS', '-o', 'DIR')}")


@click.command()
@click.argument("corpus", type=options.PATH)
@options.output(metavar="DIR", help="The folder for DIR/dataset and DIR/run.")
@_add
@_forget_added
@options.overwrite
@options.init
@options.also
@options.common(*options.CORPUS, "one_word", "pretrained", "language", "lexicon", "corrected", "from_scratch")
def run(
    corpus: Path,
    output: Path,
    added: tuple[Path, ...],
    forget_added: bool,
    overwrite: bool,
    init: Path | None,
    also: tuple[str, ...],
    common: options.Common,
) -> None:
    """Time every word and cut it out: prep, train, prep --times and report in one go.

    After an interruption, the same command goes on where it stopped.

    \b
    Example:
      segtrain run my-corpus -o my-results
      segtrain run my-corpus -o my-results --language de
      segtrain run my-corpus -o my-results --pretrained openai/whisper-base
      segtrain run untranscribed-audio -c discovery -o discovered
    """
    from segtrain.commands.prep import Adding
    from segtrain.commands.run import Pipeline
    from segtrain.commands.train import TrainingPlan

    plan = TrainingPlan(overwrite=overwrite, init=init, device=common.device, strict=common.strict, also=also)
    with working() as (group, progress):
        outcome = Pipeline(corpus, output, common.choices, plan, group, progress).run(
            adding=Adding(added, forget_added)
        )
    if outcome is None:
        return
    _show_outcome(outcome, also)
    if outcome.aligned:
        verb = task_of(outcome.record.settings).verb
        say(f"Next, for more recordings: {command_line(verb, 'CORPUS', '--model', outcome.run, '-o', 'OUT')}")
        common.enforce_strict(outcome.aligned.skipped, outcome.run / "aligned" / "utterances.csv")
    common.enforce_strict(len(outcome.manifest.skipped), outcome.dataset / "skipped.csv")


@click.command()
@click.argument("corpus", type=options.PATH)
@options.output(metavar="DATASET", help="The dataset's folder.")
@click.option(
    "--times", type=options.PATH, help="Word times: a CTM file, a folder of TextGrids or an alignment folder."
)
@_add
@_forget_added
@options.common(*options.CORPUS, "one_word", "pretrained", "language")
def prep(
    corpus: Path, output: Path, times: Path | None, added: tuple[Path, ...], forget_added: bool, common: options.Common
) -> None:
    """Extract frames, and cut word segments where there are word times.

    Frames that are up to date are reused, so it also goes on after an interruption. The settings are inherited
    from the dataset that is there, or else from the run that gave the times; -c and --set outrank them. Folders that
    were added to that dataset are added again.

    \b
    Example:
      segtrain prep my-corpus -o dataset
      segtrain prep my-corpus -o dataset --pretrained openai/whisper-base
      segtrain prep my-corpus -o dataset --times run/aligned --set segments.max_frames=80
      segtrain prep my-corpus -o dataset --add draft
      segtrain prep word-list -o dataset --one-word
      segtrain prep untranscribed-audio -c discovery -o dataset
    """
    from segtrain.commands.prep import Adding, prep

    adding = Adding(added, forget_added)
    with working() as (group, progress):
        prepared = prep(corpus, output, common.choices, group, progress, times, common.strict, common.device, adding)
    if prepared is None:
        return
    manifest = prepared.manifest
    _show_dataset(manifest, output, prepared.reused)
    if manifest.statistics:
        say(f"Next, for word vectors: {command_line('train', output, '-c', 'words', '-o', output.parent / 'words')}")
    elif manifest.unsaid:
        say("Next, check that the transcripts belong to these recordings, and align them again.")
    elif not task_of(manifest.settings).needs_text:
        say(f"Next: {command_line('train', output, '-c', manifest.settings.task, '-o', output.parent / 'run')}")
    else:
        say("There are no word times, so no segments were cut. Give them with --times, or train an aligner.")
        say(f"Next: {command_line('train', output, '-o', output.parent / 'run')}")
    if any(folder.utterances for folder in manifest.added):
        retraining = command_line("train", output, "-c", "recognizer", "-o", output.parent / "next-recognizer")
        say(f"Or, for better drafts: {retraining}")
    common.enforce_strict(len(manifest.skipped) + len(manifest.uncut), output / "skipped.csv")


@click.command()
@click.argument("dataset", type=options.PATH)
@options.output(metavar="RUN", help="The run's folder.")
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint, if there is one.")
@options.overwrite
@options.init
@options.also
@options.common("language", "lexicon", "corrected", "from_scratch", "tier", "encoding")
def train(
    dataset: Path,
    output: Path,
    resume: bool,
    overwrite: bool,
    init: Path | None,
    also: tuple[str, ...],
    common: options.Common,
) -> None:
    """Train an aligner, or with -c a recogniser, a word encoder, a segmenter or word discovery.

    An aligner and discovery end by timing their dataset's words into RUN/aligned.

    \b
    Example:
      segtrain train dataset -o run
      segtrain train dataset -c words -o words --set train.epochs=50
    """
    from segtrain.commands.train import TrainingPlan, train
    from segtrain.corpus.dataset import StoredDataset

    if resume and overwrite:
        raise click.UsageError("--resume and --overwrite contradict each other; give one")
    plan = TrainingPlan(
        resume=resume, overwrite=overwrite, init=init, device=common.device, strict=common.strict, also=also
    )
    with working() as (group, progress):
        record = train(dataset, output, common.choices, plan, group, progress)
    if not group.is_rank_zero or record.summary is None:
        return
    _show_run(record, output, also)
    if record.summary.aligned:
        corpus = StoredDataset(dataset).manifest.corpus
        say(f"Next, to cut the words: {command_line('prep', corpus, '-o', dataset, '--times', output / 'aligned')}")
        common.enforce_strict(record.summary.aligned.skipped, output / "aligned" / "utterances.csv")
        return
    verb = task_of(record.settings).verb
    uses = {"transcribe": ("CORPUS", "transcribed"), "segment": ("AUDIO", "cut"), "embed": (dataset, "words.npz")}
    if verb in uses:
        source, result = uses[verb]
        say(f"Next: {command_line(verb, source, '--model', output, '-o', output.parent / result)}")


def _show_outcome(outcome: "Outcome", also: tuple[str, ...]) -> None:
    _show_dataset(outcome.manifest, outcome.dataset)
    _show_run(outcome.record, outcome.run, also)
    say(f"To see and hear the result, open {outcome.report}")
    if outcome.aligned:
        say(f"To correct it: {command_line('review', outcome.run / 'aligned')}")


def _show_dataset(manifest: "DatasetManifest", path: Path, reused: int = 0) -> None:
    from segtrain.audio.frontends import front_end_for
    from segtrain.corpus.summary_table import corpus_facts, segment_facts

    facts = corpus_facts(manifest.summary)
    if manifest.pretrained:
        layers = ", ".join(map(str, manifest.pretrained.shards))
        facts.append(Fact("pretrained encoder", f"{manifest.pretrained.encoder}; layers kept: {layers}"))
    if reused:
        facts.append(Fact("frames reused", counted(reused, "utterance")))
    say(f"Dataset: {path}")
    _show_facts(facts)
    for title, skipped in (("Skipped", manifest.skipped), ("Not cut into segments", manifest.uncut)):
        if skipped:
            say(f"{title}: {len(skipped)}, listed in {path / 'skipped.csv'}")
        for item in skipped[:_REASONS_SHOWN]:
            say(f"  {item.reason}")
    if manifest.statistics:
        clock = front_end_for(manifest.settings.features).clock
        say("Word segments:")
        _show_facts(segment_facts(manifest.statistics, manifest.settings.segments, clock))
    elif manifest.unsaid:
        say(f"Word segments: none, as every word is unsaid; they are listed in {path / 'skipped.csv'}")


def _show_run(record: "RunRecord", path: Path, also: Sequence[str]) -> None:
    summary = record.summary
    assert summary is not None
    if summary.history:
        effort = f"{counted(len(summary.history), 'epoch')} in {duration(summary.history[-1]['seconds'])}"
        say(f"Model: {path}, trained for {effort} on {summary.device}")
    else:
        say(f"Model: {path}, whose network stays as it was, since this is too little speech to improve it")
    if 0 < len(summary.history) < record.settings.train.epochs:
        reason = (
            "this much speech needs no more" if record.settings.model.dilations else "the word edges needed no more"
        )
        say(f"  {reason}; --set train.settled_ms=null trains all {record.settings.train.epochs}")
    if summary.phases:
        say(f"  earlier phases: {', '.join(summary.phases)}")
    _show_validation(summary)
    for line in task_of(record.settings).describe(summary.facts):
        say(f"  {line}")
    if summary.aligned:
        show_alignment(summary.aligned, path / "aligned", also)


def _show_validation(summary: "RunSummary") -> None:
    figures = [
        Fact(name.replace("_", " "), value) for name, value in summary.best.items() if name.startswith("validation")
    ]
    if not figures:
        return
    kept = f"epoch {summary.best['epoch']}"
    if examples := summary.facts.get("validation_examples"):
        kept += f", the best on {counted(examples, 'example')}"
    if speakers := summary.facts.get("validation_speakers"):
        kept += f" of {counted(speakers, 'unseen speaker')}"
    _show_facts([Fact("kept", kept), *figures])


def _show_facts(facts: Sequence[Fact]) -> None:
    width = max(len(fact.name) for fact in facts)
    for fact in facts:
        say(f"  {fact.name:<{width}}  {fact.value}")
