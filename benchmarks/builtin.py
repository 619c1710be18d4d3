"""Scores the word times of `segtrain align` with the built-in model, on clean speech and on harder copies of it.

    python -m benchmarks.builtin FOLDER [--language de] [--conditions clean noise room telephone child] [--every N]

Each condition is aligned without a language, and then with the one given. If the folder also holds `phones.ctm`, the
rows with a language give the phones' boundary F1 at 20 ms.
"""

import csv
from pathlib import Path

from benchmarks.common import EDGE_FIGURES, argument_parser, evaluate, header, row, segtrain, workplace
from benchmarks.conditions import CONDITIONS
from benchmarks.corpus import Utterance, read_ctm, read_utterances, write_reference


def count_ok(utterances: list[Utterance], alignment: Path) -> int:
    with (alignment / "utterances.csv").open(encoding="utf-8", newline="") as file:
        statuses = {listed["id"]: listed["status"] for listed in csv.DictReader(file)}
    return sum(statuses.get(utterance.id) == "ok" for utterance in utterances)


def with_phones_as_words(utterances: list[Utterance], path: Path) -> list[Utterance]:
    """Nothing, if there is no such file."""
    if not path.is_file():
        return []
    phones = read_ctm(path)
    return [utterance._replace(words=phones[utterance.id]) for utterance in utterances]


def score(name: str, words: list[Utterance], phones: list[Utterance], language: str | None, folder: Path) -> None:
    """Prints a condition's rows. It has a corpus to itself, since `align` learns the spelling from the audio."""
    condition = CONDITIONS[name]
    corpus = condition.write_corpus(words, folder / "corpus")
    word_reference = write_reference(list(map(condition.retimed, words)), folder / "reference.ctm")
    phone_reference = write_reference(list(map(condition.retimed, phones)), folder / "phones.ctm")
    for tag in [None, language] if language else [None]:
        alignment = folder / (tag or "letters")
        segtrain("align", corpus, "-o", alignment, *(["--language", tag] if tag else []))
        scores = evaluate(word_reference, alignment / "words.ctm")
        ok = f"{count_ok(words, alignment)} of {len(words)}"
        phone_f1 = ""
        if tag and phones:
            phone_f1 = evaluate(phone_reference, alignment, "--level=units", "--cuts")["boundary_f1"]
        row(name, tag or "none", *(scores[figure] for figure in EDGE_FIGURES), ok, phone_f1)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--language", metavar="CODE")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=["clean"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth utterance")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the audio and the alignments")
    options = parser.parse_args()
    if options.every < 1:
        parser.error("--every must be 1 or more")
    words = read_utterances(options.folder)[:: options.every]
    phones = with_phones_as_words(words, options.folder / "phones.ctm")

    with workplace(options.keep) as folder:
        header("condition", "language", *EDGE_FIGURES, "ok", "phones' boundary F1")
        for name in options.conditions:
            score(name, words, phones, options.language, folder / name)


if __name__ == "__main__":
    main()
