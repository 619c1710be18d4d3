"""An aligner's network with fixed weights, for the CPU and without torch. encoder.py defines what it computes."""

import functools
from typing import Any

import numpy as np

from segtrain.acoustic.integer_products import IntegerPanels
from segtrain.acoustic.layers import TAP_TRANSFORM, TAPS, TILE_INPUTS, add_convolved, layer_norm
from segtrain.acoustic.products import ROWS_AT_ONCE, VECTOR, in_panels, multiply, rounded_up
from segtrain.base.arrays import Frames, NamedArrays
from segtrain.base.settings import ModelSettings
from segtrain.compiled.kernel import aligned_zeros, has_avx2


class FrozenNetwork:
    """Has the convolutions and the dilated blocks of a `Network`. Weights of other shapes raise a ValueError."""

    def __init__(self, settings: ModelSettings, features: int, classes: int, weights: NamedArrays) -> None:
        shapes = {name: array.shape for name, array in weights.items()}
        if settings.blocks or settings.subsampling > 1 or shapes != _shapes(settings, features, classes):
            raise ValueError("the weights do not fit the network's settings")
        self.weights = {name: np.array(array, np.float32) for name, array in weights.items()}
        self._settings = settings
        self._features = features
        self._classes = classes

    def logits(self, frames: Frames) -> Frames:
        """From [time, features] to [time, classes]. Each utterance goes alone, so no other can change its result."""
        settings, laid_out, features = self._settings, self._laid_out, self._features
        margin = sum(size // 2 for size in settings.kernels)
        reach = max(settings.dilations, default=1)
        row_count = len(frames) + 2 * margin + TILE_INPUTS * reach + ROWS_AT_ONCE
        channels = rounded_up(settings.width, VECTOR)

        length = len(frames) + 2 * margin
        values = np.zeros((row_count, _row_length(features, settings.kernels[0])), np.float32)
        values[:margin, :features] = frames[0]
        values[margin : length - margin, :features] = frames
        values[length - margin : length, :features] = frames[-1]
        for number, size in enumerate(settings.kernels):
            name = f"convolutions.{number}"
            length -= size - 1
            inputs, values = values, aligned_zeros((row_count, channels), np.float32)
            if size == TAPS:
                self._add_convolved(name, inputs, 1, length, values)
            else:
                multiply(inputs[None], laid_out[f"{name}.weight"], length, values[None])
                values += laid_out[f"{name}.bias"]
                np.maximum(values, 0, out=values)

        if settings.dilations:
            padded = aligned_zeros((reach + row_count, channels), np.float32)
            normalised = padded[reach : reach + length]
            for number, dilation in enumerate(settings.dilations):
                self._normalise(f"dilated.{number}.norm", values, normalised)
                self._add_convolved(
                    f"dilated.{number}.convolution", padded[reach - dilation :], dilation, length, values
                )
            self._normalise("norm", values, normalised)
            values = padded[reach:]

        logits = np.empty((rounded_up(length, ROWS_AT_ONCE), rounded_up(self._classes, VECTOR)), np.float32)
        multiply(values[None], laid_out["output.weight"], length, logits[None])
        return logits[:length, : self._classes] + self.weights["output.bias"]

    @functools.cached_property
    def _laid_out(self) -> dict[str, Any]:
        """The weights as the kernels take them."""
        laid_out: dict[str, Any] = {}
        for name, array in self.weights.items():
            if array.ndim == 1:
                laid_out[name] = np.zeros(rounded_up(len(array), VECTOR), np.float32)
                laid_out[name][: len(array)] = array
                continue
            outputs, inputs, *_ = array.shape
            size = array.size // (outputs * inputs)
            row_length = _row_length(inputs, size) if name == "convolutions.0.weight" else rounded_up(inputs, VECTOR)
            taps = np.zeros((size, row_length, outputs), np.float32)
            taps[:, :inputs] = array.reshape(outputs, inputs, -1).T
            matrices = np.tensordot(TAP_TRANSFORM, taps, 1) if len(taps) == TAPS else taps.reshape(1, -1, outputs)
            laid_out[name] = in_panels(np.asarray(matrices, np.float32))
            if len(taps) == TAPS and self._settings.dilations and has_avx2():  # A narrow network is quick as it is.
                laid_out[name] = IntegerPanels.of(laid_out[name])
        return laid_out

    def _normalise(self, name: str, values: Frames, normalised: Frames) -> None:
        gains, biases = self._laid_out[f"{name}.weight"], self._laid_out[f"{name}.bias"]
        layer_norm(values, self._settings.width, gains, biases, normalised)

    def _add_convolved(self, name: str, inputs: Frames, dilation: int, length: int, outputs: Frames) -> None:
        add_convolved(
            inputs, self._laid_out[f"{name}.weight"], self._laid_out[f"{name}.bias"], dilation, length, outputs
        )


def _row_length(features: int, taps: int) -> int:
    """Of the first convolution's inputs. Only tiles need whole vectors."""
    return rounded_up(features, VECTOR) if taps == TAPS else features


def _shapes(settings: ModelSettings, features: int, classes: int) -> dict[str, tuple[int, ...]]:
    width = settings.width
    layers: dict[str, tuple[int, ...]] = {"output": (classes, width)}
    for number, size in enumerate(settings.kernels):
        layers[f"convolutions.{number}"] = (width, width if number else features, 1, size)
    for number in range(len(settings.dilations)):
        layers[f"dilated.{number}.convolution"] = (width, width, 1, TAPS)
        layers[f"dilated.{number}.norm"] = layers["norm"] = (width,)
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    return shapes | {f"{name}.bias": shape[:1] for name, shape in layers.items()} | {"prior": (classes,)}
