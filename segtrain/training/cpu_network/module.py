"""Stands in for a `Network` in training, and shares each batch's utterances among threads."""

import functools
import operator
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from segtrain.acoustic.encoder import Network
from segtrain.base import memory
from segtrain.base.arrays import Frames, NamedArrays
from segtrain.base.parallel.threads import single_threaded_torch
from segtrain.base.settings import ModelSettings
from segtrain.training.cpu_network.passes import Activations, Passes, gradient_of, laid_out, zero_sums


class CpuNetwork(nn.Module):
    """Has the network's parameters. They may change only after a backward pass, as they are laid out once for each.

    It skips a batch's padding, whose logits are zero. Each thread has a fixed share of the utterances, so the gradients
    are always summed in one order.
    """

    def __init__(self, network: Network, settings: ModelSettings, pool: Executor, thread_count: int) -> None:
        super().__init__()
        self.network = network
        self._pool = pool
        self._thread_count = thread_count
        self._passes = Passes(settings)
        self._parameter_values = {name: one.detach().numpy() for name, one in network.named_parameters()}
        self._weights: NamedArrays = {}

    def forward(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, None]:
        if torch.is_grad_enabled():
            return _WithGradients.apply(self, frames, lengths, *self.network.parameters()), None
        logits, _ = self.logits(frames.numpy(), lengths.tolist(), keeps_activations=False)
        return logits, None

    def logits(
        self, frames: Frames, lengths: list[int], keeps_activations: bool
    ) -> tuple[Tensor, dict[int, Activations]]:
        self._weights = self._weights or self._for_each_parameter(laid_out)
        logits = np.zeros((*frames.shape[:2], self.network.output.out_features), np.float32)
        kept = {}

        def run_share(items: list[int]) -> None:
            for item in items:
                real = item, slice(lengths[item])
                activations = self._passes.forward(self._weights, frames[real], logits[real])
                if keeps_activations:
                    kept[item] = activations

        list(self._pool.map(run_share, self._shares(lengths)))
        return torch.from_numpy(logits), kept

    def gradients(self, logit_gradients: Frames, lengths: list[int], kept: dict[int, Activations]) -> list[Tensor]:
        """Of each parameter."""
        weights, self._weights = self._weights, {}

        def run_share(items: list[int]) -> NamedArrays:
            sums = zero_sums(weights)
            for item in items:
                self._passes.backward(weights, kept.pop(item), logit_gradients[item, : lengths[item]], sums)
            return sums

        of_shares = list(self._pool.map(run_share, self._shares(lengths)))

        def gradient(name: str, value: Frames) -> Frames:
            return gradient_of(name, value, functools.reduce(operator.iadd, (sums[name] for sums in of_shares)))

        return list(map(torch.from_numpy, self._for_each_parameter(gradient).values()))

    def _for_each_parameter(self, work: Callable[[str, Frames], Frames]) -> NamedArrays:
        values = self._parameter_values
        of_matrices = {name: self._pool.submit(work, name, value) for name, value in values.items() if value.ndim > 1}
        return {
            name: of_matrices[name].result() if name in of_matrices else work(name, values[name]) for name in values
        }

    def _shares(self, lengths: list[int]) -> list[list[int]]:
        """From the longest utterance on, each goes to the share that has the fewest frames."""
        shares: list[list[int]] = [[] for _ in range(min(self._thread_count, len(lengths)))]
        for item in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
            min(shares, key=lambda share: sum(lengths[one] for one in share)).append(item)
        return shares


class _WithGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, network: CpuNetwork, frames: Tensor, lengths: Tensor, *_parameters: Tensor) -> Tensor:
        context.network, context.lengths = network, lengths.tolist()
        logits, context.kept = network.logits(frames.numpy(), context.lengths, keeps_activations=True)
        return logits

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *context.network.gradients(upstream.numpy(), context.lengths, context.kept)


@contextmanager
def cpu_network(network: Network, settings: ModelSettings) -> Iterator[CpuNetwork]:
    """Takes as many threads as torch has. Torch keeps one, since its others would spin on the cores while they wait."""
    memory.keep_freed()
    thread_count = torch.get_num_threads()
    pool = ThreadPoolExecutor(thread_count, initializer=functools.partial(torch.set_flush_denormal, True))
    with single_threaded_torch(), threadpool_limits(1, "blas"), pool:
        yield CpuNetwork(network, settings, pool, thread_count)
