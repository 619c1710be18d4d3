"""Completes a corpus's read report with its counts, and with the files and options that played no part."""

from collections import defaultdict
from collections.abc import Sequence

from segtrain.base.formatting import counted
from segtrain.base.ids import suffix
from segtrain.base.read_report import LABELS, NO_EFFECT, SPEAKERS, UNUSED, ReadReport
from segtrain.base.records import Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import folder
from segtrain.corpus.layouts.channels import count_channels
from segtrain.corpus.layouts.speakers import FILE_NAMES
from segtrain.corpus.listing import Listing, is_audio


def heading(layout: str, utterances: Sequence[Utterance]) -> str:
    """The report's opening: the layout, and the numbers of utterances, recordings and speakers."""
    recordings = {utterance.recording for utterance in utterances}
    speakers = {speaker for utterance in utterances for speaker in utterance.speakers} - {""}
    counts = f"{counted(len(utterances), 'utterance')} in {counted(len(recordings), 'recording')}"
    return f"{layout} layout: {counts}, {counted(len(speakers), 'speaker') if speakers else 'no speakers named'}"


def note_unused_files(listing: Listing, utterances: Sequence[Utterance], report: ReadReport) -> None:
    """Names the first unused file of each kind. Audio that is not used is skipped instead, unless it is a copy."""
    read_audio = {utterance.audio for utterance in utterances}
    by_suffix: dict[str, list[str]] = defaultdict(list)
    for name in listing.names:
        if listing.is_lesser_copy(name) and listing.root / name not in read_audio:
            report.note("videos and lossy copies left for the audio of the same name", name)
        if name in report.used_files or is_audio(name):
            continue
        if name in listing.not_text:
            report.note("files that cannot be read as text (see --encoding)", name)
        else:
            by_suffix[suffix(name)].append(name)
    for kind, (first, *others) in by_suffix.items():
        report.note(UNUSED, f"{first} and {len(others):,} more {kind}".rstrip() if others else first)


def note_unused_options(
    layout: str, utterances: Sequence[Utterance], listing: Listing, settings: CorpusSettings, report: ReadReport
) -> None:
    report.note_missing_tiers(settings.tiers)
    missing = [repr(name) for name in settings.tiers if name not in report.found_tiers]
    if missing and report.found_tiers:
        report.guess(listing.root, "no file has text in a tier that --tier names", "check its spelling", missing)
    if settings.transcript_suffix and not (layout == "folder" and folder.has_named_transcripts(listing, settings)):
        cause = "no audio has such a file" if layout == "folder" else "it is for the folder layout"
        report.note(NO_EFFECT, f"--transcript-suffix {settings.transcript_suffix} ({cause})")
    if settings.speaker_from_name and not report.has_noted(SPEAKERS, FILE_NAMES):
        report.note(NO_EFFECT, "--speaker-from-name (no name fits, or the corpus names its speakers)")
    absent = [name for name in settings.speakers or () if not report.has_noted(LABELS, name)]
    report.note(NO_EFFECT, *(f"the speaker {name} (no line has that label)" for name in absent))
    if settings.channel:
        _note_chosen_channel(settings.channel, utterances, report)


def _note_chosen_channel(channel: int, utterances: Sequence[Utterance], report: ReadReport) -> None:
    files = dict.fromkeys(utterance.audio for utterance in utterances)
    if all(count_channels(audio) == 1 for audio in files):
        report.note(NO_EFFECT, f"--channel {channel} (all audio is mono)")
    elif any(utterance.channel not in (None, channel) for utterance in utterances):
        report.note("channel", f"{channel} for all, in place of those that the corpus states")
    else:
        report.note("channel", str(channel))
