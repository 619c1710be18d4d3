"""One utterance's way through a wide network, and its gradient's way back. acoustic/encoder.py defines the network.

Only each layer's outputs are kept between the two. What lies between them is quicker to compute again than to fetch.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segtrain.acoustic.layers import (
    TAP_TRANSFORM,
    TAPS,
    TILE_INPUTS,
    add_convolved,
    into_tiles,
    layer_norm,
    room_for,
    runs_of_tiles,
)
from segtrain.acoustic.products import ROWS_AT_ONCE, VECTOR, in_panels, multiply
from segtrain.base.arrays import Frames, NamedArrays
from segtrain.base.settings import ModelSettings
from segtrain.compiled.kernel import aligned, aligned_zeros
from segtrain.training.cpu_network import gradients as kernels

_FIRST = "convolutions.0"
_OUTPUT = "output"
_LAST_NORM = "norm"


def has_kernels(settings: ModelSettings) -> bool:
    """Whether the kernels can train this network, as they can the built-in model's."""
    is_plain = not settings.blocks and not settings.dropout and settings.subsampling == 1
    is_tiled = all(size == TAPS for size in settings.kernels[1:])
    return bool(settings.dilations) and is_plain and is_tiled and settings.width % math.lcm(VECTOR, ROWS_AT_ONCE) == 0


def is_tiled(name: str, weight: Frames) -> bool:
    return weight.ndim == 4 and name != f"{_FIRST}.weight"


