"""Each experiment from end to end, on the toy task."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from runs import before_call, weights_in
from sacrebleu import corpus_bleu
from toys import toy_pairs, write_corpus

from transduce import Translator
from transduce.cli import app, main
from transduce.experiments.harness import budget, row_runs
from transduce.training.checkpoints import checkpoints
from transduce.training.optimizers import Optimizer
from transduce.training.trainer import Trainer

QUICK = {
    **{"encoder_layers": 1, "decoder_layers": 1, "d_model": 32, "d_ff": 32, "heads": 2},
    **{"vocabulary_size": 380, "extra_length": 2, "batch_tokens": 256, "learning_rate": 0.02},
    **{"warmup_steps": 4, "validate_every": 4, "average_last": 2, "valid_pairs": 5},
    **{"device": "cpu", "threads": 1},
}
PAIRS = toy_pairs(340)
TEST = PAIRS[310:]


@pytest.fixture
def run(tmp_path, capsys):
    """Runs an experiment, and gives its JSON, or else its exit status; then all that it said."""
    parts = {"train": PAIRS[:300], "valid": PAIRS[300:310], "test": TEST}
    train, valid, test = (write_corpus(tmp_path / name, part) for name, part in parts.items())

    def run(name, *options, held_out=False):
        data = [*train, *([] if held_out else ["--valid", *valid, "--test", *test])]
        data += [f"--set={key}={value}" for key, value in QUICK.items()]
        data = [] if name in ("layers", "distance") else data
        words = ["experiment", name, *data, "--out", tmp_path / "out"]
        status, said = main([*map(str, [*words, *options])]), capsys.readouterr()
        if status or "--dry-run" in options:
            return status, said.err + said.out
        stem = tmp_path / "out" / name
        assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
        assert stem.with_suffix(".md").read_text(encoding="utf-8").startswith(said.out)
        assert said.err.index("Cost:") < (said.err + "Step ").index("Step ")
        return json.loads(stem.with_suffix(".json").read_bytes()), said.err + said.out

    return run


def interrupt():
    raise KeyboardInterrupt


def test_ablations_score_their_own_models_and_never_train_twice(run, tmp_path, monkeypatch):
    rows, out = tmp_path / "rows.toml", tmp_path / "out"
    text = '["a|b $^$"]\r\nattention_window = 1\r\n[wild]\r\nlearning_rate = 1e30\r\n'
    rows.write_text(text, encoding="utf-16")
    options = "--steps", 14, "--rows", rows, "--seeds", 2, "--only", "seeds", "yours"
    with monkeypatch.context() as patch:
        before_call(patch, Trainer, "_update", 24, interrupt)
        assert run("ablations", *options)[0] == 130
    _, said = run("ablations", *options)
    assert "3 of 4 rows to do" in said and "Resuming from step 8" in said

    monkeypatch.setattr(Trainer, "_update", None)
    result, said = run("ablations", *options[:-2], "no averaging", "greedy search")
    found = {row["name"]: row for row in result["rows"]}
    assert [*found] == ["baseline", "seed 2", "no averaging", "greedy search", "a|b $^$", "wild"]
    assert found.pop("wild")["bleu"] is None and "| diverged |" in said and r"a\|b" in said
    sources, references = zip(*TEST, strict=True)
    stored = [json.loads(path.read_bytes()) for path in out.glob("scores/*")]
    written = {each["model"]: each["translations"] for each in stored}
    for row in found.values():
        translator = Translator(out / row["model"], precision="float32")
        assert written[row["model"]] == translator.translate(sources, raw=True)
        assert row["bleu"] == pytest.approx(corpus_bleu(written[row["model"]], [references]).score)
        log_probs, tokens = zip(
            *((s.log_prob, s.tokens) for s in translator.score(TEST)), strict=True
        )
        assert row["perplexity"] == pytest.approx(np.exp(-sum(log_probs) / sum(tokens)))
    assert result["seed_spread"] == pytest.approx(abs(found["seed 2"]["difference"]))

    [baseline] = out.glob("runs/baseline-*")
    *_, before, last = (weights_in(path)["embedding"] for path in checkpoints(baseline))
    for name, wanted in {"baseline": (before + last) / 2, "no averaging": last}.items():
        np.testing.assert_allclose(weights_in(out / found[name]["model"])["embedding"], wanted)


@pytest.mark.slow
def test_a_budget_in_minutes_sets_the_steps_once(run, monkeypatch):
    monkeypatch.setattr(budget, "seconds_per_token", lambda *_: 0.5 / QUICK["batch_tokens"])
    options = "--minutes", 0.2, "--only", "base"
    result, said = run("ablations", *options, held_out=True)
    assert 10 <= result["settings"]["steps"] < 24 and re.search("about 0:1[12]", said)
    monkeypatch.setattr(budget, "seconds_per_token", lambda *_: 0.01 / QUICK["batch_tokens"])
    assert run("ablations", *options, held_out=True)[0] == result


def test_what_is_scored_is_not_trained_on_and_the_report_says_so(run, tmp_path):
    write_corpus(tmp_path / "test", [(source, "anders") for source, _ in PAIRS[:4]])
    result, _ = run("ablations", "--steps", 1, "--only", "base")
    assert (result["training_pairs"], result["left_out_as_scored"]) == (296, 4)
    assert "4 pairs were not trained on" in (tmp_path / "out/ablations.md").read_text()


def test_a_dry_run_lists_the_rows_and_trains_nothing(run, tmp_path):
    status, said = run("ablations", "--dry-run")
    assert status == 0 and "Cost:" in said and "E\tpositions learned\n" in said
    assert not (tmp_path / "out" / "runs").exists()


def test_positions_are_tested_beyond_the_training_length(run, tmp_path):
    result, said = run("positions", "--steps", 4, "--longest", 5)
    rows = result["rows"]
    assert [row["tokens"] for row in rows] == ["3 to 5"] * 4 + ["6 to 7"] * 4
    assert rows[0]["pairs"] == sum(len(source.split()) < 5 for source, _ in TEST)
    assert rows[0]["pairs"] + rows[4]["pairs"] == len(TEST)
    models = [
        json.loads((tmp_path / "out" / r["model"] / "config.json").read_bytes()) for r in rows
    ]
    kinds = [model["model"]["positions"] for model in models[:4]]
    assert kinds == ["sinusoidal", "learned", "relative", "sinusoidal"]
    assert said.count("training pairs of over 5 tokens") == 3


def test_the_cost_counts_each_training_run_once(run, monkeypatch):
    monkeypatch.setattr(budget, "run_seconds", lambda _, settings, __: settings.training.steps)
    options = "--steps", 10, "--dry-run"
    assert "about 0:40 " in run("positions", *options, "--longest", 5)[1]
    # These two rows score the baseline's run, and count as one step each.
    assert "about 0:12 " in run("ablations", *options, "--only", "no averaging", "greedy search")[1]


def test_rivals_resume_learn_and_take_their_best_rates(run, monkeypatch):
    options = "--steps", 8, "--trials", 2
    with monkeypatch.context() as patch:
        before_call(patch, Trainer, "_update", 22, interrupt)
        assert run("rivals", *options)[0] == 130
    averaged, average = [], row_runs.average_models
    monkeypatch.setattr(row_runs, "average_models", lambda f: averaged.append(len(f)) or average(f))
    result, said = run("rivals", *options)
    assert averaged == [2, 2]  # whatever validation preferred
    assert "2 of 3 models" in said and "Resuming from step 4" in said
    for row in result["rows"]:
        assert row["parameters"] == pytest.approx(result["rows"][0]["parameters"], rel=0.05)
        assert row["rate"] == min(row["trials"], key=lambda t: t["valid_perplexity"])["rate"]
        assert [point["step"] for point in row["curve"]] == [4, 8]
        assert row["perplexity"] < 100 and row["flops"] > 0
        bands = [band for band in result["by_length"] if band["name"] == row["name"]]
        assert len(bands) > 1 and sum(band["pairs"] for band in bands) == len(TEST)
    assert "| Source tokens |" in said and "plain backend" not in said
    assert "Recurrent model of width" in said and "at the edge of those tried" in said


def test_with_muon_each_rivals_two_rates_move_together(run, monkeypatch):
    seen, start = [], Optimizer.__init__

    def note(self, model, recipe, peak, *rest):
        start(self, model, recipe, peak, *rest)
        by_adam = [name for name in self.state if name.startswith("square.")]
        assert self.shapes and not any(".weight_" in name for name in by_adam)  # an LSTM's
        seen.append((peak, recipe.muon_rate))

    monkeypatch.setattr(Optimizer, "__init__", note)
    run("rivals", "--steps", 4, "--trials", 2, "--set", "optimizer=muon")
    assert len(seen) == 3 + 9 and set(seen) == {(0.02, 0.01), (0.04, 0.02)}  # three to time them


def test_layers_show_which_is_quadratic_and_resume(run):
    options = "--d-model", 8, "--heads", 2, "--window", 4, "--repeats", 1, "--threads", 1
    first, _ = run("layers", *options, "--longest", 256)
    result, said = run("layers", *options, "--longest", 512)
    assert "4 measurements" in said
    assert result["rows"][0]["seconds"][:-1] == first["rows"][0]["seconds"]
    exponents = [row["bytes_exponent"] for row in result["rows"]]
    assert exponents == pytest.approx([2, 1, 1, 1], abs=0.15)


def test_distance_gives_each_kind_the_same_flops_and_resumes(run):
    options = "--steps", 30, "--threads", 1
    first, _ = run("distance", *options, "--longest", 4)
    result, said = run("distance", *options, "--longest", 5)
    assert "4 models" in said
    assert result["rows"][:4] == first["rows"]
    assert [row["path_length"] for row in result["rows"]] == [1, 4, 2, 2, 1, 5, 3, 2]
    assert [row["steps"] for row in first["rows"]] == [30, 16, 11, 11]
    assert first["rows"][0]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ablations", "--only", "no residual"], "Did you mean no residuals?"),
        (["ablations", "--seeds", 0], "--seeds must be"),
        (["ablations", "--steps", 5, "--minutes", 1], "not both"),
        (["ablations", "--set", "minutes=1"], "not as a setting"),
        (["ablations", "--minutes", 0.01], "too little"),
        (["positions", "--steps", 0], "steps must be"),
        (["positions", "--longest", 99], "on both sides"),
        (["rivals", "--set", "freeze=encoder"], "train whole"),
        (["layers", "--heads", 3], "multiple of heads"),
        (["layers", "--longest", 1], "longest must be"),
    ],
)
def test_mistakes_are_named(run, arguments, message):
    status, said = run(*arguments)
    assert status == 2 and message in said


@pytest.mark.parametrize("name", ["ablations", "layers", "rivals", "positions"])
def test_the_manual_has_every_flag(name):
    page = (Path(__file__).parents[2] / "docs" / "experiments.md").read_text(encoding="utf-8")
    tables = "".join(line for line in page.splitlines() if line.startswith("| `"))
    flags = {a.name for a in app["experiment"][name].assemble_argument_collection() if a.show}
    assert len(flags) > 10
    assert {flag for flag in flags if flag.startswith("--")} <= set(re.findall(r"--[\w-]+", tables))
