"""Compares the Triton kernels with the CPU's. test_triton.py runs it under the interpreter and on hardware."""

import math
import sys
from dataclasses import replace
from unittest import mock

import torch
import triton.language as tl
from triton.runtime import interpreter

from segtrain.aligner.graph import Garbage, word_graph
from segtrain.ctc import backend, cpu, cpu_graph, gpu
from segtrain.ctc.graph import GraphBatch
from segtrain.ctc.labels import LabelBatch, Options


def compare_standard(scores, batch, options, device):
    expected, expected_backward = cpu.standard(scores.double(), batch, options, with_gradient=True)
    upstream = torch.linspace(0.5, 2, expected.numel()).view(expected.shape)
    arguments = scores.to(device), backend.moved(batch, device), options
    loss, backward = gpu.standard(*arguments, with_gradient=True)
    gradient = backward(upstream.to(device)).cpu().double()
    torch.testing.assert_close(loss.cpu().double(), expected, rtol=1e-5, atol=1e-5, equal_nan=True)
    torch.testing.assert_close(gradient, expected_backward(upstream), rtol=0, atol=2e-5, equal_nan=True)
    torch.testing.assert_close(gpu.standard(*arguments, with_gradient=False).loss, loss, rtol=0, atol=0, equal_nan=True)


def check_standard(device):
    torch.manual_seed(0)
    targets = [[1, 3, 3], [2, 2, 2], [4, 1, 2], [4, 1, 2], [4, 1, 2], [3, 1, 2]]
    # Ordinary, impossible by repeats, an empty target, no frames, neither, and a NaN inside.
    batch = LabelBatch.of(targets, [5, 2, 2, 0, 0, 3], [3, 2, 0, 2, 0, 1], (6, 5, 7), 0)
    scores = torch.randn(5, 6, 7).transpose(0, 1) * 60
    scores[:, :, 6], scores[2, 2:], scores[5, 1, 0] = -math.inf, math.nan, math.nan
    compare_standard(scores, batch, Options(from_logits=True), device)
    compare_standard(scores.contiguous() / 30, batch, Options(from_logits=False), device)
    without_nan = scores.nan_to_num(0, neginf=-math.inf)
    compare_standard(without_nan, batch, Options(True, "mean", zero_infinity=True, norm_by_times=True), device)


def check_half_precision(device):
    torch.manual_seed(1)
    batch = LabelBatch.of([[0, 1]], [3], [2], (1, 3, 4), 3)
    for dtype in (torch.float16, torch.bfloat16):
        compare_standard(torch.randn(1, 3, 4).to(dtype), batch, Options(from_logits=True), device)


def check_rows_longer_than_a_block(device):
    torch.manual_seed(2)
    block = 4 if device == "cpu" else 32  # The interpreter is slow, and has no warps for a block to fill.
    time, classes = block + block // 2 + 2, 2 * block + 1
    # The first item's labels cross into a second strip. The other has only its final blank there.
    targets = 1 + torch.rand(2, classes - 1).argsort()[:, : block + 2]
    targets[0, block] = targets[0, block - 1]  # So the step between the strips can skip a blank only backward.
    batch = LabelBatch.of(targets, [time, time - 1], [block + 2, block], (2, time, classes), 0)
    with mock.patch.multiple(gpu, _WARP_SIZE=block, _LARGEST_BLOCK=block, _LARGEST_STRIP=block):
        compare_standard(torch.randn(2, time, classes) * 3, batch, Options(from_logits=True), device)


def check_graphs(device):
    torch.manual_seed(3)
    words = [[[1, 2, 3], [4]], [[2, 2, 1]]]
    graphs = [word_graph(words, 0.3, 0.2, Garbage(5, 0.001)).graph, *(word_graph(words).graph for _ in range(2))]
    graphs[1].opens[6:], graphs[1].closes[:2] = 5, 3
    tables, lengths, scores = GraphBatch.of(graphs), torch.tensor([12, 10, 3]), torch.randn(3, 12, 6) * 10
    expected = cpu_graph.forward_backward(scores.double(), lengths, tables)
    found = gpu.forward_backward(scores.to(device), lengths.to(device), backend.moved(tables, device))
    assert expected[0].isfinite().tolist() == [True, True, False]
    for ours, theirs in zip(found, expected):
        torch.testing.assert_close(ours.cpu().double(), theirs, rtol=1e-5, atol=1e-5)


CHECKS = [check_standard, check_half_precision, check_rows_longer_than_a_block, check_graphs]


def mend_the_interpreter():
    """It gives a comparison its operands' type, and since Triton 3.9 then refuses the masks that are made of one."""
    binary_op = interpreter.InterpreterBuilder.binary_op

    def typed_binary_op(*arguments):
        result = binary_op(*arguments)
        if result.data.dtype == bool:
            result.dtype = tl.int1
        return result

    interpreter.InterpreterBuilder.binary_op = typed_binary_op


def spare_the_interpreter_idle_work():
    """Half of its time goes into two things that have no effect."""
    # It tests each integer operation for overflow, and outside its debug mode drops the answer.
    builder = interpreter.interpreter_builder
    builder.options = replace(builder.options, sanitize_overflow=False)

    # It patches triton.language at every call of a device function, where once for each module and launch is enough.
    patch_language, launch = interpreter._patch_lang, interpreter.GridExecutor.__call__
    patched = {}

    def patch_once(function):
        if function.__module__ not in patched:
            patched[function.__module__] = patch_language(function)
        return patched[function.__module__]

    def launch_afresh(*arguments, **keywords):
        patched.clear()
        return launch(*arguments, **keywords)

    interpreter._patch_lang, interpreter.GridExecutor.__call__ = patch_once, launch_afresh


if __name__ == "__main__":
    mend_the_interpreter()
    spare_the_interpreter_idle_work()
    for check in CHECKS:
        check(sys.argv[1])
    print(len(CHECKS), "checks passed")
