"""One HTML file, which works offline, for an alignment folder, a dataset or a run."""

from pathlib import Path

import jinja2

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import CorpusSettings
from segtrain.stages.outputs import REPORT
from segtrain.stages.report import alignment_page, dataset_page, run_page
from segtrain.storage import alignments, dataset, runs
from segtrain.storage.folder import output_folder
from segtrain.storage.times import read_times

_LONGEST_TEXT = 600


def report(path: Path, settings: CorpusSettings, reference: Path | None = None) -> Path:
    """The folder of `segtrain run` stands for its alignment."""
    if (path / alignments.MANIFEST).is_file() or (path / "run" / runs.ALIGNED / alignments.MANIFEST).is_file():
        source = path if (path / alignments.MANIFEST).is_file() else path / "run" / runs.ALIGNED
        kind, content = (
            "alignment",
            alignment_page.content(source, read_times(reference, settings) if reference else None),
        )
    elif reference:
        raise SegtrainError(f"{path}: --reference goes with an alignment folder, such as RUN/aligned; give that")
    elif record := runs.read_record(path):
        kind, content = "run", run_page.content(path, record)
    elif (path / dataset.MANIFEST).is_file() or (path / "store").is_dir():
        kind, content = "dataset", dataset_page.content(dataset.StoredDataset(path))
    else:
        cause = "it is not an alignment folder, a dataset or a run" if path.exists() else "there is no such folder"
        raise SegtrainError(f"{path}: {cause}; give a folder that align, prep or train wrote")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    pages.filters["brief"] = lambda text: str(text)[:_LONGEST_TEXT] + "…" * (len(str(text)) > _LONGEST_TEXT)
    page = pages.get_template(f"{kind}.html").render(content, name="/".join(path.absolute().parts[-2:]))
    with output_folder(path) as folder:
        folder.write(REPORT, page)
    return path / REPORT
