from dataclasses import asdict

import numpy as np
import pytest

from transduce import TransduceError
from transduce.config.changes import SECTION_OF, apply, flat, parse_assignments, read_toml
from transduce.config.presets import BASE, BIG, PRESETS


def changed(*assignments):
    return apply(BASE, parse_assignments(assignments))


def test_base_and_big_are_the_paper():
    paper = {
        **{"encoder_layers": 6, "decoder_layers": 6, "d_k": 64, "d_v": 64, "pre_norm": False},
        **{"positions": "sinusoidal", "activation": "relu", "tied_output": True},
        **{"vocabulary_size": 37_000, "batch_tokens": 25_000, "label_smoothing": 0.1},
        **{"optimizer": "adam", "adam_beta1": 0.9, "adam_beta2": 0.98, "adam_epsilon": 1e-9},
        **{"schedule": "inverse_sqrt", "learning_rate": None, "warmup_steps": 4000},
        **{"beam": 4, "alpha": 0.6, "extra_length": 50, "patience": 0},
    }
    names = "d_model", "d_ff", "heads", "dropout", "steps", "average_last"
    for preset, values in [
        (BASE, (512, 2048, 8, 0.1, 100_000, 5)),
        (BIG, (1024, 4096, 16, 0.3, 300_000, 20)),
    ]:
        expected = paper | dict(zip(names, values, strict=True))
        assert {name: flat(preset)[name] for name in expected} == expected


def test_no_name_is_in_two_sections():
    assert len(SECTION_OF) == sum(map(len, asdict(BASE).values()))


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_settings_survive_being_written_out(preset):
    assert apply(BASE, asdict(preset)) == preset


@pytest.mark.parametrize(
    ("assignment", "name", "value"),
    [
        ("dropout=0.25", "dropout", 0.25),
        ("dropout = 0", "dropout", 0),
        ("model.d-ff=1_024", "d_ff", 1024),
        ("pre_norm=True", "pre_norm", True),
        ("learning_rate=5e-4", "learning_rate", 0.0005),
        ("threads=none", "threads", None),
        ("positions=learned", "positions", "learned"),
        ("freeze=encoder,embeddings", "freeze", ("encoder", "embeddings")),
        ('freeze=["encoder"]', "freeze", ("encoder",)),
    ],
)
def test_values_are_read_as_people_write_them(assignment, name, value):
    assert flat(changed(assignment)) == flat(BASE) | {name: value}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("dropuot=0.1", "Did you mean dropout"),
        ("training.dropout=0.1", "Did you mean dropout"),
        ("dropout", "KEY=VALUE"),
        ("dropout=lots", "dropout must be a number"),
        ("dropout=nan", "dropout must be a number"),
        ("dropout=1.5", "dropout must be from 0 to 0.99"),
        ("heads=2.5", "heads must be a whole number"),
        ("heads=true", "heads must be a whole number"),
        ("heads=7", "not a multiple of heads"),
        ("pre_norm=1", "true or false"),
        ("optimizer=sgd", "one of adam, muon"),
        ("freeze=decoder", "one of embeddings, encoder"),
        ("steps=none", "either minutes or steps"),
    ],
)
def test_a_bad_setting_is_refused_by_name(assignment, message):
    with pytest.raises(TransduceError, match=message):
        changed(assignment)


@pytest.mark.parametrize(
    ("assignments", "expected"),
    [
        (["heads=16"], (32, 32)),
        (["d_model=1024"], (128, 128)),
        (["d_k=16"], (16, 64)),
        (["heads=7", "d_k=10", "d_v=20"], (10, 20)),
    ],
)
def test_head_sizes_follow_the_width_unless_given(assignments, expected):
    model = changed(*assignments).model
    assert (model.d_k, model.d_v) == expected


def test_one_budget_replaces_the_other():
    recipe = changed("minutes=2").training
    assert (recipe.minutes, recipe.steps) == (2, None)


def test_a_toml_file_may_have_sections_or_not(tmp_path):
    (path := tmp_path / "run.toml").write_text("beam = 2\n[model]\ndropout = 0.2\n")
    assert read_toml(path) == {"beam": 2, "dropout": 0.2}


@pytest.mark.parametrize(
    ("text", "message"),
    [("[modle]\nheads = 2", "Did you mean model"), ("heads = ", "run.toml is not valid TOML")],
)
def test_a_bad_toml_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "run.toml").write_text(text)
    with pytest.raises(TransduceError, match=message):
        read_toml(path)


def test_numpys_numbers_become_pythons():
    search = apply(BASE, {"beam": np.int64(2), "alpha": np.float32(0.5)}).search
    assert (repr(search.beam), repr(search.alpha)) == ("2", "0.5")
