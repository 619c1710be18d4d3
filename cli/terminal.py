"""Progress bars, warnings and signals."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import click

from segtrain.base.progress import Progress

if TYPE_CHECKING:
    from segtrain.core.team import Team

_LOG_SECONDS = 15
_received: list[int] = []


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    def stop(number: int, _frame: object) -> None:
        _received.append(number)
        raise Stopped(number)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except Exception:
        _stop_if_signalled()
        raise
    finally:
        _received.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


def _stop_if_signalled() -> None:
    """A compiler or an import may swallow the exception that the handler raised, or turn it into another."""
    if _received:
        raise Stopped(_received[0])


def printable(text: str) -> str:
    """One line, in which a file name or a word cannot steer the terminal."""
    return "".join(sign if sign >= " " and not "\x7f" <= sign <= "\x9f" else ascii(sign)[1:-1] for sign in text)


def say(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line))


class _Shown(Progress):
    """A bar on a terminal, and otherwise a line now and then."""

    def __init__(self) -> None:
        from rich import console, progress

        self._console = console.Console(stderr=True)
        columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
        label, note = (
            progress.TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[note]}")
        )
        self.bar = progress.Progress(
            label,
            *columns,
            note,
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("Starting", total=None, note="")
        self._logged = time.monotonic()

    def start(self, label: str, total: float) -> None:
        self.bar.reset(self._task, description=label, total=total, note="")
        self._logged = time.monotonic()

    def advance(self, amount: float = 1, note: str | None = None) -> None:
        _stop_if_signalled()
        task = self.bar.tasks[0]
        self.bar.update(self._task, advance=amount, note=note or task.fields["note"])
        if not self._console.is_terminal and time.monotonic() - self._logged > _LOG_SECONDS:
            parts = (
                f"{task.description}: {task.percentage:.0f}%",
                f"{task.time_remaining or 0:.0f} s left",
                task.fields["note"],
            )
            click.echo(", ".join(filter(None, parts)), err=True)
            self._logged = time.monotonic()

    def warn(self, message: str) -> None:
        self._console.out(printable(f"Warning: {message}"), highlight=False)


@contextmanager
def working() -> Iterator[tuple["Team", Progress]]:
    """Joins the other ranks, if there are any. Only the leader shows progress."""
    from segtrain.core.team import joined_team

    with joined_team() as team:
        if not team.leads:
            yield team, Progress()
            return
        shown = _Shown()
        with nullcontext() if shown.bar.disable else shown.bar:
            yield team, shown
