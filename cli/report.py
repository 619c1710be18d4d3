from pathlib import Path

import click

from . import options
from .terminal import Messages, say, stop_if_signalled


@click.command("report")
@click.argument("path", type=options.PATH)
@click.option("--reference", type=options.PATH, help="Word times to show beside an alignment's (CTM or TextGrids).")
@options.moved_corpus
@options.settings("tier", "encoding")
def command(path: Path, reference: Path | None, corpus: Path | None, choices: "options.Choices") -> None:
    """Write PATH/report.html for an alignment folder, a dataset or a run. It works offline.

    \b
    Example:
      segtrain report run/aligned --reference reference.ctm
    """
    from segtrain.commands.report import report
    from segtrain.tasks import used_settings

    stop_if_signalled()
    settings = choices.resolve()
    messages = Messages()
    choices.name_unused(settings, used_settings.USED_FOR_REFERENCE if reference else ["task"], "report", messages)
    page = report(path, settings.corpus, messages, reference, corpus)
    megabytes = page.stat().st_size / 1e6
    say(f"Report: {page} ({megabytes:.1f} MB)")
    say(f"Next, open it in a browser: {page.absolute().as_uri()}")
