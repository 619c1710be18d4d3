import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options, summaries
from .summaries import command_line
from .terminal import Messages, say, stop_if_signalled

if TYPE_CHECKING:
    from segtrain.stages.choices import Choices


class _HeldNotes(Messages):
    """The figures come first."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def note(self, message: str) -> None:
        self.lines.append(message)


@click.command("evaluate")
@click.argument("reference", type=options.PATH)
@click.argument("hypothesis", type=options.PATH)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON, and nothing else.")
@options.settings("format", "tier", "encoding", "transcript_suffix")
def command(reference: Path, hypothesis: Path, as_json: bool, choices: "Choices") -> None:
    """Score word times (boundary errors) or transcripts (WER and CER) against a reference.

    Times are a CTM file, a folder of TextGrids or an alignment folder. Transcripts are lines of an id and its
    words, or the folder that transcribe wrote; their reference may also be a corpus.

    \b
    Example:
      segtrain evaluate reference.ctm run/aligned
      segtrain evaluate test-corpus transcribed --json
    """
    from segtrain.stages import compatibility
    from segtrain.stages.evaluate import evaluate

    stop_if_signalled()
    settings = choices.resolve()
    messages = _HeldNotes()
    choices.name_unused(settings, compatibility.USED_BY_EVALUATE, "evaluate", messages)
    scores = evaluate(reference, hypothesis, settings, messages)
    if as_json:
        say(json.dumps(scores))
        for line in messages.lines:
            messages.tell(line)
    elif "wer" in scores:
        _show_error_rates(scores)
        say(*messages.lines, "Next, to compare with greedy decoding: segtrain transcribe again with --beam 1")
    else:
        summaries.show_boundaries(scores)
        say(*messages.lines)
        folder = hypothesis if hypothesis.is_dir() else hypothesis.parent
        if (folder / "alignment.json").is_file():
            say(f"Next, to see both: {command_line('report', folder, '--reference', reference)}")


def _show_error_rates(scores: dict[str, Any]) -> None:
    for rate, unit in (("wer", "words"), ("cer", "characters")):
        counts = scores[unit]
        edits = ", ".join(f"{counts[kind]} {kind}" for kind in ("substitutions", "insertions", "deletions"))
        say(f"{rate.upper()}: {scores[rate]}% of {counts['length']:,} {unit} ({edits})")
    say(f"  {scores['utterances']:,} utterances, of which {scores['missing']} had no hypothesis")
