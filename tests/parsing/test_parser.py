import json
import math
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import nltk
import numpy as np
import pytest
from treebanks import TINY, toy_trees

from transduce import TransduceError, Translator, modelfolder, parsing
from transduce.backends.plain import PlainBackend
from transduce.corpus.cleaning import CleaningRules
from transduce.engines.torch import load_weights
from transduce.modelfolder.shapes import weight_shapes
from transduce.parsing import Parse, Parser, Tree, is_parser
from transduce.parsing.parser import most_confident, read_parser
from transduce.parsing.symbols import learn_symbols
from transduce.parsing.training import examples
from transduce.parsing.training.examples import EncodedTrees, example_of
from transduce.parsing.training.pointer_model import PointerTransformer
from transduce.training.loss import smoothed_cross_entropy

STORED = Path(__file__).parent.parent / "stored" / "v1"
UNSEEN = toy_trees(40, seed=2)
SENTENCES = [" ".join(tree.words) for tree in UNSEEN]


@pytest.fixture(scope="module")
def untrained(toy_parser, tmp_path_factory):
    spec, _ = read_parser(toy_parser)
    spec = replace(spec, search=replace(spec.search, extra_length=40))
    rng, shapes = np.random.default_rng(0), weight_shapes(spec.config)
    weights = {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    modelfolder.save_model(path := tmp_path_factory.mktemp("untrained") / "model", spec, weights)
    return path


def test_the_toy_language_is_learnt_and_validated_by_f1(toy_parser, toy_treebank):
    parser = Parser(toy_parser, threads=1)
    assert parsing.score(UNSEEN, parser.parse(SENTENCES))["f1"] > 95
    gold = parsing.read_trees(toy_treebank["valid"])
    found = parser.parse([" ".join(tree.words) for tree in gold], tokenized=True, beam=1)
    rows = map(json.loads, (toy_parser / "metrics.jsonl").read_text().splitlines())
    assert parsing.score(gold, found)["f1"] == max(row.get("valid_f1", 0) for row in rows)


@pytest.mark.parametrize(("engine", "beam"), [("native", 1), ("native", 5), ("torch", 2)])
def test_an_untrained_model_writes_trees_over_exactly_the_words(untrained, engine, beam):
    sentences = ["Call f(x) now :)", "(", "a\\ 中 \x00 👍 " * 2]
    trees = Parser(untrained, engine=engine, threads=1).parse(sentences, tokenized=True, beam=beam)
    for sentence, tree in zip(sentences, trees, strict=True):
        assert tree.words == sentence.split()
        escaped = sentence.replace("(", "-LRB-").replace(")", "-RRB-")
        assert nltk.Tree.fromstring(tree.brackets()).leaves() == escaped.split()


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_search_gives_a_tree_the_probability_that_training_does(toy_parser, engine, monkeypatch):
    monkeypatch.setattr(examples, "HIDDEN_SHARE", 0)
    spec, symbols = read_parser(toy_parser)
    model = PointerTransformer(spec.config).eval()
    load_weights(model, modelfolder.StoredWeights(toy_parser, spec.config))
    parser = Parser(toy_parser, engine=engine, precision="float32", threads=1)
    parses = parser.parse_in_detail([*SENTENCES[:3], "dog of sees Unknown the"])
    trees = EncodedTrees([example_of(parse.tree) for parse in parses], symbols, 512)
    for row, parse in enumerate(parses):
        batch = trees.batch(np.array([row]))
        loss = PlainBackend(model, smoothed_cross_entropy).loss(batch, 0)
        assert math.log(parse.confidence) == pytest.approx(-float(loss) / batch.tokens, abs=1e-4)


def test_batches_and_threads_change_nothing(toy_parser):
    parser = Parser(toy_parser, precision="float32", threads=1)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(parser.parse, SENTENCES))
    assert parser.parse(SENTENCES * 8, beam=1) == parser.parse(SENTENCES, beam=1) * 8
    assert parser.parse(SENTENCES) == alone


