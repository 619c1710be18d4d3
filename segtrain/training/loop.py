"""The one training loop. Each step's randomness follows from the seed and its number, so a resumed run repeats it."""

import copy
import functools
import math
import operator
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from segtrain.acoustic.encoder import Network, random_like
from segtrain.base import memory
from segtrain.base.arrays import NamedArrays
from segtrain.base.devices import choose_precision
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.threads import map_ahead
from segtrain.base.statistics import EpochFigures
from segtrain.training.cpu_network.module import cpu_network
from segtrain.training.cpu_network.passes import has_kernels
from segtrain.training.examples import split_into_batches
from segtrain.training.job import Job
from segtrain.training.objective import Batch, Objective
from segtrain.training.optimiser import AdamW

_FEWEST_STEPS = 24  # An epoch of a small corpus takes smaller batches, so that the encoder gets its updates.
_SMALLEST_BATCH = 2
_WARM_UP_SHARE = 0.05
_GRADIENT_NORM = 5.0
_PREFETCHED_BATCHES = 4
_OPTIMISER = "optimiser "


class Checkpoint(NamedTuple):
    """The state from which a training or an earlier phase goes on."""

    arrays: NamedArrays
    """Named "group/tensor"."""
    notes: dict[str, Any]


Save = Callable[[Checkpoint], None]


