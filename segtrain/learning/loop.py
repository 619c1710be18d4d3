"""The one training loop. Each step's randomness follows from the seed and its number, so a resumed run repeats it."""

import copy
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from segtrain.base.errors import SegtrainError
from segtrain.core.ctc import backend
from segtrain.core.encoder import random_like
from segtrain.learning.devices import choose_precision
from segtrain.learning.examples import length_batches
from segtrain.learning.objective import Batch, Objective

Checkpoint = tuple[dict[str, NDArray[Any]], dict[str, Any]]

_FEWEST_STEPS = 24  # An epoch of a small corpus takes smaller batches, so that the encoder gets its updates.
_WARM_UP = 0.05
_GRADIENT_NORM = 5.0
_PREFETCHED = 4


class Trainer:
    def __init__(self, objective: Objective, device: torch.device) -> None:
        self._objective, self._device, self._team = objective, device, objective.team
        self._settings = settings = objective.settings.train
        self._network = objective.model.network.to(device)
        self._average, self._best = copy.deepcopy(self._network), copy.deepcopy(self._network)
        self._precision = choose_precision(settings.precision, device)
        self._parameters = list(self._network.parameters())
        self._optimiser = torch.optim.AdamW(self._parameters, weight_decay=settings.weight_decay, fused=True)
        self._scaler = torch.GradScaler(device.type, enabled=self._precision == torch.float16)
        self._module: torch.nn.Module = self._network
        self._loss_sum = torch.zeros((), device=device)
        self._step, self._seconds, self._best_epoch = 0, 0.0, 0
        self._started = False
        self.history: list[dict[str, float]] = []

        sizes, frame_hours = objective.examples.sizes, objective.settings.features.clock.frame_seconds / 3600
        share = min(1, (settings.epoch_hours or math.inf) / (sizes.sum() * frame_hours))
        self._epoch_size = math.ceil(share * len(sizes))
        full_batches = math.ceil(self._epoch_size / (settings.batch_size * self._team.size))
        self._steps = max(full_batches, min(_FEWEST_STEPS, self._epoch_size // (2 * self._team.size)))
        self._total = self._steps * settings.epochs

    def run(self, save: Callable[[Checkpoint], None], label: str = "Training") -> dict[str, float]:
        """Leaves the best weights in the model, and returns their epoch's figures. Only the leader calls `save`."""
        if not self._started:
            self._objective.begin()
        if self._team.size > 1:
            self._module = torch.nn.parallel.DistributedDataParallel(self._network)
        self._objective.progress.start(label, self._total - self._step)
        try:
            self._train(save)
        except torch.OutOfMemoryError as error:
            remedy = f"lower train.batch_size from {self._settings.batch_size}, and continue with --resume"
            raise SegtrainError(f"{self._device} ran out of memory; {remedy}") from error
        self._network.load_state_dict(self._best.state_dict())
        self._network.eval()
        self._objective.finish()
        return self.history[self._best_epoch - 1]

    def _train(self, save: Callable[[Checkpoint], None]) -> None:
        saved = ticked = time.monotonic()
        checked = self._device.type == "cpu"
        for batch in self._batches():
            batch = backend.moved(batch, self._device)
            if not checked:
                self._check_kernel(batch)
                checked = True
            self._learn(batch)
            self._step += 1
            now, note = time.monotonic(), None
            self._seconds, ticked = self._seconds + now - ticked, now
            if self._step % self._steps == 0:
                note = self._end_epoch()
            if self._team.leads and (note or now - saved >= self._settings.checkpoint_seconds):
                save(self.checkpoint())
                saved = time.monotonic()
            self._objective.progress.advance(1, note)

    def _check_kernel(self, batch: Batch) -> None:
        reason = backend.why_not_triton(self._device) if self._settings.triton else "train.triton is off"
        if reason:
            self._objective.progress.warn(f"{reason}, so the CTC loss is computed on the CPU, which is slower")
        else:
            self._objective.check_kernel(batch)

    def _batches(self) -> Iterator[Batch]:
        """On a CPU, a second thread would only take a core from the encoder."""
        if self._device.type == "cpu":
            yield from (self._objective.batch(*job) for job in self._jobs())
            return
        with ThreadPoolExecutor(1) as pool:
            waiting: deque[Future[Batch]] = deque()
            for job in self._jobs():
                waiting.append(pool.submit(self._objective.batch, *job))
                if len(waiting) > _PREFETCHED:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def _jobs(self) -> Iterator[tuple[NDArray[np.int64], np.random.Generator]]:
        """Every rank gets the same number of batches. Shortened epochs take the examples in turn."""
        sizes, seed, team, first = self._objective.examples.sizes, self._settings.seed, self._team, self._step
        order = np.random.default_rng(seed).permutation(len(sizes))
        for epoch in range(first // self._steps, self._settings.epochs):
            chosen = order.take(np.arange(self._epoch_size) + epoch * self._epoch_size, mode="wrap")
            random = np.random.default_rng([seed, epoch])
            batches = length_batches(sizes[chosen], self._steps * team.size, random, self._objective.by_length)
            for step, batch in enumerate(batches[team.rank :: team.size], epoch * self._steps):
                if step >= first:
                    yield chosen[batch], np.random.default_rng([seed, epoch, step, team.rank + 1])

    def _forward(self, frames: Tensor, lengths: Tensor | None) -> Any:
        noisy = frames.add(random_like(frames), alpha=self._objective.settings.augment.noise)
        with torch.autocast(self._device.type, self._precision, enabled=self._precision != torch.float32):
            return self._module(noisy, lengths)

    def _learn(self, batch: Batch) -> None:
        seed = hash((self._settings.seed, self._step, self._team.rank))
        (torch.default_generator.manual_seed if self._device.type == "cpu" else torch.manual_seed)(seed)
        done, rate = self._step / self._total, self._settings.learning_rate
        if self._settings.schedule == "cosine":
            rate *= min(1, (done + 1 / self._total) / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2
        self._optimiser.param_groups[0]["lr"] = rate
        if not self._network.training:
            self._network.train()
        loss = self._objective.loss(self._forward, batch, done)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._parameters, _GRADIENT_NORM, foreach=self._device.type != "mps")
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._loss_sum += loss.detach()
        decay = 1 - 1 / (1 + self._settings.averaging * self._step)
        get_ema_multi_avg_fn(decay)(*([*one.parameters(), one.prior] for one in (self._average, self._network)), None)

    def _mean_loss(self) -> float:
        loss = float(self._loss_sum) / self._steps
        if not math.isfinite(loss):
            raise SegtrainError(
                f"the loss is not finite by step {self._step}, so nothing since the last checkpoint was saved; "
                "train again with --overwrite and a lower train.learning_rate"
            )
        return loss

    def _end_epoch(self) -> str:
        epoch, loss = self._step // self._steps, self._mean_loss()
        figures = (
            self._objective.validate(replace(self._objective.model, network=self._average)) if self._team.leads else {}
        )
        self.history.append({"epoch": epoch, "seconds": round(self._seconds, 1), "loss": round(loss, 5)} | figures)
        measure = next(iter(figures), None)
        if not measure or figures[measure] <= self.history[self._best_epoch - 1][measure]:
            self._best.load_state_dict(self._average.state_dict())
            self._best_epoch = epoch
        self._loss_sum.zero_()
        return f"epoch {epoch}, loss {loss:.3f}" + (
            f", {measure.replace('_', ' ')} {figures[measure]}" if measure else ""
        )

    def _networks(self) -> dict[str, torch.nn.Module]:
        return {"network": self._network, "average": self._average, "best": self._best}

    def checkpoint(self) -> Checkpoint:
        self._mean_loss()
        groups = {name: network.state_dict() for name, network in self._networks().items()}
        groups |= {f"optimiser {number}": state for number, state in self._optimiser.state_dict()["state"].items()}
        groups |= {"objective": self._objective.state, "loop": {"loss_sum": self._loss_sum}}
        arrays = {
            f"{group}/{name}": value.numpy(force=True) for group in groups for name, value in groups[group].items()
        }
        notes = {"step": self._step, "steps": self._steps, "seconds": self._seconds, "best_epoch": self._best_epoch}
        return arrays, notes | {"history": self.history, "scaler": self._scaler.state_dict()}

    def restore(self, arrays: dict[str, NDArray[Any]], notes: dict[str, Any]) -> None:
        """With another batch size or number of processes, it goes on from the same place in the epoch."""
        groups: dict[str, dict[str, Tensor]] = {}
        for key, array in arrays.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = torch.tensor(array, device=self._device)
        for name, network in self._networks().items():
            network.load_state_dict(groups[name])
        state = {int(group.split()[1]): groups[group] for group in groups if group.startswith("optimiser")}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        if notes["scaler"]:
            self._scaler.load_state_dict(notes["scaler"])
        self._objective.state, self._loss_sum = groups.get("objective", {}), groups["loop"]["loss_sum"]
        self._step, self._seconds = notes["step"] * self._steps // notes["steps"], notes["seconds"]
        self._best_epoch, self.history, self._started = notes["best_epoch"], notes["history"], True
