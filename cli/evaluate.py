import json
from pathlib import Path
from typing import get_args

import click

from segtrain.base.records import Level

from . import options
from .scores import show_boundaries, show_cuts, show_error_rates
from .summaries import command_line
from .terminal import Messages, say, stop_if_signalled


class _HeldNotes(Messages):
    """Holds the notes back, so that the figures are printed first."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def note(self, message: str) -> None:
        self.lines.append(message)


@click.command("evaluate")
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
def command(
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
    from segtrain.tasks import used_settings

    if tolerance is not None and not cuts:
        raise click.UsageError("--tolerance goes with --cuts; give both")
    if cuts and tolerance is None:
        tolerance = 1000 * TOLERANCE_SECONDS
    stop_if_signalled()
    settings = choices.resolve()
    messages = _HeldNotes()
    choices.name_unused(settings, used_settings.USED_BY_EVALUATE, "evaluate", messages)
    scores = evaluate(reference, hypothesis, settings, messages, level, tolerance)
    if as_json:
        say(json.dumps(scores))
        for line in messages.lines:
            messages.tell(line)
    elif tolerance is not None:
        show_cuts(scores, tolerance)
        say(*messages.lines)
    elif "wer" in scores:
        show_error_rates(scores)
        say(*messages.lines, "Next, to compare with greedy decoding: segtrain transcribe again with --beam 1")
    else:
        show_boundaries(scores, level)
        say(*messages.lines)
        folder = hypothesis if hypothesis.is_dir() else hypothesis.parent
        if level == "words" and (folder / "alignment.json").is_file():
            say(f"Next, to see both: {command_line('report', folder, '--reference', reference)}")
