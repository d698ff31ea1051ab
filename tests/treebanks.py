"""A toy language whose trees follow from its words, and a strategy for arbitrary trees."""

import random

from hypothesis import strategies as st

from transduce.parsing import Tree

WORDS = {
    "DT": ["the", "a"],
    "JJ": ["old", "red", "small"],
    "NN": ["dog", "cat", "man", "park", "ball"],
    "VBZ": ["sees", "likes", "finds"],
    "IN": ["of", "near"],
    "PRP": ["she", "he"],
    ".": ["."],
}
TINY = {"d_model": 64, "d_ff": 64, "encoder_layers": 1, "threads": 1, "device": "cpu"}
TINY |= {"batch_tokens": 256, "precision": "float32", "dropout": 0}


def toy_trees(count, seed=0):
    rng = random.Random(seed)

    def word(tag):
        return Tree(tag, (), rng.choice(WORDS[tag]))

    def noun_phrase():
        if rng.random() < 0.2:
            return Tree("NP", (word("PRP"),))
        base = Tree("NP", (word("DT"), *(word("JJ") for _ in range(rng.randrange(3))), word("NN")))
        if rng.random() < 0.3:
            return Tree("NP", (base, Tree("PP", (word("IN"), noun_phrase()))))
        return base

    def sentence():
        subject = noun_phrase()
        return Tree("S", (subject, Tree("VP", (word("VBZ"), noun_phrase())), word(".")))

    return [Tree("TOP", (sentence(),)) for _ in range(count)]


def write_trees(path, trees):
    path.write_text("".join(f"{tree}\n" for tree in trees), encoding="utf-8")
    return path


def _phrases(labels, children):
    several = st.lists(children, min_size=1, max_size=3).map(tuple)
    return st.builds(Tree, st.sampled_from(labels), several)


_WORDS = st.text("aZ9é中\\<&-=#", min_size=1, max_size=4)
_LEAVES = st.builds(Tree, st.sampled_from(["NN", "-LRB-", ",", "PRP$"]), st.just(()), _WORDS)
_NODES = st.recursive(_LEAVES, lambda nodes: _phrases(["S", "NP", "VP"], nodes), max_leaves=12)
any_tree = _phrases(["TOP"], _NODES)