def test_a_sentence_past_the_limit_is_flat_and_the_rest_go_on(toy_parser):
    texts = ["the dog " * 128, "the dog " * 128 + "x", " ", SENTENCES[0]]
    longest, over, empty, usual = Parser(toy_parser, threads=1).parse_in_detail(texts)
    assert (len(longest.tree.words), longest.warnings) == (256, ())
    assert [leaf.word for leaf in over.tree.children[0].children] == texts[1].split()
    assert "257 words" in over.warnings[0]
    assert (empty.tree, usual.tree) == (Tree("TOP"), UNSEEN[0])


def test_the_confident_are_chosen_among_sentences_of_like_length():
    def parse(words, confidence):
        return Parse(Tree("TOP", (Tree("NN", (), "a"),) * words), confidence)

    parses = [parse(30, 0.5), parse(2, 0.9), parse(300, 0), parse(30, 0.6), parse(3, 0.99)]
    assert most_confident(parses, 0.5) == parses[3:]
    assert most_confident(parses, 1) == parses[:2] + parses[3:]


def test_a_resumed_run_is_the_run_that_was_never_stopped(toy_treebank, tmp_path):
    settings = TINY | {"schedule": "inverse_sqrt", "warmup_steps": 2, "dropout": 0.1}
    for name, budgets in (("whole", [6]), ("resumed", [3, 6])):
        for steps in budgets:
            parsing.train(toy_treebank["valid"], tmp_path / name, steps=steps, settings=settings)
    whole, resumed = (
        (tmp_path / name / "checkpoints/step-0000006/model.safetensors").read_bytes()
        for name in ("whole", "resumed")
    )
    assert whole == resumed
    with pytest.raises(TransduceError, match="training data has changed"):
        parsing.train(toy_treebank["train"], tmp_path / "whole", steps=7, settings=settings)


def test_a_run_that_began_with_functions_in_its_tags_resumes(tmp_path, monkeypatch):
    (path := tmp_path / "a.mrg").write_text("(S (NN-NK a) (VB-HD b))\n(S (VB-HD c) (NN-NK d))")
    with monkeypatch.context() as earlier:
        earlier.setattr("transduce.parsing.treebank.category", str)
        parsing.train(path, tmp_path / "run", steps=1, settings=TINY)
    parsing.train(path, tmp_path / "run", steps=2, settings=TINY)
    assert (tmp_path / "run/checkpoints/step-0000002").is_dir()


def test_no_sentence_is_both_trained_and_validated_on(tmp_path):
    sentences = [f"(S (NN w{n}) ({tag} runs))" for tag in ("VB", "NN") for n in range(40)]
    (whole := tmp_path / "all.mrg").write_text("\n".join(sentences))
    (part := tmp_path / "part.mrg").write_text("\n".join([*sentences[:3], "(S (NN new))"]))
    for valid, sizes, earlier_sizes in (([], (76, 2), (76, 4)), ([part], (80, 1), (80, 4))):
        trees = examples.load_trees([whole], valid, None, CleaningRules())
        assert (len(trees.train), len(trees.valid)) == sizes
        assert {tree.words[0] for tree in trees.valid}.isdisjoint(w[0] for w, _ in trees.train)
        earlier = examples.load_trees([whole], valid, None, CleaningRules(version=1))
        assert (len(earlier.train), len(earlier.valid)) == earlier_sizes
    with pytest.raises(TransduceError, match="every sentence is also in the training"):
        examples.load_trees([whole, part], [part], None, CleaningRules())


