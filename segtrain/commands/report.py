"""The `report` command: one HTML file, which works offline, for an alignment folder, a dataset or a run."""

from pathlib import Path
from typing import Any

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.reader import StoredAlignment, find_alignment
from segtrain.alignments.word_times import read_times
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted
from segtrain.base.progress import Progress
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.folder import REPORT, output_folder
from segtrain.corpus.dataset import StoredDataset, is_dataset
from segtrain.pages import render
from segtrain.review.reports import alignment_page, dataset_page, run_page
from segtrain.search.hits import HITS
from segtrain.training import runs


def report(
    path: Path,
    settings: CorpusSettings,
    progress: Progress,
    reference: Path | None = None,
    corpus: Path | None = None,
    keep_sound: bool = True,
) -> Path:
    """Writes report.html into the folder, and returns its path. A folder of `segtrain run` stands for its alignment.

    `corpus` is where the recordings are now. With `keep_sound`, a page is not replaced by one that has less audio.
    """
    if alignment := find_alignment(path):
        reference_times = read_times(reference, settings, progress) if reference else None
        for problem in reference_times.unreadable if reference_times else ():
            progress.warn(problem)
        stored = StoredAlignment(alignment)
        content = alignment_page.content(stored, reference_times, AudioFinder(corpus))
        stored.tell_findings(progress)
        problems = [card["problem"] for card in content["cards"] if card["problem"]]
        if problems:
            page = path / REPORT
            sound_count = len(content["cards"]) - len(problems)
            if keep_sound and page.is_file() and page.read_bytes().count(b"<audio ") > sound_count:
                cause = "is not replaced by one with less sound, unless you delete it"
                raise SegtrainError(f"{page} {cause}: {problems[0]}")
            progress.warn(f"{counted(len(problems), 'utterance')} without sound, as {problems[0]}")
        if content["lacks_reference"]:
            progress.warn(f"{reference} is not shown, since it has no times for the utterances on the page")
        return _write(path, "alignment.html", content)

    if reference or corpus:
        option = "--reference" if reference else "--corpus"
        raise SegtrainError(f"{path}: {option} goes with an alignment folder, such as RUN/aligned; give that")
    if record := runs.read_record(path):
        return _write(path, "run.html", run_page.content(path, record))
    if is_dataset(path):
        return _write(path, "dataset.html", dataset_page.content(StoredDataset(path)))
    if (path / HITS).is_file():
        raise SegtrainError(f"{path}: a search writes its own page; open {path / REPORT}, or search again")
    cause = "it is not an alignment folder, a dataset or a run" if path.exists() else "there is no such folder"
    raise SegtrainError(f"{path}: {cause}; give a folder that align, prep or train wrote")


def _write(path: Path, template: str, content: dict[str, Any]) -> Path:
    page = render(template, path, content)
    with output_folder(path) as folder:
        folder.write(REPORT, page)
    return path / REPORT
