"""Both stacks as one operation, which the core plays without returning to Python.

A narrow model's layers are so quick that calling them one by one takes a fifth of the time, all
of it on one thread. So this walks the layers once, to record them on native/training/tape.h.
"""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn

from transduce.model.fast import LONGEST_FUSED
from transduce.model.fused import dropout_seed, padded_bias
from transduce.model.packing import Spans
from transduce.model.products import array, workshop
from transduce.model.transformer import LayerNorm, Transformer

WIDEST = 384  # d_model: a wider model's time is all in its products, and a tape takes more memory

Value = int  # the number of some rows on the tape


def can_tape(model: Transformer, x: Tensor, longest: int) -> bool:
    """A tape has the paper's operations, and gives the gradient of every weight in a layer."""
    config, shop = model.config, workshop(x)
    return (
        shop is not None
        and config.d_model <= WIDEST
        and longest <= LONGEST_FUSED
        and all(size % shop.width_step == 0 for size in (config.d_model, config.d_k, config.d_v))
        and (config.activation, config.gated) == ("relu", False)
        and (config.norm, config.residual, config.feed_forward) == ("layer", True, True)
        and model.encoder.get_parameter("layers.0.feed_forward.w_1.weight").requires_grad
    )


def run_stacks(model: Any, x: Tensor, sources: Spans, y: Tensor, targets: Spans) -> Tensor:
    """From the rows that enter the encoder and the decoder to those that leave the decoder."""
    tape = Recorder(x, y, sources, targets)
    source_bias, target_bias = tape.padded(sources), tape.padded(targets)
    memory, rows = tape.inputs
    for layer in model.encoder.layers:
        memory = tape.attend(memory, layer.self_residual, layer.self_attention, bias=source_bias)
        memory = tape.feed(memory, layer.feed_residual, layer.feed_forward)
    memory = tape.norm(memory, model.encoder.norm)
    for layer in model.decoder.layers:
        rows = tape.attend(rows, layer.self_residual, layer.self_attention, None, True, target_bias)
        rows = tape.attend(rows, layer.cross_residual, layer.cross_attention, memory)
        rows = tape.feed(rows, layer.feed_residual, layer.feed_forward)
    tape.norm(rows, model.decoder.norm)
    return Played.apply(tape.core, y.shape, *tape.tensors)


class Recorder:
    def __init__(self, x: Tensor, y: Tensor, sources: Spans, targets: Spans) -> None:
        from transduce._core import Tape

        self.shop = cast(Any, workshop(x))
        self.core = Tape(self.shop, sources.queries.starts, targets.queries.starts)
        self.tensors: list[Tensor] = []  # in the order of their gradients
        self.inputs = self.core.input(self.use(x), False), self.core.input(self.use(y), True)

    def use(self, tensor: Tensor | None) -> Any:
        if tensor is not None:
            self.tensors.append(tensor)
        return array(tensor)

    def padded(self, spans: Spans) -> Tensor | None:
        return padded_bias(spans.bias_by_offset, self.shop.width_step)

    def linear(self, x: Value, linear: nn.Linear, relu: bool = False) -> Value:
        return self.core.linear(x, self.use(linear.weight), self.use(linear.bias), relu)

    def norm(self, x: Value, norm: Any, y: Value | None = None, p: float = 0) -> Value:
        """Norm(x + Dropout(y)). Either y or the norm may be missing."""
        seed = dropout_seed(p)
        if isinstance(norm, LayerNorm):
            gain, bias = self.use(norm.weight), self.use(norm.bias)
            return self.core.add_norm(x, y, p, seed, gain, bias, norm.epsilon)
        return x if y is None else self.core.add_norm(x, y, p, seed, None, None, 0)

    def residual(self, x: Value, residual: Any, sublayer: Callable[[Value], Value]) -> Value:
        before, after = (residual.norm, None) if residual.pre_norm else (None, residual.norm)
        y = sublayer(self.norm(x, before))
        return self.norm(x, after, y, residual.dropout.p * residual.training)

    def attend(
        self,
        x: Value,
        residual: nn.Module,
        heads: Any,
        memory: Value | None = None,
        causal: bool = False,
        bias: Tensor | None = None,
    ) -> Value:
        def sublayer(x: Value) -> Value:
            seen = x if memory is None else memory
            k, v = self.linear(seen, heads.w_k), self.linear(seen, heads.w_v)
            q = self.linear(x, heads.w_q)
            mixed = self.core.attention(q, k, v, heads.h, causal, self.use(bias))
            return self.linear(mixed, heads.w_o)

        return self.residual(x, residual, sublayer)

    def feed(self, x: Value, residual: nn.Module, block: Any) -> Value:
        def sublayer(x: Value) -> Value:
            return self.linear(self.linear(x, block.w_1, relu=True), block.w_2)

        return self.residual(x, residual, sublayer)


class Played(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tape: Any, shape: torch.Size, *tensors: Tensor) -> Tensor:
        context.tape, context.shapes = tape, [tensor.shape for tensor in tensors]
        out = tensors[0].new_empty(shape)
        tape.forward(array(out))
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        sizes = [shape.numel() for shape in context.shapes]
        found = gradient.new_empty(sum(sizes))
        context.tape.backward(array(gradient.contiguous()), array(found))
        return None, None, *map(Tensor.view, found.split(sizes), context.shapes)
