import numpy as np
import pytest
import torch

from segtrain.acoustic.encoder import Network
from segtrain.aligner import builtin
from segtrain.base.settings import ModelSettings
from segtrain.training.cpu_network.module import cpu_network
from segtrain.training.cpu_network.passes import has_kernels

FEATURES, CLASSES = 13, 21


def wide(**changes):
    return ModelSettings(
        **{"width": 48, "dropout": 0, "kernels": [5, 3], "dilations": [1, 8, 3], "blocks": 0} | changes
    )


def random_network(settings):
    torch.manual_seed(0)
    network = Network(settings, FEATURES, CLASSES)
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.ndim == 1:  # The norms start as ones and zeros, which would hide their gradients' faults.
                parameter += 0.3 * torch.randn_like(parameter)
    return network


def gradients_of(network, logits, upstream):
    return torch.autograd.grad((logits * upstream).sum(), list(network.parameters()))


@pytest.mark.parametrize("kernels", [[5, 3], [3], [1, 3, 3]])
@pytest.mark.parametrize("lengths", [[1], [33, 2, 32, 7], [530, 100]])
def test_logits_and_gradients_are_those_of_torch_on_each_utterance_alone(kernels, lengths):
    settings = wide(kernels=kernels)
    network = random_network(settings)
    frames, upstream = (torch.randn(len(lengths), max(lengths), size) for size in (FEATURES, CLASSES))
    with cpu_network(network, settings) as on_kernels:
        logits, _ = on_kernels(frames, torch.tensor(lengths))
        gradients = gradients_of(network, logits, upstream)

    alone = [network(one[None, :length])[0][0] for one, length in zip(frames, lengths)]
    expected = torch.nn.utils.rnn.pad_sequence(alone, batch_first=True)
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
    for found, wanted in zip(gradients, gradients_of(network, expected, upstream), strict=True):
        assert found.shape == wanted.shape
        assert (found - wanted).norm() < 1e-4 * wanted.norm()


def test_a_step_of_the_optimiser_reaches_the_next_pass():
    network = random_network(wide())
    frames, lengths = torch.randn(1, 40, FEATURES), torch.tensor([40])
    with cpu_network(network, wide()) as on_kernels:
        before, _ = on_kernels(frames, lengths)
        before.square().mean().backward()
        with torch.no_grad():
            for parameter in network.parameters():
                parameter -= parameter.grad
            after, _ = on_kernels(frames, lengths)
            assert not np.allclose(after, before, atol=0.01)
            torch.testing.assert_close(after, network(frames)[0], atol=1e-4, rtol=0)


def test_only_networks_like_the_builtin_one_take_the_kernels():
    assert has_kernels(builtin.model().settings.model)
    for change in {"dropout": 0.1}, {"width": 64}, {"kernels": [5, 5]}, {"dilations": []}, {"subsampling": 2}:
        assert not has_kernels(wide(**change))
