"""A second device for a machine without a GPU. It answers to `cuda`, computes on the CPU, and is as strict as CUDA.

A tensor is on it if its storage has a mark, which views and parameters therefore share. A torch function mode sees
every call from Python, refuses those that CUDA would, and marks the results. It shows nothing of CUDA's own
arithmetic, half precision, streams or memory.
"""

import re
import threading
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from segtrain import ctc
from segtrain.acoustic import encoder
from segtrain.ctc import backend, cpu, cpu_graph
from segtrain.ctc.labels import Scored

GPU = torch.device("cuda", 0)
_PROPERTIES = {"device": GPU, "is_cuda": True, "is_cpu": False, "get_device": 0}
_NEED_THE_HOST = {"numpy", "__array__", "__dlpack__", "pin_memory"}
_IGNORE_DEVICES = {"device", "_parse_to", "copy_", "__set__", "_has_compatible_shallow_copy_type", "backward"}
_TAKE_ONLY_A_SHAPE = {"expand_as", "view_as", "reshape_as"}
_IN_PLACE = re.compile(r"\w*[^_]_|__i(add|sub|mul|truediv|and|or)__")
_TAKE_NO_SCALARS = {"cat", "stack", "_fused_adamw_"}


class DeviceError(BaseException):
    """No handler in the product may take it for a failure that it can explain."""


def is_on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return hasattr(tensor.untyped_storage(), "is_on_stand_in")


def _marked(values):
    with torch._C.DisableTorchFunction():
        for tensor in _tensors(values):
            tensor.untyped_storage().is_on_stand_in = True
    return values


def _tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def _require(condition, message):
    if not condition:
        raise DeviceError(message)


def _placed(result, on_gpu):
    """A change of device always copies."""
    if is_on_gpu(result) == on_gpu:
        return result
    return _marked(result.clone()) if on_gpu else result.clone()


class _Strictness(TorchFunctionMode):
    def __init__(self, calls):
        super().__init__()
        self._calls = calls

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        name = function.__name__
        if name in _IGNORE_DEVICES:
            return function(*arguments, **keywords)
        if name == "__get__":
            name = function.__self__.__name__
        if name in ("to", "cpu", "cuda", "type_as"):
            return _moved(name, *arguments, **keywords)
        if keywords.get("device") is not None:
            return _created(function, arguments, keywords)
        if name == "pin_memory" and not is_on_gpu(arguments[0]):
            return arguments[0].clone()

        operands = _tensors(arguments[0] if name in _TAKE_ONLY_A_SHAPE else (arguments, keywords))
        if not any(map(is_on_gpu, operands)):
            return function(*arguments, **keywords)
        self._calls[name] += 1
        if name in _PROPERTIES:
            return _PROPERTIES[name]
        if name in _NEED_THE_HOST:
            _require(keywords.get("force"), f"{name} needs a tensor on the CPU")
            return arguments[0].detach().clone().numpy()
        if name in ("__getitem__", "__setitem__"):
            _check_indexing(*arguments)
        else:
            _check_operands(name, operands)
        return _marked(function(*arguments, **keywords))


def _check_operands(name, operands):
    """A scalar from the CPU may join in, but cannot take the result."""
    if name == "multi_head_attention_forward":  # WavLM passes an empty tensor for weights that are not used.
        operands = [operand for operand in operands if operand.numel()]
    is_in_place = _IN_PLACE.fullmatch(name)
    for number, operand in enumerate(operands):
        may_be_scalar = name not in _TAKE_NO_SCALARS and not (is_in_place and number == 0)
        _require(is_on_gpu(operand) or (may_be_scalar and operand.ndim == 0), f"{name} got tensors on two devices")


def _check_indexing(tensor, index, value=None):
    """Indices may come from the CPU. Writing to a slice is a copy, which may cross devices."""
    indices = [one for one in _tensors(index) if one.ndim]
    if not is_on_gpu(tensor):
        _require(not any(map(is_on_gpu, indices)), "a tensor on the CPU got indices on the GPU")
    if indices and isinstance(value, Tensor) and value.ndim:
        _require(is_on_gpu(value) == is_on_gpu(tensor), "an indexed assignment got tensors on two devices")


