"""Kernels that numba compiles once, and that later runs call without importing numba.

Starting numba takes longer than aligning a sentence. So a kernel's machine code is kept as an object file, which
llvmlite loads in a millisecond and ctypes calls without the interpreter's lock.

    @kernel
    def add_up(values: Floats, sums: Floats) -> None:
        for row in range(len(values)):
            for column in range(values.shape[1]):
                sums[row] += values[row, column]

A kernel takes C-contiguous arrays, whole numbers and floats, and returns a whole number or nothing. It allocates no
array, and checks no index. It may call the `@part` functions of its own file, but not of another, since only a change
to its own file or to this package has it compiled anew. For explicit vectors, its file imports `simd`, `simd_exp` or
`simd_rows` under TYPE_CHECKING, and is given them when it is compiled.
"""

import ctypes
import functools
import math
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import llvmlite
import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from segtrain.compiled.cache import cache_folder, kept

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result", int, None)
_Function = TypeVar("_Function", bound=Callable[..., Any])

_Kind = type[int] | type[float] | tuple[np.dtype[Any], int]
"""Of an argument. An array has its dtype and its number of axes."""

_ENTRY = "kernel"
_C_TYPES: dict[_Kind, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
_CACHE_LINE = 64

_new_parts: list[Callable[..., Any]] = []
_one_at_a_time = threading.Lock()


def aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """An empty array that starts on a cache line. A vector across two lines takes twice as long."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % _CACHE_LINE)


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    array = aligned(shape, dtype)
    array.fill(0)
    return array


def part(function: _Function) -> _Function:
    """Marks a function that kernels call."""
    _new_parts.append(function)
    return function


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compiles a function, or loads its machine code, when it is first called with each kind of arguments."""
    entries: dict[tuple[_Kind, ...], Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        kinds = tuple(map(_kind_of, arguments))
        entry = entries.get(kinds)
        if entry is None:
            with _one_at_a_time:
                entry = entries[kinds] = entries.get(kinds) or _loaded(_machine_code(function, kinds), kinds)
        result = ctypes.c_int64()
        if entry(result, *arguments) > 0:
            raise RuntimeError(f"the kernel {function.__name__} failed")
        return result.value

    return cast(Callable[_Arguments, _Result], call)


def _kind_of(argument: Any) -> _Kind:
    if not isinstance(argument, np.ndarray):
        return float if isinstance(argument, float | np.floating) else int
    if not argument.flags.c_contiguous:
        raise ValueError("a kernel takes only C-contiguous arrays")
    return argument.dtype, argument.ndim


def _machine_code(function: Callable[..., Any], kinds: tuple[_Kind, ...]) -> bytes:
    key = function.__name__, kinds, _processor(), llvmlite.__version__
    return kept(_folder_of(function.__module__), key, lambda: _compiled(function, kinds))


@functools.cache
def _folder_of(module: str) -> Path | None:
    sources = [Path(sys.modules[module].__file__ or ""), *sorted(Path(__file__).parent.glob("*.py"))]
    return cache_folder(module, map(Path.read_bytes, sources))


def _compiled(function: Callable[..., Any], kinds: tuple[_Kind, ...]) -> bytes:
    from segtrain.compiled.machine_code import object_file

    parts = _new_parts[:]
    del _new_parts[: len(parts)]
    return object_file(function, parts, kinds, _ENTRY, _target_machine())


def _loaded(code: bytes, kinds: tuple[_Kind, ...]) -> Any:
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    parameters = [_C_TYPES.get(kind, ctypes.py_object) for kind in kinds]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(ctypes.c_int64), *parameters)
    entry = prototype(engine.get_function_address(_ENTRY))
    entry.engine = engine  # type: ignore[attr-defined]  # It owns the code's memory.
    return entry


@functools.cache
def _processor() -> tuple[str, str, str]:
    """Its architecture, its name and its features. numba's variables may name a lesser one."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # On Apple's processors, the name says it all.
        features = ""
    name = os.environ.get("NUMBA_CPU_NAME", binding.get_host_cpu_name())
    if name.lower() == "generic" or os.environ.get("NUMBA_ENABLE_AVX") == "0":
        name, features = "generic", ""
    return binding.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", features)


def has_avx2() -> bool:
    _, _, features = _processor()
    return "+avx2" in features.split(",")


def _target_machine() -> Any:
    """As numba makes it for its own code. An engine takes one over, so each gets its own."""
    triple, name, features = _processor()
    target = binding.Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "pic" if target.name.startswith("ppc") else "default"
    return target.create_target_machine(name, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)
