"""Adam (section 5.3) and, for `auto`, Muon on the layers' matrices."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from transduce.config import Recipe

MUON_MOMENTUM = 0.95


class Optimizer:
    """Updates a model's unfrozen parameters. All its state is named tensors, so needs no pickle."""

    def __init__(self, model: nn.Module, recipe: Recipe, peak: float, dtype: torch.dtype) -> None:
        self.recipe, self.peak, self.dtype = recipe, peak, dtype
        self.parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        linear = {module.weight for module in model.modules() if isinstance(module, nn.Linear)}
        self.by_muon: dict[torch.Size, list[str]] = defaultdict(list)  # batched by shape
        self.by_adam: list[str] = []
        self.state: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            self.state[f"mean.{name}"] = torch.zeros_like(parameter)
            if recipe.optimizer == "muon" and parameter in linear:
                self.by_muon[parameter.shape].append(name)
            else:
                self.by_adam.append(name)
                self.state[f"square.{name}"] = torch.zeros_like(parameter)

    def clear_gradients(self) -> None:
        for parameter in self.parameters.values():
            parameter.grad = None

    def gradients_are_finite(self) -> bool:
        return bool(nn.utils.get_total_norm(self._gradients(list(self.parameters))).isfinite())

    @torch.no_grad()
    def update(self, step: int, factor: float) -> None:
        """Make update number `step` (from 1), at `factor` times the peak rates."""
        self._adam(self.by_adam, step, factor * self.peak)
        for names in self.by_muon.values():
            self._muon(names, factor * self.recipe.muon_rate)

    def _adam(self, names: list[str], step: int, rate: float) -> None:
        beta1, beta2 = self.recipe.adam_beta1, self.recipe.adam_beta2
        for name, gradient in zip(names, self._gradients(names), strict=True):
            mean = self.state[f"mean.{name}"].lerp_(gradient, 1 - beta1)
            square = self.state[f"square.{name}"].lerp_(gradient.square(), 1 - beta2)
            # Both averages start at zero, and dividing by 1 − β^step corrects for that.
            spread = (square / (1 - beta2**step)).sqrt_().add_(self.recipe.adam_epsilon)
            self.parameters[name].addcdiv_(mean, spread, value=-rate / (1 - beta1**step))

    def _muon(self, names: list[str], rate: float) -> None:
        """Jordan et al. 2024: Nesterov momentum, with every singular value brought near to 1."""
        directions = []
        for name, gradient in zip(names, self._gradients(names), strict=True):
            mean = self.state[f"mean.{name}"].lerp_(gradient, 1 - MUON_MOMENTUM)
            directions.append(gradient.lerp(mean, MUON_MOMENTUM))
        outputs, inputs = directions[0].shape
        updates = orthogonalise(torch.stack(directions), self.dtype)
        for name, update in zip(names, updates, strict=True):
            parameter = self.parameters[name].mul_(1 - rate * self.recipe.muon_decay)
            parameter.add_(update, alpha=-rate * max(1, outputs / inputs) ** 0.5)

    def _gradients(self, names: list[str]) -> list[Tensor]:
        parameters = [self.parameters[name] for name in names]
        return [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps on [count, rows, columns], with Muon's own coefficients."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalise(matrices.mT, dtype).mT
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445
        )
    return x
