"""Completes a corpus's read report with its counts, and with the files and options that played no part."""

from collections import defaultdict
from collections.abc import Sequence

from segtrain.base.formatting import counted
from segtrain.base.ids import suffix
from segtrain.base.read_report import LABELS, NO_EFFECT, SPEAKERS, UNUSED
from segtrain.base.records import Utterance
from segtrain.corpus.layouts import folder
from segtrain.corpus.layouts.channels import count_channels
from segtrain.corpus.layouts.files import CorpusFiles
from segtrain.corpus.layouts.speakers import FILE_NAMES
from segtrain.corpus.listing import is_audio


def reading(layout: str, utterances: Sequence[Utterance], files: CorpusFiles) -> list[str]:
    """The report's lines. They open with the layout, and the numbers of utterances, recordings and speakers."""
    _note_unused_files(utterances, files)
    _note_unused_options(layout, utterances, files)
    recordings = {utterance.recording for utterance in utterances}
    speakers = {speaker for utterance in utterances for speaker in utterance.speakers} - {""}
    counts = f"{counted(len(utterances), 'utterance')} in {counted(len(recordings), 'recording')}"
    people = counted(len(speakers), "speaker") if speakers else "no speakers named"
    return files.report.reading(f"{layout} layout: {counts}, {people}")


def _note_unused_files(utterances: Sequence[Utterance], files: CorpusFiles) -> None:
    """Names the first unused file of each kind. Audio that is not used is skipped instead, unless it is a copy."""
    report = files.report
    read_audio = {utterance.audio for utterance in utterances}
    by_suffix: dict[str, list[str]] = defaultdict(list)
    for name in files.names:
        if files.is_lesser_copy(name) and files.root / name not in read_audio:
            report.note("videos and lossy copies left for the audio of the same name", name)
        if name in report.used_files or is_audio(name):
            continue
        if name in files.not_text:
            report.note("files that cannot be read as text (see --encoding)", name)
        else:
            by_suffix[suffix(name)].append(name)
    for kind, (first, *others) in by_suffix.items():
        report.note(UNUSED, f"{first} and {len(others):,} more {kind}".rstrip() if others else first)


def _note_unused_options(layout: str, utterances: Sequence[Utterance], files: CorpusFiles) -> None:
    settings, report = files.settings, files.report
    report.note_missing_tiers(settings.tiers)
    missing = [repr(name) for name in settings.tiers if name not in report.found_tiers]
    if missing and report.found_tiers:
        report.guess(files.root, "no file has text in a tier that --tier names", "check its spelling", missing)
    if settings.transcript_suffix and not (layout == "folder" and folder.has_named_transcripts(files)):
        cause = "no audio has such a file" if layout == "folder" else "it is for the folder layout"
        report.note(NO_EFFECT, f"--transcript-suffix {settings.transcript_suffix} ({cause})")
    if settings.speaker_from_name and not report.has_noted(SPEAKERS, FILE_NAMES):
        report.note(NO_EFFECT, "--speaker-from-name (no name fits, or the corpus names its speakers)")
    absent = [name for name in settings.speakers or () if not report.has_noted(LABELS, name)]
    report.note(NO_EFFECT, *(f"the speaker {name} (no line has that label)" for name in absent))
    if channel := settings.channel:
        if all(count_channels(audio) == 1 for audio in {utterance.audio for utterance in utterances}):
            report.note(NO_EFFECT, f"--channel {channel} (all audio is mono)")
        elif any(utterance.channel not in (None, channel) for utterance in utterances):
            report.note("channel", f"{channel} for all, in place of those that the corpus states")
        else:
            report.note("channel", str(channel))
