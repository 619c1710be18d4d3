"""Scores word times or transcripts against a reference."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Span
from segtrain.base.settings import CorpusSettings, Settings
from segtrain.base.wording import counted, first_few
from segtrain.core import metrics
from segtrain.core.text import Speller
from segtrain.stages.reading import tell_how_read
from segtrain.storage.alignments.times import read_times
from segtrain.storage.corpora import read_corpus
from segtrain.storage.files import read_text
from segtrain.storage.formats.lines import comparable_id, parse_keyed
from segtrain.storage.times import WordTimes, holds_times
from segtrain.storage.transcripts import TRANSCRIPTS

_CORPUS_LISTS = (".csv", ".tsv", ".json", ".jsonl")


def evaluate(reference: Path, hypothesis: Path, settings: Settings, progress: Progress) -> dict[str, Any]:
    """The hypothesis decides which of the two is scored. The result is what `--json` prints."""
    for path in (reference, hypothesis):
        if not path.exists():
            raise SegtrainError(f"{path}: there is no such file or folder; check the path")
    if _holds_transcripts(hypothesis, settings.corpus):
        return _error_rates(reference, hypothesis, settings, progress)
    return _boundary_errors(reference, hypothesis, settings, progress)


def _holds_transcripts(path: Path, settings: CorpusSettings) -> bool:
    if path.is_file():
        return not holds_times(path, settings)
    return (path / TRANSCRIPTS).is_file()


def _boundary_errors(reference: Path, hypothesis: Path, settings: Settings, progress: Progress) -> dict[str, float]:
    expected = read_times(reference, settings.corpus, progress)
    found = read_times(hypothesis, settings.corpus, progress)
    if problems := expected.unreadable + found.unreadable:
        raise SegtrainError(problems[0])
    has_one_recording = len(expected.recordings) == 1 and len(found.recordings) == 1
    formats_differ = reference.suffix != "" and reference.suffix.lower() != hypothesis.suffix.lower()
    if has_one_recording and formats_differ:  # Two files about one recording, which each names in its own way.
        found.recordings = dict(zip(expected.recordings, found.recordings.values()))

    speller = Speller(settings.text)
    for name in expected.recordings.keys() & found.recordings.keys():
        if len(expected.recordings[name]) != len(found.recordings[name]):  # Bare punctuation may be timed in only one.
            expected.recordings[name] = _spoken(expected.recordings[name], speller)
            found.recordings[name] = _spoken(found.recordings[name], speller)

    scores = metrics.boundary_scores(expected.recordings, found.recordings)
    if scores is None:
        raise SegtrainError(
            f"{hypothesis}: no recording has both the id and the number of words of one in the reference; "
            f"they begin with {_first_recording(expected)} and {_first_recording(found)} words"
        )
    _name_unpaired(expected, found, progress)
    return scores


def _spoken(words: list[Span], speller: Speller) -> list[Span]:
    return [word for word in words if speller.is_word(word.label)]


def _name_unpaired(expected: WordTimes, found: WordTimes, progress: Progress) -> None:
    missing = [name for name in expected.recordings if name not in found.recordings]
    unlike = [
        name for name, words in expected.recordings.items() if len(found.recordings.get(name, words)) != len(words)
    ]
    extra = [name for name in found.recordings if name not in expected.recordings]
    for names, cause in (
        (missing, "missing from the hypothesis"),
        (unlike, "with another number of words than the reference"),
        (extra, "missing from the reference"),
    ):
        if names:
            progress.note(f"Not paired: {counted(len(names), 'recording')} {cause} ({first_few(names)})")


def _first_recording(times: WordTimes) -> str:
    name, words = next(iter(times.recordings.items()))
    return f"{name!r} with {len(words)}"


def _error_rates(reference: Path, hypothesis: Path, settings: Settings, progress: Progress) -> dict[str, Any]:
    """Case and punctuation around words do not count, and a missing utterance counts as deleted."""
    expected = _transcripts(reference, settings.corpus, progress)
    found = _transcripts(hypothesis, settings.corpus, progress)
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


def _transcripts(path: Path, settings: CorpusSettings, progress: Progress) -> dict[str, str]:
    """By the utterances' ids."""
    if (path / TRANSCRIPTS).is_file():
        path = path / TRANSCRIPTS
    if path.is_dir() or path.suffix.lower() in _CORPUS_LISTS:
        corpus = read_corpus(path, settings)
        tell_how_read(corpus.path, corpus, strict=False, progress=progress)
        if corpus.skipped:
            progress.warn(
                f"{counted(len(corpus.skipped), 'input')} of {path} cannot be scored, as {corpus.skipped[0].reason}"
            )
        return {comparable_id(utterance.id): utterance.text for utterance in corpus.utterances}
    if holds_times(path, settings):
        recordings = read_times(path, settings, progress).recordings
        return {name: " ".join(word.label for word in words) for name, words in recordings.items()}
    is_own_output = path.name == TRANSCRIPTS
    text = read_text(path, limits.TABLE_BYTES, "utf-8" if is_own_output else settings.encoding)
    return {comparable_id(unquote(name)): words for name, words in parse_keyed(text, str(path)).items()}
