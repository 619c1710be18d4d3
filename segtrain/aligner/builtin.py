"""The built-in model: a small network that knows roughly what each Latin letter sounds like.

It places the words of long recordings, and initialises training on very little speech. data/make_builtin_model.py
makes it.
"""

import functools
import string
from pathlib import Path

import numpy as np
import safetensors.numpy
from anyascii import anyascii

from segtrain.aligner.model import AlignerModel
from segtrain.audio.frontends import transforms
from segtrain.audio.frontends.base import FrontEnd
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.base.arrays import Frames
from segtrain.base.settings import Settings
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer

STATES = 3
LETTERS = string.ascii_lowercase
WEIGHTS = Path(__file__).with_name("builtin.safetensors")


@functools.cache
def model() -> AlignerModel:
    settings = Settings()
    builtin = AlignerModel(settings, Pronouncer(settings.text), Alphabet(LETTERS), STATES)
    builtin.load_weights(safetensors.numpy.load_file(WEIGHTS))
    return builtin


def copy_hidden_layers(into: AlignerModel) -> None:
    """Gives a new network the built-in model's, unless its settings call for other frames or another shape."""
    own, other = model().settings, into.settings
    if (own.features, own.model.width, own.model.kernels) == (other.features, other.model.width, other.model.kernels):
        into.network.convolutions.load_state_dict(model().network.convolutions.state_dict())


def letters_of(unit: str) -> list[int]:
    """The letters of a unit's Latin form, by their numbers in the built-in model's alphabet."""
    return [LETTERS.index(letter) for letter in anyascii(unit).lower() if letter in LETTERS]


def converted(frames: Frames, front_end: FrontEnd) -> Frames:
    """Brings the normalised frames of any front end as near as possible to those that the built-in model takes.

    Low cepstra differ little with the MFCCs' settings. Of another front end, only the energy is understood.
    """
    own = model().front_end
    if front_end.settings == own.settings:
        return frames
    static = np.zeros((len(frames), own.static_size), np.float32)
    if isinstance(front_end, Mfcc):
        shared = min(own.static_size, front_end.static_size)
        static[:, :shared] = frames[:, :shared]
    own.energy(static)[:] = front_end.energy(frames)
    return transforms.cmvn(transforms.with_deltas(static, own.settings.deltas), slice(None))
