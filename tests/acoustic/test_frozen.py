"""The network without torch, against torch's own."""

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from segtrain.acoustic import frozen
from segtrain.acoustic.encoder import Network
from segtrain.acoustic.frozen import FrozenNetwork
from segtrain.acoustic.integer_products import IntegerPanels, multiply_integers
from segtrain.acoustic.products import in_panels
from segtrain.acoustic.softmax import log_softmax, log_sum_exp, relative_ratios
from segtrain.aligner import builtin
from segtrain.base.settings import ModelSettings
from segtrain.compiled.kernel import has_avx2
from tests.helpers import samples_of

FEATURES = 39


def weights_of(network):
    return {name: value.numpy() for name, value in network.state_dict().items()}


@pytest.fixture(scope="module", autouse=True)
def in_floats():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frozen, "has_avx2", lambda: False)
        yield


@settings(max_examples=40)
@given(
    width=st.sampled_from([8, 20, 32, 52]),
    kernels=st.lists(st.sampled_from([1, 3, 5, 9]), min_size=1, max_size=3),
    dilations=st.lists(st.sampled_from([1, 2, 3, 8, 16]), max_size=3),
    classes=st.integers(2, 40),
    frame_count=st.integers(1, 70),
)
@example(width=20, kernels=[3, 3], dilations=[1, 7], classes=17, frame_count=1_111)  # More tiles than go at once.
def test_any_shape_gives_torchs_logits(width, kernels, dilations, classes, frame_count):
    shape = ModelSettings(width=width, kernels=kernels, dilations=dilations)
    torch.manual_seed(frame_count)
    network = Network(shape, FEATURES, classes).eval().requires_grad_(False)
    for parameter in network.parameters():
        parameter += 0.1 * torch.randn_like(parameter)  # A new norm would hide a mistake in its gains or biases.
    frames = torch.randn(frame_count, FEATURES)
    (expected,), _ = network(frames[None])
    found = FrozenNetwork(shape, FEATURES, classes, weights_of(network)).logits(frames.numpy())
    np.testing.assert_allclose(found, expected, atol=2e-5 * float(expected.abs().max()))


@pytest.mark.skipif(not has_avx2(), reason="this processor multiplies in floats")
@pytest.mark.parametrize("frame_count", [1, 23, 700])
def test_integers_keep_the_builtin_models_logits(monkeypatch, frame_count):
    model = builtin.model()
    frames = np.resize(model.front_end.frames([samples_of()]), (frame_count, FEATURES))
    in_floats, in_integers = (
        FrozenNetwork(model.settings.model, FEATURES, model.class_count, model.network_weights()) for _ in range(2)
    )
    expected = in_floats.logits(frames)
    monkeypatch.setattr(frozen, "has_avx2", has_avx2)
    assert 0 < np.abs(in_integers.logits(frames) - expected).max() < 0.01


@pytest.mark.skipif(not has_avx2(), reason="this processor multiplies in floats")
@pytest.mark.parametrize("depth", [16, 2048])
def test_no_sum_of_integers_overflows(depth):
    rows = np.zeros((1, 6, depth), np.float32)
    rows[0, 0], rows[0, 1], rows[0, 2, :2], rows[0, 3, 0] = 1e6, -1e-6, 1, 1
    matrix = np.zeros((1, depth, 16), np.float32)
    matrix[0, :, 0], matrix[0, :2, 1] = 1, (depth / 2) ** 0.5  # Each is parallel to a row.
    products = np.empty((1, 6, 16), np.float32)
    room = np.empty(rows.shape[1:], np.int16), np.empty(6, np.float32)
    multiply_integers(rows, *IntegerPanels.of(in_panels(matrix)), 6, *room, products)
    np.testing.assert_allclose(products, rows @ matrix, rtol=2e-3)


def test_weights_of_another_shape_are_refused():
    weights = weights_of(Network(ModelSettings(width=16), FEATURES, 5))
    with pytest.raises(ValueError, match="do not fit"):
        FrozenNetwork(ModelSettings(width=32), FEATURES, 5, weights)


def test_a_model_whose_network_was_taken_scores_with_the_changed_weights():
    model = builtin.model()
    frames = np.random.default_rng(0).normal(size=(50, FEATURES)).astype(np.float32)
    model.freeze()
    before = model.log_probs(frames)
    with torch.no_grad():
        model.network.output.bias[0] += 1
    for _ in range(2):
        gains = model.log_probs(frames) - before
        np.testing.assert_allclose(gains[:, 0] - gains[:, 1], 1, atol=1e-3)
        model.freeze()


@pytest.mark.parametrize("classes", [2, 15, 16, 17, 142])
def test_sums_of_exponentials(classes):
    scores = np.random.default_rng(0).normal(0, 40, (9, classes)).astype(np.float32)
    tensor = torch.from_numpy(scores)
    np.testing.assert_allclose(log_softmax(scores), tensor.log_softmax(dim=1), atol=1e-4)
    for values in (scores, tensor):
        np.testing.assert_allclose(log_sum_exp(values, slice(1, None)), tensor[:, 1:].logsumexp(dim=1), atol=1e-4)
    expected = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -50))
    np.testing.assert_allclose(relative_ratios(scores, -50.0), expected, rtol=1e-5)
