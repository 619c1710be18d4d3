"""Timed words and fixed-length word segments from recordings and transcripts.

The names in `__all__` are public and keep working in later releases. Every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from segtrain.api.dataset import load_dataset
    from segtrain.api.model import load_model
    from segtrain.base.errors import SegtrainError
    from segtrain.core.ctc import converters
    from segtrain.core.ctc.loss import CTCLoss, ctc_loss
    from segtrain.core.ctc.search import forced_align, greedy_decode
    from segtrain.core.segments import cut_segments

__all__ = [
    "CTCLoss",
    "SegtrainError",
    "converters",
    "ctc_loss",
    "cut_segments",
    "forced_align",
    "greedy_decode",
    "load_dataset",
    "load_model",
]

# Imported on first use, so that `segtrain --help` and `prep` start without torch.
_HOMES = {
    "CTCLoss": "core.ctc.loss",
    "SegtrainError": "base.errors",
    "ctc_loss": "core.ctc.loss",
    "cut_segments": "core.segments",
    "forced_align": "core.ctc.search",
    "greedy_decode": "core.ctc.search",
    "load_dataset": "api.dataset",
    "load_model": "api.model",
}


def __getattr__(name: str) -> Any:
    if name == "converters":
        return importlib.import_module("segtrain.core.ctc.converters")
    if name not in _HOMES:
        raise AttributeError(f"module 'segtrain' has no attribute {name!r}")
    home = importlib.import_module(f"segtrain.{_HOMES[name]}")
    globals()[name] = getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
