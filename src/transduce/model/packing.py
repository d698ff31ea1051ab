"""Sentences end to end, as one row of tokens, so that no arithmetic is spent on padding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from transduce.model.transformer import causal_mask, padding_mask


def upload(values: NDArray[Any], device: torch.device) -> Tensor:
    """From pinned memory, a copy joins the GPU's queue; otherwise the host would wait for it."""
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Packing:
    """Where the sentences of one side lie. The host works it out, so it never asks the device."""

    def __init__(self, lengths: NDArray[np.int64], device: torch.device) -> None:
        self.lengths, self.device = lengths, device
        self.longest = int(lengths.max())
        self.starts = np.append(0, lengths.cumsum()).astype(np.int32)
        self.real = np.arange(self.longest) < lengths[:, None]  # [batch, longest]

    def tokens(self, padded: NDArray[np.int64]) -> Tensor:
        return upload(padded[:, : self.longest][self.real], self.device)

    @cached_property
    def positions(self) -> Tensor:
        return upload(self.real.nonzero()[1].copy(), self.device)

    @cached_property
    def mask(self) -> Tensor:
        return padding_mask(upload(self.lengths, self.device), self.longest)

    def pad(self, rows: Tensor) -> Tensor:
        """[tokens, …] to [batch, longest, …]"""
        padded = rows.new_zeros(self.real.size, *rows.shape[1:])
        return padded.index_copy_(0, self._places, rows).unflatten(0, self.real.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._places)

    @cached_property
    def _places(self) -> Tensor:
        return upload(np.flatnonzero(self.real), self.device)


@dataclass
class Spans:
    """Stands in for a mask: a query sees the keys of its own sentence."""

    queries: Packing
    keys: Packing
    causal: bool = False
    bias: Tensor | None = None  # from relative positions, [1, h, n, m]

    @cached_property
    def mask(self) -> Tensor:
        """The same, for padded sentences."""
        keys = self.keys
        mask = causal_mask(keys.longest, keys.device) if self.causal else keys.mask
        return mask if self.bias is None else mask + self.bias

    @cached_property
    def bias_by_offset(self) -> Tensor | None:
        """[h, 2n − 1]: it is all in the first query's row and the first key's column."""
        if self.bias is None:
            return None
        return torch.cat([self.bias[0, :, 0, 1:].flip(1), self.bias[0, :, :, 0]], dim=1)
