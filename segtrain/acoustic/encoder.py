"""The encoder of every preset: convolutions, any dilated blocks, any conformer blocks, and a score for each class."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from segtrain.acoustic.sizes import DEPTHWISE_KERNEL, DILATED_KERNEL, POOLED_PARTS
from segtrain.base.settings import ModelSettings

_POOL_PERIOD = 2**20

# By dropout rate (None for normal noise), dtype and device.
_pools: dict[tuple[float | None, torch.dtype, torch.device], Tensor] = {}


def random_like(values: Tensor, dropout: float | None = None) -> Tensor:
    """Standard normal noise, or a dropout mask.

    On a CPU, drawing these takes as long as a small encoder's arithmetic, so they are a random slice of a fixed pool.
    """
    size = values.numel()
    next_power_of_two = 1 << size.bit_length()
    # The slice may start anywhere in the first period, so the pool holds one period more than the slice needs.
    pool_size = max(_POOL_PERIOD, next_power_of_two) + _POOL_PERIOD
    key = (dropout, values.dtype, values.device)
    if key not in _pools or len(_pools[key]) < pool_size:
        # A longer pool repeats the shorter one, so that a resumed run draws the same numbers.
        _pools[key] = _period(dropout).to(values.device, values.dtype).repeat(pool_size // _POOL_PERIOD)
    first = int(torch.randint(_POOL_PERIOD, ()))
    return _pools[key][first : first + size].view(values.shape)


def _period(dropout: float | None) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    if dropout is None:
        return torch.randn(_POOL_PERIOD, generator=generator)
    is_kept = torch.rand(_POOL_PERIOD, generator=generator) >= dropout
    return is_kept / (1 - dropout)


class Dropout(nn.Dropout):
    """Dropout that is quicker on a CPU, where its masks come from `random_like`."""

    def forward(self, values: Tensor) -> Tensor:
        if self.training and self.p and values.is_cpu:
            return values * random_like(values, self.p)
        return super().forward(values)


class Convolution(nn.Conv2d):
    """Convolves along the time of [batch, time, channels]. As a channels-last image, that needs no copy."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, padding: int = 0
    ) -> None:
        super().__init__(inputs, outputs, (1, kernel), (1, stride), (0, padding), (1, dilation))

    def forward(self, values: Tensor) -> Tensor:
        image = values.unsqueeze(1).permute(0, 3, 1, 2)  # [batch, channels, 1, time]
        convolved = super().forward(image)
        return convolved.permute(0, 2, 3, 1).squeeze(1)


class DilatedBlock(nn.Module):
    """A residual convolution whose taps lie `dilation` frames apart. A few of them hear half a second, cheaply."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.convolution = Convolution(width, width, DILATED_KERNEL, dilation=dilation, padding=dilation)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.convolution(self.norm(values)).relu()


class Depthwise(nn.Conv2d):
    """Convolves each channel along time.

    Time is the image's height. As its width, oneDNN never finishes building the bfloat16 kernel for some shapes.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width, width, (DEPTHWISE_KERNEL, 1), padding=(DEPTHWISE_KERNEL // 2, 0), groups=width)

    def forward(self, values: Tensor) -> Tensor:
        image = values.unsqueeze(2).permute(0, 3, 1, 2)  # [batch, channels, time, 1]
        convolved = super().forward(image)
        return convolved.permute(0, 2, 3, 1).squeeze(2)


def attention_for_any_shape(device: torch.device) -> AbstractContextManager[object]:
    """Leaves out cuDNN's attention, which makes a new plan for every shape of batch."""
    if device.type != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    if not query.is_cpu:
        with attention_for_any_shape(query.device):
            return functional.scaled_dot_product_attention(query, key, value, mask)
    with torch.autocast("cpu", enabled=False):  # The CPU's half-precision attention is many times slower.
        return functional.scaled_dot_product_attention(query.float(), key.float(), value.float(), mask)


def _feed_forward(width: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))


