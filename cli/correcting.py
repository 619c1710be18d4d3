"""The commands that work on an alignment and the user's edits: review and history."""

from datetime import datetime
from pathlib import Path

import click

from segtrain.base.formatting import counted

from . import options
from .browser import serve_until_stopped
from .hits import review_hits
from .terminal import Messages, command_line, say


@click.command()
@click.argument("alignment", type=options.PATH)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="A free one is taken by default.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--model", type=options.PATH, metavar="RUN", help="The aligner for fixed transcripts, if not its own.")
@options.moved_corpus
def review(alignment: Path, port: int, no_browser: bool, model: Path | None, corpus: Path | None) -> None:
    """Hear, check and correct an alignment in your browser. Every change is saved at once.

    Given the folder of a search, it plays each hit, to confirm or reject with one key.
    It needs no network, and answers only this machine. Ctrl-C ends it.

    \b
    Example:
      segtrain review results
      segtrain review aligned --port 8765 --no-browser
      segtrain review found
    """
    from segtrain.search.hits import is_search

    if is_search(alignment):
        if model:
            raise click.UsageError("--model times fixed transcripts, and a search has none; leave it out")
        review_hits(alignment, port, no_browser, corpus)
        return

    from segtrain.review.editor.server import ReviewServer

    server = ReviewServer(alignment, port, model, corpus, Messages())
    folder = server.review.alignment.path
    serve_until_stopped(server, folder, no_browser)
    changed_count, has_new_lists = server.review.finish()
    if not changed_count:
        return
    lists = ", and in words.ctm and the other lists" if has_new_lists else ""
    say(f"Saved: your changes to {counted(changed_count, 'utterance')}, in {folder / 'textgrids'}{lists}")
    say("  if Praat has one of these TextGrids open, read it again before you save there")
    origin = server.review.alignment.manifest.origin
    if origin == "align":
        retraining = command_line("run", "CORPUS", "-o", "DIR", "--overwrite", "--corrected", folder)
        say(f"Next, to learn from them: {retraining}")
    elif origin == "transcribe":
        say(f"Next, to learn from them: {command_line('prep', 'CORPUS', '--add', folder, '-o', 'DATASET')}")
    say(f"Next, for other programs: {command_line('export', folder, '--to', 'eaf', '-o', 'OUT')}")


@click.command()
@click.argument("alignment", type=options.PATH)
@click.argument("recording", required=False)
@click.option("--restore", "number", type=click.IntRange(1), metavar="N", help="Bring back the edits of version N.")
@click.option("--only", is_flag=True, help="With --restore: give up all other edits of the recording.")
def history(alignment: Path, recording: str | None, number: int | None, only: bool) -> None:
    """List the earlier versions of your TextGrids, and bring back edits that were overwritten.

    Restoring makes a new version, so it loses nothing either.

    \b
    Example:
      segtrain history results
      segtrain history results interview-3
      segtrain history results interview-3 --restore 4
    """
    from segtrain.commands import history

    if only and number is None:
        raise click.UsageError("--only needs --restore N")
    if recording is None:
        if number is not None:
            raise click.UsageError("--restore needs the RECORDING; without options, the command lists them")
        found = list(history.recordings_with_history(alignment, Messages()))
        for name, latest in found:
            say(f"{name}: {counted(latest.number, 'version')}; {_local(latest.time)}, {latest.event}")
        listing = command_line("history", alignment, "RECORDING")
        say(f"Next, for one recording's versions: {listing}" if found else f"Nothing was edited in {alignment}")
    elif number is None:
        for version in history.versions_of(alignment, recording, Messages()):
            say(f"{version.number:4}  {_local(version.time)}  {version.event}")
        say(f"Next, to bring back a version's edits: {command_line('history', alignment, recording, '--restore', 'N')}")
    elif textgrid := history.restore(alignment, recording, number, only, Messages()):
        say(f"Restored: the edits of version {number}, in {textgrid}; if Praat has that file open, read it again")
    else:
        hint = "" if only else "; --only gives up its other edits"
        say(f"Nothing changed: {recording} has all the edits of version {number}{hint}")


def _local(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"
