"""How much memory there is, and which errors mean that it has run out. It imports neither numpy nor torch."""

import contextlib
import ctypes
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")
_CGROUPS = Path("/sys/fs/cgroup")
# Torch raises a plain RuntimeError with one of these, and its OutOfMemoryError only for CUDA.
_ALLOCATOR_MESSAGES = ("DefaultCPUAllocator", "std::bad_alloc", "MPS backend out of memory")
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_KEPT_BYTES = 2**26


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether a kernel or one of torch's allocators could not get memory."""
    if type(error).__name__ == "OutOfMemoryError" or isinstance(error.__cause__, MemoryError):
        return True
    return any(message in str(error) for message in _ALLOCATOR_MESSAGES)


@contextlib.contextmanager
def raising_memory_error() -> Iterator[None]:
    """Raises Python's MemoryError for each of the ways in which torch runs out of memory."""
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise MemoryError(str(error)) from error
        raise


def usable_bytes(processes: int = 1) -> float:
    """What each of that many processes like this one could still take, if nothing else ran. Infinite if unknown."""
    if sys.platform == "win32":  # It never promises more than it has, so an allocation fails in good order.
        return math.inf
    import resource

    page_bytes = os.sysconf("SC_PAGE_SIZE")
    mapped_pages = resident_pages = file_backed_pages = 0
    with contextlib.suppress(OSError):  # Only Linux tells.
        mapped_pages, resident_pages, file_backed_pages, *_ = map(int, (_PROCESS / "statm").read_text().split())
    shared_limit = min([os.sysconf("SC_PHYS_PAGES") * page_bytes, *_cgroup_limits()])
    usable = shared_limit / processes - (resident_pages - file_backed_pages) * page_bytes
    address_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_limit != resource.RLIM_INFINITY:
        usable = min(usable, address_limit - mapped_pages * page_bytes)
    return max(0, usable)


def release_freed() -> None:
    """Hands the freed gaps in the heap back to the system. Only glibc keeps them, and has this call."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def keep_freed() -> None:
    """Has glibc keep some freed memory for the next arrays. A page that comes back from the system must be cleared."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_MMAP_THRESHOLD, _KEPT_BYTES // 2)
        set_option(_M_TRIM_THRESHOLD, _KEPT_BYTES)


def gigabytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GB"


def _cgroup_limits() -> Iterator[int]:
    """The memory limits of the process's control group and of those above it, in cgroup version 2 or 1."""
    try:
        memberships = (_PROCESS / "cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, name = membership.split(":", maxsplit=2)
        if not controllers:
            root, file_name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, file_name = _CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # Without a limit, there is no file or it says "max".
                yield int((root / folder / file_name).read_text())
