"""Operations that do several of the model's steps in one pass over memory, with their gradients.

All take rows, [tokens, width]. `fast` says which plain code each stands in for.
"""

from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from transduce.model.products import array, outer_product, product, workshop

Gradients = tuple[Tensor | None, ...]


def dropout_seed(p: float) -> int:
    """The core hashes this into a mask. Without dropout, no random number is spent."""
    return int(torch.randint(2**32, ())) if p else 0


def padded_bias(bias: Tensor | None, spare: int) -> Tensor | None:
    """Attention's kernel reads whole vectors, and so past both ends of a bias."""
    return None if bias is None else torch.nn.functional.pad(bias, (spare, spare))


class Linear(torch.autograd.Function):
    """x Wᵀ + b, and then perhaps a ReLU."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        out = product(x, weight, bias, relu)
        context.save_for_backward(x, weight, out if relu else None)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Gradients:
        x, weight, activated = context.saved_tensors
        wants_x, wants_weight, wants_bias, _ = context.needs_input_grad
        gradient, for_bias = gradient.contiguous(), None
        if (shop := workshop(x)) and (wants_bias or activated is not None):
            sums = x.new_empty(shop.jobs_for(len(x)), len(weight))
            gated = None if activated is None else torch.empty_like(gradient)
            shop.sum_rows(*map(array, (gradient, activated, gated, sums)))
            gradient, for_bias = gradient if gated is None else gated, sums.sum(0)
        elif activated is not None:
            gradient = gradient * (activated > 0)
        if wants_bias and for_bias is None:
            for_bias = gradient.sum(0)
        return (
            product(gradient, weight.T) if wants_x else None,
            outer_product(gradient, x) if wants_weight else None,
            for_bias if wants_bias else None,
            None,
        )


class AddNorm(torch.autograd.Function):
    """LayerNorm(x + Dropout(y)), on the core. Either y or the norm's gain and bias may be None."""

    @staticmethod
    def forward(
        context: Any,
        x: Tensor,
        y: Tensor | None,
        p: float,
        gain: Tensor | None = None,
        bias: Tensor | None = None,
        epsilon: float = 0,
    ) -> Tensor:
        context.shop = shop = cast(Any, workshop(x))
        context.dropout = p, dropout_seed(p)
        context.epsilon, context.added = epsilon, y is not None
        total = None if y is None else torch.empty_like(x)
        normed = None if gain is None else torch.empty_like(x)
        shop.add_norm(
            array(x), array(y), *context.dropout, array(gain), array(bias), epsilon,
            array(total), array(normed),
        )  # fmt: skip
        total = x if total is None else total
        context.save_for_backward(None if gain is None else total, gain)
        return total if normed is None else normed

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Gradients:
        total, gain = context.saved_tensors
        gradient, shop = gradient.contiguous(), context.shop
        rows, width = gradient.shape
        for_y = torch.empty_like(gradient) if context.added else None
        for_x = None if gain is None else torch.empty_like(gradient)
        sums = None if gain is None else gradient.new_empty(shop.jobs_for(rows), 2 * width)
        shop.add_norm_backward(
            array(gradient), array(total), *context.dropout, array(gain), context.epsilon,
            array(for_x), array(for_y), array(sums),
        )  # fmt: skip
        if sums is None:
            return gradient, for_y, None, None, None, None
        return for_x, for_y, None, *sums.sum(0).chunk(2), None


class Attention(torch.autograd.Function):
    """Equation 1 within each sentence, on the core. q, k and v are [tokens, h, d].

    `bias` is None or [h, 2 longest − 1]: what the logits gain, by query's place minus key's.
    """

    @staticmethod
    def forward(
        context: Any,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        bias: Tensor | None,
        query_starts: NDArray[np.int32],
        key_starts: NDArray[np.int32],
        causal: bool,
    ) -> Tensor:
        context.shop = shop = cast(Any, workshop(q))
        context.sentences = query_starts, key_starts, causal
        bias = padded_bias(bias, shop.width_step)
        context.save_for_backward(q, k, v, bias)
        out = q.new_empty(len(q), *v.shape[1:])
        shop.attend(*map(array, (q, k, v, bias)), *context.sentences, array(out), *[None] * 4)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Gradients:
        *inputs, bias = context.saved_tensors
        found, spare = [x.new_empty(x.shape) for x in inputs], context.shop.width_step
        each = None if bias is None else bias.new_zeros(len(context.sentences[0]) - 1, *bias.shape)
        outputs = map(array, (gradient.contiguous(), *found, each))
        context.shop.attend(*map(array, (*inputs, bias)), *context.sentences, *outputs)
        return *found, None if each is None else each.sum(0)[:, spare:-spare], None, None, None
