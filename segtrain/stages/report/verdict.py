"""Whether a training went well, as far as its own figures can tell, and what to do next."""

import shlex
from pathlib import Path
from typing import NamedTuple

from segtrain.base.statistics import AlignmentCounts
from segtrain.base.wording import counted
from segtrain.learning.tasks import task_of
from segtrain.storage import runs

_MOST_DOUBTFUL_SHARE = 0.25  # In field recordings, a tenth are doubtful as a rule.
_MOST_LETTER_ERROR = 30
_LEAST_AVERAGE_PRECISION = 0.5
_MORE_SPEECH = "Train on more speech, or add a pretrained encoder with --pretrained openai/whisper-base."


class Step(NamedTuple):
    advice: str
    command: str = ""


class Verdict(NamedTuple):
    went_well: bool
    summary: str
    steps: list[Step]


def verdict_on(folder: Path, record: runs.RunRecord) -> Verdict:
    run = folder.absolute()
    if record.summary is None:
        go_on = Step("Go on from its last checkpoint:", _command("train", record.dataset, "-o", run, "--resume"))
        return Verdict(False, "This training has not finished.", [go_on])
    verb = task_of(record.settings).verb
    source = "DATASET" if verb == "embed" else "CORPUS"
    use = Step("Use the model on more recordings:", _command(verb, source, "--model", run, "-o", "OUT"))
    if record.summary.aligned and verb == "align":
        verdict = _of_aligner(record.summary.aligned, run, record.dataset)
    else:
        verdict = _of_validation(record.summary)
    return verdict._replace(steps=[*verdict.steps, use])


def _of_aligner(counts: AlignmentCounts, run: Path, dataset: str) -> Verdict:
    total = counts.ok + counts.doubtful + counts.skipped
    went_well = total - counts.ok <= _MOST_DOUBTFUL_SHARE * total
    figures = f"{counts.ok:,} of {counted(total, 'utterance')} are ok, {counts.doubtful:,} doubtful"
    opening = "It went well" if went_well else "It needs a look"
    aligned = run / runs.ALIGNED
    steps = [
        Step("Listen to the least confident utterances, and correct them:", _command("review", aligned)),
        Step(
            "Once you have checked ten or more, let the model learn from them:",
            _command("train", dataset, "-o", run, "--overwrite", "--corrected", aligned),
        ),
        Step("Take the words to ELAN, R or subtitles:", _command("export", aligned, "--to", "eaf", "-o", "OUT")),
    ]
    if not went_well:
        reasons = f"Read the reasons in {aligned / 'utterances.csv'}, and check that the transcripts fit their audio."
        steps = [Step(reasons), Step(_MORE_SPEECH), *steps]
    return Verdict(went_well, f"{opening}: {figures} and {counts.skipped:,} skipped.", steps)


def _of_validation(summary: runs.RunSummary) -> Verdict:
    best = summary.best
    if "validation_average_precision" in best:
        precision = best["validation_average_precision"]
        went_well = precision >= _LEAST_AVERAGE_PRECISION
        finding = f"on held-out speech, it tells words apart with an average precision of {precision}, of at most 1"
    elif "validation_cer" in best:
        went_well = best["validation_cer"] <= _MOST_LETTER_ERROR
        finding = f"on held-out speech, it gets {best['validation_cer']}% of the letters wrong"
    else:
        went_well = len(summary.history) == 1 or best["loss"] < summary.history[0]["loss"]
        finding = "no speech was held out to score it, so listen to what it gives"
        if went_well:
            return Verdict(True, f"The training has finished; {finding}.", [])
        finding = f"its loss did not fall, and {finding}"
    if went_well:
        return Verdict(True, f"It went well: {finding}.", [])
    return Verdict(False, f"The model is weak: {finding}.", [Step(_MORE_SPEECH)])


def _command(*words: object) -> str:
    return shlex.join(["segtrain", *map(str, words)])