def test_word_dropout_takes_the_rarest_features_first_and_spares_the_stored_words():
    trees = [Tree("TOP", tuple(Tree("NN", (), a + b) for b in "stuvwxyz")) for a in "abcdefghij"]
    pairs = [example_of(tree) for tree in trees] * 3
    symbols = learn_symbols([words for words, _ in pairs], pairs[0][1], 1000)
    encoded, rows = EncodedTrees(pairs, symbols, 512), np.arange(len(pairs))
    clean = np.array([symbols.source(words) for words, _ in pairs])
    source = encoded.batch(rows).source
    hidden = source != clean
    assert 0.2 < hidden.any(axis=-1).mean() < examples.HIDDEN_SHARE
    assert (source[hidden] == len(symbols.features) + hidden.nonzero()[-1]).all()
    assert clean[hidden].min() >= examples.COMMON and not hidden[..., -1].any()
    in_order = np.take_along_axis(hidden[..., :-1], clean[..., :-1].argsort(), axis=-1)
    assert (np.sort(in_order) == in_order).all()
    assert (encoded.words.reshape(clean.shape) == clean).all()


def test_a_common_sentence_is_never_held_out(tmp_path):
    trees = ["(HEADING (NNS Results))"] * 60 + [f"(S (NN w{n}) (VB runs))" for n in range(20)]
    (path := tmp_path / "all.mrg").write_text("\n".join(trees))
    loaded = examples.load_trees([path], [], None, CleaningRules())
    assert [words for words, _ in loaded.train].count(["Results"]) == 60 and len(loaded.valid) == 1


def test_both_backends_train_the_same_parser_and_spare_its_pointers(toy_treebank, tmp_path):
    settings, found = TINY | {"dropout": 0, "adam_epsilon": 1e-3, "optimizer": "adam"}, []
    for backend in ("auto", "plain"):
        out = tmp_path / backend
        parsing.train(toy_treebank["valid"], out, steps=4, settings=settings | {"backend": backend})
        found.append(dict(modelfolder.StoredWeights(out, read_parser(out)[0].config)))
    for name, weight in found[0].items():
        np.testing.assert_allclose(found[1][name], weight, atol=1e-4)
    written = found[0]["encoder.layers.0.feed_forward.w_2.weight"].any(axis=1)
    assert not written[0] and written[-1]


def test_a_parser_and_a_translator_are_not_taken_for_each_other(toy_parser, tmp_path):
    assert [is_parser(path) for path in (toy_parser, STORED / "run", tmp_path)] == [1, 0, 0]
    with pytest.raises(TransduceError, match="is a parser, not a translator"):
        Translator(toy_parser)
    with pytest.raises(TransduceError, match="is a translator, not a parser"):
        Parser(STORED / "run")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"encoding": 2}, "Upgrade"),
        ({"moves": [["NN", "join", ""]]}, "cannot finish"),
        ({"moves": [["NN", "open", "a)"]]}, "not a move"),
        ({"features": []}, "does not fit"),
    ],
)
def test_symbols_that_cannot_be_used_are_refused(toy_parser, tmp_path, change, message):
    old, _ = read_parser(toy_parser)
    path = shutil.copytree(toy_parser, tmp_path / "model")
    modelfolder.write_spec(
        path, modelfolder.ParserSpec(old.config, old.symbols | change, old.search)
    )
    with pytest.raises(TransduceError, match=f"symbols.json.*{message}"):
        Parser(path)


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_version_1_parser_parses_as_recorded(engine):
    recorded = json.loads((STORED / "parses.json").read_bytes())
    parser = Parser(STORED / "parser", engine=engine, precision="float32", threads=1)
    found = parser.parse_in_detail([row["text"] for row in recorded])
    assert [str(parse.tree) for parse in found] == [row["brackets"] for row in recorded]
    confidences = [row["confidence"] for row in recorded]
    assert [parse.confidence for parse in found] == pytest.approx(confidences, abs=1e-3)


def test_parsing_imports_no_pytorch(toy_parser):
    code = "import sys, transduce.parsing as p; p.Parser(sys.argv[1], engine='native').parse('a')"
    command = [sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules", toy_parser]
    subprocess.run(command, check=True)
