"""Trains on the first half of a corpus, and scores search, cutting and drafts on the audio of the second half.

    python -m benchmarks.untranscribed FOLDER [--pretrained MODEL] [--jobs JOB...]

The job `builtin-search` trains nothing, and gives `segtrain search` neither a model nor an encoder.
"""

import csv
import statistics
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import soundfile

from benchmarks.common import argument_parser, evaluate, header, row, segtrain, workplace
from benchmarks.corpus import Utterance, bare_word, read_utterances, write_corpus, write_reference

JOBS = ("builtin-search", "search", "segmenter", "discovery", "recognizer")
JOBS_WITH_ALIGNER = {"search", "segmenter", "recognizer"}
FEWEST_QUERY_LETTERS = 5
CUT_TOLERANCE_MS = 40
SCORE_THRESHOLDS = (0.5, 1.0)


class Hit(NamedTuple):
    query: str
    score: float
    is_right: bool


def write_examples(queries: list[str], utterances: list[Utterance], folder: Path) -> list[str]:
    """Cuts out the first instance of each query, and returns the queries that have one."""
    folder.mkdir()
    clipped = []
    for utterance in utterances:
        for word in utterance.words:
            query = bare_word(word.label)
            if query in queries and query not in clipped:
                clipped.append(query)
                samples, rate = soundfile.read(utterance.audio)
                soundfile.write(folder / f"{query}.flac", samples[int(word.start * rate) : int(word.end * rate)], rate)
    return clipped


def read_hits(path: Path, utterances: list[Utterance]) -> list[Hit]:
    """A hit is right if its middle lies in an instance of its query that no better hit has taken."""
    words = {utterance.id: utterance.words for utterance in utterances}
    hits = []
    taken = set()
    with path.open(encoding="utf-8", newline="") as file:
        for hit in csv.DictReader(file):
            middle = (float(hit["start"]) + float(hit["end"])) / 2
            around = [word for word in words[hit["recording"]] if word.start <= middle <= word.end]
            instances = {(hit["recording"], word) for word in around if bare_word(word.label) == hit["query"]} - taken
            taken |= instances
            hits.append(Hit(hit["query"], float(hit["score"]), bool(instances)))
    return hits


def mean_average_precision(hits: list[Hit], queries: list[str], instance_counts: Counter[str]) -> float:
    precisions = []
    for query in queries:
        own_hits = [hit for hit in hits if hit.query == query]
        ranks = [rank for rank, hit in enumerate(own_hits, 1) if hit.is_right]
        precisions.append(sum(found / rank for found, rank in enumerate(ranks, 1)) / instance_counts[query])
    return statistics.mean(precisions)


class Jobs:
    """Runs each job on the untranscribed half, and prints its scores."""

    def __init__(self, utterances: list[Utterance], folder: Path, encoder_options: list[str]) -> None:
        half = len(utterances) // 2
        self.transcribed = utterances[:half]
        self.untranscribed = [utterance for utterance in utterances[half:] if utterance.words]
        self.counts = Counter(bare_word(word.label) for utterance in self.untranscribed for word in utterance.words)
        self.folder = folder
        self.encoder_options = encoder_options
        self.audio = write_corpus(self.untranscribed, folder / "audio", with_text=False)
        self.aligner = folder / "aligner"

    def train_aligner(self) -> None:
        corpus = write_corpus(self.transcribed, self.folder / "transcribed")
        segtrain("run", corpus, "-o", self.aligner, *self.encoder_options)

    def builtin_search(self) -> None:
        self._search_both_ways("builtin-search")

    def search(self) -> None:
        self._search_both_ways("search", "--model", self.aligner)

    def _search_both_ways(self, job: str, *options: object) -> None:
        queries = sorted(query for query in self.counts if len(query) >= FEWEST_QUERY_LETTERS)
        word_list = self.folder / "words.txt"
        word_list.write_text("\n".join(queries), encoding="utf-8")
        hits = self._search(job, "by spelling", queries, "--words", word_list, *options)
        for threshold in SCORE_THRESHOLDS:
            rights = [hit.is_right for hit in hits if hit.score >= threshold]
            row(f"hits that score {threshold} or more", f"{sum(rights)} of {len(rights)} are right")
        examples = self.folder / f"{job}-examples"
        clipped = write_examples(queries, self.transcribed, examples)
        self._search(job, "by example", clipped, "--example", examples, *options)

    def _search(self, job: str, way: str, queries: list[str], *options: object) -> list[Hit]:
        segtrain("search", self.audio, "-o", self.folder / job, *options)
        hits = read_hits(self.folder / job / "hits.csv", self.untranscribed)
        precision = mean_average_precision(hits, queries, self.counts)
        row(f"{job} {way}", f"mean average precision {precision:.3f} over {len(queries)} queries")
        return hits

    def segmenter(self) -> None:
        model = self.folder / "segmenter"
        segtrain("train", self.aligner / "dataset", "-c", "segmenter", "-o", model)
        segtrain("segment", self.audio, "--model", model, "-o", self.folder / "cut")
        row("segmenter", self._score_cuts(self.folder / "cut"))

    def discovery(self) -> None:
        segtrain("run", self.audio, "-c", "discovery", "-o", self.folder / "discovered", *self.encoder_options)
        row("discovery", self._score_cuts(self.folder / "discovered"))

    def _score_cuts(self, alignment: Path) -> str:
        reference = write_reference(self.untranscribed, self.folder / "reference.ctm")
        scores = evaluate(reference, alignment, "--cuts", "--tolerance", CUT_TOLERANCE_MS)
        return f"boundary F1 {scores['boundary_f1']}, token F1 {scores['token_f1']}"

    def recognizer(self) -> None:
        model = self.folder / "recognizer"
        segtrain("train", self.aligner / "dataset", "-c", "recognizer", "-o", model)
        segtrain("transcribe", self.audio, "--model", model, "-o", self.folder / "draft")
        scores = evaluate(write_corpus(self.untranscribed, self.folder / "answers"), self.folder / "draft")
        row("recogniser", f"CER {scores['cer']}%, WER {scores['wer']}%")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--pretrained", metavar="MODEL")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    options = parser.parse_args()
    encoder_options = ["--pretrained", options.pretrained] if options.pretrained else []

    with workplace(options.keep) as folder:
        jobs = Jobs(read_utterances(options.folder), folder, encoder_options)
        if JOBS_WITH_ALIGNER.intersection(options.jobs):
            jobs.train_aligner()
        header("job", "result")
        for name in options.jobs:
            getattr(jobs, name.replace("-", "_"))()


if __name__ == "__main__":
    main()
