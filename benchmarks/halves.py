"""Splits a corpus by id into a transcribed half and a half of audio alone, and scores a search of the second."""

import csv
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.alignment import as_corpus
from segtrain.annotation.line_formats import format_ctm, parse_ctm
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus
from segtrain.text.tokens import fold

Times = dict[str, list[Span]]

_FEWEST_LETTERS = 5


def key(word: str) -> str:
    return fold(word).strip("'.,;!?\"-")


@dataclass
class Halves:
    known: Path
    unheard: Path
    answers: Path
    """The second half with its transcripts."""
    reference: Path
    """The second half's word times."""
    words: Path
    """Its words of five letters or more."""
    examples: Path
    """A clip from the first half for each of those words that it has."""

    @classmethod
    def of(cls, corpus: Path, reference: Path, folder: Path, swapped: bool = False, joined: bool = False) -> "Halves":
        """With `joined`, the second half is one recording."""
        halves = cls(*(folder / name for name in ("known", "unheard", "answers", "times.ctm", "words.txt", "examples")))
        times = parse_ctm(reference.read_text(encoding="utf-8"), reference.name)
        utterances = sorted(read_corpus(corpus, CorpusSettings()).utterances, key=lambda utterance: utterance.id)
        first, second = utterances[: len(utterances) // 2], utterances[len(utterances) // 2 :]
        if swapped:
            first, second = second, first
        second = [utterance for utterance in second if utterance.id in times]
        unheard_times = {utterance.id: times[utterance.id] for utterance in second}
        if joined:
            second, unheard_times = _joined(second, unheard_times, folder / "joined.flac")

        as_corpus(first, halves.known)
        as_corpus(second, halves.answers)
        for transcript in list(as_corpus(second, halves.unheard).rglob("*.lab")):
            transcript.unlink()
        halves.reference.write_text(
            "".join(format_ctm(name, words, decimals=6) for name, words in unheard_times.items()), encoding="utf-8"
        )
        keys = {key(word.label) for words in unheard_times.values() for word in words}
        queries = {word for word in keys if len(word) >= _FEWEST_LETTERS}
        halves.words.write_text("\n".join(sorted(queries)), encoding="utf-8")
        _write_examples(queries, first, times, halves.examples)
        return halves

    @property
    def times(self) -> Times:
        return parse_ctm(self.reference.read_text(encoding="utf-8"), self.reference.name)


def _joined(utterances: list[Utterance], times: Times, path: Path) -> tuple[list[Utterance], Times]:
    parts = []
    words = []
    offset = 0.0
    for utterance in utterances:
        samples, rate = soundfile.read(utterance.audio)
        parts.append(samples)
        words += [replace(word, start=word.start + offset, end=word.end + offset) for word in times[utterance.id]]
        offset += len(samples) / rate
    soundfile.write(path, np.concatenate(parts), rate)
    text = " ".join(utterance.text for utterance in utterances)
    return [Utterance(path.stem, path.stem, path, text)], {path.stem: words}


def _write_examples(queries: set[str], utterances: list[Utterance], times: Times, folder: Path) -> None:
    folder.mkdir()
    missing = set(queries)
    for utterance in utterances:
        for word in times.get(utterance.id, []):
            if key(word.label) in missing:
                missing.remove(key(word.label))
                samples, rate = soundfile.read(utterance.audio)
                clip = samples[int(word.start * rate) : int(word.end * rate)]
                soundfile.write(folder / f"{key(word.label)}.flac", clip, rate)


def judged_hits(hits: Path, times: Times) -> dict[str, list[tuple[float, bool]]]:
    """For each query, best first. A hit is right if its middle lies in an instance that no better hit has taken."""
    judged = defaultdict(list)
    taken = set()
    with hits.open(encoding="utf-8", newline="") as file:
        for hit in csv.DictReader(file):
            middle = (float(hit["start"]) + float(hit["end"])) / 2
            around = (word for word in times[hit["recording"]] if word.start <= middle <= word.end)
            instances = {(hit["recording"], word) for word in around if key(word.label) == hit["query"]} - taken
            taken |= instances
            judged[hit["query"]].append((float(hit["score"]), bool(instances)))
    return judged


def mean_average_precision(hits: Path, queries: list[str], times: Times) -> float:
    judged = judged_hits(hits, times)
    keys = [key(word.label) for words in times.values() for word in words]
    precisions = []
    for query in queries:
        ranks = [rank for rank, (_, is_right) in enumerate(judged[query], 1) if is_right]
        precisions.append(sum(found / rank for found, rank in enumerate(ranks, 1)) / keys.count(query))
    return statistics.mean(precisions)
