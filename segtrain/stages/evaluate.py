"""Scores word times or transcripts against a reference."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import Settings
from segtrain.core import metrics
from segtrain.core.text import Speller
from segtrain.stages.outputs import TRANSCRIPTS
from segtrain.storage import times
from segtrain.storage.corpora import read_corpus
from segtrain.storage.files import read_text
from segtrain.storage.formats.lines import comparable_id, parse_keyed


def evaluate(reference: Path, hypothesis: Path, settings: Settings) -> dict[str, Any]:
    """The hypothesis decides which of the two is scored."""
    for path in (reference, hypothesis):
        if not path.exists():
            raise SegtrainError(f"{path}: there is no such file or folder; check the path")
    if (hypothesis / TRANSCRIPTS).is_file() or (
        hypothesis.is_file() and not times.holds_times(hypothesis, settings.corpus)
    ):
        return _error_rates(reference, hypothesis, settings)
    expected, found = (times.read_times(path, settings.corpus) for path in (reference, hypothesis))
    for problem in expected.unreadable + found.unreadable:
        raise SegtrainError(problem)
    if (
        len(expected.recordings) == len(found.recordings) == 1
        and hypothesis.suffix.lower() != reference.suffix.lower() != ""
    ):
        found.recordings = dict(zip(expected.recordings, found.recordings.values()))  # Two files about one recording.
    scores = metrics.boundary_scores(expected.recordings, found.recordings)
    if scores is None:
        firsts = (
            f"{name!r} with {len(words)}"
            for one in (expected, found)
            for name, words in list(one.recordings.items())[:1]
        )
        raise SegtrainError(
            f"{hypothesis}: no recording has both the id and the number of words of one in the reference; "
            f"they begin with {' and '.join(firsts)} words"
        )
    return scores


def _error_rates(reference: Path, hypothesis: Path, settings: Settings) -> dict[str, Any]:
    """Case and punctuation around words do not count, and a missing utterance counts as deleted."""
    expected, found = (_transcripts(path, settings) for path in (reference, hypothesis))
    if not expected.keys() & found.keys():
        firsts = " and ".join(repr(next(iter(texts), "")) for texts in (expected, found))
        raise SegtrainError(f"{hypothesis}: none of its ids is in the reference; they begin with {firsts}")
    speller = Speller(settings.text)
    pairs = [
        tuple(
            [speller.key(token) for token in text.split() if speller.is_word(token)]
            for text in (truth, found.get(name, ""))
        )
        for name, truth in expected.items()
    ]
    words = metrics.edit_counts((truth, heard) for truth, heard in pairs)
    characters = metrics.edit_counts((" ".join(truth), " ".join(heard)) for truth, heard in pairs)
    rates = {"wer": words.pop("rate"), "cer": characters.pop("rate")}
    counts = {"utterances": len(expected), "missing": len(expected.keys() - found.keys())}
    return rates | {"words": words, "characters": characters} | counts


def _transcripts(path: Path, settings: Settings) -> dict[str, str]:
    path = path / TRANSCRIPTS if (path / TRANSCRIPTS).is_file() else path
    if path.is_dir() or path.suffix.lower() in (".csv", ".tsv", ".json", ".jsonl"):
        return {comparable_id(one.id): one.text for one in read_corpus(path, settings.corpus).utterances}
    if times.holds_times(path, settings.corpus):
        recordings = times.read_times(path, settings.corpus).recordings
        return {name: " ".join(word.label for word in words) for name, words in recordings.items()}
    text = read_text(path, limits.TABLE_BYTES, "utf-8" if path.name == TRANSCRIPTS else settings.corpus.encoding)
    return {comparable_id(unquote(name)): words for name, words in parse_keyed(text, str(path)).items()}
