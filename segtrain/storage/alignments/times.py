"""Word times from wherever a user points: an alignment folder, or files of times."""

from pathlib import Path

from segtrain.base.settings import CorpusSettings
from segtrain.storage import runs
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.reader import doubtful_ids
from segtrain.storage.times import WordTimes, read_time_files


def read_times(path: Path, settings: CorpusSettings) -> WordTimes:
    for folder in (path, path / runs.ALIGNED, layout.within_results(path)):
        if (folder / layout.CTM).is_file():
            return read_times(folder / layout.CTM, settings)
    times = read_time_files(path, settings)
    if path.name in (layout.CTM, layout.TEXTGRIDS):
        times.doubtful = doubtful_ids(path.parent)
    return times
