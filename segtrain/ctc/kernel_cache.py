"""numba's cache, for the kernels that need its runtime.

numba watches only a kernel's own file, so a kernel would outlive a change to the code that it inlines. Here the cache's
folder is named for the source of this whole package, and of the vectors.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from segtrain.compiled.cache import cache_folder


def cached_jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with these options, cached wherever that is possible."""

    def decorate(function: Callable[..., Any]) -> Any:
        folder = _folder()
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
def _folder() -> Path | None:
    package = Path(__file__).parents[1]
    sources = [*package.glob("ctc/*.py"), *package.glob("compiled/simd*.py")]
    return cache_folder("ctc", map(Path.read_bytes, sorted(sources)))
