"""The encoder of every preset: convolutions, then any number of conformer blocks, then a score for each class."""

import functools

import torch
from torch import Tensor, nn
from torch.nn import functional

from segtrain.base.settings import ModelSettings

_POOL = 2**20
_DEPTHWISE_KERNEL = 15
_POOLED_PARTS = 4


def random_like(values: Tensor, dropout: float | None = None) -> Tensor:
    """Standard normal noise, or a dropout mask.

    On a CPU, drawing these takes as long as a small encoder's arithmetic, so they are a random slice of a fixed pool.
    """
    size = values.numel()
    pool = _pool(max(_POOL, 1 << size.bit_length()) + _POOL, dropout, values.dtype, values.device)
    first = int(torch.randint(_POOL, ()))
    return pool[first : first + size].view(values.shape)


_pools: dict[tuple[float | None, torch.dtype, torch.device], Tensor] = {}


def _pool(size: int, dropout: float | None, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A longer pool repeats the shorter one, so that a resumed run draws the same numbers."""
    key = dropout, dtype, device
    if key not in _pools or len(_pools[key]) < size:
        _pools[key] = _period(dropout).to(device, dtype).repeat(size // _POOL)
    return _pools[key]


@functools.cache
def _period(dropout: float | None) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    if dropout is None:
        return torch.randn(_POOL, generator=generator)
    return (torch.rand(_POOL, generator=generator) >= dropout) / (1 - dropout)


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        if self.training and self.p and values.is_cpu:
            return values * random_like(values, self.p)
        return super().forward(values)


class Convolution(nn.Conv2d):
    """Along the time of [batch, time, channels]. As a channels-last image, that needs no copy and runs fastest."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, (1, kernel), (1, stride))

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.unsqueeze(1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)


class Depthwise(nn.Conv2d):
    """Time is the image's height. As its width, oneDNN never finishes building the bfloat16 kernel for some shapes."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width, (_DEPTHWISE_KERNEL, 1), padding=(_DEPTHWISE_KERNEL // 2, 0), groups=width)

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.unsqueeze(2).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(2)


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    if not query.is_cpu:
        return functional.scaled_dot_product_attention(query, key, value, mask)
    with torch.autocast("cpu", enabled=False):  # The CPU's half-precision attention is many times slower.
        return functional.scaled_dot_product_attention(query.float(), key.float(), value.float(), mask)


class ConformerBlock(nn.Module):
    """Gulati et al. (2020). The convolutions give the attention its sense of position."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        width, self.heads = settings.width, settings.heads
        self.before, self.after = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
            for _ in range(2)
        )
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attended = nn.Linear(width, width)
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.convolve = nn.Sequential(Depthwise(width), nn.LayerNorm(width), nn.SiLU(), nn.Linear(width, width))
        self.dropout = Dropout(settings.dropout)
        # A block that starts as the identity lets a small corpus get past the phase in which CTC only gives blanks.
        for last in (self.before[-1], self.attended, self.convolve[-1], self.after[-1]):
            for parameter in last.parameters():
                nn.init.zeros_(parameter)

    def forward(self, values: Tensor, real: Tensor | None) -> Tensor:
        values = values.add(self.dropout(self.before(values)), alpha=0.5)
        query, key, value = self.attend(values).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        heard = _attention(query, key, value, None if real is None else real[:, None, None])
        values = values + self.dropout(self.attended(heard.transpose(1, 2).flatten(2)))
        gated = self.gate(values)
        values = values + self.dropout(self.convolve(gated if real is None else gated * real[..., None]))
        return values.add(self.dropout(self.after(values)), alpha=0.5)


class Encoder(nn.Module):
    def __init__(self, settings: ModelSettings, features: int, classes: int, embeds: bool = False) -> None:
        super().__init__()
        self.subsampling, width = settings.subsampling, settings.width
        first, *others = settings.kernels
        self._margin = first // 2 + self.subsampling * sum(kernel // 2 for kernel in others)
        convolutions = [Convolution(features, width, first, self.subsampling)]
        convolutions += [Convolution(width, width, kernel) for kernel in others]
        self.convolutions, self.dropout = nn.ModuleList(convolutions), Dropout(settings.dropout)
        self.blocks = nn.ModuleList(ConformerBlock(settings) for _ in range(settings.blocks))
        self.norm = nn.LayerNorm(width) if settings.blocks else nn.Identity()
        self.output = nn.Linear(width, classes)
        self.embedding = nn.Linear(_POOLED_PARTS * width, settings.embedding) if embeds else None

    def forward(self, frames: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """Logits [batch, output frames, classes], and unit vectors [batch, size] if it embeds.

        Items are padded by repeating their last frame, and `lengths` counts their output frames.
        """
        edges = frames[:, :1].expand(-1, self._margin, -1), frames[:, -1:].expand(-1, self._margin, -1)
        values = torch.cat([edges[0], frames, edges[1]], dim=1)
        for convolution in self.convolutions:
            values = self.dropout(convolution(values).relu())
        real = None if lengths is None else torch.arange(values.shape[1], device=values.device) < lengths[:, None]
        for block in self.blocks:
            values = block(values, real)
        values, vectors = self.norm(values), None
        if self.embedding is not None:
            pooled = functional.adaptive_avg_pool1d(values.transpose(1, 2), _POOLED_PARTS)
            vectors = functional.normalize(self.embedding(pooled.flatten(1)).float())
        return self.output(values), vectors


def output_frames(frames: int, subsampling: int) -> int:
    return -(-frames // subsampling)
