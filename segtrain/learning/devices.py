"""Chooses the device and the precision."""

import torch
from llvmlite import binding

from segtrain.base.errors import SegtrainError
from segtrain.core.team import Team


def choose_device(name: str | None, team: Team | None = None) -> torch.device:
    """Without a name: CUDA where present, and one GPU for each process."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", team.local_rank if team else 0)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # What torch raises depends on how it was built.
        cause = str(error).splitlines()[0][:120]
        raise SegtrainError(f"the device {name!r} cannot be used ({cause}); try --device cpu") from error
    if device.type == "cuda" and team:
        torch.cuda.set_device(device)
    return device


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` takes half precision only where the hardware has instructions for it."""
    if name != "auto":
        dtype: torch.dtype = getattr(torch, name)
        return dtype
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    native = device.type == "cpu" and binding.get_host_cpu_features().get("avx512bf16")
    return torch.bfloat16 if native and torch.backends.mkldnn.is_available() else torch.float32
