import math
from dataclasses import replace

import pytest
import torch
from torch import nn
from toys import SMALL, VARIANTS, random_model

from transduce.config import ModelConfig
from transduce.model.transformer import MultiHeadAttention, Transformer, sinusoids
from transduce.model.variants import RMSNorm

each_variant = pytest.mark.parametrize("config", VARIANTS.values(), ids=VARIANTS)


def tokens(*shape, seed=0):
    return torch.randint(50, shape, generator=torch.Generator().manual_seed(seed))


def positional_encoding(n, d_model):
    waves = [math.sin, math.cos]
    return torch.tensor(
        [
            [waves[j % 2](position / 10000 ** (2 * (j // 2) / d_model)) for j in range(d_model)]
            for position in range(n)
        ]
    )


def as_torch_layer(ours, config):
    is_decoder = hasattr(ours, "cross_attention")
    kind = nn.TransformerDecoderLayer if is_decoder else nn.TransformerEncoderLayer
    layer = kind(
        config.d_model, config.heads, config.d_ff, batch_first=True, norm_first=config.pre_norm
    )
    attentions = {"self_attn": ours.self_attention}
    residuals = [ours.self_residual, ours.feed_residual]
    if is_decoder:
        attentions["multihead_attn"] = ours.cross_attention
        residuals.insert(1, ours.cross_residual)
    weights = {}
    for part in ("weight", "bias"):
        for name, attention in attentions.items():
            projections = attention.w_q, attention.w_k, attention.w_v
            weights[f"{name}.in_proj_{part}"] = torch.cat([getattr(w, part) for w in projections])
            weights[f"{name}.out_proj.{part}"] = getattr(attention.w_o, part)
        weights[f"linear1.{part}"] = getattr(ours.feed_forward.w_1, part)
        weights[f"linear2.{part}"] = getattr(ours.feed_forward.w_2, part)
        for number, residual in enumerate(residuals, 1):
            weights[f"norm{number}.{part}"] = getattr(residual.norm, part)
    layer.load_state_dict(weights)
    return layer.eval()


@pytest.mark.parametrize("pre_norm", [False, True])
def test_logits_equal_those_of_pytorchs_layers(pre_norm):
    config = replace(SMALL, pre_norm=pre_norm, encoder_layers=3)
    model, d_model = random_model(config), config.d_model
    source, target, lengths = tokens(3, 7), tokens(3, 5, seed=1), torch.tensor([7, 2, 4])
    padding = torch.arange(7) >= lengths[:, None]
    future = torch.ones(5, 5, dtype=torch.bool).triu(1)

    def close(x, stack):
        if not pre_norm:
            return x
        return nn.functional.layer_norm(x, [d_model], stack.norm.weight, stack.norm.bias)

    x = model.embedding[source] * d_model**0.5 + positional_encoding(7, d_model)
    for layer in model.encoder.layers:
        x = as_torch_layer(layer, config)(x, src_key_padding_mask=padding)
    memory = close(x, model.encoder)
    y = model.embedding[target] * d_model**0.5 + positional_encoding(5, d_model)
    for layer in model.decoder.layers:
        y = as_torch_layer(layer, config)(y, memory, future, memory_key_padding_mask=padding)
    expected = close(y, model.decoder) @ model.embedding.T

    torch.testing.assert_close(model(source, lengths, target), expected)


@pytest.mark.parametrize(
    ("change", "millions"),
    [
        ({}, 65),
        ({"heads": 1}, 65),
        ({"heads": 32}, 65),
        ({"d_k": 16}, 58),
        ({"d_k": 32}, 60),
        ({"encoder_layers": 2, "decoder_layers": 2}, 36),
        ({"encoder_layers": 4, "decoder_layers": 4}, 50),
        ({"encoder_layers": 8, "decoder_layers": 8}, 80),
        ({"d_model": 256}, 28),
        ({"d_model": 1024}, 168),
        ({"d_ff": 1024}, 53),
        ({"d_ff": 4096}, 90),
        # The paper prints 213 for big, which its own formulas do not give at this vocabulary.
        ({"d_model": 1024, "d_ff": 4096, "heads": 16}, 218),
    ],
    ids=str,
)
def test_parameter_counts_are_those_of_table_3(change, millions):
    with torch.device("meta"):
        model = Transformer(ModelConfig(vocabulary_size=40_960, **change))
    assert round(sum(parameter.numel() for parameter in model.parameters()) / 1e6) == millions


def test_sinusoids_follow_their_formula():
    found = sinusoids(torch.arange(200), 64)
    torch.testing.assert_close(found, positional_encoding(200, 64), atol=5e-5, rtol=0)


def test_each_head_attends_alone_when_d_k_and_d_v_differ():
    torch.manual_seed(0)
    attention = MultiHeadAttention(replace(SMALL, heads=3, d_k=4, d_v=7))
    x, memory = torch.randn(1, 5, 16), torch.randn(1, 6, 16)
    q, k, v = attention.w_q(x[0]), attention.w_k(memory[0]), attention.w_v(memory[0])
    heads = [
        (q_i @ k_i.T / 2).softmax(dim=1) @ v_i
        for q_i, k_i, v_i in zip(q.split(4, 1), k.split(4, 1), v.split(7, 1), strict=True)
    ]
    found = attention(x, attention.project(memory), torch.zeros(()))
    torch.testing.assert_close(found[0], attention.w_o(torch.cat(heads, dim=1)))


def test_rms_norm_equals_pytorchs():
    torch.manual_seed(0)
    norm, x = RMSNorm(16, 1e-2), torch.randn(3, 16)
    nn.init.normal_(norm.weight)
    torch.testing.assert_close(norm(x), nn.functional.rms_norm(x, [16], norm.weight, 1e-2))


@each_variant
def test_the_future_changes_nothing(config):
    model, source, lengths = random_model(config), tokens(2, 6), torch.tensor([6, 6])
    target = tokens(2, 8, seed=1)
    changed = torch.cat([target[:, :4], (target[:, 4:] + 1) % 50], dim=1)
    before, after = model(source, lengths, target), model(source, lengths, changed)
    assert torch.equal(before[:, :4], after[:, :4])
    assert not torch.allclose(before[:, 4], after[:, 4])


@each_variant
def test_padding_changes_nothing(config):
    model, source, target = random_model(config), tokens(3, 9), tokens(3, 6, seed=1)
    lengths = torch.tensor([9, 1, 4])
    together = model(source, lengths, target)
    for row, length in enumerate(lengths):
        alone = model(source[row, None, :length], length[None], target[row, None, :4])
        torch.testing.assert_close(together[row, :4], alone[0])


@each_variant
def test_the_order_of_the_source_matters(config):
    model, source, target = random_model(config), tokens(1, 6), tokens(1, 3, seed=1)
    logits = [model(ids, torch.tensor([6]), target) for ids in (source, source.flip(1))]
    assert not torch.allclose(*logits, atol=1e-4)


@each_variant
def test_every_parameter_is_used(config):
    model = random_model(config)
    model(tokens(2, 5), torch.tensor([5, 3]), tokens(2, 4)).square().sum().backward()
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


def test_dropout_acts_in_training_only():
    model, inputs = random_model(), (tokens(2, 5), torch.tensor([5, 3]), tokens(2, 4))
    torch.manual_seed(0)
    assert torch.equal(model(*inputs), model(*inputs))
    model.train()
    assert not torch.equal(model(*inputs), model(*inputs))
