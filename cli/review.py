import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from segtrain.base.formatting import counted

from . import options, terminal
from .summaries import command_line
from .terminal import Messages, say


@click.command("review")
@click.argument("alignment", type=options.PATH)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="A free one is taken by default.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--model", type=options.PATH, metavar="RUN", help="The aligner for fixed transcripts, if not its own.")
@options.moved_corpus
def command(alignment: Path, port: int, no_browser: bool, model: Path | None, corpus: Path | None) -> None:
    """Hear, check and correct an alignment in your browser. Every change is saved at once.

    It needs no network, and answers only this machine. Ctrl-C ends it.

    \b
    Example:
      segtrain review results
      segtrain review aligned --port 8765 --no-browser
    """
    from segtrain.review.editor import ReviewServer

    terminal.stop_if_signalled()
    server = ReviewServer(alignment, port, model, corpus, Messages())
    folder = server.review.alignment.path

    def announce() -> None:
        say(f"Reviewing {folder} at {server.address}", "Every change is saved at once. Ctrl-C ends the review.")
        if not no_browser:  # Some browsers keep their caller waiting.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()

    with suppress(terminal.Stopped):
        server.serve(announce)
    terminal.forget_signals()
    changed_count, has_new_lists = server.review.finish()
    if not changed_count:
        return
    lists = ", and in words.ctm and the other lists" if has_new_lists else ""
    say(f"Saved: your changes to {counted(changed_count, 'utterance')}, in {folder / 'textgrids'}{lists}")
    say("  if Praat has one of these TextGrids open, read it again before you save there")
    if server.review.alignment.manifest.origin == "align":
        retraining = command_line("run", "CORPUS", "-o", "DIR", "--overwrite", "--corrected", folder)
        say(f"Next, to learn from them: {retraining}")
    say(f"Next, for other programs: {command_line('export', folder, '--to', 'eaf', '-o', 'OUT')}")
