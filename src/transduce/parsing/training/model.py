"""The ordinary Transformer and loss, with summed factors as inputs and a head start."""

import copy
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from transduce.config import ModelConfig
from transduce.corpus.batching import Batch, Indices
from transduce.model.fast import accelerate
from transduce.model.transformer import MultiHeadAttention, Transformer
from transduce.parsing.symbols import POINTERS, Symbols, pointer_rows, pointer_width
from transduce.parsing.training.data import EncodedTrees
from transduce.training.loss import batch_loss

COMMON = 500  # features; the spelling of a rarer word is sometimes hidden
HIDDEN_SHARE = 0.25
FACTOR_SCALE = 0.25
SHARPNESS = 2.0
OFFSETS = (-1, 1, -2, 2)


class TreeLoss:
    def __init__(
        self, model: Transformer, symbols: Symbols, trees: EncodedTrees, smoothing: float
    ) -> None:
        self.model, self.symbols, self.trees, self.smoothing = model, symbols, trees, smoothing
        self.pointers = torch.from_numpy(pointer_rows(model.config.d_model)).to(model.embedding)

    def __call__(self, batch: Batch) -> Tensor:
        """As in `engines.factored`: the batch's sums are the tables, and tokens count up."""
        words = self.trees.words[batch.source.ravel()]
        if self.model.training:
            unknown = len(self.symbols.features)
            hidden = (torch.rand(len(words)) < HIDDEN_SHARE).numpy() & (words[:, 0] >= COMMON)
            words[hidden & (words[:, 0] < unknown), 0] = unknown
        view = copy.copy(self.model)  # the same layers
        vars(view).update(
            source_embedding=self._sums(words, 1),
            embedding=self._sums(self.trees.states[batch.fed.ravel()], POINTERS),
            output=self.model.embedding,
        )
        counting = replace(batch, source=_count(batch.source), fed=_count(batch.fed))
        return batch_loss(view, counting, self.smoothing)

    def _sums(self, factors: Indices, pointers: int) -> Tensor:
        rows = torch.from_numpy(factors).to(self.pointers.device)
        table = cast(Tensor, self.model.source_embedding)
        learnt = nn.functional.embedding_bag(rows[:, :-pointers], table, mode="sum")
        return learnt + self.pointers[rows[:, -pointers:] - len(table)].sum(dim=1)


def _count(like: Indices) -> Indices:
    return np.arange(like.size).reshape(like.shape)


@torch.no_grad()
def new_model(config: ModelConfig) -> Transformer:
    """A model whose attention starts out looking where it would take long to learn to look."""
    model = accelerate(Transformer(config))
    width = pointer_width(config.d_model)
    cast(Tensor, model.source_embedding).mul_(FACTOR_SCALE)[:, :width] = 0
    for name, weight in model.named_parameters():
        if config.pre_norm and name.endswith(("w_o.weight", "w_2.weight")):
            weight.zero_()  # so that the places reach the last layer unblurred
        if name.endswith("positions.table"):
            weight.zero_()
    for name, attention in model.named_modules():
        if isinstance(attention, MultiHeadAttention) and 0 < width <= config.d_k:
            if name.endswith("cross_attention"):
                _aim(attention, width, [(pointer, 0) for pointer in range(POINTERS)])
            elif name.startswith("encoder") and config.positions != "relative":
                _aim(attention, width, [(0, offset) for offset in OFFSETS])
    for stack in (model.encoder, model.decoder):
        if (relative := stack.positions.relative) is not None:
            offsets = torch.arange(-relative.reach, relative.reach + 1)
            for head in range(config.heads):
                side, slope = ((-1, 1.0), (1, 1.0), (-1, 0.15), (1, 0.15))[head % 4]
                if stack is model.decoder:
                    side, slope = -1, (1.0, 0.4, 0.1, 0.02)[head % 4]
                bias = (
                    -slope * (offsets.abs() - 1).clamp(min=0) - 4.0 * (offsets * side <= 0)
                ).clamp(min=-8)
                relative.table[relative.buckets, head] = bias
    return model


def _aim(attention: MultiHeadAttention, width: int, aims: list[tuple[int, int]]) -> None:
    """Each head looks at the word that is some offset from one of the query's pointers."""
    from transduce.parsing.symbols import pointer_rates

    queries = attention.w_q.weight.unflatten(0, (attention.h, -1))
    keys = attention.w_k.weight.unflatten(0, (attention.h, -1))
    for query, key, (pointer, offset) in zip(queries, keys, aims, strict=False):
        # Section 3.5: the sinusoid of a place + offset is a rotation of that of the place.
        angles = torch.from_numpy(offset * pointer_rates(width))
        cos, sin = angles.cos().diag(), angles.sin().diag()
        rotation = torch.cat([torch.cat([cos, sin], dim=1), torch.cat([-sin, cos], dim=1)])
        sharp = SHARPNESS if not offset else SELF_SHARPNESS
        query.mul_(0.5)[:width] = 0
        key.mul_(0.5)[:width] = 0
        query[:width, pointer * width : (pointer + 1) * width] = sharp * rotation
        key[:width, :width] = sharp * torch.eye(width)


SELF_SHARPNESS = 1.0
