from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch import nn
from toys import VARIANTS, random_model

from transduce.model import fast, products

needs_onednn = pytest.mark.skipif(
    not products.HAS_ONEDNN, reason="this PyTorch or CPU has no oneDNN"
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def output_and_gradients(module, *inputs):
    output = module(*inputs)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    wanted = [x for x in (*inputs, *module.parameters()) if x.requires_grad]
    return output, *torch.autograd.grad((output * weights).mean(), wanted)


def assert_twins_agree(plain, *inputs):
    twin = fast.accelerate(deepcopy(plain))
    assert [type(m) for m in twin.modules()] != [type(m) for m in plain.modules()]
    found, expected = (output_and_gradients(module, *inputs) for module in (twin, plain))
    for ours, theirs in zip(found, expected, strict=True):
        # The floor is for gradients that are zero but for rounding, such as a key's bias.
        scale = max(float(theirs.detach().abs().max()), 1e-3)
        torch.testing.assert_close(ours, theirs, atol=1e-4 * scale, rtol=0)
    return found[0]


@needs_onednn
@pytest.mark.parametrize(("inputs", "outputs"), [(96, 200), (200, 96)])
@pytest.mark.parametrize("bias", [True, False])
def test_a_large_linear_layer_takes_the_fast_path_and_agrees(inputs, outputs, bias):
    x = torch.randn(31, 9, inputs).transpose(0, 1).requires_grad_()
    output = assert_twins_agree(nn.Linear(inputs, outputs, bias), x)
    assert "Linear" in output.grad_fn.next_functions[0][0].name()


@needs_onednn
@pytest.mark.parametrize("frozen", ["input", "weights"])
def test_a_large_linear_layer_may_be_partly_frozen(frozen):
    layer = nn.Linear(128, 128).requires_grad_(frozen != "weights")
    output = assert_twins_agree(layer, torch.randn(300, 128, requires_grad=frozen != "input"))
    assert "Linear" in output.grad_fn.next_functions[0][0].name()


@pytest.mark.parametrize("name", VARIANTS)
def test_the_accelerated_model_gives_the_same_logits_and_gradients(name):
    # ReLU is left out: at its corner, the last bit of an input decides a whole gradient.
    config = replace(VARIANTS[name], d_model=128, d_ff=160, activation="gelu", encoder_layers=1)
    source, target = torch.randint(50, (20, 15)), torch.randint(50, (20, 14))
    assert target.numel() * config.d_model * config.d_ff >= products.ONEDNN_FROM
    assert_twins_agree(random_model(config), source, torch.randint(1, 16, (20,)), target)


@pytest.mark.parametrize("p", [0.1, 0.3])
def test_fast_dropout_drops_its_share_and_keeps_the_mean(p):
    x = torch.ones(400, 500, requires_grad=True)
    y = fast.FastDropout(p)(x)
    assert float((y == 0).float().mean()) == pytest.approx(p, abs=0.005)
    assert y.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)


def test_fast_dropout_draws_a_new_mask_from_the_seed():
    dropout, x = fast.FastDropout(0.5), torch.ones(100, 100)
    first, second = dropout(x), dropout(x)
    assert float((first == second).float().mean()) == pytest.approx(0.5, abs=0.03)
    torch.manual_seed(0)
    assert torch.equal(dropout(x), first)
    assert torch.equal(dropout.eval()(x), x)


def test_fast_dropout_takes_more_than_its_ready_made_noise():
    y = fast.FastDropout(0.25)(torch.ones(fast.NOISE_SIZE + 1))
    assert float((y == 0).float().mean()) == pytest.approx(0.25, abs=0.005)
