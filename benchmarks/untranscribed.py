"""Trains on one half of a corpus, and scores search, cutting and drafting on the other.

python -m benchmarks.untranscribed CORPUS REFERENCE.ctm [--pretrained MODEL] [--tolerance MS] [--swapped] [--joined]
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.common import evaluate, header, row, segtrain, workplace
from benchmarks.halves import Halves, judged_hits, key, mean_average_precision
from segtrain.annotation.line_formats import parse_ctm
from segtrain.text.word_lists import TYPE_LABEL

_SCORE_BARS = (0.5, 0.75, 1.0)


class Jobs:
    def __init__(self, halves: Halves, folder: Path, encoder: list[str], tolerance: float, seed: int) -> None:
        self.halves = halves
        self.folder = folder
        self.encoder = encoder
        self.tolerance = tolerance
        self.seed = f"--set=train.seed={seed}"
        self.aligner = folder / "aligner"

    def train_aligner(self) -> None:
        segtrain("run", self.halves.known, "-o", self.aligner, self.seed, *self.encoder)

    def search(self) -> None:
        halves = self.halves
        words = halves.words.read_text(encoding="utf-8").split()
        self._search("by spelling", words, "--model", self.aligner, "--words", halves.words)
        judged = [hit for hits in judged_hits(self.folder / "found/hits.csv", halves.times).values() for hit in hits]
        for bar in _SCORE_BARS:
            above = [is_right for score, is_right in judged if score >= bar]
            precision = sum(above) / max(1, len(above))
            row(f"hits that score {bar} or more", f"{precision:.0%} of {len(above)} right", "")
        examples = [path.stem for path in halves.examples.iterdir()]
        self._search("by example", examples, "--model", self.aligner, "--example", halves.examples)
        self._search("by example, with no aligner", examples, *self.encoder, "--example", halves.examples)

    def _search(self, name: str, queries: list[str], *options: object) -> None:
        cost = segtrain("search", self.halves.unheard, "-o", self.folder / "found", *options)
        precision = mean_average_precision(self.folder / "found/hits.csv", queries, self.halves.times)
        row(f"search {name}", f"MAP {precision:.3f} over {len(queries)} queries", cost.seconds)

    def segmenter(self) -> None:
        run = self.folder / "segmenter"
        cost = segtrain("train", self.aligner / "dataset", "-c", "segmenter", "-o", run, self.seed)
        segtrain("segment", self.halves.unheard, "--model", run, "-o", self.folder / "cut")
        row("segmenter", self._cut_scores(self.folder / "cut"), cost.seconds)

    def discovery(self) -> None:
        output = self.folder / "discovered"
        cost = segtrain("run", self.halves.unheard, "-c", "discovery", "-o", output, self.seed, *self.encoder)
        row("discovery", self._cut_scores(output / "run/aligned"), cost.seconds)
        row("its types", self._type_scores(output / "run/aligned/words.ctm"), "")

    def recognizer(self) -> None:
        run = self.folder / "recognizer"
        draft = self.folder / "draft"
        cost = segtrain("train", self.aligner / "dataset", "-c", "recognizer", "-o", run, self.seed)
        segtrain("transcribe", self.halves.unheard, "--model", run, "-o", draft)
        scores = evaluate(self.halves.answers, draft)
        row("recogniser", f"CER {scores['cer']}%, WER {scores['wer']}%", cost.seconds)
        row("its spaces, as cuts", self._cut_scores(draft), "")

    def _cut_scores(self, alignment: Path) -> str:
        scores = evaluate(self.halves.reference, alignment, "--cuts", "--tolerance", self.tolerance)
        return f"boundary F1 {scores['boundary_f1']}, token F1 {scores['token_f1']}"

    def _type_scores(self, ctm: Path) -> str:
        """Purity is the share of pairs within a type whose middles lie in instances of one word."""
        times = self.halves.times
        found = parse_ctm(ctm.read_text(encoding="utf-8"), ctm.name)
        by_type = defaultdict(Counter)
        for recording, words in found.items():
            for word in (word for word in words if TYPE_LABEL.fullmatch(word.label)):
                spoken = (key(one.label) for one in times[recording] if one.start <= word.middle <= one.end)
                by_type[word.label][next(spoken, word)] += 1
        same_pairs = sum(count * (count - 1) for counts in by_type.values() for count in counts.values())
        pairs = sum(counts.total() * (counts.total() - 1) for counts in by_type.values())
        share = sum(counts.total() for counts in by_type.values()) / sum(map(len, found.values()))
        return f"{len(by_type)} types hold {share:.0%} of the words; purity {same_pairs / max(1, pairs):.0%}"


JOBS = ("search", "segmenter", "discovery", "recognizer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--pretrained")
    parser.add_argument("--tolerance", type=float, default=40, help="for cuts, in milliseconds")
    parser.add_argument("--swapped", action="store_true", help="train on the second half, and score on the first")
    parser.add_argument("--joined", action="store_true", help="join the untranscribed half into one recording")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with workplace(options.keep) as folder:
        halves = Halves.of(options.corpus, options.reference, folder, options.swapped, options.joined)
        encoder = ["--pretrained", options.pretrained] if options.pretrained else []
        jobs = Jobs(halves, folder, encoder, options.tolerance, options.seed)
        if set(options.jobs) != {"discovery"}:
            jobs.train_aligner()
        header("job", "result", "seconds")
        for name in options.jobs:
            getattr(jobs, name)()


if __name__ == "__main__":
    main()
