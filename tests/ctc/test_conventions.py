import json
import math

import pytest
import torch
from torch.nn import functional

from segtrain import converters, ctc_loss
from segtrain.ctc import threads
from tests.helpers import ROOT


def test_burns_published_value_and_reductions():
    vector = json.loads((ROOT / "tests/vectors/ctc.json").read_text())
    log_probs, target = torch.tensor([vector["log_probs"]] * 2), vector["target"]
    arguments = log_probs, target * 2, [len(log_probs[0])] * 2, [len(target)] * 2, vector["blank"]
    for reduction, expected in (("none", [1, 1]), ("sum", 2), ("mean", 1 / len(target))):
        loss = ctc_loss(*arguments, reduction, batch_first=True)
        torch.testing.assert_close(loss, torch.tensor(expected) * vector["loss"], rtol=1e-5, atol=0)


@pytest.mark.parametrize("classes", [8, 514])
@pytest.mark.parametrize("blank_last", [False, True])
@pytest.mark.parametrize("norm_by_times", [False, True])
def test_paddles_packed_logits(classes, blank_last, norm_by_times):
    torch.manual_seed(0)
    frames, labels, blank = [0, 4, 5, 8, 11], [0, 3, 4, 8, 12], classes - 1 if blank_last else 0
    packed, targets = torch.randn(11, classes, requires_grad=True), torch.arange(12) % 6 + 1
    logits, lengths = converters.unpack_frames(packed, frames)
    arguments = logits, targets, lengths, converters.lengths_from_offsets(labels), blank, "none", True
    losses = ctc_loss(*arguments, from_logits=True, norm_by_times=norm_by_times)
    (gradient,) = torch.autograd.grad(losses.sum(), packed)
    assert losses[2:].tolist() == [0, 0]
    for item in range(2):
        rows, spelling = slice(*frames[item : item + 2]), targets[slice(*labels[item : item + 2])]
        time = len(packed[rows])
        expected = functional.ctc_loss(packed[rows].log_softmax(1), spelling, [time], [len(spelling)], blank, "sum")
        torch.testing.assert_close(losses[item], expected)
        slopes = torch.autograd.grad(expected, packed)[0][rows]
        torch.testing.assert_close(gradient[rows], slopes / time if norm_by_times else slopes)
    assert not gradient[5:].any()


def test_caffes_three_forms_give_one_loss():
    logits = torch.randn(5, 2, 8)
    expected = functional.ctc_loss(logits.log_softmax(2), torch.tensor([3, 1, 2]), [5, 3], [2, 1])
    lengths = converters.lengths_from_flags([[0, 0], [1, 1], [1, 1], [1, 0], [1, 1]])
    for targets, sizes in (
        converters.drop_blanks([[0, 3, 0, 1], [2, 0, 0, 0]]),
        converters.from_time_major([[3, 2], [1, 7], [7, 7]], [2, 1]),
        converters.from_time_major([[3, 2], [1, -1], [-1, 4]]),
    ):
        torch.testing.assert_close(ctc_loss(logits, targets, lengths, sizes, from_logits=True), expected)


def test_caffes_mean_of_the_finite_losses():
    logits, targets = torch.randn(2, 3, 8, requires_grad=True), [[1, 1], [1, 2], [3, 4]]
    each = ctc_loss(logits, targets, [2, 2, 2], [2, 2, 1], reduction="none", from_logits=True)
    mean = ctc_loss(logits, targets, [2, 2, 2], [2, 2, 1], reduction="finite_mean", from_logits=True)
    assert each[0] == math.inf
    torch.testing.assert_close(mean, each[1:].mean())
    torch.testing.assert_close(torch.autograd.grad(mean, logits), torch.autograd.grad(each[1:].mean(), logits))
    none = ctc_loss(logits, targets, [1, 1, 1], [2, 2, 2], reduction="finite_mean", from_logits=True)
    assert none == 0
    assert not torch.autograd.grad(none, logits)[0].any()


def test_a_kernel_failure_names_the_kernel():
    def starved(*_workers):
        raise MemoryError("no room")

    with pytest.raises(RuntimeError, match="CPU CTC kernel starved failed: no room"):
        threads.launch(threads.Kernel(starved, starved), 2)


def test_keras_sparse_labels_there_and_back():
    indices, values, shape = converters.dense_to_sparse([[4, 0, 9], [9, 9, 9], [2, 9, 9]], [[2], [0], [1]])
    assert indices.dtype == shape.dtype == torch.int64
    assert (indices.tolist(), values.tolist(), shape.tolist()) == ([[0, 0], [0, 1], [2, 0]], [4, 0, 2], [3, 3])
    dense, lengths = converters.sparse_to_dense(indices, values, shape)
    assert (dense.tolist(), lengths.tolist()) == ([[4, 0, -1], [-1, -1, -1], [2, -1, -1]], [2, 0, 1])


@pytest.mark.parametrize(
    ("convert", "arguments", "message"),
    [
        (converters.lengths_from_offsets, ([0, 3, 2],), "never falls"),
        (converters.unpack_frames, (torch.zeros(4, 3), [0, 3]), "offsets end at 3"),
        (converters.drop_blanks, ([1, 2],), "two dimensions"),
        (converters.dense_to_sparse, ([[1]], [2]), "between 0 and 1"),
        (converters.sparse_to_dense, ([[0, 1]], [5], [1, 2]), "without gaps"),
        (converters.sparse_to_dense, ([[1, 0]], [5], [1, 2]), "outside"),
    ],
)
def test_converters_refuse_what_does_not_fit(convert, arguments, message):
    with pytest.raises(ValueError, match=message):
        convert(*arguments)
