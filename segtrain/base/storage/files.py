"""Reading users' text, and writing so that a file is either whole or absent."""

import codecs
import csv
import io
import math
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import webencodings

from segtrain.base.errors import DamagedError, SegtrainError, WriteError

PARTIAL = ".segtrain-partial"

_NUMBER_LIMIT = 1e15
FORMULA_SIGNS = ("=", "+", "-", "@")


def read_text(path: Path, limit: int, encoding: str | None) -> str:
    """Reads a user's text file of at most `limit` bytes, and gives it Unix line ends.

    A byte-order mark outranks `encoding`, which is None for files whose encoding users cannot choose.
    """
    codec = codecs.lookup(encoding or "utf-8")
    fallback = webencodings.Encoding(codec.name, codec)
    try:
        if path.stat().st_size > limit:
            size = f"{limit // 2**20} MB" if limit >= 2**20 else f"{limit // 2**10} kB"
            remedy = "split it, or check that it is the right file"
            raise SegtrainError(f"{path}: it is larger than the limit of {size}; {remedy}")
        text, _encoding_used = webencodings.decode(path.read_bytes(), fallback, "strict")
    except OSError as error:
        raise SegtrainError(f"{path}: {error.strerror}; check the path and its permissions") from error
    except UnicodeError as error:
        option = ", or, if all files share a code page, give it as in --encoding cp1252" if encoding else ""
        raise SegtrainError(f"{path}: it is not {encoding or 'utf-8'} text; save it as UTF-8{option}") from error
    if "\0" in text:
        option = ", or give --encoding utf-16-le" if encoding else ""
        raise SegtrainError(f"{path}: it is binary, or UTF-16 with no byte-order mark; save it as UTF-8 text{option}")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that hold something, stripped. Numbers start at 1."""
    for number, line in enumerate(io.StringIO(text), 1):
        if stripped := line.strip():
            yield number, stripped


def parse_number(field: object, place: str) -> float:
    """Reads a finite number, which may have a decimal comma."""
    try:
        number = float(str(field).replace(",", "."))
    except ValueError:
        number = math.nan
    if math.isnan(number) or abs(number) >= _NUMBER_LIMIT:
        raise SegtrainError(f"{place}: expected a number, but found {str(field)[:40]!r}; correct it")
    return number


@contextmanager
def writing(path: Path, folder: Path | None = None) -> Iterator[tuple[BinaryIO, Path]]:
    """Opens a hidden file in `folder` or beside `path`, which is removed unless the caller fills and renames it."""
    name_checksum = zlib.crc32(os.fsencode(path if folder else path.name))  # Two files of one name may be open.
    partial = (folder or path.parent) / f".{name_checksum:08x}{PARTIAL}"
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file, partial
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise write_error(path, error) from error


def seal(file: BinaryIO, durable: bool = True) -> None:
    """Closes the file. A durable one is on the disk when this returns."""
    file.flush()
    if durable:
        os.fsync(file.fileno())
    file.close()


def write_error(path: Path, error: OSError) -> SegtrainError:
    remedy = "free some space or choose another place, and run again"
    return WriteError(f"{path}: cannot write it ({error.strerror}); {remedy}")


def csv_line(cells: Iterable[object], guard: str = "'") -> str:
    """One row of a CSV file that is safe to open in a spreadsheet."""
    safe_cells = [as_text_cell(cell, guard) if isinstance(cell, str) else cell for cell in cells]
    buffer = io.StringIO()
    csv.writer(buffer).writerow(safe_cells)
    return buffer.getvalue().removesuffix("\r\n") + "\n"


def as_text_cell(text: str, guard: str = "'") -> str:
    """A leading apostrophe, or another guard, keeps a spreadsheet from running the cell as a formula."""
    if text.lstrip().startswith(FORMULA_SIGNS) or text.startswith(("\t", "\r")):
        return guard + text
    return text


@contextmanager
def damage_in(path: Path, remedy: str, library_error: type[Exception] = ValueError) -> Iterator[None]:
    """Reports what goes wrong in reading one of our own files as damage to it. `library_error` is a parser's own."""
    try:
        yield
    except (ValueError, LookupError, TypeError, RecursionError, FileNotFoundError, library_error) as error:
        raise damaged(path, remedy) from error


def damaged(path: Path, remedy: str) -> SegtrainError:
    return DamagedError(f"{path}: it is damaged or incomplete; {remedy}")
