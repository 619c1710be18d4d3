"""What every command does with a corpus that it has read: say how, note its channel, and hold it to --strict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress, tell_lines
from segtrain.base.records import Skipped
from segtrain.base.wording import counted
from segtrain.corpus.layouts import Corpus

_NAMED_GUESSES = 10


class HowRead(Protocol):
    """A corpus, or the manifest of a dataset that was made from one."""

    reading: list[str]
    guesses: list[str]


def tell_how_read(path: Path | str, report: HowRead, strict: bool, progress: Progress) -> None:
    tell_lines(f"Read {path}", report.reading, progress)
    for guess in report.guesses[:_NAMED_GUESSES]:
        progress.warn(guess)
    if len(report.guesses) > _NAMED_GUESSES:
        progress.warn(f"there are {len(report.guesses) - _NAMED_GUESSES} more guesses like these")
    if strict and report.guesses:
        raise SegtrainError(f"--strict allows no guess that may drop speech: {report.guesses[0]}")


def on_channel(corpus: Corpus, channel: int | None) -> Corpus:
    """Results keep an utterance's channel, so that whatever plays or cuts it later takes the sound that was timed."""
    if channel is None:
        return corpus
    return replace(corpus, utterances=[replace(utterance, channel=channel) for utterance in corpus.utterances])


def require_none_skipped(skipped: Sequence[Skipped], output: Path) -> None:
    """For --strict, before earlier results are replaced. A new folder is written first, since it lists them all."""
    if skipped:
        count = counted(len(skipped), "skipped input")
        raise SegtrainError(f"{output} stays as it was, because of --strict and {count}, as in {skipped[0].reason}")
