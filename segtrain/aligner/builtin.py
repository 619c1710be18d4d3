"""The built-in model: a multilingual phone model that ships with the package. docs/model-card.md describes it."""

import copy
import functools
from pathlib import Path

import numpy as np

from segtrain.acoustic.model_file import read_model
from segtrain.aligner.model import AlignerModel
from segtrain.audio.frontends import transforms
from segtrain.audio.frontends.base import FrontEnd
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.base.arrays import Frames
from segtrain.base.settings import Settings
from segtrain.text.lexicon import Lexicon
from segtrain.text.phone_pronunciation import lexicon_notation, pronouncer_for
from segtrain.text.pronunciation import Pronouncer

FILE = Path(__file__).with_name("builtin.safetensors")


def model() -> AlignerModel:
    """A copy of its own for each caller. The copies share the weights until one asks for torch's network."""
    return copy.copy(_as_read())


@functools.cache
def _as_read() -> AlignerModel:
    opened = read_model(FILE, None, lambda _: AlignerModel)
    assert isinstance(opened, AlignerModel)
    return opened


def reading(settings: Settings, lexicon: Lexicon) -> AlignerModel:
    """The built-in model for the text of a training with these settings. It ignores a lexicon that it cannot use."""
    own = model()
    return own.with_pronouncer(pronouncer_of(own, settings, lexicon))


def pronouncer_of(own: AlignerModel, settings: Settings, lexicon: Lexicon) -> Pronouncer:
    """How the built-in model reads the text of another model, which has these settings."""
    for_phones = settings.with_values({"aligner.phones": True, "aligner.romanise": True})
    usable_lexicon = lexicon if lexicon and lexicon_notation(lexicon) else None
    return pronouncer_for(for_phones, usable_lexicon, own.pronouncer)


def converted(frames: Frames, source: FrontEnd, wanted: FrontEnd) -> Frames:
    """Brings the normalised frames of one front end as near as possible to those of another.

    Low cepstra differ little with the MFCCs' settings. Of another front end, only the energy is understood.
    """
    if source.size >= wanted.size and _without_encoder(source) == _without_encoder(wanted):
        return frames[:, : wanted.size]
    static = np.zeros((len(frames), wanted.static_size), np.float32)
    if isinstance(source, Mfcc):
        shared = min(wanted.static_size, source.static_size)
        static[:, :shared] = frames[:, :shared]
    wanted.energy(static)[:] = source.energy(frames)
    return transforms.cmvn(transforms.with_deltas(static, wanted.settings.deltas), slice(None))


def _without_encoder(front_end: FrontEnd) -> dict[str, object]:
    return front_end.settings.model_dump(exclude={"pretrained", "pretrained_layer"})
