"""Reads two sets of transcripts, and scores one against the other by word and character error rate."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from segtrain.alignments.transcript_folder import TRANSCRIPTS
from segtrain.alignments.word_times import read_times
from segtrain.annotation.line_formats import parse_keyed
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.settings import CorpusSettings, Settings
from segtrain.base.storage.files import read_text
from segtrain.corpus.layouts import read_corpus
from segtrain.corpus.word_times import holds_times
from segtrain.evaluation import error_rates
from segtrain.text.pronunciation import Pronouncer

_CORPUS_LISTS = (".csv", ".tsv", ".json", ".jsonl")


def score_transcripts(reference: Path, hypothesis: Path, settings: Settings, progress: Progress) -> dict[str, Any]:
    """Gives the WER and CER. Case and punctuation do not count, and a missing utterance counts as deleted."""
    expected = _transcripts(reference, settings.corpus, progress)
    found = _transcripts(hypothesis, settings.corpus, progress)
    if not expected.keys() & found.keys():
        first_ids = [repr(next(iter(transcripts), "")) for transcripts in (expected, found)]
        raise SegtrainError(
            f"{hypothesis}: none of its ids is in the reference; they begin with {' and '.join(first_ids)}"
        )
    pronouncer = Pronouncer(settings.text)

    def word_keys(text: str) -> list[str]:
        return [pronouncer.key(token) for token in text.split() if pronouncer.is_word(token)]

    pairs = [(word_keys(text), word_keys(found.get(name, ""))) for name, text in expected.items()]
    word_edits = error_rates.edit_counts(pairs)
    character_edits = error_rates.edit_counts((" ".join(said), " ".join(heard)) for said, heard in pairs)
    return {
        "wer": word_edits.pop("rate"),
        "cer": character_edits.pop("rate"),
        "words": word_edits,
        "characters": character_edits,
        "utterances": len(expected),
        "missing": len(expected.keys() - found.keys()),
    }


def _transcripts(path: Path, settings: CorpusSettings, progress: Progress) -> dict[str, str]:
    """Reads each utterance's text by its id, from a corpus, from word times, or from lines of an id and its words."""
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
