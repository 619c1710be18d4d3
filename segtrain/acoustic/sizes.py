"""The sizes of a `Network`, which can be known without building it or importing torch."""

from segtrain.base.settings import ModelSettings

DILATED_KERNEL = 3
DEPTHWISE_KERNEL = 15
POOLED_PARTS = 4
# What a training step holds at its peak for each output frame, in multiples of the width.
_KEPT_PER_CONVOLUTION = 2
_KEPT_PER_DILATED_BLOCK = 4
_KEPT_PER_BLOCK = 24
_TRANSIENT = 4
_FLOAT_BYTES = 4


def weight_bytes(settings: ModelSettings, features: int, classes: int, embeds: bool) -> int:
    """The memory of a `Network`'s weights. Biases and norms, which are few, are left out."""
    width = settings.width
    first_kernel, *later_kernels = settings.kernels
    convolutions = (features * first_kernel + width * sum(later_kernels)) * width
    convolutions += len(settings.dilations) * DILATED_KERNEL * width**2
    feed_forward = 4 * width**2
    attention = 4 * width**2
    convolution_module = 3 * width**2 + DEPTHWISE_KERNEL * width
    block = 2 * feed_forward + attention + convolution_module
    embedding = POOLED_PARTS * width * settings.embedding if embeds else 0
    return _FLOAT_BYTES * (convolutions + settings.blocks * block + width * classes + embedding)


def activations_per_frame(settings: ModelSettings) -> int:
    """About how many numbers a training step holds for each output frame, before the logits."""
    kept = _KEPT_PER_CONVOLUTION * len(settings.kernels) + _KEPT_PER_BLOCK * settings.blocks
    kept += _KEPT_PER_DILATED_BLOCK * len(settings.dilations) * settings.subsampling
    return (kept + _TRANSIENT) * settings.width


def output_frames(frames: int, subsampling: int) -> int:
    """`frames / subsampling`, rounded up."""
    return (frames + subsampling - 1) // subsampling
