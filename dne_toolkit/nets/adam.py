"""Adam with gradient clipping in one fused call."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class FusedAdam:
    """The arithmetic and state format of torch.optim.Adam, whose first use imports a compiler for 1 s."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, eps: float = 1e-5) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.param_groups: list[dict[str, Any]] = [{"params": self._parameters, "lr": lr, "eps": eps}]
        self._state: dict[int, dict[str, Tensor]] = {}

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, max_norm: float | None = None) -> None:
        used = {i: p for i, p in enumerate(self._parameters) if p.grad is not None}
        for i in used.keys() - self._state.keys():  # made late, as SB3 moves parameters after building this
            zeros = torch.zeros_like(used[i])
            self._state[i] = {"step": zeros.new_zeros(()), "exp_avg": zeros, "exp_avg_sq": zeros.clone()}
        gradients: list[Any] = [parameter.grad for parameter in used.values()]
        divisor = None
        if max_norm is not None:
            flat = [gradient.reshape(-1) for gradient in gradients]
            norm = torch.stack([part @ part for part in flat]).sum().sqrt()
            divisor = ((norm + 1e-6) / max_norm).clamp_(min=1)
        averages, squares, steps = ([self._state[i][name] for i in used] for name in ("exp_avg", "exp_avg_sq", "step"))
        group = self.param_groups[0]
        adam(
            list(used.values()), gradients, averages, squares, [], steps,
            fused=True, grad_scale=divisor, lr=group["lr"], eps=group["eps"],
            beta1=0.9, beta2=0.999, weight_decay=0.0, amsgrad=False, maximize=False,
        )  # fmt: skip

    def state_dict(self) -> dict[str, Any]:
        group = self.param_groups[0] | {"params": list(range(len(self._parameters)))}
        return {"state": self._state, "param_groups": [group]}

    def load_state_dict(self, state: dict[str, Any], strict: bool = True) -> None:
        self.param_groups[0].update({key: state["param_groups"][0][key] for key in ("lr", "eps")})
        self._state = {
            i: {name: value.to(self._parameters[i].device, copy=True) for name, value in entry.items()}
            for i, entry in state["state"].items()
        }
