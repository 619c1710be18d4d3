"""Tells from the levels alone whether a recording's channels hold different speakers, and where each is heard."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from segtrain.base.arrays import Floats, Mask
from segtrain.corpus.layouts.channels import CLEARLY_LOUDER_DB
from segtrain.whisper.chunks import CLOCK, widened

_SYLLABLE_SECONDS = 0.1
_TALK_PERCENTILE = 99
_TALK_RANGE_DB = 25
_LEAST_OWN_SECONDS = 0.5
_LEAST_ASSIGNED_SHARE = 0.6  # Of the talk. In a stereo mix, most of it is on all channels alike.
_ABOVE_CROSS_TALK_DB = 6
_SHORTEST_OWN_SECONDS = 0.1
_REACH_SECONDS = 0.3  # Of a word's soft beginning and end.


def speakers_by_channel(levels: Floats) -> dict[int, Mask]:
    """For each channel with a speaker of its own, from 0, the frames that hold more than the others' cross-talk.

    `levels` is [channels, frames], in dB. The result is empty for a recording that should be mixed.
    """
    powers = uniform_filter1d(10 ** (levels / 10), CLOCK.frames_in(_SYLLABLE_SECONDS), axis=1)
    smooth = 10 * np.log10(np.maximum(powers, 10 ** (levels.min() / 10)))
    *_, second, loudest = np.sort(smooth, axis=0)
    is_talk = loudest > np.percentile(loudest, _TALK_PERCENTILE) - _TALK_RANGE_DB
    is_assigned = is_talk & (loudest - second >= CLEARLY_LOUDER_DB)
    solos = {channel: is_assigned & (own == loudest) for channel, own in enumerate(smooth)}
    solos = {channel: solo for channel, solo in solos.items() if solo.sum() >= CLOCK.frames_in(_LEAST_OWN_SECONDS)}
    if len(solos) < 2 or is_assigned.sum() < _LEAST_ASSIGNED_SHARE * is_talk.sum():
        return {}

    audible = {}
    for channel in solos:
        own = smooth[channel]
        cross_talk = [
            smooth[other] + np.median((own - smooth[other])[solo]) for other, solo in solos.items() if other != channel
        ]
        is_own = own > np.max(cross_talk, axis=0) + _ABOVE_CROSS_TALK_DB
        is_own &= own > np.median(own[solos[channel]]) - _TALK_RANGE_DB
        is_lasting = ~widened(~is_own, _SHORTEST_OWN_SECONDS / 2)
        audible[channel] = widened(is_lasting, _REACH_SECONDS)
    return audible
