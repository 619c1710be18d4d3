"""Lets decoding, on arrays, and training, on tensors, share their arithmetic. It does not import torch."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Values = TypeVar("Values", NDArray[np.float32], "Tensor")


def library_of(values: Values) -> ModuleType:
    """numpy or torch, whose functions have the same names for what is used here."""
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]
