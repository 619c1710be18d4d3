"""A gradient's memory is used again, but never while anything can still reach it."""

import collections
import weakref

import numpy as np
import pytest
import torch

from segtrain import ctc_loss
from segtrain.ctc import recycling
from tests.ctc.test_loss import assert_exact, case

FLOAT32 = np.dtype(np.float32)


@pytest.fixture(autouse=True)
def small_blocks_and_no_earlier_ones(monkeypatch):
    monkeypatch.setattr(recycling, "_SMALLEST", 2**17)
    monkeypatch.setattr(recycling, "_blocks", collections.deque(maxlen=recycling._blocks.maxlen))


def gradient_of(logits, *labels):
    return torch.autograd.grad(ctc_loss(logits.requires_grad_(), *labels, from_logits=True), logits)[0]


@pytest.mark.parametrize(
    "keep",
    [
        lambda whole: whole,
        lambda whole: whole[3],
        lambda whole: whole.detach().numpy()[3],
        torch.Tensor.untyped_storage,
    ],
    ids=["tensor", "view", "array", "storage"],
)
def test_whatever_is_kept_of_a_gradient_never_changes(keep):
    logits, *labels = case(60, 9, 40, 20)
    kept = keep(gradient_of(logits, *labels))
    before = kept.tolist()
    for factor in range(2, 6):
        gradient_of(factor * logits.detach(), *labels)
    assert kept.tolist() == before


def test_losses_that_wait_for_their_backward_pass_share_nothing():
    logits, *labels = case(60, 9, 40, 20)
    batches = [(factor * logits).requires_grad_() for factor in range(1, 5)]
    expected = [gradient_of(batch, *labels).clone() for batch in batches]
    sum(ctc_loss(batch, *labels, from_logits=True) for batch in batches).backward()
    assert all(torch.equal(batch.grad, gradient) for batch, gradient in zip(batches, expected))


@pytest.mark.parametrize("classes", [40, 200])
def test_a_dropped_gradients_memory_is_used_again_and_nothing_of_it_shows(classes):
    logits, *labels = case(60, 9, classes, 20)
    address = gradient_of(logits.clone(), *labels).fill_(torch.nan).data_ptr()
    (block,) = recycling._blocks
    assert_exact(logits, *labels)
    assert any(later.memory is block.memory for later in recycling._blocks)
    assert address == np.frombuffer(block.memory).ctypes.data


def test_a_large_block_is_freed_when_the_gradients_get_small():
    recycling.empty((2**20,), FLOAT32)
    large = weakref.ref(recycling._blocks[0].memory)
    recycling.empty((2**16,), FLOAT32)
    assert large() is None
