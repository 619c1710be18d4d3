"""What the stages' output folders have in common."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from segtrain.base.records import Skipped
from segtrain.core.team import Team
from segtrain.storage.files import csv_line
from segtrain.storage.folder import OutputFolder, output_folder

SETTINGS, SKIPPED, REPORT, TRANSCRIPTS = "settings.yaml", "skipped.csv", "report.html", "transcripts.txt"


@contextmanager
def leaders_folder(path: Path, team: Team, names: Iterable[str] = ()) -> Iterator[OutputFolder | None]:
    """None on the other ranks, which wait until the leader holds the lock, and again until it has written."""
    with ExitStack() as stack:
        folder = stack.enter_context(output_folder(path)) if team.leads else None
        if folder:
            folder.claim(names)
        team.gather(None)
        yield folder
        team.gather(None)


def save_skipped(folder: OutputFolder, skipped: Iterable[Skipped]) -> None:
    folder.write(SKIPPED, "".join(map(csv_line, [("id", "reason"), *((item.id, item.reason) for item in skipped)])))
