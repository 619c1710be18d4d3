"""Changes the pace of utterances at random. A wide network learns durations, so it must meet those of free talk."""

from collections.abc import Sequence

import numpy as np

from segtrain.aligner.parameters import PacingParameters
from segtrain.audio.frontends import transforms
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Floats, Frames
from segtrain.training.augmentation import interpolated


def random_places(
    utterances: Sequence[Frames], front_end: FrontEnd, parameters: PacingParameters, random: np.random.Generator
) -> list[Floats]:
    """For each utterance of a batch, where each new frame lies among its old ones.

    The utterances come out about equally long, as far as the speeds allow, so that little of the batch is padding.
    """
    all_places = [_cropped_and_drawn_out(frames, front_end, parameters, random) for frames in utterances]
    length = np.mean(list(map(len, all_places))) / random.uniform(*parameters.speeds)
    paced = []
    for places in all_places:
        count = max(1, round(len(places) / np.clip(len(places) / length, *parameters.speeds)))
        paced.append(np.interp(np.linspace(0, len(places) - 1, count), np.arange(len(places)), places))
    return paced


def _cropped_and_drawn_out(
    frames: Frames, front_end: FrontEnd, parameters: PacingParameters, random: np.random.Generator
) -> Floats:
    frames_in = front_end.clock.frames_in
    longest_crop = min(frames_in(parameters.longest_crop_seconds), int(parameters.longest_crop_share * len(frames)))
    at_start, at_end = random.integers(longest_crop + 1, size=2) * (random.random(2) < parameters.cropped_share)
    places = np.arange(at_start, len(frames) - at_end, dtype=np.float64)

    loud = np.flatnonzero(front_end.energy(frames)[at_start : len(frames) - at_end] > parameters.loud_level)
    count = random.poisson(len(places) / frames_in(parameters.seconds_a_hesitation)) if len(loud) else 0
    for middle in np.sort(random.choice(loud, count))[::-1]:
        # A held sound wavers, so it wanders over its neighbours and does not repeat one frame.
        length = frames_in(random.uniform(*parameters.hesitation_seconds))
        wavering = random.normal(0, parameters.wavering_frames, length)
        places = np.insert(places, middle, places[middle] + wavering)
    return places.clip(0, len(frames) - 1)


def frames_at(places: Floats, frames: Frames, front_end: FrontEnd) -> Frames:
    """The frames at those places, with the deltas and the normalisation that such speech would have."""
    moved = interpolated(frames, places)
    static, projected = moved[:, : front_end.static_size], moved[:, front_end.own_size :]
    return front_end.renormalised(np.hstack([transforms.with_deltas(static, front_end.settings.deltas), projected]))
