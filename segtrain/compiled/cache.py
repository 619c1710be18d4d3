"""Where compiled code is kept between runs.

numba's own choice, inside the package, has a fault: an uninstall leaves the files behind, and Python takes their folder
for an empty package that hides the next, editable, install. So the cache lies outside the package.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

# site-packages, or the checkout. A cache there goes when the environment does, and no import looks into __pycache__.
_BESIDE_PACKAGE = Path(__file__).parents[2] / "__pycache__"
_NAME = "segtrain-kernels"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder(group: str, made_from: Iterable[bytes]) -> Path | None:
    """The folder for a group of kernels, in the first place that can be written, or None if there is none.

    It is named for all that they are `made_from`, so that no kernel outlives a change to its source.
    """
    digest = hashlib.sha256(b"".join(made_from)).hexdigest()[:16]
    for place in _places():
        folder = place / _NAME / group / digest
        if not _can_write(folder):
            continue
        if place == _BESIDE_PACKAGE:  # The other places may also serve other installs.
            for other in set(folder.parent.iterdir()) - {folder}:
                shutil.rmtree(other, ignore_errors=True)
        return folder
    return None


def kept(folder: Path | None, key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, from the folder if it is there and whole. The key is told apart by its `repr`."""
    if folder is None:
        return make()
    path = folder / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored == _with_checksum(stored[:-_CHECKSUM_BYTES]):
            return stored[:-_CHECKSUM_BYTES]
    content = make()
    with contextlib.suppress(OSError):  # A full disk only has the next run make it again.
        staged = path.with_suffix(f".{os.urandom(8).hex()}")
        staged.write_bytes(_with_checksum(content))
        staged.replace(path)
    return content


def _with_checksum(content: bytes) -> bytes:
    return content + hashlib.sha256(content).digest()


def _places() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    yield _BESIDE_PACKAGE

    from numba.misc.appdirs import AppDirs  # Slow to import, and most installs can be written.

    yield Path(AppDirs("numba", appauthor=False).user_cache_dir)


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
