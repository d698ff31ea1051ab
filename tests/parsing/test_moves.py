import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from treebanks import any_tree

from transduce.parsing.moves import KINDS, OPEN, WRAP, Move, moves_of, tree_of
from transduce.parsing.state import MAX_CHAIN, MAX_DEPTH, MAX_WORDS, first_state


def nodes(tree):
    return [tree, *(node for child in tree.children for node in nodes(child))]


def height(tree):
    return max((1 + height(child) for child in tree.children), default=0)


def chain(tree):
    return 1 + chain(tree.children[0]) if len(tree.children) == 1 else 0


def walk(words, spare, choose):
    state, moves = first_state(words, spare), []
    while state.phrase:
        kind = choose([kind for kind, may in zip(KINDS, state.allows(), strict=True) if may])
        moves.append(Move("" if state.node.label else "NN", kind, "S" * (kind in (OPEN, WRAP))))
        state = state.after(moves[-1])
    return moves


def check(moves, count, spare):
    words = [str(number) for number in range(count)]
    tree = tree_of(words, moves)
    assert (tree.label, tree.words) == ("TOP", words)
    assert all(bool(node.children) != bool(node.word) for node in nodes(tree))
    assert len(moves) <= count + spare
    assert height(tree) <= MAX_DEPTH + 1
    assert max(map(chain, nodes(tree)[1:])) <= MAX_CHAIN
    assert moves_of(tree) == moves
    return tree


@given(any_tree)
def test_a_tree_comes_back_from_one_move_a_node(tree):
    moves = moves_of(tree)
    assert tree_of(tree.words, moves) == tree
    assert len(moves) == len(nodes(tree)) - 1


@given(any_tree)
def test_the_grammar_allows_every_tree_within_its_caps(tree):
    moves, allowed = moves_of(tree), []
    state = first_state(len(tree.words), len(moves) - len(tree.words))
    for move in moves:
        allowed.append(state.allows()[KINDS.index(move.kind)])
        state = state.after(move)
    assert state.phrase is None
    assert all(allowed) == (max(map(chain, nodes(tree)[1:])) <= MAX_CHAIN)


@given(st.integers(1, 40), st.integers(0, 60), st.integers())
def test_any_path_through_the_grammar_is_a_tree(count, spare, seed):
    check(walk(count, spare, random.Random(seed).choice), count, spare)


@pytest.mark.parametrize("liking", ["open join close", "wrap open close", "close open join"])
def test_a_model_that_only_nests_is_stopped_at_the_cap(liking):
    order = [*liking.split(), *KINDS]
    moves = walk(MAX_WORDS, 4000, lambda kinds: min(kinds, key=order.index))
    assert height(check(moves, MAX_WORDS, 4000)) == MAX_DEPTH + 1
