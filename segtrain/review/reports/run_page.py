"""The report of a run: whether the training went well by its own figures, what to do next, and its curves."""

from pathlib import Path
from typing import Any

from segtrain.alignments import layout
from segtrain.alignments.layout import MISSING_WORDS
from segtrain.alignments.reader import StoredAlignment, is_alignment
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import Fact, counted, duration
from segtrain.base.records import LEAST_SURE
from segtrain.base.settings import Settings
from segtrain.base.statistics import AlignmentCounts, EpochFigures, sound_without_text
from segtrain.base.storage.folder import SETTINGS
from segtrain.base.storage.tensors import load_arrays
from segtrain.corpus.dataset import StoredDataset, is_dataset
from segtrain.review.reports.charts import ACCENT, Chart
from segtrain.review.reports.verdict import MOST_SUSPECT_SHARE, Step, Verdict, command
from segtrain.tasks.registry import task_of
from segtrain.text.tokens import is_event
from segtrain.training import runs

_CURVE_TITLES = {
    "loss": "training loss",
    "validation_cer": "validation CER (%)",
    "validation_wer": "validation WER (%)",
    "validation_word_accuracy": "validation word accuracy (%)",
    "validation_average_precision": "validation average precision",
}
_MOST_POINTS = 2_000

_MOST_BETWEEN_LINES_SHARE = 0.1  # Of untranscribed sound, relative to the length of the transcribed utterances.
_MOST_BETWEEN_LINES_SECONDS = 300
_MOST_SKIPPED_SHARE = 0.25
_MOST_LETTER_ERROR = 30
_LEAST_AVERAGE_PRECISION = 0.5
_UTTERANCE_TABLE = f"{layout.WITHIN_RUN}/{layout.UTTERANCE_TABLE}"
_MISMATCH_TABLE = f"{layout.WITHIN_RUN}/{layout.MISMATCH_TABLE}"


def content(folder: Path, record: runs.RunRecord) -> dict[str, Any]:
    """Gathers the values for the template run.html."""
    summary = record.summary
    history = summary.history if summary else []
    if not summary and (folder / runs.CHECKPOINT).is_file():
        _, notes = load_arrays(folder / runs.CHECKPOINT, runs.RESTORE_OR_RETRAIN)
        history = notes["history"]
    kept_epoch = summary.best.get("epoch") if summary else None
    charts = {}
    for name, title in _CURVE_TITLES.items():
        if history and name in history[-1]:
            charts[title] = _curve(history, name, kept_epoch)
    dataset = _place_of_dataset(folder, Path(record.dataset))
    return {
        "verdict": _verdict_on(folder, record, dataset or "DATASET"),
        "facts": _facts(record, history, dataset or f"no longer at {record.dataset}"),
        "charts": charts,
        "sections": _by_section(record.settings),
        "aligned": is_alignment(folder / layout.WITHIN_RUN),
    }


def _place_of_dataset(run: Path, recorded: Path) -> str | None:
    """Finds the run's dataset. One beside the run gets a relative path, since the two are moved together."""
    beside = run.resolve().parent / recorded.name
    fingerprint = _fingerprint(beside)
    if fingerprint and _fingerprint(recorded) in (None, fingerprint):
        return f"../{recorded.name}"
    return str(recorded) if is_dataset(recorded) else None


def _fingerprint(dataset: Path) -> str | None:
    try:
        return StoredDataset(dataset).manifest.fingerprint
    except SegtrainError:
        return None


def _facts(record: runs.RunRecord, history: list[EpochFigures], dataset: str) -> list[Fact]:
    summary = record.summary
    facts = [
        Fact("task", record.settings.task),
        Fact("dataset", dataset),
        Fact("state", "finished" if summary else "not finished; train --resume goes on"),
    ]
    if summary and summary.phases:
        facts.append(Fact("earlier phases", ", ".join(summary.phases)))
    if history:
        facts.append(Fact("training", f"{len(history)} epochs in {duration(history[-1]['seconds'])}"))
    if summary:
        facts.append(Fact("device", summary.device))
        facts.append(Fact("examples", f"{summary.facts['examples']:,}"))
        facts.append(Fact("kept", f"epoch {summary.best['epoch']}" if history else "the network that it started from"))
        facts += [Fact(_CURVE_TITLES[name], value) for name, value in summary.best.items() if name in _CURVE_TITLES]
    return facts


def _by_section(settings: Settings) -> dict[str, list[Fact]]:
    sections: dict[str, list[Fact]] = {}
    for key, value in settings.flat().items():
        section, _, name = key.partition(".")
        if name:
            shown = "none" if value in (None, "", []) else value
            sections.setdefault(section, []).append(Fact(name, shown))
    return sections


