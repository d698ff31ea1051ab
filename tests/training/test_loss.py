import numpy as np
import pytest
import torch
from toys import VARIANTS, random_model

from transduce.corpus.batching import EncodedPairs
from transduce.model.products import ONEDNN_FROM
from transduce.training.loss import CPU_LOGITS_AT_ONCE, FusedLoss, batch_loss, plain_loss


def pytorchs_loss(x, matrix, bias, target, smoothing):
    logits = torch.nn.functional.linear(x, matrix, bias)
    return torch.nn.functional.cross_entropy(
        logits, target, label_smoothing=smoothing, reduction="sum"
    )


def inputs(tokens, rows, biased, scale=1.0):
    torch.manual_seed(0)
    x, matrix = scale * torch.randn(tokens, 32), torch.randn(rows, 32) / 4
    bias = torch.randn(rows, requires_grad=True) if biased else None
    return x.requires_grad_(), matrix.requires_grad_(), bias, torch.randint(rows, (tokens,))


def assert_same_loss(found, expected, wanted, tolerance=1e-4):
    assert found.item() == pytest.approx(expected.item(), rel=tolerance)
    gradients = (torch.autograd.grad(loss / 7, wanted) for loss in (found, expected))
    for ours, theirs in zip(*gradients, strict=True):
        scale = max(float(theirs.abs().max()), 1e-2)
        torch.testing.assert_close(ours, theirs, atol=tolerance * scale, rtol=0)


@pytest.mark.parametrize("loss", [plain_loss, FusedLoss.apply], ids=["plain", "fused"])
@pytest.mark.parametrize(("biased", "smoothing"), [(False, 0.0), (False, 0.1), (True, 0.3)])
def test_the_loss_and_its_gradients_equal_pytorchs(loss, biased, smoothing):
    tokens, rows = 901, 5000
    assert tokens * rows > CPU_LOGITS_AT_ONCE and 128 * rows * 32 > ONEDNN_FROM
    given = inputs(tokens, rows, biased)
    expected = pytorchs_loss(*given, smoothing)
    assert_same_loss(loss(*given, smoothing), expected, given[: 2 + biased])


def test_the_fused_loss_survives_logits_whose_softmax_underflows():
    given = inputs(20, 50, biased=False, scale=200)
    assert_same_loss(FusedLoss.apply(*given, 0.1), pytorchs_loss(*given, 0.1), given[:2])


def test_the_fused_loss_is_near_in_bfloat16():
    given = inputs(200, 300, biased=True)
    with torch.autocast("cpu", torch.bfloat16):
        found = FusedLoss.apply(*given, 0.1)
    assert found.dtype == torch.float32
    assert_same_loss(found, pytorchs_loss(*given, 0.1), given[:3], tolerance=0.03)


@pytest.mark.parametrize("config", VARIANTS.values(), ids=VARIANTS)
def test_a_batchs_loss_is_the_sum_over_its_sentences_without_padding(config):
    model, rng = random_model(config), np.random.default_rng(0)
    pairs = [[rng.integers(50, size=n).tolist() for n in ns] for ns in [(3, 6), (7, 1), (1, 4)]]
    expected = sum(
        torch.nn.functional.cross_entropy(
            model(*map(torch.tensor, ([source], [len(source)], [[2, *target[:-1]]])))[0],
            torch.tensor(target),
            label_smoothing=0.1,
            reduction="sum",
        )
        for source, target in pairs
    )
    batch = EncodedPairs(pairs, start=2).batch(np.arange(3))
    with torch.no_grad():
        assert batch_loss(model, batch, 0.1).item() == pytest.approx(expected.item(), rel=1e-5)
    assert_same_loss(batch_loss(model, batch, 0.1), expected, list(model.parameters()))
