"""Cross-entropy with label smoothing (section 5.4).

The smoothed target gives 1 − ε to the right token and spreads ε evenly over all V, as PyTorch does.
"""

from typing import Any

import torch
from torch import Tensor

from transduce.corpus.batching import Batch
from transduce.model.fast import outer_product, product
from transduce.model.transformer import Transformer, padding_mask

CPU_LOGITS_AT_ONCE = 2**21  # few enough to stay in the processor's cache
GPU_LOGITS_AT_ONCE = 2**28


def batch_loss(model: Transformer, batch: Batch, smoothing: float) -> Tensor:
    """The loss, summed over the batch's target tokens."""
    device = model.embedding.device
    source, source_lengths, fed, target, target_lengths = (
        torch.from_numpy(array).to(device) for array in vars(batch).values()
    )
    memory_mask = padding_mask(source_lengths, source.size(1))
    x = model.decode(fed, model.encode(source, memory_mask), memory_mask).flatten(0, 1)
    target = target.flatten()
    if batch.tokens < len(target):
        real = (torch.arange(fed.size(1), device=device) < target_lengths[:, None]).flatten()
        x, target = x[real], target[real]
    matrix, bias = model.output_matrix, model.output_bias
    if torch.is_grad_enabled():
        return FusedLoss.apply(x, matrix, bias, target, smoothing)
    parts = zip(x.split(256), target.split(256), strict=True)
    return torch.stack([plain_loss(a, matrix, bias, b, smoothing) for a, b in parts]).sum()


def plain_loss(
    x: Tensor, matrix: Tensor, bias: Tensor | None, target: Tensor, smoothing: float
) -> Tensor:
    log_probs = torch.nn.functional.linear(x, matrix, bias).log_softmax(dim=-1)
    right = log_probs.gather(1, target[:, None]).sum()
    return -(1 - smoothing) * right - smoothing * log_probs.mean(dim=-1).sum()


class FusedLoss(torch.autograd.Function):
    """`plain_loss` and its gradients, a few rows at a time, so [tokens, V] never exists.

    The gradient at the logits is softmax − smoothed target. Only the softmax needs all V columns:
    the target's share comes from the right token's row and the mean row of the matrix.
    """

    @staticmethod
    def forward(
        context: Any, x: Tensor, matrix: Tensor, bias: Tensor | None, target: Tensor, eps: float
    ) -> Tensor:
        kind = x.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
        rows = max(128, (CPU_LOGITS_AT_ONCE if x.is_cpu else GPU_LOGITS_AT_ONCE) // len(matrix))
        with torch.autocast(kind, enabled=False):
            x = x.to(matrix.dtype)
            aim = (1 - eps) * matrix[target] + eps * matrix.mean(dim=0)
            loss, for_x = -(x * aim).sum(), -aim
            for_matrix = (-eps / len(matrix) * x.sum(dim=0)).repeat(len(matrix), 1)
            for_matrix.index_add_(0, target, x, alpha=eps - 1)
            for_bias = None
            if bias is not None:
                counts = torch.bincount(target, minlength=len(bias)).to(bias.dtype)
                for_bias = -(1 - eps) * counts - eps * len(x) / len(bias)
                loss += for_bias @ bias
                bias = bias.to(dtype)
            x, matrix = x.to(dtype), matrix.to(dtype)
            for start in range(0, len(x), rows):
                part = slice(start, start + rows)
                logits = product(x[part], matrix, bias)
                p = logits.softmax(dim=-1)
                # log Σ exp(logits) is any logit minus its log p, and the largest cannot underflow.
                loss += (
                    logits.amax(dim=-1).to(aim.dtype) - p.amax(dim=-1).to(aim.dtype).log()
                ).sum()
                for_x[part] += product(p, matrix.T)
                for_matrix += outer_product(p, x[part])
                if for_bias is not None:
                    for_bias += p.sum(dim=0)
        context.gradients = for_x, for_matrix, for_bias
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if g is None else g * scale for g in context.gradients), None, None
