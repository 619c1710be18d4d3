"""Alignment folders with mismatches that are known exactly, because the demo's true word times stand in for a model."""

import csv
import itertools
from dataclasses import replace
from difflib import SequenceMatcher
from unittest.mock import patch

from segtrain.aligner import ALIGNER
from segtrain.annotation.pauses import word_key
from segtrain.base import alignment
from segtrain.base.alignment import LETTERS, WORDS, Alignment
from segtrain.base.mismatches import mismatch_reasons
from segtrain.base.records import UNSAID, UNWRITTEN, Mismatch, Span, has_turns
from tests.helpers import joined, run, text_of, write, write_wave


def _record(words, unsaid, unwritten):
    mismatches = [Mismatch(UNSAID, word.start, word.end, number) for number, word in enumerate(words) if word in unsaid]
    mismatches += [Mismatch(UNWRITTEN, *one) for one in unwritten if words[0].start < one[0] < words[-1].end]
    mismatches.sort(key=lambda mismatch: mismatch.start)
    letters = []
    for word in (word for word in words if word not in unsaid):
        middle = round(word.middle, 3)
        letters += [Span(word.label[0], word.start, middle, 0.9), Span(word.label[1:] or "-", middle, word.end, 0.9)]
    record = Alignment({WORDS: words, LETTERS: letters}, 0.9, mismatches=tuple(mismatches))
    return record.with_reason("; ".join(mismatch_reasons(mismatches, words)))


def by_the_truth(lines, truth):
    """A token that the true words lack is unsaid, and the true words that the tokens lack are unwritten."""
    tokens = [token for line in lines for token in line.tokens]
    matcher = SequenceMatcher(None, list(map(word_key, tokens)), [word_key(word.label) for word in truth])
    pairs = {first + step: true + step for first, true, size in matcher.get_matching_blocks() for step in range(size)}
    words = []
    end = truth[0].start - 0.1
    for number, token in enumerate(tokens):
        if number in pairs:
            words.append(Span(token, max(end, truth[pairs[number]].start), truth[pairs[number]].end, 0.9))
        else:
            words.append(Span(token, round(end, 3), round(end + 0.001, 3), 0.0))
        end = words[-1].end
    unsaid = {word for number, word in enumerate(words) if number not in pairs}
    unwritten = []
    for is_written, numbers in itertools.groupby(range(len(truth)), set(pairs.values()).__contains__):
        if not is_written:
            missing = [truth[number] for number in numbers]
            unwritten.append((missing[0].start, missing[-1].end))
    if not has_turns(lines):
        return _record(words, unsaid, unwritten)

    parts = []
    for line in lines:
        own, words = words[: len(line.tokens)], words[len(line.tokens) :]
        parts.append(
            replace(_record(own, unsaid, unwritten), speaker=line.speaker, start=own[0].start, end=own[-1].end)
        )
    return alignment.joined(parts)


class Talk:
    """One recording of the demo's utterances of those names, which can be aligned with any transcript."""

    def __init__(self, folder, names):
        samples, self.extents, times = joined(names)
        tokens = " ".join(map(text_of, names)).split()
        self.truth = [Span(token, *edges) for token, edges in zip(tokens, times.round(3).tolist(), strict=True)]
        self.corpus = write_wave(folder / "corpus/talk.wav", samples).parent
        self.out = folder / "out"
        self.grid = self.out / "textgrids/talk.TextGrid"

    def run(self, *arguments):
        """Runs a command that aligns."""

        def align(model, frames, lines, start, seconds, *others, **options):
            return by_the_truth(lines, [word for word in self.truth if start <= word.middle < start + seconds])

        with patch.object(ALIGNER, "align", align):
            return run(*arguments, "--set=aligner.learn_spelling=false", "--set=aligner.landmarks=false")

    def align(self, text=None, *options):
        if text:
            write(self.corpus / "talk.txt", text)
        return self.run("align", self.corpus, "-o", self.out, *options)


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
