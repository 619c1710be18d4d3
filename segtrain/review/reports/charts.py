"""Draws charts as SVG, and frames as PNG. Importing a plotting library would take longer than writing a report."""

import math
import struct
import zlib
from collections.abc import Sequence
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from segtrain.base.arrays import Frames
from segtrain.review.reports.media import data_url

INK = "#2563a8"
ACCENT = "#c2410c"

# In pixels.
_HEIGHT = 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 16, 12, 48
_TICK = 5
_LINE = 18  # Of text.
_LEGEND_WIDTH = 150

_MOST_TICKS = 8
_SPARE_SHARE = 0.05  # Of an axis's range, at each end.
_FRAME_RANGE = 3  # Standard deviations.
_BLUE_TO_RED = np.array([[5, 48, 97], [67, 147, 195], [247, 247, 247], [214, 96, 77], [103, 0, 31]])


class _Axis:
    """Places values between two pixels."""

    def __init__(self, values: ArrayLike, first_pixel: int, last_pixel: int) -> None:
        low, high = float(np.min(values)), float(np.max(values))
        spare = _SPARE_SHARE * (high - low or abs(high) or 1)
        self._range = low - spare if low else 0, high + spare
        self._pixels = first_pixel, last_pixel

    def pixel(self, value: float) -> float:
        return round(float(np.interp(value, self._range, self._pixels)), 1)

    def ticks(self, least_step: float = 0) -> list[float]:
        """Round values, at even steps."""
        low, high = self._range
        wanted = max(least_step, (high - low) / _MOST_TICKS)
        power = 10 ** math.floor(math.log10(wanted))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= wanted)
        return [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


class Chart:
    """Its axes span the values that it is made with. The horizontal one counts in whole numbers."""

    def __init__(self, x_label: str, y_label: str, xs: ArrayLike, ys: ArrayLike, width: int = 500) -> None:
        right, bottom = width - _RIGHT, _HEIGHT - _BOTTOM
        self._width = width
        self._x, self._y = _Axis(xs, _LEFT, right), _Axis(ys, bottom, _TOP)
        self._legend_count = 0
        self._shapes = [f'<path d="M{_LEFT},{_TOP}V{bottom}H{right}" fill="none" stroke="black"/>']
        for tick in self._x.ticks(least_step=1):
            self._shapes.append(f'<path d="M{self._x.pixel(tick)},{bottom}v{_TICK}" stroke="black"/>')
            self._write(f"{tick:g}", self._x.pixel(tick), bottom + _LINE, "middle")
        for tick in self._y.ticks():
            self._shapes.append(f'<path d="M{_LEFT},{self._y.pixel(tick)}h-{_TICK}" stroke="black"/>')
            self._write(f"{tick:g}", _LEFT - 2 * _TICK, self._y.pixel(tick), "end")
        self._write(x_label, (_LEFT + right) / 2, bottom + 2 * _LINE, "middle")
        self._write(y_label, -(_TOP + bottom) / 2, _LINE / 2, "middle", degrees=-90)

    def curve(self, xs: Sequence[float], ys: Sequence[float]) -> None:
        points = [f"{self._x.pixel(x)},{self._y.pixel(y)}" for x, y in zip(xs, ys)]
        dots = "".join(f"M{point}h0" for point in points)
        self._shapes.append(f'<path d="M{"L".join(points)}" fill="none" stroke="{INK}" stroke-width="2"/>')
        self._shapes.append(f'<path d="{dots}" stroke="{INK}" stroke-width="6" stroke-linecap="round"/>')

    def bars(self, first_x: int, heights: Sequence[float], colour: str, label: str) -> None:
        """One for each whole number from `first_x` on."""
        steps = "".join(f"V{self._y.pixel(y)}H{self._x.pixel(x + 0.5)}" for x, y in enumerate(heights, first_x))
        floor = self._y.pixel(0)
        self._shapes.append(f'<path d="M{self._x.pixel(first_x - 0.5)},{floor}{steps}V{floor}Z" fill="{colour}"/>')
        self._add_to_legend(label, f'stroke="{colour}" stroke-width="10"')

    def mark(self, x: float, colour: str, label: str) -> None:
        """A dashed upright line."""
        style = f'stroke="{colour}" stroke-dasharray="5 3"'
        self._shapes.append(f'<path d="M{self._x.pixel(x)},{_TOP}V{_HEIGHT - _BOTTOM}" {style}/>')
        self._add_to_legend(label, style)

    def url(self) -> str:
        size = f'width="{self._width}" height="{_HEIGHT}" viewBox="0 0 {self._width} {_HEIGHT}"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
        paper = '<rect width="100%" height="100%" fill="white"/>'
        return data_url("image/svg+xml", "".join([opening, paper, *self._shapes, "</svg>"]).encode())

    def _add_to_legend(self, label: str, style: str) -> None:
        self._legend_count += 1
        x, y = self._width - _RIGHT - _LEGEND_WIDTH, _TOP + _LINE * self._legend_count
        self._shapes.append(f'<path d="M{x - _TICK},{y}h-{_LINE}" {style}/>')
        self._write(label, x, y, "start")

    def _write(self, text: str, x: float, y: float, anchor: str, degrees: int = 0) -> None:
        place = f'x="{x}" y="{y}" dy="0.35em" text-anchor="{anchor}" transform="rotate({degrees})"'
        self._shapes.append(f"<text {place}>{escape(text)}</text>")


def frames_url(frames: Frames) -> str:
    """Draws frames as a heat map, with one pixel for each value. Time runs to the right, and the columns upward."""
    levels = np.linspace(-_FRAME_RANGE, _FRAME_RANGE, len(_BLUE_TO_RED))
    pixels = np.stack([np.interp(frames.T[::-1], levels, channel) for channel in _BLUE_TO_RED.T], axis=-1)
    height, width, _ = pixels.shape
    unfiltered_rows = b"".join(b"\0" + row.tobytes() for row in pixels.round().astype(np.uint8))
    bits, rgb = 8, 2
    header = struct.pack(">IIBBxxx", width, height, bits, rgb)
    chunks = _png_chunk(b"IHDR", header), _png_chunk(b"IDAT", zlib.compress(unfiltered_rows)), _png_chunk(b"IEND", b"")
    return data_url("image/png", b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def _png_chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
