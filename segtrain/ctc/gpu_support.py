"""Whether the Triton kernels can run. Only what they need is tried here, so that a fault in one is never hidden."""

import functools
import importlib.util
import os
import shutil

import torch

_OLDEST_TRITON = (3, 3)  # It brought tuples and tl.gather.
_OLDEST_CAPABILITY = (7, 0)


@functools.cache
def why_not_triton(device: torch.device) -> str | None:
    """Why the Triton kernels cannot run on the device, or None if they can."""
    if device.type != "cuda":
        return f"there are no kernels for {device.type}"
    if importlib.util.find_spec("triton") is None:
        return "Triton is not installed"
    import triton

    version = tuple(int(number) for number in triton.__version__.split(".")[:2])
    if version < _OLDEST_TRITON:
        return f"Triton {triton.__version__} is older than {_dotted(_OLDEST_TRITON)}"
    capability = torch.cuda.get_device_capability(device)
    if capability < _OLDEST_CAPABILITY:
        return f"Triton needs compute capability {_dotted(_OLDEST_CAPABILITY)}, and the GPU has {_dotted(capability)}"
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        return f"Triton needs a C compiler, and finds no {' or '.join(compilers)}"
    try:
        triton.runtime.driver.active.get_current_target()  # Builds Triton's own C module, which needs Python.h.
    except Exception as error:  # Its builder and its driver share no exception class.
        return f"Triton cannot start ({error})"
    return None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
