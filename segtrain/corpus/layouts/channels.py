"""Gives each speaker the channel that is theirs, as in telephone calls and recordings with a microphone each."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segtrain.audio.reading.reader import channel_count_of, read_excerpt
from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Utterance
from segtrain.corpus.layouts.files import CorpusFiles

CLEARLY_LOUDER_DB = 9  # Where speakers sit in an ordinary stereo image gives less.
_SHORTEST_STRETCH_SECONDS = 0.2
_LONGEST_EXCERPT_SECONDS = 3
_EXCERPTS = 4
_SILENT_POWER = 1e-12

_Stretch = tuple[float, float]
_Powers = NDArray[np.float64]
"""[channels]"""


def with_heard_channels(utterances: Sequence[Utterance], report: ReadReport) -> list[Utterance]:
    """Gives each speaker the channel on which they are clearly loudest.

    Audio is opened only where several speakers share a recording and nothing states their channels.
    """
    by_recording: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in utterances:
        by_recording[utterance.recording].append(utterance)
    channels = {recording: _channels_by_level(own) for recording, own in by_recording.items()}

    result = []
    for utterance in utterances:
        if channel := channels[utterance.recording].get(utterance.speaker):
            report.note("channels by their levels", f"{utterance.speaker} on {channel}")
            utterance = replace(utterance, channel=channel)
        result.append(utterance)
    return result


def _channels_by_level(utterances: Sequence[Utterance]) -> dict[str, int]:
    """Empty unless the speakers are clearly on different channels."""
    stretches: dict[str, list[_Stretch]] = defaultdict(list)
    for utterance in utterances:
        if utterance.end is not None and 0 <= utterance.start < utterance.end:
            stretches[utterance.speaker].append((utterance.start, utterance.end))
    if len(stretches) < 2 or any(utterance.channel for utterance in utterances):
        return {}
    audio = utterances[0].audio
    try:
        if channel_count_of(audio) < 2:
            return {}
        alone = {speaker: _powers(audio, own) for speaker, own in _solo_stretches(stretches).items()}
        never_alone = {speaker: _powers(audio, own) for speaker, own in stretches.items() if speaker not in alone}
    except SegtrainError:  # It is reported where the samples are read.
        return {}

    channels = {speaker: _loudest(powers) for speaker, powers in alone.items()}
    if alone:
        # Someone who only ever talks over the others is on the channel that gets louder then.
        usual_powers = np.max(list(alone.values()), axis=0)
        channels |= {speaker: _loudest(powers / usual_powers) for speaker, powers in never_alone.items()}
    clear = {speaker: channel for speaker, channel in channels.items() if channel}
    return clear if len(set(clear.values())) > 1 else {}


def _solo_stretches(stretches: dict[str, list[_Stretch]]) -> dict[str, list[_Stretch]]:
    """Where each speaker talks and nobody else does."""
    edges = []
    for speaker, own in stretches.items():
        for start, end in own:
            edges += [(start, 1, speaker), (end, -1, speaker)]
    talking: Counter[str] = Counter()
    solos: dict[str, list[_Stretch]] = defaultdict(list)
    for (time, change, speaker), (next_time, _, _) in itertools.pairwise(sorted(edges)):
        talking[speaker] += change
        if not talking[speaker]:
            del talking[speaker]
        if len(talking) == 1 and next_time - time >= _SHORTEST_STRETCH_SECONDS:
            (soloist,) = talking
            solos[soloist].append((time, next_time))
    return solos


def _powers(audio: Path, stretches: Sequence[_Stretch]) -> _Powers:
    """From the middles of the longest few."""
    longest = sorted(stretches, key=lambda stretch: stretch[0] - stretch[1])[:_EXCERPTS]
    excerpts = []
    for start, end in sorted(longest):
        margin = max(0, end - start - _LONGEST_EXCERPT_SECONDS) / 2
        samples, _rate = read_excerpt(audio, start + margin, end - margin)
        excerpts.append(samples)
    joined = np.nan_to_num(np.concatenate(excerpts).astype(np.float64), posinf=0, neginf=0)
    # The variance leaves out a channel's constant offset.
    powers: _Powers = joined.var(axis=0) if len(joined) else np.zeros(joined.shape[1])
    return powers + _SILENT_POWER


def _loudest(powers: _Powers) -> int | None:
    """From 1. None unless it stands clearly above all others."""
    *_, second, first = np.sort(powers)
    return int(powers.argmax()) + 1 if first >= 10 ** (CLEARLY_LOUDER_DB / 10) * second else None


def with_existing_channels(utterances: Sequence[Utterance], files: CorpusFiles) -> Iterator[Utterance]:
    """Checks each stated channel against the audio. A side of a call that was saved as mono has none to choose."""
    count_of = functools.cache(count_channels)
    for utterance in utterances:
        if utterance.channel is None:
            yield utterance
        elif (count := count_of(utterance.audio)) == 1:
            files.report.note("mono, though a channel is stated", utterance.audio.name)
            yield replace(utterance, channel=None)
        elif count and utterance.channel > count:
            cause = f"it has {count} channels, and the corpus gives channel {utterance.channel}"
            files.skip(utterance.id, f"{utterance.audio}: {cause}; correct that, or give --channel")
        else:
            files.report.note("channels read apart", str(utterance.channel))
            yield utterance


def count_channels(audio: Path) -> int | None:
    """The number of channels, or None for audio that cannot be read."""
    try:
        return channel_count_of(audio)
    except SegtrainError:  # It is reported where the samples are read.
        return None
