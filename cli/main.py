"""The `segtrain` command."""

from typing import Any

import click

from segtrain.base.errors import SegtrainError, SettingsError
from segtrain.base.memory import raising_memory_error

from . import terminal
from .correcting import history, review
from .exporting import export
from .inference import align, embed, search, segment, transcribe
from .scoring import evaluate, report
from .training import demo, prep, run, train

_MAIN_COMMANDS = [demo, run, prep, train, align, review, history, export]
_FURTHER_COMMANDS = [search, segment, transcribe, embed, evaluate, report]
_SEQUELS = {
    "train": "with --resume, and without --overwrite, goes on",
    "run": "without --overwrite goes on",
    "demo": "without --overwrite goes on",
    "align": "starts again",
    "segment": "starts again",
}


class _Commands(click.Group):
    """Turns every failure that is not a bug into one line and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with terminal.stopping_on_signals(), raising_memory_error():
                return super().invoke(ctx)
        except terminal.Stopped as stop:
            sequel = _SEQUELS.get(ctx.invoked_subcommand or "", "again goes on")
            message = f"stopped; what was saved is whole, and the same command {sequel}"
            raise _failure(message, stop.status) from None
        except SettingsError as error:
            raise _failure(str(error), click.UsageError.exit_code) from error
        except SegtrainError as error:
            raise _failure(str(error)) from error
        except MemoryError as error:
            raise _failure("out of memory; close other programs, or lower train.batch_size") from error
        except BrokenPipeError:
            raise
        except OSError as error:
            name = error.filename or "a file"
            raise _failure(f"{name}: {error.strerror or error}; check it and run again") from error


def _failure(message: str, status: int = 1) -> click.ClickException:
    failure = click.ClickException(terminal.printable(message))
    failure.exit_code = status  # type: ignore[misc]
    return failure


@click.group(
    cls=_Commands,
    commands=_MAIN_COMMANDS + _FURTHER_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="segtrain")
def segtrain() -> None:
    """Timed words and fixed-length word segments from recordings and transcripts, in any language.

    \b
    Example:
      segtrain demo
      segtrain run my-corpus -o my-results
    """
