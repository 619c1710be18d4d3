"""What the stages' output folders have in common."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.storage.folder import OutputFolder, output_folder

SETTINGS = "settings.yaml"


@contextmanager
def rank_zero_folder(path: Path, group: ProcessGroup, names: Iterable[str] = ()) -> Iterator[OutputFolder | None]:
    """None on the other ranks, which wait until rank 0 holds the lock, and again until it has written.

    It refuses if one of the named files is the user's.
    """
    with ExitStack() as stack:
        folder = None
        if group.is_rank_zero:
            folder = stack.enter_context(output_folder(path))
            folder.claim(names)
        group.barrier()
        yield folder
        group.barrier()
