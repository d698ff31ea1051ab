"""Training on a CPU with the compiled core: sentences end to end, so that nothing is padded.

PyTorch embeds the tokens. The layers run on a tape (`tape.py`), and the output layer and the
loss run here, a few rows at a time, so that logits of [tokens, vocabulary] never exist.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from transduce import _core
from transduce.backends.tape import Recorder, arrays_of
from transduce.config import ModelConfig
from transduce.corpus.batching import Batch, Indices
from transduce.engines.native import choose_kernels

LOGITS_AT_ONCE = 2**22  # few enough to stay in the processor's cache

Floats = NDArray[np.float32]


def unsupported(config: ModelConfig) -> str | None:
    """What the tape lacks for this model, if anything."""
    if config.attention_window:
        return "the C++ has no attention_window"
    for name in ("d_model", "d_ff", "d_k", "d_v"):
        if getattr(config, name) % _core.Tape.width_step:
            return f"the C++ needs {name} to be a multiple of {_core.Tape.width_step}"
    return None


class NativeBackend:
    max_tokens = 2**31

    def __init__(self, model: Any, precision: str = "float32", threads: int = 1) -> None:
        self.model, self.precision = model, precision
        self.kernels = _core.CpuKernels(choose_kernels(), threads, precision == "int16")

    def __str__(self) -> str:
        return f"native backend, {self.precision}"

    def backward(self, batch: Batch, smoothing: float, weight: float) -> Tensor:
        recorder, x = self._layers(batch)
        loss = self._output_layer(x, batch, smoothing, weight)
        recorder.backward(x)
        return loss

    @torch.no_grad()
    def loss(self, batch: Batch, smoothing: float) -> Tensor:
        return self._output_layer(self._layers(batch)[1], batch, smoothing, None)

    def _layers(self, batch: Batch) -> tuple[Recorder, Floats]:
        """The decoder's output for each target token, [tokens, d_model]."""
        model, lengths = self.model, (batch.source_lengths, batch.target_lengths)
        x = _embedded(model.embed_source, model.encoder, batch.source, lengths[0])
        y = _embedded(model.embed_target, model.decoder, batch.decoder_input, lengths[1])
        recorder = Recorder(self.kernels, model.config, *lengths)
        return recorder, recorder.forward(model, x, y)

    def _output_layer(
        self, x: Floats, batch: Batch, smoothing: float, weight: float | None
    ) -> Tensor:
        """The loss. Given a `weight`, this also goes backward, and leaves x's gradient in x."""
        model, kernels = self.model, self.kernels
        matrix, grad_matrix = arrays_of(model.output_matrix)
        bias, grad_bias = (
            (None, None) if model.output_bias is None else arrays_of(model.output_bias)
        )
        target = batch.target[real_tokens(batch.target_lengths)]
        # Each part reads the whole matrix three times, so a wide one needs enough rows to pay.
        count = -(-len(x) // max(LOGITS_AT_ONCE // len(matrix), 2 * x.shape[1]))
        loss = 0.0
        for rows, right in zip(*(np.array_split(a, count) for a in (x, target)), strict=True):
            logits = torch.empty(len(rows), len(matrix)).numpy()  # which PyTorch aligns
            kernels.matmul(rows, matrix, logits, bias)
            loss += kernels.cross_entropy(logits, right, smoothing)  # now their gradient
            if weight is None:
                continue
            if grad_matrix is not None:
                kernels.matmul(logits.T, rows.T, grad_matrix, scale=weight, add=True)
            if grad_bias is not None:
                grad_bias += weight * logits.sum(axis=0)
            kernels.matmul(logits, matrix.T, rows, scale=weight)
        return torch.tensor(loss)


def _embedded(embed: Any, stack: Any, tokens: Indices, lengths: Indices) -> Tensor:
    """The real tokens' embeddings and positions, [tokens, d_model]."""
    real = real_tokens(lengths)
    x = embed(torch.from_numpy(tokens[real])[None])[0]
    if stack.positions.relative is not None:  # which are attention's business
        return x
    longest = real.shape[1]
    table, _ = stack.positions(x.new_zeros(1, longest, x.size(1)), None, torch.arange(longest))
    return x + table[0].index_select(0, torch.from_numpy(real.nonzero()[1].copy()))


def real_tokens(lengths: Indices) -> NDArray[np.bool_]:
    """[batch, longest]: which places are not padding."""
    return np.arange(lengths.max()) < lengths[:, None]
