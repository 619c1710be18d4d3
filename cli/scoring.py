"""The commands that judge results: evaluate and report."""

import io
import json
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, get_args

import click

from segtrain.base.formatting import counted
from segtrain.base.records import Level

from . import options
from .terminal import Messages, command_line, say

_LOW_COVERAGE_PERCENT = 90
_EDGE_KINDS = {
    "joins": "at joins",
    "starts_after_pause": "starts after a pause",
    "ends_before_pause": "ends before a pause",
    "unclassified": "beside unpaired speech",
}


@click.command()
@click.argument("reference", type=options.PATH)
@click.argument("hypothesis", type=options.PATH)
@click.option(
    "--level",
    type=click.Choice(get_args(Level)),
    default="words",
    show_default=True,
    help="Score the times of the words, or of their letters or phones.",
)
@click.option("--cuts", is_flag=True, help="Score where words were cut, whatever their labels: boundary and token F1.")
@click.option(
    "--tolerance", type=click.FloatRange(0, 1000), metavar="MS", help="By which a cut may miss, with --cuts: 20 ms."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON, and nothing else.")
@options.settings("format", "tier", "encoding", "transcript_suffix")
def evaluate(
    reference: Path,
    hypothesis: Path,
    level: Level,
    cuts: bool,
    tolerance: float | None,
    as_json: bool,
    choices: "options.Choices",
) -> None:
    """Score word times (boundary errors) or transcripts (WER and CER) against a reference.

    Times are a CTM file, a folder of TextGrids or an alignment folder. Transcripts are lines of an id and its
    words, or the folder that transcribe wrote; their reference may also be a corpus.

    \b
    Example:
      segtrain evaluate reference.ctm run/aligned
      segtrain evaluate phones.ctm run/aligned --level units
      segtrain evaluate reference.ctm cut --cuts --tolerance 40
      segtrain evaluate test-corpus transcribed --json
    """
    from segtrain.commands.evaluate import evaluate
    from segtrain.evaluation.cuts import TOLERANCE_SECONDS
    from segtrain.tasks import settings_by_command

    if tolerance is not None and not cuts:
        raise click.UsageError("--tolerance goes with --cuts; give both")
    if cuts and tolerance is None:
        tolerance = 1000 * TOLERANCE_SECONDS
    settings = choices.resolve()
    messages = Messages()
    choices.name_unused(settings, settings_by_command.USED_BY_EVALUATE, "evaluate", messages)
    with redirect_stdout(io.StringIO()) as notes:  # The figures come first.
        scores = evaluate(reference, hypothesis, settings, messages, level, tolerance)
    if as_json:
        say(json.dumps(scores))
    elif tolerance is not None:
        parts = f"precision {scores['precision']}%, recall {scores['recall']}%"
        say(f"Boundary F1 at {tolerance:g} ms: {scores['boundary_f1']}% ({parts})", f"Token F1: {scores['token_f1']}%")
    elif "wer" in scores:
        _show_error_rates(scores)
    else:
        show_boundaries(scores, level)
    click.echo(notes.getvalue(), nl=False, err=as_json)
    if as_json or cuts:
        return
    folder = hypothesis if hypothesis.is_dir() else hypothesis.parent
    if "wer" not in scores and level == "words" and (folder / "alignment.json").is_file():
        say(f"Next, to see both: {command_line('report', folder, '--reference', reference)}")


@click.command()
@click.argument("path", type=options.PATH)
@click.option("--reference", type=options.PATH, help="Word times to show beside an alignment's (CTM or TextGrids).")
@options.moved_corpus
@options.settings("tier", "encoding")
def report(path: Path, reference: Path | None, corpus: Path | None, choices: "options.Choices") -> None:
    """Write PATH/report.html for an alignment folder, a dataset or a run. It works offline.

    \b
    Example:
      segtrain report run/aligned --reference reference.ctm
    """
    from segtrain.commands.report import report
    from segtrain.tasks import settings_by_command

    settings = choices.resolve()
    messages = Messages()
    choices.name_unused(settings, settings_by_command.USED_FOR_REFERENCE if reference else ["task"], "report", messages)
    page = report(path, settings.corpus, messages, reference, corpus)
    megabytes = page.stat().st_size / 1e6
    say(f"Report: {page} ({megabytes:.1f} MB)")
    say(f"Next, open it in a browser: {page.absolute().as_uri()}")


def show_boundaries(scores: Mapping[str, Any], level: Level = "words") -> None:
    if "boundary_f1" in scores:
        parts = f"precision {scores['boundary_precision']}%, recall {scores['boundary_recall']}%"
        say(f"Boundary F1 at 20 ms, whatever the labels: {scores['boundary_f1']}% ({parts})")
    if not scores["paired"]:
        say("No label is in both, so there are no boundary errors; write both in one notation to get them")
        return
    coverage = f"{scores['coverage']}% of the reference's {level} were paired"
    shares = ", ".join(f"{scores[f'within_{limit}ms']}% within {limit} ms" for limit in (20, 50, 100))
    errors = f"mean {scores['mean_ms']} ms, median {scores['median_ms']} ms"
    if scores["coverage"] < _LOW_COVERAGE_PERCENT:
        say(f"Only {coverage}; the others count as misses, and are not in the means")
        say(f"Boundary error of the paired {level}: {errors}", f"  {shares}")
    else:
        say(f"Boundary error: {errors}", f"  {shares}; {coverage}")
    kinds = {title: scores[key] for key, title in _EDGE_KINDS.items() if scores[key]["count"]}
    width = max(map(len, kinds))
    for title, kind in kinds.items():
        means = f"mean {kind['mean_ms']} ms, signed {kind['mean_signed_ms']:+} ms"
        say(f"  {title:<{width}}  {means}, {kind['within_20ms']}% of {counted(kind['count'], 'edge')} within 20 ms")
    if scores["unpaired_reference"] or scores["unpaired_hypothesis"]:
        in_reference = counted(scores["unpaired_reference"], level.removesuffix("s"))
        say(f"  unpaired: {in_reference} of the reference, {scores['unpaired_hypothesis']:,} of the hypothesis")


def _show_error_rates(scores: Mapping[str, Any]) -> None:
    for rate, unit in (("wer", "words"), ("cer", "characters")):
        counts = scores[unit]
        edits = ", ".join(f"{counts[kind]} {kind}" for kind in ("substitutions", "insertions", "deletions"))
        say(f"{rate.upper()}: {scores[rate]}% of {counts['length']:,} {unit} ({edits})")
    say(f"  {scores['utterances']:,} utterances, of which {scores['missing']} had no hypothesis")
