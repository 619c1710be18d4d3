"""One HTML file, which works offline, for an alignment folder, a dataset or a run."""

from pathlib import Path
from typing import Any

import jinja2

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import CorpusSettings
from segtrain.stages.report import alignment_page, dataset_page, run_page
from segtrain.storage import runs
from segtrain.storage.alignments.reader import StoredAlignment, find_alignment
from segtrain.storage.alignments.times import read_times
from segtrain.storage.dataset import StoredDataset, is_dataset
from segtrain.storage.folder import REPORT, output_folder

_LONGEST_TEXT = 600


def report(path: Path, settings: CorpusSettings, reference: Path | None = None) -> Path:
    """The folder of `segtrain run` stands for its alignment."""
    template, content = _choose_page(path, settings, reference)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    templates.filters["brief"] = _brief
    parent_and_name = path.absolute().parts[-2:]
    page = templates.get_template(template).render(content, name="/".join(parent_and_name))
    with output_folder(path) as folder:
        folder.write(REPORT, page)
    return path / REPORT


def _choose_page(path: Path, settings: CorpusSettings, reference: Path | None) -> tuple[str, dict[str, Any]]:
    """A template's name, and its variables."""
    if alignment := find_alignment(path):
        reference_times = read_times(reference, settings) if reference else None
        return "alignment.html", alignment_page.content(StoredAlignment(alignment), reference_times)
    if reference:
        raise SegtrainError(f"{path}: --reference goes with an alignment folder, such as RUN/aligned; give that")
    if record := runs.read_record(path):
        return "run.html", run_page.content(path, record)
    if is_dataset(path):
        return "dataset.html", dataset_page.content(StoredDataset(path))
    cause = "it is not an alignment folder, a dataset or a run" if path.exists() else "there is no such folder"
    raise SegtrainError(f"{path}: {cause}; give a folder that align, prep or train wrote")


def _brief(value: object) -> str:
    text = str(value)
    return text[:_LONGEST_TEXT] + "…" if len(text) > _LONGEST_TEXT else text
