"""Faster twins of the model's plain parts. `accelerate` swaps them in; the weights are the same."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from transduce.model import fused
from transduce.model.packing import Spans
from transduce.model.products import suits_onednn, workshop
from transduce.model.transformer import (
    FeedForward,
    LayerNorm,
    Residual,
    ScaledDotProductAttention,
)

Model = TypeVar("Model", bound=nn.Module)

NOISE_SIZE = 2**22
LONGEST_FUSED = 1024  # tokens: the core keeps all of a head's weights, and PyTorch does not


def accelerate(model: Model) -> Model:
    for module in model.modules():
        if twin := TWINS.get(type(module)):
            module.__class__ = twin
    return model


def _rows(x: Tensor) -> Tensor:
    return x.reshape(-1, x.size(-1)).contiguous()


def _fusable(x: Tensor) -> bool:
    shop = workshop(x)
    return shop is not None and x.size(-1) % shop.width_step == 0


class FastLinear(nn.Linear):
    def forward(self, input: Tensor, relu: bool = False) -> Tensor:
        large = suits_onednn(input, self.weight) and not torch.is_autocast_enabled("cpu")
        if large or workshop(input):
            rows = fused.Linear.apply(_rows(input), self.weight, self.bias, relu)
            return rows.view(*input.shape[:-1], -1)
        out = super().forward(input)
        return out.relu() if relu else out


class FastFeedForward(FeedForward):
    def forward(self, x: Tensor) -> Tensor:
        if self.activation is torch.relu and self.w_gate is None:
            return self.w_2(self.w_1(x, relu=True))
        return super().forward(x)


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
        norm = self.weight, self.bias, self.epsilon
        if _fusable(x):
            return fused.AddNorm.apply(_rows(x), None, 0, *norm).view(x.shape)
        return nn.functional.layer_norm(x, self.weight.shape, *norm)


class FastResidual(Residual):
    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        if not _fusable(x):
            return super().forward(x, sublayer)
        y = sublayer(self.norm(x) if self.pre_norm else x)
        summands = _rows(x), _rows(y), self.dropout.p * self.training
        if isinstance(norm := self.norm, LayerNorm) and not self.pre_norm:
            rows = fused.AddNorm.apply(*summands, norm.weight, norm.bias, norm.epsilon)
            return rows.view(x.shape)
        total = fused.AddNorm.apply(*summands).view(x.shape)
        return total if self.pre_norm else self.norm(total)


class FastAttention(ScaledDotProductAttention):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | Spans) -> Tensor:
        if isinstance(mask, Spans):
            rows = (x.squeeze(0).transpose(0, 1) for x in (q, k, v))  # [tokens, h, d]
            return self._within(mask, *rows).transpose(0, 1).unsqueeze(0)
        pytorchs = nn.functional.scaled_dot_product_attention
        if not q.is_cpu:
            return pytorchs(q, k, v, mask)
        with torch.autocast("cpu", enabled=False):  # the CPU's kernel is far slower in bfloat16
            return pytorchs(q.float(), k.float(), v.float(), mask)

    def _within(self, spans: Spans, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        queries, keys = spans.queries, spans.keys
        short = max(queries.longest, keys.longest) <= LONGEST_FUSED
        if short and _fusable(q) and _fusable(v):
            sentences = queries.starts, keys.starts, spans.causal
            return fused.Attention.apply(q, k, v, spans.bias_by_offset, *sentences)
        q, k, v = (x.transpose(1, 2) for x in (queries.pad(q), keys.pad(k), keys.pad(v)))
        return queries.unpad(self.forward(q, k, v, spans.mask).transpose(1, 2))


TWINS: dict[type[nn.Module], type[nn.Module]] = {
    nn.Linear: FastLinear,
    nn.Dropout: FastDropout,
    FeedForward: FastFeedForward,
    LayerNorm: FastLayerNorm,
    Residual: FastResidual,
    ScaledDotProductAttention: FastAttention,
}