def _curve(history: list[EpochFigures], name: str, kept_epoch: float | None) -> str:
    points = history[:: 1 + len(history) // _MOST_POINTS]
    epochs = [figures["epoch"] for figures in points]
    values = [figures[name] for figures in points]
    chart = Chart("epoch", _CURVE_TITLES[name], [epochs[0], history[-1]["epoch"]], values)
    chart.curve(epochs, values)
    if kept_epoch:
        chart.mark(kept_epoch, ACCENT, "kept epoch")
    return chart.url()


def _verdict_on(run: Path, record: runs.RunRecord, dataset: str) -> Verdict:
    """Judges a run. `dataset` is the path that the suggested commands give for its dataset."""
    if record.summary is None:
        go_on = Step("Go on from its last checkpoint:", command("train", dataset, "-o", ".", "--resume"))
        return Verdict(False, "This training has not finished.", [go_on])
    verb = task_of(record.settings).verb
    source = "DATASET" if verb == "embed" else "CORPUS"
    use = Step("Use the model on more recordings:", command(verb, source, "--model", ".", "-o", "OUT"))
    if record.summary.aligned and verb == "align":
        verdict = _of_aligner(run / layout.WITHIN_RUN, record.settings, dataset)
    else:
        verdict = _of_validation(record.summary, record.settings)
    return verdict._replace(steps=[*verdict.steps, use])


def _of_aligner(aligned: Path, settings: Settings, dataset: str) -> Verdict:
    """Judges an aligner by its alignment folder as it is now, with the user's edits."""
    if not is_alignment(aligned):
        again = Step("Time the words again:", command("align", "CORPUS", "--model", ".", "-o", layout.WITHIN_RUN))
        return Verdict(False, "The training has finished, but its word times are no longer in this folder.", [again])
    alignment = StoredAlignment(aligned)
    counts = AlignmentCounts(skipped=alignment.manifest.counts.skipped)
    transcribed_seconds = between_lines_seconds = 0.0
    unsure_count = 0
    for record in alignment.utterances():
        counts.add(record)
        transcribed_seconds += record.end - record.start
        between_lines_seconds += sum(stretch.end - stretch.start for stretch in record.open_stretches)
        unsure_count += _unsure_count(record)

    remedies = []
    tolerated_seconds = min(_MOST_BETWEEN_LINES_SHARE * transcribed_seconds, _MOST_BETWEEN_LINES_SECONDS)
    is_much_unwritten = counts.untranscribed_seconds > MOST_SUSPECT_SHARE * transcribed_seconds
    if is_much_unwritten or between_lines_seconds > tolerated_seconds:
        listen = f"Listen to the sound without a transcript, which {_MISMATCH_TABLE} lists."
        remedies.append(Step(f"{listen} If it is speech, add its text to the transcript, or type it in the editor."))
    is_much_skipped = counts.skipped > _MOST_SKIPPED_SHARE * (counts.ok + counts.doubtful + counts.skipped)
    if is_much_skipped or counts.unsaid_words + unsure_count > MOST_SUSPECT_SHARE * counts.words:
        remedies.append(
            Step(f"Read the reasons in {_UTTERANCE_TABLE}, and check that the transcripts fit their audio.")
        )
        if unsure_count > counts.unsaid_words:
            remedies.append(_more_speech(settings))
    summary = f"{'It needs a look' if remedies else 'It went well'}: {_figures(counts, unsure_count)}"
    return Verdict(not remedies, summary, remedies + _steps_with_times(aligned, dataset, counts))


def _unsure_count(record: Alignment) -> int:
    """Punctuation and comments have no confidence, and the user has vouched for a checked utterance."""
    words = [word for word in record.said_words if not word.lasts_a_millisecond and not is_event(word.label)]
    return 0 if record.is_checked else sum(word.confidence < LEAST_SURE for word in words)


def _figures(counts: AlignmentCounts, unsure_count: int) -> str:
    total = counts.ok + counts.doubtful + counts.skipped
    figures = f"{counts.ok:,} of {counted(total, 'utterance')} are ok, {counts.doubtful:,} doubtful"
    figures += f" and {counts.skipped:,} skipped."
    if counts.unsaid_words or unsure_count:
        share = (counts.unsaid_words + unsure_count) / counts.words
        figures += f" Words in doubt: {share:.1%}, with {counts.unsaid_words:,} unsaid and {unsure_count:,} unsure."
    if counts.untranscribed_stretches:
        figures += f" Sound without a transcript: {sound_without_text(counts)}."
    return figures


def _steps_with_times(aligned: Path, dataset: str, counts: AlignmentCounts) -> list[Step]:
    listen = "Listen to the least confident utterances, and correct them:"
    if counts.unsaid_words or counts.untranscribed_stretches:
        listen = f"Settle the places where text and audio disagree; F3 goes from one to the next. {listen}"
    learn = command("train", dataset, "-o", ".", "-c", SETTINGS, "--overwrite", "--corrected", layout.WITHIN_RUN)
    export = command("export", layout.WITHIN_RUN, "--to", "eaf", "-o", "OUT")
    steps = [
        Step(listen, command("review", layout.WITHIN_RUN)),
        Step("Once you have checked ten or more, let the model learn from them:", learn),
        Step("Take the words to ELAN, R or subtitles:", export),
    ]
    add_words = Step(f"Add the words of {layout.WITHIN_RUN}/{MISSING_WORDS} to the lexicon, to get their phones.")
    return [add_words, *steps] if (aligned / MISSING_WORDS).is_file() else steps


def _more_speech(settings: Settings) -> Step:
    if settings.features.pretrained:
        return Step("Train on more speech.")
    return Step("Train on more speech, or add a pretrained encoder with --pretrained openai/whisper-base.")


def _of_validation(summary: runs.RunSummary, settings: Settings) -> Verdict:
    best = summary.best
    if "validation_average_precision" in best:
        precision = best["validation_average_precision"]
        went_well = precision >= _LEAST_AVERAGE_PRECISION
        finding = f"on held-out speech, it tells words apart with an average precision of {precision}, of at most 1"
    elif "validation_cer" in best:
        went_well = best["validation_cer"] <= _MOST_LETTER_ERROR
        finding = f"on held-out speech, it gets {best['validation_cer']}% of the letters wrong"
    else:
        went_well = len(summary.history) <= 1 or best["loss"] < summary.history[0]["loss"]
        finding = "no speech was held out to score it, so listen to what it gives"
        if went_well:
            return Verdict(True, f"The training has finished; {finding}.", [])
        finding = f"its loss did not fall, and {finding}"
    if went_well:
        return Verdict(True, f"It went well: {finding}.", [])
    return Verdict(False, f"The model is weak: {finding}.", [_more_speech(settings)])
