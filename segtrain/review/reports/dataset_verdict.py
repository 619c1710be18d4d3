"""Judges how much of its corpus a dataset has kept, and says what to do next."""

from segtrain.base.formatting import counted
from segtrain.base.statistics import SegmentStatistics
from segtrain.corpus.dataset import DatasetManifest
from segtrain.review.reports.verdict import MOST_DOUBTFUL_SHARE, Step, Verdict, command
from segtrain.tasks.registry import task_of

_MOST_LOST_SHARE = 0.05  # Of the words, or of the inputs.
_AGAIN = "repeat the command that made this dataset, and add:"

_Finding = tuple[str, Step]


def verdict_on(manifest: DatasetManifest) -> Verdict:
    findings = _of_inputs(manifest)
    if manifest.statistics:
        findings += _of_segments(manifest.statistics)
        ready = f"{counted(manifest.statistics.words, 'word segment')} cut, and ready for use."
        train = Step("Learn a vector for each word:", command("train", ".", "-c", "words", "-o", "../words"))
    else:
        ready = "The frames are ready for training. There are no word segments yet."
        preset = [] if task_of(manifest.settings).needs_text else ["-c", manifest.settings.task]
        train = Step("Train a model, to time the words:", command("train", ".", *preset, "-o", "../run"))
    if not findings:
        return Verdict(True, ready, [train])
    summary = f"It needs a look: {'; '.join(finding for finding, _ in findings)}."
    return Verdict(False, summary, [*(step for _, step in findings), train])


def _of_inputs(manifest: DatasetManifest) -> list[_Finding]:
    lost_count = len(manifest.skipped) + len(manifest.uncut)
    total = manifest.summary.utterances + len(manifest.skipped)
    if lost_count <= _MOST_LOST_SHARE * total:
        return []
    mend = Step("Mend the skipped files, whose reasons are below, and repeat the command that made this dataset.")
    return [(f"{lost_count:,} of {counted(total, 'input')} could not be used", mend)]


def _of_segments(statistics: SegmentStatistics) -> list[_Finding]:
    findings = []
    if (share := statistics.clipped_words / statistics.words) > _MOST_LOST_SHARE:
        option = f"--set segments.max_frames={statistics.max_frames_for_99_percent}"
        findings.append((f"{share:.0%} of the words are clipped", Step(f"To keep 99% of them whole, {_AGAIN}", option)))
    if (share := statistics.dropped_words / (statistics.words + statistics.dropped_words)) > _MOST_LOST_SHARE:
        option = "--set segments.max_words=null"
        findings.append((f"{share:.0%} of the words are dropped", Step(f"To cut them all, {_AGAIN}", option)))
    if (share := statistics.one_letter_words / statistics.words) > _MOST_LOST_SHARE:
        check = Step("Check that the word times are in seconds, and belong to these recordings.")
        findings.append((f"{share:.0%} of the words last a single frame", check))
    if (share := statistics.doubtful_words / statistics.words) > MOST_DOUBTFUL_SHARE:
        review = Step("Correct the alignment with segtrain review, and then cut the words again.")
        findings.append((f"{share:.0%} of the words are in doubtful utterances", review))
    return findings
