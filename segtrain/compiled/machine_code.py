"""From a Python function to an object file, by way of numba. Only a kernel that is not in the cache comes here."""

from collections.abc import Callable, Iterable
from typing import Any

import numba
from llvmlite import binding, ir
from numba.extending import register_jitable

from segtrain.compiled import simd, simd_exp, simd_rows

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
_WORD = ir.IntType(64)
# The fields of numpy's PyArrayObject, in words after Python's own header. They are part of its stable C interface.
_DATA, _SHAPE, _STRIDES = (object.__basicsize__ // 8 + field for field in (0, 2, 3))


def object_file(
    function: Callable[..., Any], parts: Iterable[Callable[..., Any]], kinds: Iterable[Any], name: str, machine: Any
) -> bytes:
    """Its function `name` takes the address for a result and then the arguments, and returns numba's status."""
    function.__globals__.update(simd=simd, simd_exp=simd_exp, simd_rows=simd_rows)
    for part in parts:
        register_jitable(forceinline=True, **_OPTIONS)(part)
    signature = tuple(map(_numba_type, kinds))
    # A check of bounds, which a user's environment may ask for, would need numba's runtime.
    jit = numba.njit([signature], no_cpython_wrapper=True, no_cfunc_wrapper=True, boundscheck=False, **_OPTIONS)
    compiled = jit(function)
    (result,) = compiled.overloads.values()

    context = result.target_context
    entry_module = context.create_module(name)
    _add_entry(entry_module, name, context, result)
    module = binding.parse_assembly(compiled.inspect_llvm(signature))
    module.link_in(binding.parse_assembly(str(entry_module)))
    return bytes(machine.emit_object(module))


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, tuple):
        dtype, axes = kind
        return numba.types.Array(numba.from_dtype(dtype), axes, "C")
    return numba.float64 if kind is float else numba.int64


def _add_entry(module: Any, name: str, context: Any, compiled: Any) -> None:
    """The entry takes each array as Python's object, so that Python need not take it apart."""
    types, result_type = compiled.signature.args, compiled.signature.return_type
    parameters = [
        _WORD.as_pointer() if isinstance(one, numba.types.Array) else context.get_value_type(one) for one in types
    ]
    entry = ir.Function(module, ir.FunctionType(ir.IntType(32), [_WORD.as_pointer(), *parameters]), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    result_address, *given = entry.args
    arguments = [
        _array_in(value, one, context, builder) if isinstance(one, numba.types.Array) else value
        for value, one in zip(given, types)
    ]
    callee = context.declare_function(module, compiled.fndesc)
    status, result = context.call_conv.call_function(builder, callee, result_type, types, arguments)
    if result_type != numba.types.none:
        builder.store(context.cast(builder, result, result_type, numba.int64), result_address)
    builder.ret(status.code)


def _array_in(fields: Any, array_type: Any, context: Any, builder: Any) -> Any:
    def word(words: Any, number: int) -> Any:
        return builder.load(builder.gep(words, [_WORD(number)]))

    def by_axis(field: int) -> list[Any]:
        words = builder.inttoptr(word(fields, field), _WORD.as_pointer())
        return [word(words, axis) for axis in range(array_type.ndim)]

    array = context.make_array(array_type)(context, builder)
    data = builder.inttoptr(word(fields, _DATA), array.data.type)
    item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
    context.populate_array(
        array, data=data, shape=by_axis(_SHAPE), strides=by_axis(_STRIDES), itemsize=item_size, meminfo=None
    )
    return array._getvalue()
