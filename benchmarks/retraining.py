"""Trains a recogniser on a quarter of a corpus, corrects its draft of the next quarter, and trains again with --add.

    python -m benchmarks.retraining FOLDER [--keep FOLDER] [--set KEY=VALUE]

All are scored on the second half, beside a recogniser that had the first half's own transcripts. A script plays the
person: it types the reference's words into each line, through the editor's server. It also scores the editor's order.
With --keep, a benchmark that was interrupted goes on where it stopped.
"""

import random
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

from benchmarks.common import argument_parser, evaluate, header, row, segtrain, workplace
from benchmarks.corpus import Utterance, Word, bare_word, read_utterances, write_corpus
from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.reader import StoredAlignment
from segtrain.base.progress import Progress
from segtrain.review.editor.realigning import Realigner
from segtrain.review.editor.server import application
from segtrain.review.editor.state import Review

UTTERANCES_IN_A_RECORDING = 28
PAUSE_SECONDS = 0.5
ROOM_LEVEL = 0.002
LISTENED_SHARE = 0.25
SHUFFLES = 1000
TOKEN = "benchmark"


class DraftLine(NamedTuple):
    id: str
    seconds: float
    confidence: float
    rank: float
    said: list[Word]
    error_count: int


def write_recordings(utterances: list[Utterance], folder: Path) -> dict[str, list[Word]]:
    """Joins the utterances into long recordings without text, and returns the words that are said in each."""
    folder.mkdir(exist_ok=True)
    noise = np.random.default_rng(0)
    said: dict[str, list[Word]] = defaultdict(list)
    for number, first in enumerate(range(0, len(utterances), UTTERANCES_IN_A_RECORDING), 1):
        name = f"session{number}"
        sounds: list[np.ndarray] = []
        for utterance in utterances[first : first + UTTERANCES_IN_A_RECORDING]:
            samples, rate = soundfile.read(utterance.audio)
            start = sum(map(len, sounds)) / rate
            said[name] += [Word(word.label, start + word.start, start + word.end) for word in words_of(utterance)]
            sounds += [samples, noise.normal(scale=ROOM_LEVEL, size=round(PAUSE_SECONDS * rate))]
        if not (folder / f"{name}.flac").exists():
            soundfile.write(folder / f"{name}.flac", np.concatenate(sounds), rate)
    return said


def words_of(utterance: Utterance) -> list[Word]:
    """The reference's, or evenly spread where it has none."""
    tokens = utterance.text.split()
    edges = np.linspace(0, utterance.seconds, len(tokens) + 1).tolist()
    return utterance.words or list(map(Word, tokens, edges, edges[1:]))


class Corrector:
    """Does in the editor what a person would who hears the reference's words."""

    def __init__(self, draft: Path, said: dict[str, list[Word]]) -> None:
        alignment = StoredAlignment(draft)
        self._review = Review(alignment, AudioFinder(None), Progress())
        self._http = application(self._review, Realigner(alignment, None), TOKEN).test_client()
        rows = self._ask("/rows")["rows"]  # At first they are the model's, without any edits.
        heard: dict[str, list[Word]] = defaultdict(list)
        for recording, words in said.items():
            own = [one for one in rows if one["recording"] == recording]
            for word in words:
                middle = (word.start + word.end) / 2
                heard[min(own, key=lambda one: max(one["start"] - middle, middle - one["end"]))["id"]].append(word)
        self.lines = [_draft_line(one, heard[one["id"]]) for one in rows]

    def _ask(self, path: str, line_id: str = "", body: dict[str, Any] | None = None) -> dict[str, Any]:
        method = "GET" if body is None else "POST"
        return self._http.open(path, method=method, query_string={"token": TOKEN, "id": line_id}, json=body).json

    def correct(self) -> None:
        for line in self.lines:
            shown = self._ask("/utterance", line.id)
            text = " ".join(word.label for word in line.said)
            if shown["checked"]:
                continue
            if text != shown["text"]:
                typed = self._ask("/realign", line.id, shown | {"text": text, "range": _range_of(line.said, shown)})
                shown |= typed
            answer = shown if "error" in shown else self._ask("/utterance", line.id, shown | {"checked": True})
            if "error" in answer:
                print(f"{line.id} stays unchecked: {answer['error']}")
        self._review.finish()


