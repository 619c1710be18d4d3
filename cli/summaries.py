"""The lines that commands end with."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import Fact, counted, duration
from segtrain.base.records import Skipped
from segtrain.base.shell import shell_command
from segtrain.base.statistics import AlignmentCounts, sound_without_text
from segtrain.tasks.registry import task_of

from .terminal import say

if TYPE_CHECKING:
    from segtrain.corpus.dataset import DatasetManifest
    from segtrain.training.runs import RunRecord, RunSummary

_NAMED = 5


def command_line(*words: object) -> str:
    return shell_command("segtrain", *words)


def _show_facts(facts: Sequence[Fact]) -> None:
    width = max(len(fact.name) for fact in facts)
    for fact in facts:
        say(f"  {fact.name:<{width}}  {fact.value}")


def show_dataset(manifest: "DatasetManifest", path: Path, reused: int = 0) -> None:
    from segtrain.audio.frontends import front_end_for
    from segtrain.corpus.facts import corpus_facts, segment_facts

    facts = corpus_facts(manifest.summary)
    if manifest.pretrained:
        layers = ", ".join(map(str, manifest.pretrained.shards))
        facts.append(Fact("pretrained encoder", f"{manifest.pretrained.encoder}; layers kept: {layers}"))
    if reused:
        facts.append(Fact("frames reused", counted(reused, "utterance")))
    say(f"Dataset: {path}")
    _show_facts(facts)
    _show_skipped("Skipped", manifest.skipped, path)
    _show_skipped("Not cut into segments", manifest.uncut, path)
    if manifest.statistics:
        clock = front_end_for(manifest.settings.features).clock
        say("Word segments:")
        _show_facts(segment_facts(manifest.statistics, manifest.settings.segments, clock))


def _show_skipped(title: str, skipped: Sequence[Skipped], dataset: Path) -> None:
    if skipped:
        say(f"{title}: {len(skipped)}, listed in {dataset / 'skipped.csv'}")
    for item in skipped[:_NAMED]:
        say(f"  {item.reason}")


def show_run(record: "RunRecord", path: Path, also: Sequence[str]) -> None:
    summary = record.summary
    assert summary is not None
    effort = f"{counted(len(summary.history), 'epoch')} in {duration(summary.history[-1]['seconds'])}"
    say(f"Model: {path}, trained for {effort} on {summary.device}")
    if len(summary.history) < record.settings.train.epochs:
        say(f"  the word edges needed no more; --set train.settled_ms=null trains all {record.settings.train.epochs}")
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


def show_alignment(counts: AlignmentCounts, path: Path, also: Sequence[str] = ()) -> None:
    from segtrain.alignments.writers import ON_REQUEST

    statuses = f"{counts.ok} ok, {counts.doubtful} doubtful, {counts.skipped} skipped"
    if counts.emptied:
        statuses += f", {counts.emptied} emptied by you"
    say(f"Word times: {counted(counts.words, 'word')} in {path / 'words.ctm'} and {path / 'textgrids'}")
    say(f"  utterances: {statuses}; each is listed, with the reason, in {path / 'utterances.csv'}")
    if counts.untranscribed_stretches:
        say(f"  sound without text: {sound_without_text(counts)}, listed there too")
    for name in also:
        say(f"  also {path / ON_REQUEST[name].output}")


def enforce(strict: bool, skipped: int, listing: Path) -> None:
    """Ends a command with an error if --strict was given and inputs were skipped, which `listing` lists."""
    if strict and skipped:
        cause = f"it lists {counted(skipped, 'skipped input')}"
        raise SegtrainError(f"{listing}: {cause}; mend them, or leave out --strict")
