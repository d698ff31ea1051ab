import pytest
from treebanks import TINY, toy_trees, write_trees

from transduce import parsing


@pytest.fixture(scope="session")
def toy_treebank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("treebank")
    parts = {"train": toy_trees(400), "valid": toy_trees(30, seed=1)}
    return {name: write_trees(folder / f"{name}.mrg", trees) for name, trees in parts.items()}


@pytest.fixture(scope="session")
def toy_parser(toy_treebank, tmp_path_factory):
    """A run folder whose parser has learnt the toy language."""
    out = tmp_path_factory.mktemp("parser") / "run"
    train, valid = toy_treebank.values()
    return parsing.train(train, out, valid=valid, steps=100, settings=TINY)
