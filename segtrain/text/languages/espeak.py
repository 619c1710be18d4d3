"""Runs espeak-ng. It is under the GPL, so it stays a separate program, which gets text on its standard input."""

import functools
import re
import shutil
import subprocess
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from segtrain.base.errors import SegtrainError

_INSTALL = "`apt install espeak-ng`, `brew install espeak-ng` or the installer at github.com/espeak-ng/espeak-ng"
# The program makes the sound even when it is quiet, so fast speech without pauses saves most of its time.
_OPTIONS = ("-q", "-z", "-s", "449", "-b", "1", "--ipa", "--sep=_")
# A text gives a line for each of its clauses. These phonemes, which no text can give, show where it ends.
_END = "[[p_t_k]]"
_TEXTS_PER_CALL = 5_000
_SECONDS_PER_CALL = 10.0
_SECONDS_PER_CHARACTER = 0.0005
_HARMLESS = " '-.,:/&%@#+=°§\u200c\u200d"


class Voice(NamedTuple):
    tag: str
    name: str
    file: str
    other_tags: dict[str, int]
    """Other languages that it serves, each with a rank: the lowest is preferred."""


class Request(NamedTuple):
    """A text to say, either alone or running on into the phonemes `before`, in the program's own notation."""

    text: str
    before: str = ""


@functools.cache
def voices() -> list[Voice]:
    found = []
    for line in _run(["--voices"], "").splitlines()[1:]:
        _, tag, _, name, file, *others = line.split()
        ranks = {other: int(rank) for other, rank in re.findall(r"\((\S+) (\d+)\)", " ".join(others))}
        found.append(Voice(tag.lower(), name, file, ranks))
    if not found:
        raise SegtrainError(f"espeak-ng lists no voices. Install it again, with {_INSTALL}.")
    return found


def transcribe(voice: Voice, requests: Sequence[Request]) -> list[str]:
    """Gives what the program prints for each request. One that makes it crash or hang gives an empty string."""
    printed: list[str] = []
    while len(printed) < len(requests):
        batch = requests[len(printed) : len(printed) + _TEXTS_PER_CALL]
        finished = _transcribe_until_failure(voice, batch)
        printed += finished
        if not finished and not _run([*_OPTIONS, "-v", voice.file], _END + "\n").strip():
            raise SegtrainError(f"espeak-ng fails with its voice {voice.tag}. Install it again, with {_INSTALL}.")
        if len(finished) < len(batch):
            # It gets a try alone, since what came before may have caused the failure.
            printed += _transcribe_until_failure(voice, [batch[len(finished)]]) or [""]
    return printed


def _transcribe_until_failure(voice: Voice, requests: Sequence[Request]) -> list[str]:
    script = f"{_END}\n" + "".join(f"{_line(request)}\n{_END}\n" for request in requests)
    end, *lines = _run([*_OPTIONS, "-v", voice.file], script).splitlines() or [""]
    finished: list[list[str]] = []
    words: list[str] = []
    for line in lines:
        if line == end:
            finished.append(words)
            words = []
        else:
            words += line.split()
    if len(finished) > len(requests):
        return []
    return [" ".join(words[:-1] if request.before else words) for request, words in zip(requests, finished)]


def _line(request: Request) -> str:
    """Leaves out all that the program could take for markup or a command."""
    text = "".join(character if is_sayable(character) else " " for character in request.text)
    return f"{text} [[{request.before}]]" if request.before else text


def is_sayable(character: str) -> bool:
    category = unicodedata.category(character)
    return category[0] in "LMN" or category == "Sc" or character in _HARMLESS


def _run(options: list[str], text: str) -> str:
    """Gives what the program printed before it ended, crashed or ran out of time."""
    program = shutil.which("espeak-ng")
    if program is None:
        raise SegtrainError(
            f"A language needs the program espeak-ng. Get it with {_INSTALL}, or leave the language out."
        )
    seconds = _SECONDS_PER_CALL + _SECONDS_PER_CHARACTER * len(text)
    try:
        output = subprocess.run([program, *options], input=text.encode(), capture_output=True, timeout=seconds).stdout
    except subprocess.TimeoutExpired as error:
        output = error.stdout or b""
    except OSError as error:
        raise SegtrainError(
            f"{program} does not start: {error.strerror}. Install it again, with {_INSTALL}."
        ) from error
    return output.decode(errors="replace")
