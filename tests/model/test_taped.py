"""The tape against its kernels called one by one, which test_fused holds to the plain model."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from toys import SMALL, random_model

from transduce.corpus.batching import EncodedPairs
from transduce.model import packed, taped
from transduce.model.fast import accelerate
from transduce.model.products import own_kernels, workshop
from transduce.training.loss import batch_loss

_core = pytest.importorskip("transduce._core")

PAPER = replace(SMALL, d_model=32, d_ff=300, d_k=8, d_v=24, dropout=0.3)
TAPED = {
    "paper": PAPER,
    "pre-norm": replace(PAPER, pre_norm=True, encoder_layers=1, decoder_layers=3),
    "relative": replace(PAPER, positions="relative", relative_buckets=8, relative_distance=10),
    "bare": replace(PAPER, positions="none", bias=False, d_ff=7, source_vocabulary_size=60),
}


@pytest.fixture(params=_core.instruction_sets(), autouse=True)
def kernels(request):
    with own_kernels(request.param, threads=2):
        yield request.param


@pytest.fixture
def plays(monkeypatch):
    calls = []
    monkeypatch.setattr(packed, "run_stacks", lambda *a: calls.append(1) or taped.run_stacks(*a))
    return calls


def batch_of(lengths, seed=0):
    rng = np.random.default_rng(seed)
    pairs = [[rng.integers(50, size=n).tolist() for n in pair] for pair in lengths]
    return EncodedPairs(pairs, start=2).batch(np.arange(len(pairs)))


# Several chunks, and a sentence that is longer than one.
MIXED = batch_of([*np.random.default_rng(1).integers(1, 20, (24, 2)), (1, 1), (130, 3), (2, 101)])


def gradients(model, *batches):
    torch.manual_seed(0)
    loss = sum(batch_loss(model, batch, 0.1) for batch in batches)
    return loss, torch.autograd.grad(loss, [p for p in model.parameters() if p.requires_grad])


def assert_as_without_a_tape(monkeypatch, model, *batches):
    found = gradients(model, *batches)
    monkeypatch.setattr(taped, "WIDEST", 0)
    torch.testing.assert_close(found, gradients(model, *batches), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("name", TAPED)
def test_a_tape_gives_the_same_loss_and_gradients_with_dropout(monkeypatch, plays, name):
    assert_as_without_a_tape(monkeypatch, accelerate(random_model(TAPED[name])).train(), MIXED)
    assert len(plays) == 1


def test_several_tapes_may_wait_for_their_backward_pass(monkeypatch, plays):
    model = accelerate(random_model(PAPER)).train()
    with torch.no_grad():  # leaves its memory to the next
        batch_loss(model, MIXED, 0)
    assert_as_without_a_tape(monkeypatch, model, batch_of([(1, 1)]), MIXED, batch_of([(5, 9)] * 3))
    assert len(plays) == 4


@pytest.mark.parametrize(
    "changes",
    [
        *({"activation": "swish"}, {"gated": True}, {"norm": "rms"}, {"norm": "none"}),
        *({"residual": False}, {"feed_forward": False}, {"scaled_attention": False}),
        *({"attention_window": 2}, {"d_k": 4}),
    ],
    ids=str,
)
def test_a_model_with_other_operations_is_not_taped(plays, changes):
    batch_loss(accelerate(random_model(replace(PAPER, **changes))), batch_of([(3, 4)]), 0)
    assert not plays


@pytest.mark.parametrize("int16", [False, True])
def test_no_result_depends_on_the_threads_or_on_what_ran_before(kernels, int16):
    if int16 and "avx" not in kernels:
        pytest.skip("int16 needs AVX2")
    model, found = accelerate(random_model(TAPED["relative"])).train(), []
    for threads in (1, 3):
        with own_kernels(kernels, threads, int16):
            if threads > 1:
                gradients(model, batch_of([(40, 40)] * 12))
            found.append(gradients(model, MIXED))
    torch.testing.assert_close(*found, atol=0, rtol=0)
    for rounded, exact in zip(found[0][1], gradients(model, MIXED)[1], strict=True):
        assert (rounded - exact).norm() < 0.02 * exact.norm() + 1e-2


def test_a_tape_that_makes_no_sense_is_refused():
    starts, rows = np.array([0, 2, 6], np.int32), np.ones((6, 8), np.float32)

    def tape():
        made = _core.Tape(workshop(torch.ones(1)), starts, starts)
        return made, made.input(rows, False), made.input(rows, False)

    def add(tape, x, y):
        return tape.add_norm(x, y, 0, 0, None, None, 0)

    for message, misuse in {
        "wrong shape": lambda t, x, y: t.linear(x, rows[:, :4].copy(), None, False),
        "no such value": lambda t, x, y: t.linear(5, rows, None, False),
        "summands differ": lambda t, x, y: add(t, x, t.linear(y, rows, None, False)),
        "do not match": lambda t, x, y: t.attention(x, x, y, 1, False, None),
        "too short": lambda t, x, y: t.attention(x, y, add(t, x, y), 1, False, rows[:1]),
        "never used": lambda t, x, y: (add(t, x, t.input(rows, False)), t.forward(rows.copy())),
        "used twice": lambda t, x, y: (add(t, add(t, x, y), y), t.forward(rows.copy())),
        "forward once": lambda t, x, y: (add(t, x, y), t.backward(rows, np.ones(96, np.float32))),
    }.items():
        with pytest.raises(ValueError, match=message):
            misuse(*tape())
