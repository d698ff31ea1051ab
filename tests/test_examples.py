import re
import runpy
from pathlib import Path

import pytest
import torch
from toys import VARIANTS, random_folder

from transduce import Translator

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name, *arguments):
        with torch.random.fork_rng(devices=[]):
            runpy.run_path(str(EXAMPLES / name))["main"]([*map(str, arguments)])
        return capsys.readouterr().out.splitlines()

    return run


@pytest.fixture
def text(tmp_path):
    """Each word is followed by the next, round a circle of 20."""
    runs = [range(first, first + length) for first in range(20) for length in range(4, 10)]
    path = tmp_path / "text.txt"
    path.write_text("".join(" ".join(f"w{n % 20}" for n in each) + "\n" for each in runs))
    return path


def figures(line):
    return [float(number) for number in re.findall(r"\d+\.\d+", line)]


def test_the_language_model_beats_word_frequencies_and_writes(run, text):
    score, *sentences = run("gpt.py", text, "--steps", 25, "--prompt", "w3 w4")
    ours, trivial = figures(score)
    assert ours < trivial
    assert len(sentences) == 5 and all(line.startswith("w3 w4") for line in sentences)


def test_the_masked_model_fills_each_gap(run, text):
    score, sentence, *gaps = run("bert.py", text, "--steps", 3, "--fill", "w1 _ w3 _")
    assert len(figures(score)) == 2 and sentence == "w1 _ w3 _"
    assert [gap.count("%") for gap in gaps] == [3, 3]


def test_the_vision_transformer_runs_beside_its_baseline(run):
    [score] = run("vit.py", "--steps", 3)
    ours, trivial = figures(score)
    assert 0 < ours < 80 < trivial


def test_the_walkthrough_ends_in_the_models_own_translation(run, toy_model, tmp_path):
    sentence, out = "red dog runs", tmp_path / "page.md"
    run("walkthrough.py", toy_model, "--sentence", sentence, "--out", out)
    page = out.read_text(encoding="utf-8")
    [wanted] = Translator(toy_model, precision="float32").translate_in_detail([sentence])
    winner = page.split("| Score |")[1].splitlines()[2]
    assert winner.startswith(f"| {wanted.text} |")
    assert float(winner.split("|")[-2]) == pytest.approx(wanted.score, abs=2e-3)
    pictures = re.findall(r"!\[.*?\]\((.*?)\)", page)
    assert len(pictures) == 3
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in pictures)


def test_the_walkthrough_refuses_a_model_without_sinusoids(run, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run("walkthrough.py", random_folder(tmp_path / "model", VARIANTS["t5"]))
    assert "sinusoids" in capsys.readouterr().err
