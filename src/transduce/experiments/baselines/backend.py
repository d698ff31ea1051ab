"""Training a baseline with the Transformer's matmuls and loss, so that their seconds compare."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from transduce import _core
from transduce.backends.native import NativeBackend, real_tokens
from transduce.corpus.batching import Batch


class BaselineBackend(NativeBackend):
    """The core runs each linear layer, the output layer and the loss. PyTorch runs the rest."""

    def backward(self, batch: Batch, smoothing: float, weight: float) -> Tensor:
        x = self._decoder_output(batch)
        gradient = x.detach().clone()
        loss = self._output_layer(gradient.numpy(), batch, smoothing, weight)
        (x * gradient).sum().backward()
        return loss

    @torch.no_grad()
    def loss(self, batch: Batch, smoothing: float) -> Tensor:
        return self._output_layer(self._decoder_output(batch).numpy(), batch, smoothing, None)

    def _decoder_output(self, batch: Batch) -> Tensor:
        """For each target token, [tokens, d_model]."""
        inputs = batch.source, batch.source_lengths, batch.decoder_input
        with LinearOnCore(self.kernels):
            x = self.model.decoder_output(*map(torch.from_numpy, inputs))
        real = real_tokens(batch.target_lengths)
        return x.flatten(0, 1).index_select(0, torch.from_numpy(np.flatnonzero(real)))


class LinearOnCore(TorchFunctionMode):
    def __init__(self, kernels: _core.CpuKernels) -> None:
        super().__init__()
        self.kernels = kernels

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is not torch.nn.functional.linear:
            return func(*args, **(kwargs or {}))
        x, weight, bias = args
        rows = Linear.apply(x.flatten(0, -2).contiguous(), weight, bias, self.kernels)
        return rows.unflatten(0, x.shape[:-1])


class Linear(torch.autograd.Function):
    """x Wᵀ + b, for rows x."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, kernels: _core.CpuKernels
    ) -> Tensor:
        ctx.kernels = kernels
        ctx.save_for_backward(x, weight)
        return _matmul(kernels, x, weight).add_(bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x, weight), grad = ctx.saved_tensors, gradients[0].contiguous()
        grad_x = _matmul(ctx.kernels, grad, weight.T)
        grad_weight = _matmul(ctx.kernels, grad.T, x.T)
        return grad_x, grad_weight, grad.sum(dim=0), None


def _matmul(kernels: _core.CpuKernels, a: Tensor, b: Tensor) -> Tensor:
    """a bᵀ."""
    out = torch.empty(len(a), len(b))
    kernels.matmul(a.detach().numpy(), b.detach().numpy(), out.numpy())
    return out