def _draft_line(listed: dict[str, Any], said: list[Word]) -> DraftLine:
    errors = Levenshtein.distance(list(map(bare_word, listed["text"].split())), [bare_word(one.label) for one in said])
    return DraftLine(listed["id"], listed["end"] - listed["start"], listed["confidence"], listed["rank"], said, errors)


def _range_of(said: list[Word], shown: dict[str, Any]) -> dict[str, float] | None:
    """A person selects a range only if the speech reaches beyond the line."""
    if not said or (shown["start"] <= said[0].start and said[-1].end <= shown["end"]):
        return None
    return {"start": min(shown["start"], said[0].start), "end": max(shown["end"], said[-1].end)}


def share_found(lines: Sequence[DraftLine]) -> float:
    """The percentage of the draft's word errors that lie in the first part of the listening time."""
    seconds = np.cumsum([0, *(line.seconds for line in lines)])
    errors = np.cumsum([0, *(line.error_count for line in lines)])
    return float(100 * np.interp(LISTENED_SHARE * seconds[-1], seconds, errors) / errors[-1])


def score_orders(lines: list[DraftLine]) -> None:
    shuffler = random.Random(0)
    header("order", f"% of the word errors in the first {LISTENED_SHARE:.0%} of the time")
    row("the editor's", share_found(sorted(lines, key=lambda line: line.rank)))
    row("by confidence", share_found(sorted(lines, key=lambda line: line.confidence)))
    row("random", statistics.mean(share_found(shuffler.sample(lines, len(lines))) for _ in range(SHUFFLES)))
    row("the best possible", share_found(sorted(lines, key=lambda line: -line.error_count / line.seconds)))


class Recognizers:
    """Trains each recogniser in a folder, and scores it on the unheard half."""

    def __init__(self, folder: Path, unheard: list[Utterance], options: list[str]) -> None:
        self._folder = folder
        self._options = options
        self._unheard = self.corpus("unheard", unheard, with_text=False)
        self._answers = self.corpus("answers", unheard)
        self.rows: list[tuple[object, ...]] = []

    def corpus(self, name: str, utterances: list[Utterance], with_text: bool = True) -> Path:
        path = self._folder / name
        return path if path.exists() else write_corpus(utterances, path, with_text)

    def train(self, name: str, corpus: Path, *prep_options: object) -> Path:
        dataset, model, draft = (self._folder / f"{name}-{kind}" for kind in ("dataset", "recognizer", "draft"))
        screen = segtrain("prep", corpus, "-o", dataset, *prep_options)
        for line in screen.splitlines():
            if line.startswith("Added from"):
                print(line)
        segtrain("train", dataset, "-c", "recognizer", "-o", model, "--resume", *self._options)
        segtrain("transcribe", self._unheard, "--model", model, "-o", draft)
        scores = evaluate(self._answers, draft)
        self.rows.append((name, scores["cer"], scores["wer"]))
        return model


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
    arguments, options = parser.parse_known_args()
    utterances = read_utterances(arguments.folder)
    half = len(utterances) // 2
    quarter = half // 2

    with workplace(arguments.keep) as folder:
        recognizers = Recognizers(folder, [one for one in utterances[half:] if one.words], options)
        transcribed = recognizers.corpus("quarter", utterances[:quarter])
        first_model = recognizers.train("quarter", transcribed)

        said = write_recordings(utterances[quarter:half], folder / "recordings")
        if not (folder / "draft").exists():
            segtrain("transcribe", folder / "recordings", "--model", first_model, "-o", folder / "draft")
        corrector = Corrector(folder / "draft", said)
        score_orders(corrector.lines)
        corrector.correct()
        recognizers.train("loop", transcribed, "--add", folder / "draft")
        recognizers.train("half", recognizers.corpus("half", utterances[:half]))

        header("trained on", "CER %", "WER %")
        for cells in recognizers.rows:
            row(*cells)


if __name__ == "__main__":
    main()