class ConformerBlock(nn.Module):
    """A conformer block, after Gulati et al. (2020). The convolutions give the attention its sense of position."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        width = settings.width
        self.heads = settings.heads
        # Saved models hold these names, and the order of creation decides which weights a seed gives.
        self.before = _feed_forward(width)
        self.after = _feed_forward(width)
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attended = nn.Linear(width, width)
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.convolve = nn.Sequential(Depthwise(width), nn.LayerNorm(width), nn.SiLU(), nn.Linear(width, width))
        self.dropout = Dropout(settings.dropout)
        # A block that starts as the identity lets a small corpus get past the phase in which CTC only gives blanks.
        for output_layer in (self.before[-1], self.attended, self.convolve[-1], self.after[-1]):
            for parameter in output_layer.parameters():
                nn.init.zeros_(parameter)

    def forward(self, values: Tensor, real: Tensor | None) -> Tensor:
        """`values` and the result are [batch, time, width]. `real` is [batch, time], and false on padding."""
        values = values.add(self.dropout(self.before(values)), alpha=0.5)
        values = values + self.dropout(self._self_attention(values, real))
        values = values + self.dropout(self._convolution_module(values, real))
        return values.add(self.dropout(self.after(values)), alpha=0.5)

    def _self_attention(self, values: Tensor, real: Tensor | None) -> Tensor:
        projected = self.attend(values).unflatten(2, (3, self.heads, -1))  # [batch, time, 3, heads, head width]
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # Each [batch, heads, time, head width].
        key_mask = None if real is None else real[:, None, None]
        context = _attention(query, key, value, key_mask)
        joined_heads = context.transpose(1, 2).flatten(2)  # [batch, time, width]
        return self.attended(joined_heads)

    def _convolution_module(self, values: Tensor, real: Tensor | None) -> Tensor:
        gated = self.gate(values)
        if real is not None:  # Padding must not leak into the real frames beside it.
            gated = gated * real[..., None]
        return self.convolve(gated)


class Network(nn.Module):
    """Turns frames into a score for each class, and if it `embeds` also into one vector."""

    prior: Tensor
    """Each class's mean posterior. A hybrid model divides by it; for the others it stays uniform."""

    def __init__(self, settings: ModelSettings, features: int, classes: int, embeds: bool = False) -> None:
        super().__init__()
        width = settings.width
        self.subsampling = settings.subsampling
        # Dilated blocks hear every frame, so that the same weights serve any subsampling.
        stride = 1 if settings.dilations else self.subsampling
        first_kernel, *later_kernels = settings.kernels
        # The input frames that the unpadded convolutions use up at each end.
        self._margin = first_kernel // 2 + stride * sum(kernel // 2 for kernel in later_kernels)
        convolutions = [Convolution(features, width, first_kernel, stride)]
        convolutions += [Convolution(width, width, kernel) for kernel in later_kernels]
        self.convolutions = nn.ModuleList(convolutions)
        self.dilated = nn.Sequential(*(DilatedBlock(width, dilation) for dilation in settings.dilations))
        self.dropout = Dropout(settings.dropout)
        self.blocks = nn.ModuleList(ConformerBlock(settings) for _ in range(settings.blocks))
        self.norm = nn.LayerNorm(width) if settings.blocks or settings.dilations else nn.Identity()
        self.output = nn.Linear(width, classes)
        self.embedding = nn.Linear(POOLED_PARTS * width, settings.embedding) if embeds else None
        self.register_buffer("prior", torch.full((classes,), 1 / classes))

    def forward(self, frames: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """Logits [batch, output frames, classes], and unit vectors [batch, size] if it embeds.

        `frames` is [batch, time, features]. Items are padded by repeating their last frame, and `lengths` [batch]
        counts their output frames.
        """
        values = self._with_margins(frames)
        for convolution in self.convolutions:
            values = self.dropout(convolution(values).relu())
        if self.dilated:
            values = self.dilated(values)[:, :: self.subsampling]

        real = None
        if lengths is not None:
            real = torch.arange(values.shape[1], device=values.device) < lengths[:, None]
        for block in self.blocks:
            values = block(values, real)
        values = self.norm(values)

        vectors = None
        if self.embedding is not None:
            pooled = functional.adaptive_avg_pool1d(values.transpose(1, 2), POOLED_PARTS)  # [batch, width, parts]
            embedded = self.embedding(pooled.flatten(1))
            vectors = functional.normalize(embedded.float())
        return self.output(values), vectors

    def _with_margins(self, frames: Tensor) -> Tensor:
        """Repeats the first and the last frame."""
        left = frames[:, :1].expand(-1, self._margin, -1)
        right = frames[:, -1:].expand(-1, self._margin, -1)
        return torch.cat([left, frames, right], dim=1)
