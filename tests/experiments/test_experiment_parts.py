import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from sacrebleu import corpus_bleu
from torch.utils.flop_counter import FlopCounterMode
from toys import SMALL, toy_pairs

from transduce import TransduceError
from transduce.backends.plain import PlainBackend
from transduce.config.changes import apply
from transduce.corpus.batching import EncodedPairs
from transduce.experiments import distance
from transduce.experiments.baselines.adapters import BaselineEngine
from transduce.experiments.baselines.backend import BaselineBackend
from transduce.experiments.baselines.models import (
    Convolutional,
    Recurrent,
    match_parameter_count,
    num_parameters,
)
from transduce.experiments.harness import length_bands
from transduce.experiments.harness.bases import BASES, with_steps
from transduce.experiments.harness.rows import built_in_rows, read_rows
from transduce.experiments.harness.significance import compare
from transduce.experiments.layers import crossover, exponent
from transduce.experiments.rivals import flops_per_token, search_rates
from transduce.model.transformer import Transformer
from transduce.modelfolder.shapes import count_parameters
from transduce.search.beam import Options, Tokens, beam_search
from transduce.training.loss import smoothed_cross_entropy

# Table 3's column of parameters, in millions.
PRINTED = {
    **{"baseline": 65, "heads 1": 65, "heads 32": 65, "d_k 16": 58, "d_k 32": 60, "layers 2": 36},
    **{"layers 4": 50, "layers 8": 80, "d_model 256": 28, "d_model 1024": 168},
    **{"d_ff 1024": 53, "d_ff 4096": 90},
}


def test_the_base_gives_the_papers_rows():
    base = apply(BASES["base"], {"vocabulary_size": 40_960})
    rows = {row.name: row for row in built_in_rows(base, 3)}
    assert [row.name for row in rows.values() if row.group in "ABCDE"] == [
        row.paper.change for row in rows.values() if row.paper and row.group != "base"
    ]
    for name, millions in PRINTED.items():
        assert round(count_parameters(apply(base, rows[name].changes).model) / 1e6) == millions


@pytest.mark.parametrize("name", BASES)
def test_every_base_has_every_row(name):
    groups = [row.group for row in built_in_rows(BASES[name], 3)]
    counts = [groups.count(group) for group in ("base", "seeds", *"ABCDE", "extra")]
    assert counts == [1, 2, 4, 2, 7, 4, 1, 12]


