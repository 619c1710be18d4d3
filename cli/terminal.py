"""Printing, progress bars and signals."""

import re
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any

import click

from segtrain.base.progress import Progress
from segtrain.base.shell import shell_command

if TYPE_CHECKING:
    from segtrain.base.parallel.process_group import ProcessGroup

_LOG_SECONDS = 15
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_received_signals: list[int] = []


class Stopped(BaseException):
    """Raised on Ctrl-C or SIGTERM, with the exit status for that signal."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Turns Ctrl-C and SIGTERM into `Stopped`."""

    def stop(number: int, frame: FrameType | None) -> None:
        _received_signals.append(number)
        # An exception inside a compiled library's import can abort the process, so there it waits for the next check.
        is_importing = any(caller.f_code.co_name == "_find_and_load" for caller, _ in traceback.walk_stack(frame))
        if not is_importing:
            raise Stopped(number)

    def report_unless_stopped(unraisable: Any) -> None:
        if not isinstance(unraisable.exc_value, Stopped):  # It fell into a finaliser, and the next check repeats it.
            hook_before(unraisable)

    hook_before = sys.unraisablehook
    sys.unraisablehook = report_unless_stopped
    handlers_before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
        stop_if_signalled()
    except Exception:
        stop_if_signalled()
        raise
    finally:
        _received_signals.clear()
        sys.unraisablehook = hook_before
        for number, handler in handlers_before.items():
            signal.signal(number, handler)


def stop_if_signalled() -> None:
    """Raises `Stopped` for a signal that came during an import, or whose exception a compiler has swallowed."""
    if _received_signals:
        raise Stopped(_received_signals[0])


def forget_signals() -> None:
    """Lets a command go on to its normal end after a signal, as `review` does after Ctrl-C."""
    _received_signals.clear()


def printable(text: str) -> str:
    """Escapes control characters, so that a file name or a word cannot steer the terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def say(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line))


def command_line(*words: object) -> str:
    return shell_command("segtrain", *words)


class Messages(Progress):
    """Prints a command's notes and warnings, without a progress bar."""

    def __init__(self) -> None:
        stop_if_signalled()  # A command makes this object right after its imports.
        self._warnings: set[str] = set()

    def tell(self, message: str) -> None:
        click.echo(printable(message), err=True)

    def note(self, message: str) -> None:
        say(message)

    def warn(self, message: str) -> None:
        if message not in self._warnings:  # Several steps of a command may meet the same thing.
            self._warnings.add(message)
            self.tell(f"Warning: {message}")


class _LoggedProgress(Messages):
    """Shows progress as a line now and then, where the screen is a file or a pipe."""

    def __init__(self) -> None:
        super().__init__()
        self.start("Starting", 0)

    def start(self, label: str, total: float) -> None:
        stop_if_signalled()
        self._label, self._total, self._done, self._note = label, total, 0.0, ""
        self._started_at = self._logged_at = time.monotonic()

    def advance(self, amount: float = 1, note: str | None = None) -> None:
        stop_if_signalled()
        self._done += amount
        self._note = note or self._note
        now = time.monotonic()
        if now - self._logged_at > _LOG_SECONDS and self._done > 0:
            share = self._done / max(self._total, self._done)
            line = f"{self._label}: {share:.0%}, {(now - self._started_at) * (1 / share - 1):.0f} s left"
            click.echo(f"{line}, {self._note}" if self._note else line, err=True)
            self._logged_at = now

    def note(self, message: str) -> None:
        stop_if_signalled()
        say(message)


class _ProgressBar(Messages):
    def __init__(self) -> None:
        from rich import console, progress

        super().__init__()
        self._console = console.Console(stderr=True)
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
        )
        self.bar.add_task("Starting", total=None, note="")
        (self._row,) = self.bar.tasks

    def start(self, label: str, total: float) -> None:
        stop_if_signalled()
        self.bar.reset(self._row.id, description=label, total=total, note="")

    def advance(self, amount: float = 1, note: str | None = None) -> None:
        stop_if_signalled()
        self.bar.update(self._row.id, advance=amount, note=note or self._row.fields["note"])

    def tell(self, message: str) -> None:
        self._console.out(printable(message), highlight=False)

    def note(self, message: str) -> None:
        stop_if_signalled()
        self.bar.stop()  # The bar shares its line with standard output.
        say(message)
        self.bar.start()


@contextmanager
def working() -> Iterator[tuple["ProcessGroup", Progress]]:
    """Joins the other ranks, if there are any. Only rank 0 shows progress."""
    from segtrain.base.parallel.process_group import joined_group

    stop_if_signalled()
    with joined_group() as group:
        if not group.is_rank_zero:
            yield group, Progress()
        elif sys.stderr.isatty():
            progress = _ProgressBar()
            with progress.bar:
                yield group, progress
        else:
            yield group, _LoggedProgress()