def _moved(name, tensor, *arguments, copy=False, **keywords):
    if name in ("cpu", "cuda"):
        arguments = (name,)
    if arguments and isinstance(arguments[0], Tensor):
        arguments = GPU if is_on_gpu(arguments[0]) else arguments[0].device, arguments[0].dtype
    device, dtype, _, memory_format = torch._C._nn._parse_to(*arguments, **keywords)
    on_gpu = is_on_gpu(tensor) if device is None else device.type == "cuda"
    real_device = "cpu" if on_gpu else device
    result = tensor.to(real_device, dtype, copy=copy, memory_format=memory_format or torch.preserve_format)
    return _placed(result, on_gpu)


def _created(function, arguments, keywords):
    on_gpu = torch.device(keywords["device"]).type == "cuda"
    if on_gpu:
        _require(keywords.get("generator") is None, "a generator of the CPU cannot fill a tensor on the GPU")
        keywords = keywords | {"device": "cpu"}
    return _placed(function(*arguments, **keywords), on_gpu)


def _strict_backward(apply, calls):
    """Autograd runs a function's own backward pass outside the mode, and hands it tensors without a mark."""

    def checked(context, *upstream):
        inputs = _tensors(context.saved_tensors)
        if not any(map(is_on_gpu, inputs)):
            return apply(context, *upstream)
        with _Strictness(calls):
            gradients = apply(context, *_marked(upstream))
        _require(all(map(is_on_gpu, _tensors(gradients))), "a tensor on the GPU got a gradient on the CPU")
        return gradients

    return checked


def _kernels(calls):
    """In place of Triton's, which likewise take only tensors on the GPU."""

    def on_cpu(value):
        tensors = _tensors(vars(value)) if hasattr(value, "__dataclass_fields__") else [value]
        _require(all(map(is_on_gpu, tensors)), "a GPU kernel got a tensor on the CPU")
        calls["kernel"] += 1
        return backend.moved(value, "cpu")

    def standard(scores, batch, options, with_gradient):
        loss, backward = cpu.standard(on_cpu(scores).float(), on_cpu(batch), options, with_gradient)
        return Scored(loss.to(GPU), backward and (lambda upstream: backward(on_cpu(upstream)).to(GPU)))

    def forward_backward(scores, lengths, graphs):
        _require(max(lengths.tolist()) <= scores.shape[1], "a GPU kernel would read past the end of its scores")
        results = cpu_graph.forward_backward(on_cpu(scores).float(), on_cpu(lengths), on_cpu(graphs))
        return tuple(result.to(GPU) for result in results)

    return SimpleNamespace(standard=standard, forward_backward=forward_backward)


@contextmanager
def stand_in_gpu(why_not_triton=None):
    """For this thread and those that it starts. Gives the count of each function's calls on the device."""
    calls = Counter()
    run_thread = threading.Thread.run

    def run_strictly(thread):
        with _Strictness(calls):
            run_thread(thread)

    cuda = {
        "is_available": lambda: True,
        "current_device": lambda: GPU.index,
        "set_device": lambda _: None,
        "get_device_capability": lambda _: (8, 0),
        "mem_get_info": lambda *_: (2**33, 2**33),
        "is_bf16_supported": lambda *_, **__: True,
        "is_current_stream_capturing": lambda: False,
        "default_generators": [torch.Generator()],
    }
    with pytest.MonkeyPatch.context() as patch, _Strictness(calls):
        for name, value in cuda.items():
            patch.setattr(torch.cuda, name, value)
        patch.setattr(threading.Thread, "run", run_strictly)
        patch.setattr(BackwardCFunction, "apply", _strict_backward(BackwardCFunction.apply, calls))
        patch.setattr(backend, "why_not_triton", lambda _: why_not_triton)
        patch.setattr(ctc, "gpu", _kernels(calls), raising=False)
        patch.setattr(encoder, "_pools", {})  # Its noise must not reach a real GPU's tests.
        yield calls
