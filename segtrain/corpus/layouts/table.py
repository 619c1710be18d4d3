"""CSV and TSV tables: Common Voice, Hugging Face's audiofolder, or a spreadsheet's."""

from collections.abc import Iterator

from segtrain.base.read_report import ReadReport
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.tables import find_header, missing_column, parse_table, unused_columns
from segtrain.corpus.layouts.rows import Row, RowReader
from segtrain.corpus.listing import Listing

_MOST_TEXT_FILES = 20  # More .txt files than this are transcripts, and not tables saved as text.


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    # Beside .lab transcripts, a .txt file alone is not taken for the corpus's table.
    if listing.ending(".lab") and not listing.ending(".csv", ".tsv"):
        return False
    return any(_tables(listing, settings))


def read(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Utterance | Skipped]:
    for name, content in _tables(listing, settings):
        path = listing.root / name
        report.note("columns not used", *unused_columns(content))
        rows: list[Row | Skipped] = []
        for place, cells_or_problem in parse_table(content, str(path)):
            if isinstance(cells_or_problem, str):
                place_below_root = name + place.removeprefix(str(path))
                rows.append(Skipped(place_below_root, f"{place}: {cells_or_problem}"))
            else:
                rows.append(Row(place, cells_or_problem))
        yield from RowReader(name, listing, settings, report).read(rows)


def problems(listing: Listing, settings: CorpusSettings) -> Iterator[str]:
    """Why each file that seems meant as a table is not read as one."""
    is_lone_file = len(listing.names) == 1
    names = _candidate_names(listing) if is_lone_file else listing.ending(".csv", ".tsv")
    for name, content in listing.texts(names, settings.encoding):
        if not find_header(content) and (problem := missing_column(content, str(listing.root / name))):
            yield problem


def _tables(listing: Listing, settings: CorpusSettings) -> Iterator[tuple[str, str]]:
    """The name and content of each file that is read as a table."""
    names = _candidate_names(listing)
    # The file that the user calls a table is parsed even without a header, so that the error says what it lacks.
    is_declared_table = settings.format == "table" and len(names) == 1
    for name, content in listing.texts(names, settings.encoding):
        if is_declared_table or find_header(content):
            yield name, content


def _candidate_names(listing: Listing) -> list[str]:
    # Common Voice's other tables repeat the validated clips, or hold rejected ones.
    validated = listing.called("validated.tsv")
    if validated:
        return validated
    names = listing.ending(".csv", ".tsv")
    text_files = listing.ending(".txt")
    if len(text_files) <= _MOST_TEXT_FILES:
        names += text_files
    return names
