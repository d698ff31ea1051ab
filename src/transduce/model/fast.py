"""Faster twins of the model's plain parts. `accelerate` swaps them in; the weights are the same."""

import os
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from transduce.model.transformer import LayerNorm, ScaledDotProductAttention

Model = TypeVar("Model", bound=nn.Module)

# PyTorch sends float32 products to MKL, which is half as fast as its own oneDNN on AMD CPUs.
# oneDNN takes longer to start, so it gets only products of at least this many multiplications.
ONEDNN_FROM = 2**22
HAS_ONEDNN = (
    torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
NOISE_SIZE = 2**22

# oneDNN, and PyTorch's wrapper of it, each keep code for the last 1,024 shapes that they met.
# Batches seldom repeat a shape, so that is 400 MB for nothing. Both read these at first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def accelerate(model: Model) -> Model:
    for module in model.modules():
        if twin := TWINS.get(type(module)):
            module.__class__ = twin
    return model


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a bᵀ + bias, outside autograd."""
    if _suits_onednn(a, b):
        return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")
    return nn.functional.linear(a, b, bias)


def outer_product(a: Tensor, b: Tensor) -> Tensor:
    """aᵀ b, outside autograd. oneDNN copies its first operand, so the narrower one goes first."""
    if _suits_onednn(a.T, b.T) and a.size(1) > b.size(1):
        return product(b.T, a.T).T
    return product(a.T, b.T)


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    large = a.numel() * b.size(0) >= ONEDNN_FROM
    return HAS_ONEDNN and large and a.is_cpu and a.dtype == torch.float32


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        for_x, for_weight, for_bias = context.needs_input_grad
        rows = gradient.flatten(0, -2)
        return (
            product(rows, weight.T).view(x.shape) if for_x else None,
            outer_product(rows, x.flatten(0, -2)) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


class FastLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if _suits_onednn(input, self.weight) and not torch.is_autocast_enabled("cpu"):
            return _Product.apply(input, self.weight, self.bias)
        return super().forward(input)


class FastDropout(nn.Dropout):
    """Drawing a mask costs a CPU more than a layer does, so cut it from ready-made noise."""

    def forward(self, input: Tensor) -> Tensor:
        size = input.numel()
        if not (self.training and self.p and input.is_cpu and size <= NOISE_SIZE // 2):
            return super().forward(input)
        start = int(torch.randint(NOISE_SIZE - size, ()))
        return input * _noise(self.p, input.dtype)[start : start + size].view(input.shape)


@cache
def _noise(p: float, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(NOISE_SIZE, generator=torch.Generator().manual_seed(0)) >= p
    return kept.to(dtype) / (1 - p)


class FastLayerNorm(LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)


class FastAttention(ScaledDotProductAttention):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        fused = nn.functional.scaled_dot_product_attention
        if not q.is_cpu:
            return fused(q, k, v, mask)
        with torch.autocast("cpu", enabled=False):  # the CPU's kernel is far slower in bfloat16
            return fused(q.float(), k.float(), v.float(), mask)


TWINS: dict[type[nn.Module], type[nn.Module]] = {
    nn.Linear: FastLinear,
    nn.Dropout: FastDropout,
    LayerNorm: FastLayerNorm,
    ScaledDotProductAttention: FastAttention,
}
