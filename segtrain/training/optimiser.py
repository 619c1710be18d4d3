"""AdamW through torch's functional form. Its class imports the whole compiler, which takes over a second."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    """AdamW with torch's default betas and epsilon, and as much of torch's interface as `torch.GradScaler` uses."""

    _step_supports_amp_scaling = True  # Then the scaler hands over its findings as attributes, and does not wait.

    def __init__(self, parameters: Sequence[Tensor], weight_decay: float) -> None:
        self.param_groups = [{"params": parameters}]
        self.learning_rate = 0.0
        self.state: dict[int, dict[str, Tensor]] = {}
        """By the parameter's number, under torch's names."""
        self._parameters = parameters
        self._weight_decay = weight_decay

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        gradients = {number: one.grad for number, one in enumerate(self._parameters) if one.grad is not None}
        states = [self._state_of(number) for number in gradients]
        adamw(
            [self._parameters[number] for number in gradients],
            list(gradients.values()),
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=True,
            grad_scale=getattr(self, "grad_scale", None),
            found_inf=getattr(self, "found_inf", None),
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _state_of(self, number: int) -> dict[str, Tensor]:
        if number not in self.state:
            parameter = self._parameters[number]
            moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            self.state[number] = {"step": torch.zeros((), device=parameter.device), **moments}
        return self.state[number]