def laid_out(name: str, weight: Frames) -> Frames:
    """A parameter as the passes take it. A tiled one has its panels for the way forward, and those for the way back."""
    if weight.ndim == 1:
        return weight
    taps = weight.reshape(*weight.shape[:2], -1).T  # [taps, inputs, outputs]
    if not is_tiled(name, weight):
        return np.ascontiguousarray(taps).reshape(-1, len(weight))
    width = len(weight)
    both = aligned((2, TILE_INPUTS, width // VECTOR, width, VECTOR), np.float32)
    for panels, matrices in zip(both, (taps, taps.swapaxes(1, 2))):
        np.matmul(TAP_TRANSFORM, in_panels(matrices).reshape(len(taps), -1), out=panels.reshape(len(panels), -1))
    return both


def zero_sums(weights: NamedArrays) -> NamedArrays:
    """To add gradients to. They are laid out as the weights are for the way forward."""
    return {name: aligned_zeros(array.shape[-4:], np.float32) for name, array in weights.items()}


def gradient_of(name: str, weight: Frames, sums: Frames) -> Frames:
    """Brings summed gradients back into their parameter's shape."""
    if weight.ndim == 1:
        return sums
    if is_tiled(name, weight):
        panels = (TAP_TRANSFORM.T @ sums.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])
        return np.stack(list(panels.swapaxes(2, 3)), axis=-1).reshape(weight.shape)
    outputs, inputs, *_ = weight.shape
    return np.ascontiguousarray(sums.reshape(-1, inputs, outputs).T).reshape(weight.shape)


class Activations(NamedTuple):
    """What the way back needs of the way forward."""

    windows: Frames
    """[time, taps * features]: what the first convolution hears."""
    outputs: list[Frames]
    """Of each convolution and each dilated block, with spare rows."""


class Passes:
    """For a network with these settings. Threads may share one."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._reach = max(settings.dilations)

    def forward(self, weights: NamedArrays, frames: Frames, logits: Frames) -> Activations:
        """Fills the logits, [time, classes]."""
        settings, reach = self._settings, self._reach
        margin = sum(size // 2 for size in settings.kernels)
        with_margins = frames.take(np.arange(-margin, len(frames) + margin), axis=0, mode="clip")
        features = frames.shape[1]
        windows = sliding_window_view(with_margins.ravel(), settings.kernels[0] * features)[::features].copy()

        length = len(windows)
        values = self._zero_rows(len(frames))
        np.matmul(windows, weights[f"{_FIRST}.weight"], out=values[:length])
        values += weights[f"{_FIRST}.bias"]
        np.maximum(values, 0, out=values)
        outputs = [values]
        for number in range(1, len(settings.kernels)):
            length -= TAPS - 1
            inputs, values = values, self._zero_rows(len(frames))
            self._add_convolved(weights, f"convolutions.{number}", inputs, 1, length, values)
            outputs.append(values)

        padded = self._zero_rows(length)
        normalised = padded[reach : reach + length]
        for number, dilation in enumerate(settings.dilations):
            self._normalise(weights, f"dilated.{number}.norm", values, normalised)
            values = _aligned_copy(values)
            name = f"dilated.{number}.convolution"
            self._add_convolved(weights, name, padded[reach - dilation :], dilation, length, values)
            outputs.append(values)

        self._normalise(weights, _LAST_NORM, values, normalised)
        np.matmul(normalised, weights[f"{_OUTPUT}.weight"], out=logits)
        logits += weights[f"{_OUTPUT}.bias"]
        return Activations(windows, outputs)

    def backward(self, weights: NamedArrays, kept: Activations, logit_gradients: Frames, sums: NamedArrays) -> None:
        """Adds the utterance's gradients to the sums."""
        settings, reach, length = self._settings, self._reach, len(logit_gradients)
        outputs = list(kept.outputs)
        padded, padded_gradients, gradients = (self._zero_rows(length) for _ in range(3))
        normalised, norm_gradients = padded[reach : reach + length], padded_gradients[reach : reach + length]

        def through_norm(name: str) -> None:
            own_sums = sums[f"{name}.weight"], sums[f"{name}.bias"]
            kernels.add_norm_gradients(outputs[-1], weights[f"{name}.weight"], norm_gradients, gradients, *own_sums)

        self._normalise(weights, _LAST_NORM, outputs[-1], normalised)
        _add_linear_gradients(_OUTPUT, normalised, logit_gradients, sums)
        np.matmul(logit_gradients, weights[f"{_OUTPUT}.weight"].T, out=norm_gradients)
        through_norm(_LAST_NORM)

        for number, dilation in reversed(list(enumerate(settings.dilations))):
            after = outputs.pop()
            self._normalise(weights, f"dilated.{number}.norm", outputs[-1], normalised)
            padded_gradients.fill(0)
            inputs = padded[reach - dilation :], padded_gradients[reach - dilation :]
            name = f"dilated.{number}.convolution"
            self._through_convolution(weights, name, inputs, dilation, length, (gradients, outputs[-1], after), sums)
            through_norm(f"dilated.{number}.norm")

        padded.fill(0)  # These convolutions add their outputs to nothing.
        for number in reversed(range(1, len(settings.kernels))):
            results = gradients, padded, outputs.pop()
            gradients = self._zero_rows(len(logit_gradients))
            self._through_convolution(
                weights, f"convolutions.{number}", (outputs[-1], gradients), 1, length, results, sums
            )
            length += TAPS - 1
        _add_linear_gradients(_FIRST, kept.windows, gradients[:length] * (outputs[0][:length] > 0), sums)

    def _zero_rows(self, frame_count: int) -> Frames:
        """With room for the margins, and for the last tiles to reach beyond the last frame."""
        spare_count = sum(self._settings.kernels) + TILE_INPUTS * self._reach
        return aligned_zeros((frame_count + spare_count, self._settings.width), np.float32)

    def _normalise(self, weights: NamedArrays, name: str, values: Frames, normalised: Frames) -> None:
        layer_norm(values, self._settings.width, weights[f"{name}.weight"], weights[f"{name}.bias"], normalised)

    def _add_convolved(
        self, weights: NamedArrays, name: str, inputs: Frames, dilation: int, length: int, outputs: Frames
    ) -> None:
        panels, _ = weights[f"{name}.weight"]
        add_convolved(inputs, panels, weights[f"{name}.bias"], dilation, length, outputs)

    def _through_convolution(
        self,
        weights: NamedArrays,
        name: str,
        inputs: tuple[Frames, Frames],
        dilation: int,
        length: int,
        outputs: tuple[Frames, Frames, Frames],
        sums: NamedArrays,
    ) -> None:
        """`inputs` are their values, and the gradients to add to. `outputs` are their gradients, before and after."""
        values, gradients = inputs
        _, transposed_panels = weights[f"{name}.weight"]
        tiles, products = room_for("tiles", self._settings.width), room_for("products", self._settings.width)
        for first, count in runs_of_tiles(length, dilation):
            into_tiles(values, dilation, first, count, tiles)
            kernels.to_product_gradients(*outputs, dilation, first, count, products, sums[f"{name}.bias"])
            kernels.add_panel_gradients(tiles, products, count, sums[f"{name}.weight"])
            multiply(products, transposed_panels, count, tiles)
            kernels.add_input_gradients(tiles, dilation, first, count, gradients)


def _add_linear_gradients(name: str, inputs: Frames, output_gradients: Frames, sums: NamedArrays) -> None:
    sums[f"{name}.weight"] += inputs.T @ output_gradients
    sums[f"{name}.bias"] += output_gradients.sum(axis=0)


def _aligned_copy(values: Frames) -> Frames:
    copy = aligned(values.shape, np.float32)
    copy[:] = values
    return copy
