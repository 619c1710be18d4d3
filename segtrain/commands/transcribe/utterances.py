"""Makes utterances of the lines that were found in one input."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from segtrain.alignments.records import placed
from segtrain.alignments.writers.base import Recording
from segtrain.base.alignment import NO_SPEECH, WORDS, Alignment
from segtrain.base.records import Sound, Utterance
from segtrain.base.storage.checksums import audio_checksum

_MARGIN_SECONDS = 0.2  # Of a pause, on each side of an utterance that is split off.


def recording_of(lines: Mapping[int | None, Sequence[Alignment]], utterance: Utterance, sound: Sound) -> Recording:
    """`lines` go by channel, or by None where the channels are not told apart.

    Several are numbered in the order of time. A single one keeps the input's id and extent.
    """
    sound = replace(sound, checksum=audio_checksum(utterance.audio))
    by_speaker = [
        [placed(line, _on_channel(utterance, channel), sound) for line in own] for channel, own in lines.items() if own
    ]
    utterances = list(itertools.chain(*by_speaker))
    if not utterances:
        utterances = [placed(Alignment({WORDS: []}, confidence=0.0, reason=NO_SPEECH), utterance, sound)]
    elif len(utterances) > 1:
        divided = sorted((one for own in by_speaker for one in _with_own_extents(own)), key=lambda one: one.start)
        utterances = [replace(one, id=f"{one.id}#{number:04}") for number, one in enumerate(divided, 1)]
    return Recording(utterances, sound.recording_seconds)


def _on_channel(utterance: Utterance, channel: int | None) -> Utterance:
    return replace(utterance, speaker=f"channel{channel}", channel=channel) if channel else utterance


def _with_own_extents(utterances: list[Alignment]) -> list[Alignment]:
    """Divides the input's time among one speaker's utterances."""
    starts = [min([one.words[0].start, *(speech.start for speech in one.unwritten)]) for one in utterances]
    ends = [max([one.words[-1].end, *(speech.end for speech in one.unwritten)]) for one in utterances]
    middles = [(end + start) / 2 for end, start in zip(ends, starts[1:])]
    bounds = itertools.pairwise([utterances[0].start, *middles, utterances[0].end])
    return [
        replace(
            one,
            start=round(max(earliest, start - _MARGIN_SECONDS), 3),
            end=round(min(latest, end + _MARGIN_SECONDS), 3),
        )
        for one, start, end, (earliest, latest) in zip(utterances, starts, ends, bounds)
    ]
