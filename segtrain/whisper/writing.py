"""What Whisper has written for a chunk. The output folder keeps it, so that no chunk is transcribed twice."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from segtrain.base.arrays import Samples
from segtrain.base.storage.files import write_error

FOLDER = ".whisper"


class Writing(NamedTuple):
    words: list[str]
    probabilities: list[float]
    """Whisper's own, for each word."""
    language: str
    """In Whisper's code."""
    sounds_like: str
    """The language that Whisper is sure to hear, if any, whichever it was told."""
    no_speech: float
    """Whisper's probability that the chunk holds none."""


class WritingCache:
    """Each process appends to its own file, so a crash can tear only a last line, whose chunk is then done again."""

    def __init__(self, output: Path, rank: int, decoding: str) -> None:
        """`decoding` names the model and all else that a text depends on."""
        self._path = output / FOLDER / f"{rank}.jsonl"
        self._decoding = decoding
        self._writings: dict[str, Writing] = {}
        for path in sorted(self._path.parent.glob("*.jsonl")):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    key, *fields = json.loads(line)
                    self._writings[key] = Writing(*fields)

    def key_of(self, samples: Samples, language: str) -> str:
        return hashlib.sha256(f"{self._decoding} {language} ".encode() + samples.tobytes()).hexdigest()[:32]

    def get(self, key: str) -> Writing | None:
        return self._writings.get(key)

    def add(self, writings: dict[str, Writing]) -> None:
        self._writings |= writings
        try:
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.writelines("\n" + json.dumps([key, *writing]) for key, writing in writings.items())
        except OSError as error:
            raise write_error(self._path, error) from error
