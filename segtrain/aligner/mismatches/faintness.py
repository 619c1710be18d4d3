"""Tells how far each frame's surroundings lie below the level of the talk, as cross-talk and breaths do."""

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.parameters import FaintnessParameters
from segtrain.aligner.refinement.edges import smoothed
from segtrain.audio.fine_spectrum import STEP_SECONDS, FineSpectrum
from segtrain.base.arrays import Energy, Floats, percentiles, running_maxima, with_ends_repeated
from segtrain.base.clock import Clock

Faintness = NDArray[np.float32]
"""For each frame: 0 within a syllable's reach of speech at the usual level, and up to 1 far below that."""
FAINT = 0.5
"""Sound above this is taken for no part of the talk."""


def faintness_of(
    energy: Energy, spectrum: FineSpectrum | None, clock: Clock, parameters: FaintnessParameters
) -> Faintness:
    """Normalised frames have lost their decibels, so the spectrum gives those where there is one."""
    if spectrum is None:
        levels = parameters.decibels_a_deviation * energy / max(float(energy.std()), 1e-6)
    else:
        centres = clock.edge_time(0) + (np.arange(len(energy)) + 0.5) * clock.frame_seconds
        steps = (centres / STEP_SECONDS).astype(np.int64).clip(max=len(spectrum.decibels) - 1)
        levels = spectrum.decibels.take(steps, axis=0).T.astype(np.float32, order="C").max(axis=0)
    levels = smoothed(levels, parameters.smoothing_frames)
    reach = clock.frames_in(parameters.reach_seconds)
    peaks = running_maxima(with_ends_repeated(levels, reach), 2 * reach + 1)
    drops = _level_of_talk(levels, clock.frames_in(parameters.context_seconds), parameters.talk_percentile) - peaks
    return np.interp(drops, parameters.drop_db, (0, 1)).astype(np.float32)


def _level_of_talk(levels: Floats, context: int, percentile: float) -> Floats:
    """It is measured in overlapping windows, since it may change over a long recording."""
    centres = np.arange(0, len(levels), context // 2)
    measured = [percentiles(levels[max(0, centre - context) : centre + context], percentile)[0] for centre in centres]
    return np.interp(np.arange(len(levels)), centres, measured)
