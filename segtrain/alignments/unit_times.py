"""The times of letters or phones, from an alignment folder or files of times."""

from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.reader import StoredAlignment, alignment_behind
from segtrain.annotation.tracks import in_order
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress, tell_lines
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.word_times import WordTimes, holds_only_words, read_time_files

_PAUSES_AMONG_PHONES = ("_", "pau")  # SAMPA's and Festival's. Among words, neither is sure to be a pause.


def read_unit_times(path: Path, settings: CorpusSettings, progress: Progress) -> WordTimes:
    """As `read_times`, with the units in place of the words."""
    folder = alignment_behind(path)
    if folder:
        times = _folder_units(StoredAlignment(folder), progress)
    else:
        times = read_time_files(_unit_files(path), settings, "units")
        _leave_out_pauses(times)
    tell_lines(f"Read {path}", times.reading, progress)
    return times


def _leave_out_pauses(times: WordTimes) -> None:
    labels = [span.label for spans in times.recordings.values() for span in spans]
    pauses = [label for label in labels if label in _PAUSES_AMONG_PHONES]
    if not pauses:
        return
    for name, spans in times.recordings.items():
        times.recordings[name] = [span for span in spans if span.label not in _PAUSES_AMONG_PHONES]
    times.reading.append(f"{len(pauses)} of them left out as pauses ({first_few(sorted(set(pauses)))})")


def _unit_files(path: Path) -> Path:
    """A copy of an alignment folder may have come without its records, and then only its TextGrids have the units."""
    if holds_only_words(path):
        remedy = "give an alignment folder, TextGrids or a CTM file of units, or leave out --level units"
        raise SegtrainError(f"{path}: by its name it holds words, and no letters or phones; {remedy}")
    for folder in layout.places_within(path):
        if (folder / layout.CTM).is_file() and (folder / layout.TEXTGRIDS).is_dir():
            return folder / layout.TEXTGRIDS
    return path


def _folder_units(alignment: StoredAlignment, progress: Progress) -> WordTimes:
    times = WordTimes({})
    edited = []
    for recording in alignment.recordings():
        name = comparable_id(recording.name)
        units = [record.units if record.words else [] for record in recording.utterances]
        times.recordings[name] = in_order(units)
        if units != [record.units for record in recording.unedited]:
            edited.append(name)
    times.reading = [f"the {alignment.manifest.units} of {counted(len(times.recordings), 'aligned recording')}"]
    if edited:
        times.reading[0] += f", with your edits to {first_few(edited)}"
    alignment.tell_findings(progress)
    return times
