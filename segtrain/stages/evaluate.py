"""Scores word times or transcripts against a reference."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import CorpusSettings, Settings
from segtrain.core import metrics
from segtrain.core.text import Speller
from segtrain.stages.outputs import TRANSCRIPTS
from segtrain.storage.alignments.times import read_times
from segtrain.storage.corpora import read_corpus
from segtrain.storage.files import read_text
from segtrain.storage.formats.lines import comparable_id, parse_keyed
from segtrain.storage.times import WordTimes, holds_times

_CORPUS_LISTS = (".csv", ".tsv", ".json", ".jsonl")


def evaluate(reference: Path, hypothesis: Path, settings: Settings) -> dict[str, Any]:
    """The hypothesis decides which of the two is scored. The result is what `--json` prints."""
    for path in (reference, hypothesis):
        if not path.exists():
            raise SegtrainError(f"{path}: there is no such file or folder; check the path")
    if _holds_transcripts(hypothesis, settings.corpus):
        return _error_rates(reference, hypothesis, settings)
    return _boundary_errors(reference, hypothesis, settings.corpus)


def _holds_transcripts(path: Path, settings: CorpusSettings) -> bool:
    if path.is_file():
        return not holds_times(path, settings)
    return (path / TRANSCRIPTS).is_file()


def _boundary_errors(reference: Path, hypothesis: Path, settings: CorpusSettings) -> dict[str, float]:
    expected = read_times(reference, settings)
    found = read_times(hypothesis, settings)
    if problems := expected.unreadable + found.unreadable:
        raise SegtrainError(problems[0])
    has_one_recording = len(expected.recordings) == 1 and len(found.recordings) == 1
    formats_differ = reference.suffix != "" and reference.suffix.lower() != hypothesis.suffix.lower()
    if has_one_recording and formats_differ:  # Two files about one recording, which each names in its own way.
        found.recordings = dict(zip(expected.recordings, found.recordings.values()))

    scores = metrics.boundary_scores(expected.recordings, found.recordings)
    if scores is None:
        raise SegtrainError(
            f"{hypothesis}: no recording has both the id and the number of words of one in the reference; "
            f"they begin with {_first_recording(expected)} and {_first_recording(found)} words"
        )
    return scores


def _first_recording(times: WordTimes) -> str:
    name, words = next(iter(times.recordings.items()))
    return f"{name!r} with {len(words)}"


def _error_rates(reference: Path, hypothesis: Path, settings: Settings) -> dict[str, Any]:
    """Case and punctuation around words do not count, and a missing utterance counts as deleted."""
    expected = _transcripts(reference, settings.corpus)
    found = _transcripts(hypothesis, settings.corpus)
    if not expected.keys() & found.keys():
        first_ids = [repr(next(iter(transcripts), "")) for transcripts in (expected, found)]
        raise SegtrainError(
            f"{hypothesis}: none of its ids is in the reference; they begin with {' and '.join(first_ids)}"
        )
    speller = Speller(settings.text)

    def word_keys(text: str) -> list[str]:
        return [speller.key(token) for token in text.split() if speller.is_word(token)]

    pairs = [(word_keys(text), word_keys(found.get(name, ""))) for name, text in expected.items()]
    word_edits = metrics.edit_counts(pairs)
    character_edits = metrics.edit_counts((" ".join(said), " ".join(heard)) for said, heard in pairs)
    return {
        "wer": word_edits.pop("rate"),
        "cer": character_edits.pop("rate"),
        "words": word_edits,
        "characters": character_edits,
        "utterances": len(expected),
        "missing": len(expected.keys() - found.keys()),
    }


def _transcripts(path: Path, settings: CorpusSettings) -> dict[str, str]:
    """By the utterances' ids."""
    if (path / TRANSCRIPTS).is_file():
        path = path / TRANSCRIPTS
    if path.is_dir() or path.suffix.lower() in _CORPUS_LISTS:
        utterances = read_corpus(path, settings).utterances
        return {comparable_id(utterance.id): utterance.text for utterance in utterances}
    if holds_times(path, settings):
        recordings = read_times(path, settings).recordings
        return {name: " ".join(word.label for word in words) for name, words in recordings.items()}
    is_own_output = path.name == TRANSCRIPTS
    text = read_text(path, limits.TABLE_BYTES, "utf-8" if is_own_output else settings.encoding)
    return {comparable_id(unquote(name)): words for name, words in parse_keyed(text, str(path)).items()}
