"""Where compiled kernels are kept between runs.

numba's own choice, inside the package, has two faults. An uninstall leaves the files behind, and Python takes their
folder for an empty package that hides the next, editable, install. And numba watches only a kernel's own file, so a
kernel outlives a change to the code that it inlines. Here the cache lies outside the package, in a folder that is
named for all of the kernels' source.
"""

import functools
import hashlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.misc.appdirs import AppDirs

_SOURCES = Path(__file__).parent
# site-packages, or the checkout. A cache there goes when the environment does, and no import looks into __pycache__.
_BESIDE_PACKAGE = _SOURCES.parents[1] / "__pycache__"
_NAME = "segtrain-kernels"


def cached_jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with these options, cached wherever that is possible."""

    def decorate(function: Callable[..., Any]) -> Any:
        folder = cache_folder()
        if folder is None:
            return numba.njit(**options)(function)
        # numba reads the setting as it decorates, so the program's other kernels keep their own place.
        programs_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder)
        try:
            return numba.njit(cache=True, **options)(function)
        finally:
            numba.config.CACHE_DIR = programs_folder

    return decorate


@functools.cache
def cache_folder() -> Path | None:
    """The folder for these kernels, in the first place that can be written, or None if there is none."""
    digest = _source_digest()
    for place in _places():
        folder = place / _NAME / digest
        if not _can_write(folder):
            continue
        if place == _BESIDE_PACKAGE:  # The other places may also serve other installs.
            for other in set(folder.parent.iterdir()) - {folder}:
                shutil.rmtree(other, ignore_errors=True)
        return folder
    return None


def _places() -> list[Path]:
    places = [_BESIDE_PACKAGE, Path(AppDirs("numba", appauthor=False).user_cache_dir)]
    if numba.config.CACHE_DIR:
        places.insert(0, Path(numba.config.CACHE_DIR))
    return places


def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(_SOURCES.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
