"""Timed words and fixed-length word segments from recordings and transcripts.

The names in `__all__` are public and keep working in later releases. Every submodule is internal.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from segtrain.api.dataset import load_dataset
    from segtrain.api.model import load_model
    from segtrain.base.errors import SegtrainError
    from segtrain.corpus.segments import cut_segments
    from segtrain.ctc import converters
    from segtrain.ctc.loss import CTCLoss, ctc_loss
    from segtrain.ctc.search import forced_align, greedy_decode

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
    "CTCLoss": "ctc.loss:CTCLoss",
    "SegtrainError": "base.errors:SegtrainError",
    "converters": "ctc.converters:",
    "ctc_loss": "ctc.loss:ctc_loss",
    "cut_segments": "corpus.segments:cut_segments",
    "forced_align": "ctc.search:forced_align",
    "greedy_decode": "ctc.search:greedy_decode",
    "load_dataset": "api.dataset:load_dataset",
    "load_model": "api.model:load_model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'segtrain' has no attribute {name!r}")
    globals()[name] = pkgutil.resolve_name(f"segtrain.{_HOMES[name]}")
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
