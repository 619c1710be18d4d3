"""Chooses the device and the precision that a network runs with."""

import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from llvmlite import binding

from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup

_FIRST_WITH_BFLOAT16 = 8  # CUDA's compute capability, from Ampere on.
_CAUSE_CHARACTERS = 120


def choose_device(
    name: str | None, group: ProcessGroup | None = None, warn: Callable[[str], None] = warnings.warn
) -> torch.device:
    """The named device, or else CUDA where it works and otherwise the CPU.

    A command takes one GPU for each process of its `group`. A Python program takes its current GPU.
    """
    is_automatic = name in (None, "auto")
    if name is None or is_automatic:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return _working_device(name, group)
    except (RuntimeError, AssertionError, ImportError) as error:  # What torch raises depends on how it was built.
        cause = textwrap.shorten(str(error).partition("\n")[0], _CAUSE_CHARACTERS, placeholder=" ...")
        is_alone = group is None or group.world_size == 1  # Ranks on different kinds of device cannot work together.
        if not (is_automatic and is_alone):
            raise SegtrainError(f"the device {name!r} cannot be used ({cause}); try --device cpu") from error
    warn(f"the GPU cannot be used ({cause}), so the CPU is; for an old GPU, install a build of torch that supports it")
    return torch.device("cpu")


def _working_device(name: str, group: ProcessGroup | None) -> torch.device:
    """Torch calls a GPU available even if it has no kernels for it, so a small computation tries it."""
    with warnings.catch_warnings(action="ignore"):  # Torch's own on such a GPU fill the screen.
        device = torch.device(name)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", group.local_rank if group else torch.cuda.current_device())
        one = torch.zeros(1, 1, 1, device=device) + 1
        torch.conv1d(one, one).item()  # cuDNN has its own list of GPUs.
    if device.type == "cuda" and group:
        torch.cuda.set_device(device)
    return device


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """The type that the setting `train.precision` names. `auto` takes half precision only where the hardware has it."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= _FIRST_WITH_BFLOAT16 else torch.float16
    has_bfloat16 = device.type == "cpu" and binding.get_host_cpu_features().get("avx512bf16")
    if has_bfloat16 and torch.backends.mkldnn.is_available():
        return torch.bfloat16
    return torch.float32


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Speeds training up by treating denormal numbers as zero. A well-trained softmax is full of them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
