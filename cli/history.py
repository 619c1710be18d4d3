from datetime import datetime
from pathlib import Path

import click

from segtrain.base.formatting import counted

from . import options
from .summaries import command_line
from .terminal import Messages, say


@click.command("history")
@click.argument("alignment", type=options.PATH)
@click.argument("recording", required=False)
@click.option("--restore", "number", type=click.IntRange(1), metavar="N", help="Bring back the edits of version N.")
@click.option("--only", is_flag=True, help="With --restore: give up all other edits of the recording.")
def command(alignment: Path, recording: str | None, number: int | None, only: bool) -> None:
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
