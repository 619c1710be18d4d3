"""Reads a reference and a hypothesis for `segtrain evaluate`, and scores their times, cuts or transcripts."""

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from segtrain.alignments.transcript_folder import TRANSCRIPTS
from segtrain.alignments.word_times import read_times
from segtrain.annotation.line_formats import parse_keyed
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.records import UNTYPED, Level
from segtrain.base.settings import CorpusSettings, Settings
from segtrain.base.storage.files import read_text
from segtrain.corpus.layouts import read_corpus
from segtrain.corpus.time_files import WordTimes, holds_times
from segtrain.evaluation import error_rates
from segtrain.evaluation.cuts import cut_scores
from segtrain.evaluation.edges import edge_scores
from segtrain.evaluation.pairing import Pairing, pair_units, pair_words
from segtrain.text.pronunciation import Pronouncer

_LONGEST_USUAL_UNIT = 2  # In letters.

_CORPUS_LISTS = (".csv", ".tsv", ".json", ".jsonl")


def score_times(
    reference: Path, hypothesis: Path, settings: Settings, progress: Progress, level: Level
) -> dict[str, Any]:
    """Pairs the hypothesis's spans with the reference's, and measures the errors at their edges."""
    expected, found = _read_both(reference, hypothesis, settings, progress, level)
    if any(word.label == UNTYPED for words in found.recordings.values() for word in words):
        progress.warn(f"{hypothesis}: words labelled {UNTYPED} pair only by chance; score them with --cuts")
    pronouncer = Pronouncer(settings.text)
    pairings = {}
    for name in expected.recordings | found.recordings:
        sides = expected.recordings.get(name, []), found.recordings.get(name, [])
        pairings[name] = pair_units(*sides) if level == "units" else pair_words(*sides, pronouncer)
    scores = edge_scores(list(pairings.values()))
    if level == "units":
        cuts = cut_scores((pairing.reference, pairing.hypothesis) for pairing in pairings.values())
        scores |= {"boundary_precision": cuts["precision"], "boundary_recall": cuts["recall"]}
        scores["boundary_f1"] = cuts["boundary_f1"]
    elif not scores["paired"]:
        cause = "none of its words pairs with one of the reference, by label or by number"
        remedy = "check that both are of the same speech; give --cuts for unnamed words, or --level units for letters"
        raise SegtrainError(f"{hypothesis}: {cause}; {remedy}")
    else:  # Among units, nearly every recording has a phone without a letter.
        _note_odd_words(expected, found, pairings, progress)
    return scores


def score_cuts(
    reference: Path, hypothesis: Path, settings: Settings, progress: Progress, level: Level, tolerance_ms: float
) -> dict[str, Any]:
    """Scores where the hypothesis cuts the speech, whatever its labels."""
    expected, found = _read_both(reference, hypothesis, settings, progress, level)
    recordings = ((spans, found.recordings.get(name, [])) for name, spans in expected.recordings.items())
    return cut_scores(recordings, tolerance_ms / 1000)


def _read_both(
    reference: Path, hypothesis: Path, settings: Settings, progress: Progress, level: Level
) -> tuple[WordTimes, WordTimes]:
    expected = _read(reference, settings, progress, level)
    found = _read(hypothesis, settings, progress, level)
    has_one_recording = len(expected.recordings) == 1 and len(found.recordings) == 1
    formats_differ = reference.suffix != "" and reference.suffix.lower() != hypothesis.suffix.lower()
    if has_one_recording and formats_differ:  # The two files may name their one recording differently.
        found.recordings = dict(zip(expected.recordings, found.recordings.values()))
    if not expected.recordings.keys() & found.recordings.keys():
        reference_id, own_id = (next(iter(times.recordings)) for times in (expected, found))
        cause = f"none of its ids is in the reference (it has {own_id!r}, and the reference has {reference_id!r})"
        remedy = "an id is a file's path below the folder that you name, so name both sides at the same depth"
        raise SegtrainError(f"{hypothesis}: {cause}; {remedy}, or rename the recordings")
    for name in settings.corpus.tiers:
        if name not in expected.found_tiers | found.found_tiers:
            progress.warn(
                f"--tier {name} has no effect, as no such tier was read; name a TextGrid or ELAN file with it"
            )
    for times, other, side in ((expected, found, "hypothesis"), (found, expected, "reference")):
        if names := [name for name in times.recordings if name not in other.recordings]:
            missing = f"{counted(len(names), 'recording')} missing from the {side}"
            progress.note(f"Not paired: {missing} ({first_few(names)})")
    return expected, found


def _read(path: Path, settings: Settings, progress: Progress, level: Level) -> WordTimes:
    times = read_times(path, settings.corpus, progress, level)
    if times.unreadable:
        raise SegtrainError(times.unreadable[0])
    labels = [span.label for spans in times.recordings.values() for span in spans]
    if not labels:
        raise SegtrainError(f"{path}: it holds no timed {level}; check the path, and --level")
    # A CTM file does not say what it holds.
    if level == "units" and statistics.median(sum(map(str.isalpha, label)) for label in labels) > _LONGEST_USUAL_UNIT:
        progress.warn(f"{path}: its labels look like words ({first_few(labels)}); if they are, leave out --level units")
    return times


def _note_odd_words(expected: WordTimes, found: WordTimes, pairings: Mapping[str, Pairing], progress: Progress) -> None:
    """Tells the user of words that are unpaired, were left out as punctuation, or pair with another label."""
    shared = [name for name in expected.recordings if name in found.recordings]
    if names := [name for name in shared if len(pairings[name].pairs) < len(pairings[name].reference)]:
        progress.note(f"Not paired: words of the reference in {counted(len(names), 'recording')} ({first_few(names)})")

    read = sum(len(spans) for times in (expected, found) for spans in times.recordings.values())
    kept = sum(len(pairing.reference) + len(pairing.hypothesis) for pairing in pairings.values())
    if read > kept:
        progress.note(f"Left out: {counted(read - kept, 'label')} of bare punctuation")

    # Such a pair is another spelling, or else a missing word beside an extra one. The labels cannot tell which.
    differing = [
        f"{pairing.reference[row].label!r} with {pairing.hypothesis[column].label!r} in {name}"
        for name, pairing in pairings.items()
        for row, column in pairing.unlike
    ]
    if differing:
        progress.note(f"Paired with another label: {counted(len(differing), 'word')} ({first_few(differing)})")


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