class Schedule:
    """Divides a training into epochs and steps, and gives each step its examples and its learning rate."""

    def __init__(self, objective: Objective[Any, Any]) -> None:
        settings = objective.settings.train
        group = objective.group
        self._objective = objective
        self._settings = settings
        self._group = group
        self._frame_counts = objective.examples.frame_counts

        frame_hours = objective.model.clock.frame_seconds / 3600
        corpus_hours = self._frame_counts.sum() * frame_hours
        epoch_share = min(1, (settings.epoch_hours or math.inf) / corpus_hours)
        self._epoch_examples = math.ceil(epoch_share * len(self._frame_counts))

        full_batches = math.ceil(self._epoch_examples / (settings.batch_size * group.world_size))
        smallest_batches = self._epoch_examples // (_SMALLEST_BATCH * group.world_size)
        self.epoch_steps = max(full_batches, min(_FEWEST_STEPS, smallest_batches))
        self.total_steps = self.epoch_steps * settings.epochs
        self.largest_batch = math.ceil(self._epoch_examples / (self.epoch_steps * group.world_size))

    def batch_makers(self, first_step: int) -> Iterator[Callable[[], Batch]]:
        """A function for each of this rank's batches. Every rank gets as many, and shortened epochs take turns."""
        by_length = self._objective.batches_by_length
        seed = self._settings.seed
        order = np.random.default_rng(seed).permutation(len(self._frame_counts))
        batch_count = self.epoch_steps * self._group.world_size
        for epoch in range(first_step // self.epoch_steps, self._settings.epochs):
            positions = np.arange(self._epoch_examples) + epoch * self._epoch_examples
            chosen = order.take(positions, mode="wrap")
            epoch_random = np.random.default_rng([seed, epoch])
            batches = split_into_batches(self._frame_counts[chosen], batch_count, epoch_random, by_length)
            for step, batch in enumerate(self._group.own_share(batches), epoch * self.epoch_steps):
                if step >= first_step:
                    step_random = np.random.default_rng([seed, epoch, step, self._group.rank + 1])
                    yield functools.partial(self._objective.batch, chosen[batch], step_random)

    def learning_rate(self, step: int) -> float:
        if self._settings.schedule == "constant":
            return self._settings.learning_rate
        share_done = step / self.total_steps
        warm_up = min(1, (share_done + 1 / self.total_steps) / _WARM_UP_SHARE)
        factor = warm_up * (1 + math.cos(math.pi * share_done)) / 2
        return self._settings.learning_rate * factor


class Trainer:
    """Trains an objective's model, averages its weights, and keeps those of the best epoch."""

    @memory.raising_memory_error()
    def __init__(self, objective: Objective[Any, Any], job: Job) -> None:
        self._objective = objective
        self._device = device = job.device
        self._group = objective.group
        self._settings = objective.settings.train
        self._schedule = Schedule(objective)
        self._precision = choose_precision(self._settings.precision, device)
        longest = int(objective.examples.frame_counts.max())
        step_bytes = objective.step_bytes(self._schedule.largest_batch, longest, self._precision)
        job.require_room(objective.model.weight_bytes, step_bytes)

        self._network: Network = objective.model.network.to(device)
        self._averaged = copy.deepcopy(self._network)
        self._best = copy.deepcopy(self._network)
        self._module: torch.nn.Module = self._network
        self._parameters = list(self._network.parameters())
        self._optimiser = AdamW(self._parameters, self._settings.weight_decay)
        self._scaler = torch.GradScaler(device.type, enabled=self._precision == torch.float16)

        self._loss_sum = torch.zeros((), device=device)
        self._step = 0
        self._seconds = 0.0
        self._best_epoch = 0
        self._is_restored = False
        self._has_settled = False
        self.history: list[EpochFigures] = []

    @memory.raising_memory_error()
    def run(self, save: Save, label: str) -> EpochFigures:
        """Trains to the end, leaves the best weights in the model, and returns the figures of their epoch.

        Only rank 0 calls `save`.
        """
        if not self._is_restored:
            self._objective.begin()
        try:
            if self._step < self._schedule.total_steps and not self._has_settled:
                self._objective.progress.start(label, self._schedule.total_steps - self._step)
                with self._quickest_network() as network:
                    self._module = self._objective.network = network
                    if self._group.world_size > 1:
                        self._module = torch.nn.parallel.DistributedDataParallel(network)
                    self._train(save)
        except RuntimeError as error:
            if not memory.is_out_of_memory(error):
                raise
            remedy = f"lower train.batch_size from {self._settings.batch_size}, and continue with --resume"
            raise SegtrainError(f"{self._device} ran out of memory; {remedy}") from error
        self._network.load_state_dict(self._best.state_dict())
        self._network.eval()
        self._objective.finish()
        return self.history[self._best_epoch - 1] if self.history else {}

    def _quickest_network(self) -> AbstractContextManager[torch.nn.Module]:
        settings = self._objective.settings.model
        is_on_cpu = self._device.type == "cpu" and self._precision == torch.float32
        if is_on_cpu and self._objective.may_skip_padding and has_kernels(settings):
            return cpu_network(self._network, settings)
        return nullcontext(self._network)

    def _train(self, save: Save) -> None:
        last_step = time.monotonic()
        last_save = last_step
        for number, batch in enumerate(self._batches()):
            if number == 0 and self._device.type != "cpu":
                self._objective.check_device(batch)
            self._learn(batch)
            self._step += 1

            now = time.monotonic()
            self._seconds += now - last_step
            last_step = now
            ends_epoch = self._step % self._schedule.epoch_steps == 0
            note = self._end_epoch() if ends_epoch else None
            save_is_due = ends_epoch or now - last_save >= self._settings.checkpoint_seconds
            if save_is_due and self._group.is_rank_zero:
                save(self.checkpoint())
                last_save = time.monotonic()
            if self._has_settled:
                self._objective.progress.advance(1 + self._schedule.total_steps - self._step, note)
                return
            self._objective.progress.advance(1, note)

    def _batches(self) -> Iterator[Batch]:
        makers = self._schedule.batch_makers(self._step)
        if self._device.type == "cpu":  # A second thread would only take a core from the encoder.
            yield from map(operator.call, makers)
            return
        from segtrain.ctc import backend  # It starts numba, which an aligner on the CPU does without.

        with ThreadPoolExecutor(1) as pool:
            for batch in map_ahead(pool, operator.call, makers, _PREFETCHED_BATCHES):
                yield backend.moved(batch, self._device)

    def _forward(self, frames: Tensor, lengths: Tensor | None) -> Any:
        noisy = frames.add(random_like(frames), alpha=self._objective.settings.augment.noise)
        with torch.autocast(self._device.type, self._precision, enabled=self._precision != torch.float32):
            return self._module(noisy, lengths)

    def _learn(self, batch: Batch) -> None:
        self._seed_step()
        self._optimiser.learning_rate = self._schedule.learning_rate(self._step)
        if not self._network.training:
            self._network.train()
        loss = self._objective.loss(self._forward, batch, self._step / self._schedule.total_steps)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        optimiser = cast(torch.optim.Optimizer, self._optimiser)
        self._scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(self._parameters, _GRADIENT_NORM, foreach=self._device.type != "mps")
        self._scaler.step(optimiser)
        self._scaler.update()
        self._loss_sum += loss.detach()
        self._update_average()

    def _seed_step(self) -> None:
        seed = hash((self._settings.seed, self._step, self._group.rank))
        torch.default_generator.manual_seed(seed)
        if self._device.type == "cuda":  # torch.manual_seed would seed every device of every kind.
            torch.cuda.default_generators[self._device.index].manual_seed(seed)
        elif self._device.type != "cpu":
            torch.manual_seed(seed)

    def _update_average(self) -> None:
        """An exponential moving average whose memory is a fixed share of the steps so far."""
        decay = 1 - 1 / (1 + self._settings.averaging * self._step)
        averaged = [*self._averaged.parameters(), self._averaged.prior]
        current = [*self._parameters, self._network.prior]
        get_ema_multi_avg_fn(decay)(averaged, current, None)

    def _finite_mean_loss(self) -> float:
        loss = float(self._loss_sum) / self._schedule.epoch_steps
        if not math.isfinite(loss):
            raise SegtrainError(
                f"the loss is not finite by step {self._step}, so nothing since the last checkpoint was saved; "
                "train again with --overwrite and a lower train.learning_rate"
            )
        return loss

    def _end_epoch(self) -> str:
        """Validates the averaged weights, keeps them if they are the best, and returns a note for the progress bar."""
        epoch = self._step // self._schedule.epoch_steps
        loss = self._finite_mean_loss()
        self._loss_sum.zero_()
        figures = {}
        watched = {}
        if self._group.is_rank_zero:
            model = self._objective.model.with_network(self._averaged)
            figures = self._objective.validate(model)
            watched = self._objective.watch(model, self._step / self._schedule.total_steps)
        progress = {"epoch": epoch, "seconds": round(self._seconds, 1), "loss": round(loss, 5)}
        self.history.append(progress | figures | watched)
        self._has_settled = self._group.broadcast(self._objective.has_settled(self.history))

        note = f"epoch {epoch}, loss {loss:.3f}"
        is_best = True
        if figures:
            criterion = next(iter(figures))
            is_best = figures[criterion] <= self.history[self._best_epoch - 1][criterion]
            note += f", {criterion.replace('_', ' ')} {figures[criterion]}"
        if is_best:
            self._best.load_state_dict(self._averaged.state_dict())
            self._best_epoch = epoch
        return note

    def _networks(self) -> dict[str, Network]:
        return {"network": self._network, "average": self._averaged, "best": self._best}

    def checkpoint(self) -> Checkpoint:
        self._finite_mean_loss()
        groups = {name: network.state_dict() for name, network in self._networks().items()}
        for number, state in self._optimiser.state.items():
            groups[f"{_OPTIMISER}{number}"] = state
        groups["objective"] = self._objective.state
        groups["loop"] = {"loss_sum": self._loss_sum}
        arrays = {}
        for group, tensors in groups.items():
            for name, tensor in tensors.items():
                arrays[f"{group}/{name}"] = tensor.numpy(force=True)
        notes = {
            "step": self._step,
            "steps": self._schedule.epoch_steps,
            "seconds": self._seconds,
            "best_epoch": self._best_epoch,
            "history": self.history,
            "scaler": self._scaler.state_dict(),
        }
        return Checkpoint(arrays, notes)

    @memory.raising_memory_error()
    def restore(self, checkpoint: Checkpoint) -> None:
        """Goes on from a checkpoint. With another batch size or number of processes, the place in the epoch is kept."""
        groups: dict[str, dict[str, Tensor]] = {}
        for key, array in checkpoint.arrays.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = torch.tensor(array, device=self._device)
        for name, network in self._networks().items():
            network.load_state_dict(groups[name])
        self._optimiser.state = {
            int(group.removeprefix(_OPTIMISER)): tensors
            for group, tensors in groups.items()
            if group.startswith(_OPTIMISER)
        }
        self._objective.state = groups.get("objective", {})
        self._loss_sum = groups["loop"]["loss_sum"]

        notes = checkpoint.notes
        if notes["scaler"]:
            self._scaler.load_state_dict(notes["scaler"])
        self._step = notes["step"] * self._schedule.epoch_steps // notes["steps"]
        self._seconds = notes["seconds"]
        self._best_epoch = notes["best_epoch"]
        self.history = notes["history"]
        self._is_restored = True
        self._has_settled = self._objective.has_settled(self.history)