def test_a_shorter_run_keeps_its_proportions():
    recipe = with_steps(BASES["base"], 1000, fixed={"validate_every"}).training
    assert (recipe.steps, recipe.warmup_steps, recipe.validate_every) == (1000, 40, 1500)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("dropout = 0.2", "not a table"),
        ("[a]\ndropuot = 0.2", "row 'a'.*Did you mean dropout"),
        ("[a]\nheads = 3", "row 'a'.*multiple of heads"),
        ("[a]\nminutes = 3", "in steps"),
        ("[my row]", "not valid TOML"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    (tmp_path / "rows.toml").write_text(text)
    with pytest.raises(TransduceError, match=message):
        read_rows(tmp_path / "rows.toml", BASES["small"])


def test_the_paired_test_tells_a_loss_from_noise_and_from_a_tie():
    references = [target for _, target in toy_pairs(60)]

    def spoilt(rows):
        return [" ".join(t.split()[::-1]) if i in rows else t for i, t in enumerate(references)]

    baseline = spoilt(range(10))
    systems = [baseline, baseline, spoilt(range(10, 20)), spoilt(range(50)), None]
    (first, tie, noise, loss, diverged), signature = compare(systems, references, "de")
    assert first["p"] is None and 0 < first["interval"] < 20 and "bs:1000" in signature
    assert tie["p"] == 1 and noise["p"] > 0.05 > loss["p"] and loss["difference"] < -20
    assert loss["bleu"] == pytest.approx(corpus_bleu(systems[3], [references]).score)
    assert diverged["bleu"] is None
    assert compare([None, baseline], references, "de")[0][1]["difference"] is None


@pytest.mark.parametrize("best", [1 / 8, 1, 4])
def test_the_search_for_a_rate_brackets_the_best(best):
    tried = search_rates(1, 12, lambda r: math.inf if r > 4 * best else abs(math.log(r / best)))
    assert {best / 2, best, best * 2} <= tried.keys() and len(tried) <= 6


def test_exponents_and_crossovers_are_those_of_known_curves():
    n = np.array([16, 32, 64, 128, 256])
    assert exponent(n, 3 * n**2) == pytest.approx(2)
    found = [crossover(n, n**2, slope * n) for slope in (100, 2, 999)]
    assert found == ["100", "under 16", "over 256"]


@pytest.mark.parametrize("kind", [Recurrent, Convolutional])
def test_a_baseline_has_as_many_parameters(kind):
    config = BASES["small"].model
    assert num_parameters(match_parameter_count(kind, config)) == pytest.approx(
        count_parameters(config), 0.05
    )


@pytest.mark.parametrize("kind", [Recurrent, Convolutional])
def test_a_baselines_search_in_batches_scores_as_one_unpadded_pass_does(kind):
    torch.manual_seed(0)
    engine, everything = BaselineEngine([kind(SMALL, 12).eval()]), np.ones(50, bool)
    sources = [list(range(4, 4 + length)) for length in (9, 1, 4, 2, 6)]
    options, tokens = Options(beam=3, n_best=2, batch_size=3), Tokens(2, 3, everything, everything)
    found = beam_search(engine, tokens, sources, [7, 5, 6, 4, 8], options)
    for source, hypotheses in zip(sources, found, strict=True):
        for each in hypotheses:
            scored = engine.score(source, [2, *each.ids], [*each.ids, 3])
            assert each.log_prob == pytest.approx(scored.log_probs.sum(), abs=1e-3)


@pytest.mark.parametrize("kind", [Recurrent, Convolutional])
def test_a_baseline_has_the_same_gradient_on_the_core_as_in_pytorch(kind):
    torch.manual_seed(0)
    model, pairs = kind(SMALL, 12).eval(), [([5, 6, 7, 3], [8, 3]), ([9, 3], [4, 5, 6, 7, 3])]
    batch, found = EncodedPairs(pairs, start=2).batch(np.arange(2)), []
    for backend in (PlainBackend(model, smoothed_cross_entropy), BaselineBackend(model)):
        model.zero_grad()
        losses = backend.backward(batch, 0.1, 0.5), backend.loss(batch, 0)
        found.append([*losses, *(parameter.grad for parameter in model.parameters())])
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("lengths", "sizes"),
    [
        (range(1, 101), {"1 to 10": 10, "11 to 50": 40, "51 to 100": 50}),
        ([7] * 30, {"7 to 7": 30}),
        ([99], {"99 to 99": 1}),
    ],
)
def test_a_band_of_few_pairs_joins_its_neighbour(lengths, sizes):
    bands = length_bands.split(np.array(lengths), [10, 20, 50, 90])
    assert {name: len(pairs) for name, pairs in bands.items()} == sizes


def test_flops_are_near_to_pytorchs_count():
    config = replace(SMALL, d_model=64, d_ff=128, vocabulary_size=500)
    inputs = torch.ones(1, 4, dtype=torch.int64), torch.tensor([4]), torch.ones(1, 4).long()
    transformer, convolutional = Transformer(config), Convolutional(config, 64)
    for model in (transformer, convolutional):
        with FlopCounterMode(display=False) as counter:
            model(*inputs).sum().backward()
        assert 4 * flops_per_token(model) == pytest.approx(counter.get_total_flops(), rel=0.03)


@pytest.mark.parametrize("kind", distance.KINDS)
@pytest.mark.parametrize("back", [4, 8, 9, 27])
def test_a_recall_model_can_see_its_key_and_could_not_with_a_layer_fewer(kind, back):
    def sees(model):
        tokens = distance.sequences(1, back)[0].repeat(2, 1)
        tokens[:, 0] = torch.tensor([0, 1])
        return not torch.equal(*(model(row[None]) for row in tokens))

    model = distance.Recall(kind, back).double()
    assert sees(model)
    del model.layers[-1], model.norms[-1]
    assert not sees(model)
