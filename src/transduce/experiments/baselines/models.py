"""The Transformer's rivals in Table 2, in small: a recurrent model and a convolutional one.

Like it, each has one matrix for both languages' embeddings and for the output. Axes are as in
`model.transformer`. A memory and a state are tuples of tensors whose first axis is the batch.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect

import torch
from torch import Tensor, nn

from transduce.config import ModelConfig
from transduce.model.transformer import attention_weights, embed, embedding_matrix, padding_mask
from transduce.modelfolder.shapes import count_parameters

Tensors = tuple[Tensor, ...]

KERNEL = 3
SQRT_HALF = math.sqrt(0.5)  # keeps the variance of a sum of two


class Baseline(nn.Module, ABC):
    """`config` is the Transformer's, and `width` is chosen to match its size."""

    output_bias = None

    def __init__(self, config: ModelConfig, width: int) -> None:
        super().__init__()
        self.width = width
        self.embedding = embedding_matrix(config.vocabulary_size, config.d_model)
        self.dropout = nn.Dropout(config.dropout)

    def extra_repr(self) -> str:
        return f"{type(self).__name__} model of width {self.width}"

    @abstractmethod
    def encode(self, source: Tensor, lengths: Tensor) -> Tensors:
        """The keys, values and mask that the decoder attends to."""

    @abstractmethod
    def start(self, batch: int) -> Tensors:
        """The decoder's state before its first token."""

    @abstractmethod
    def decode(self, tokens: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        """The output layer's input after each token, and the state after the last."""

    def forward(self, source: Tensor, lengths: Tensor, decoder_input: Tensor) -> Tensor:
        return self.logits(self.decoder_output(source, lengths, decoder_input))

    def decoder_output(self, source: Tensor, lengths: Tensor, decoder_input: Tensor) -> Tensor:
        return self.decode(decoder_input, self.encode(source, lengths), self.start(len(source)))[0]

    def logits(self, x: Tensor) -> Tensor:
        return x @ self.output_matrix.T

    @property
    def output_matrix(self) -> Tensor:
        return self.embedding


class Recurrent(Baseline):
    """GNMT (Wu et al. 2016) with two layers a side. The encoder's first is bidirectional. The
    decoder's first gives attention its query, and the context goes to its second and the output.
    """

    def __init__(self, config: ModelConfig, width: int) -> None:
        super().__init__(config, width)
        d_model = config.d_model
        self.forwards = lstm_layer(d_model, width // 2)
        self.backwards = lstm_layer(d_model, width // 2)
        self.upper_encoder = lstm_layer(width, width)
        self.lower_decoder = lstm_layer(d_model, width)
        self.upper_decoder = lstm_layer(2 * width, width)
        self.query, self.out = _linear(width, width), _linear(2 * width, d_model)
        self.memory_norm, self.out_norm = nn.LayerNorm(width), nn.LayerNorm(d_model)

    def encode(self, source: Tensor, lengths: Tensor) -> Tensors:
        x, m = self.dropout(embed(source, self.embedding)), source.size(1)
        # Each sentence is reversed within its own length, so the padding stays behind it.
        order = (lengths[:, None] - 1 - torch.arange(m, device=source.device)) % m

        def reverse(x: Tensor) -> Tensor:
            return x.gather(1, order[..., None].expand_as(x))

        x = torch.cat([self.forwards(x)[0], reverse(self.backwards(reverse(x))[0])], dim=-1)
        x = self.memory_norm(x + self.upper_encoder(self.dropout(x))[0])
        return x, x, padding_mask(lengths, m)[:, 0]

    def start(self, batch: int) -> Tensors:
        return (self.embedding.new_zeros(batch, self.width),) * 4

    def decode(self, tokens: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        keys, values, mask = memory
        x, before = self.dropout(embed(tokens, self.embedding)), [part[None] for part in state]
        x, lower = self.lower_decoder(x, tuple(before[:2]))
        context = attention_weights(self.query(x), keys, mask) @ values
        y, upper = self.upper_decoder(self.dropout(torch.cat([x, context], -1)), tuple(before[2:]))
        out = self.out(self.dropout(torch.cat([x + y, context], dim=-1)))
        return self.out_norm(out), tuple(part[0] for part in (*lower, *upper))


class GatedConvolution(nn.Module):
    """Each window of `kernel` positions gives a value and a gate. Nothing is padded."""

    def __init__(self, width: int, kernel: int = KERNEL, dilation: int = 1) -> None:
        super().__init__()
        self.offsets = range(0, kernel * dilation, dilation)
        self.linear = _linear(kernel * width, 2 * width, gain=2)

    def forward(self, x: Tensor) -> Tensor:
        n = x.size(1) - self.offsets[-1]
        windows = torch.cat([x[:, first : first + n] for first in self.offsets], dim=-1)
        return nn.functional.glu(self.linear(windows))


class Convolutional(Baseline):
    """ConvS2S (Gehring et al. 2017): learned positions, gated convolutions, and attention in every
    decoder layer. It has two layers for each of the Transformer's.
    """

    def __init__(self, config: ModelConfig, width: int) -> None:
        super().__init__(config, width)
        d_model, depths = config.d_model, (2 * config.encoder_layers, 2 * config.decoder_layers)
        self.positions = embedding_matrix(config.max_positions, d_model)
        self.encoder_in, self.encoder_out = _linear(d_model, width), _linear(width, d_model)
        self.decoder_in, self.decoder_out = _linear(d_model, width), _linear(width, d_model)
        self.encoder = nn.ModuleList(GatedConvolution(width) for _ in range(depths[0]))
        self.decoder = nn.ModuleList(GatedConvolution(width) for _ in range(depths[1]))
        self.queries = nn.ModuleList(_linear(width, d_model) for _ in self.decoder)
        self.contexts = nn.ModuleList(_linear(d_model, width) for _ in self.decoder)

    def encode(self, source: Tensor, lengths: Tensor) -> Tensors:
        mask, embedded = padding_mask(lengths, source.size(1))[:, 0], self._embed(source, 0)
        x, not_padding, side = self.encoder_in(embedded), (mask == 0).mT, KERNEL // 2
        for convolution in self.encoder:
            padded = nn.functional.pad(self.dropout(x) * not_padding, (0, 0, side, side))
            x = (x + convolution(padded)) * SQRT_HALF
        keys = self.encoder_out(x)
        return keys, (keys + embedded) * SQRT_HALF, mask

    def start(self, batch: int) -> Tensors:
        """How many tokens have been read, and each layer's last inputs."""
        position = self.embedding.new_zeros(batch, 1, dtype=torch.int64)
        past = self.embedding.new_zeros(batch, KERNEL - 1, self.width)
        return position, *[past] * len(self.decoder)

    def decode(self, tokens: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        (keys, values, mask), (position, *pasts) = memory, state
        embedded, after = self._embed(tokens, position), [position + tokens.size(1)]
        x = self.decoder_in(embedded)
        layers = zip(self.decoder, self.queries, self.contexts, pasts, strict=True)
        for convolution, query, context, past in layers:
            seen = torch.cat([past, self.dropout(x)], dim=1)
            after.append(seen[:, 1 - KERNEL :])
            y = convolution(seen)
            weights = attention_weights((query(y) + embedded) * SQRT_HALF, keys, mask)
            x = (x + (y + context(weights @ values)) * SQRT_HALF) * SQRT_HALF
        return self.decoder_out(self.dropout(x)), tuple(after)

    def _embed(self, tokens: Tensor, first: Tensor | int) -> Tensor:
        places = first + torch.arange(tokens.size(1), device=tokens.device)
        positions = embed(places.clamp(max=len(self.positions) - 1), self.positions)
        return self.dropout((embed(tokens, self.embedding) + positions) * SQRT_HALF)


def match_parameter_count(kind: type[Baseline], config: ModelConfig) -> Baseline:
    """The model of this kind whose count of parameters is nearest to the Transformer's."""

    def difference(width: int) -> int:
        with torch.device("meta"):
            return num_parameters(kind(config, width)) - count_parameters(config)

    stride = 8 if config.d_model >= 128 else 2  # the hardware likes round widths
    widths = range(stride, 2**15, stride)
    i = bisect(widths, 0, key=difference)
    return kind(config, min(widths[max(0, i - 1) : i + 1], key=lambda w: abs(difference(w))))


def num_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def lstm_layer(inputs: int, width: int) -> nn.LSTM:
    lstm = nn.LSTM(inputs, width, batch_first=True)
    nn.init.ones_(lstm.get_parameter("bias_hh_l0")[width : 2 * width])  # the forget gate's bias
    return lstm


def _linear(inputs: int, outputs: int, gain: float = 1) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.normal_(linear.weight, std=gain / math.sqrt(inputs))
    nn.init.zeros_(linear.bias)
    return linear
