"""What review and export do with a search's folder."""

from pathlib import Path


def export_confirmed_hits(path: Path, kinds: tuple[str, ...], output: Path, corpus: Path | None) -> None:
    raise NotImplementedError
