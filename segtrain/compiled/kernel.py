"""Kernels that numba compiles once, and that later runs call without importing numba.

Starting numba takes longer than aligning a sentence. So a kernel's machine code is kept as an object file, which
llvmlite loads in a millisecond and ctypes calls without the interpreter's lock.

    @kernel
    def add_up(values: Floats, sums: Floats) -> None:
        for row in range(len(values)):
            sums[row] = values[row].sum()

A kernel takes C-contiguous arrays, whole numbers and floats, and returns a whole number or nothing. It allocates no
array, and checks no index. It may use the constants and the `@part` functions of its own file, but not of another,
since only a change to its own file or to this package has it compiled anew. For explicit vectors, its file imports
`simd` or `simd_rows` under TYPE_CHECKING, and is given them when it is compiled.
"""

import ctypes
import functools
import math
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
_CACHE_LINE = 64
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}

_new_parts: list[Callable[..., Any]] = []
_one_at_a_time = threading.Lock()


def aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """An empty array that starts on a cache line. A vector across two lines takes twice as long."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-_address_of(memory) % _CACHE_LINE)


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    array = aligned(shape, dtype)
    array.fill(0)
    return array


def _address_of(array: NDArray[Any]) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # Several times as quick as numpy's own way.
    except (TypeError, ValueError):  # It is read-only, or empty.
        return array.ctypes.data


def part(function: _Function) -> _Function:
    """Marks a function that kernels call."""
    _new_parts.append(function)
    return function


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compiles a function, or loads its machine code, when it is first called with each kind of arguments."""
    entries: dict[tuple[_Kind, ...], Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        kinds, words = _as_passed(arguments)
        if kinds not in entries:
            with _one_at_a_time:
                if kinds not in entries:
                    entries[kinds] = _loaded(_machine_code(function, kinds), kinds)
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        if entries[kinds](ctypes.addressof(result), ctypes.addressof(exception), *words) > 0:
            raise RuntimeError(f"the kernel {function.__name__} failed")
        return result.value

    return cast(Callable[_Arguments, _Result], call)


def _as_passed(arguments: tuple[Any, ...]) -> tuple[tuple[_Kind, ...], list[int | float]]:
    """The arguments' kinds, and the machine words of numba's calling convention."""
    kinds: list[_Kind] = []
    words: list[int | float] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise ValueError("a kernel takes only C-contiguous arrays")
            kinds.append((argument.dtype, argument.ndim))
            # The first two say who owns the memory, which only numba's runtime would ask.
            words += 0, 0, argument.size, argument.itemsize, _address_of(argument), *argument.shape, *argument.strides
        else:
            kind = float if isinstance(argument, float | np.floating) else int
            kinds.append(kind)
            words.append(kind(argument))
    return tuple(kinds), words


def _word_types(kinds: tuple[_Kind, ...]) -> list[Any]:
    """Of a compiled function's parameters. The first two are where it puts its result and its exception."""
    types: list[Any] = [ctypes.c_void_p] * 2
    for kind in kinds:
        if isinstance(kind, tuple):
            _, axes = kind
            types += [ctypes.c_ssize_t] * (5 + 2 * axes)
        else:
            types.append(ctypes.c_double if kind is float else ctypes.c_int64)
    return types


def _machine_code(function: Callable[..., Any], kinds: tuple[_Kind, ...]) -> bytes:
    key = function.__name__, kinds, _processor(), llvmlite.__version__
    return kept(_folder_of(function.__module__), key, lambda: _compiled(function, kinds))


@functools.cache
def _folder_of(module: str) -> Path | None:
    sources = [Path(sys.modules[module].__file__ or ""), *sorted(Path(__file__).parent.glob("*.py"))]
    return cache_folder(module, map(Path.read_bytes, sources))


def _compiled(function: Callable[..., Any], kinds: tuple[_Kind, ...]) -> bytes:
    import numba
    from numba.extending import register_jitable

    from segtrain.compiled import simd, simd_rows

    function.__globals__.update(simd=simd, simd_rows=simd_rows)
    while _new_parts:
        register_jitable(forceinline=True, **_OPTIONS)(_new_parts.pop())
    signature = tuple(
        numba.types.Array(numba.from_dtype(kind[0]), kind[1], "C") if isinstance(kind, tuple) else numba.typeof(kind())
        for kind in kinds
    )
    # A check of bounds, which a user's environment may ask for, would need numba's runtime.
    jit = numba.njit([signature], no_cpython_wrapper=True, no_cfunc_wrapper=True, boundscheck=False, **_OPTIONS)
    compiled = jit(function)
    module = binding.parse_assembly(compiled.inspect_llvm(signature))
    entry = module.get_function(compiled.overloads[signature].fndesc.mangled_name)
    if len(list(entry.arguments)) != len(_word_types(kinds)):
        raise RuntimeError(f"numba {numba.__version__} passes arguments in a new way; install an earlier one")
    entry.name = _ENTRY
    return bytes(_target_machine().emit_object(module))


def _loaded(code: bytes, kinds: tuple[_Kind, ...]) -> Any:
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    entry = ctypes.CFUNCTYPE(ctypes.c_int32, *_word_types(kinds))(engine.get_function_address(_ENTRY))
    entry.engine = engine  # type: ignore[attr-defined]  # It owns the code's memory.
    return entry


@functools.cache
def _processor() -> tuple[str, str, str]:
    """Its architecture, its name and its features."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # On Apple's processors, the name says it all.
        features = ""
    return binding.get_process_triple(), binding.get_host_cpu_name(), features


def _target_machine() -> Any:
    """As numba makes it for its own code. An engine takes one over, so each gets its own."""
    triple, name, features = _processor()
    target = binding.Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "pic" if target.name.startswith("ppc") else "default"
    return target.create_target_machine(name, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)
