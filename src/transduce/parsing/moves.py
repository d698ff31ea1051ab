"""A tree as a sequence of moves, and back.

The words are read from left to right. There is always one finished node in hand, at first the
first word, and a stack of open phrases, at first the root. A move says what becomes of that node:

    OPEN X   it is the first child of a new phrase X, which stays open; take the next word
    JOIN     it is a further child of the innermost open phrase; take the next word
    CLOSE    it is the last child of that phrase, which is then the node in hand
    WRAP X   it is the only child of a new phrase X, which is then the node in hand

The first move on a word also gives its part of speech. So a tree takes one move a node, but for
its root, and no move can make an empty phrase or drop a word.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from transduce.parsing.tree import ROOT, Tree

KINDS = OPEN, JOIN, CLOSE, WRAP = "open", "join", "close", "wrap"


class Move(NamedTuple):
    tag: str  # "" unless the node in hand is a word
    kind: str
    label: str  # "" unless the move makes a phrase


def moves_of(tree: Tree) -> list[Move]:
    """The nodes in post-order, each named by its place in its parent."""
    moves: list[Move] = []

    def visit(parent: Tree, is_root: bool) -> None:
        last = len(parent.children) - 1
        for place, child in enumerate(parent.children):
            if child.children:
                visit(child, False)
            tag = "" if child.children else child.label
            if place or is_root:
                moves.append(Move(tag, CLOSE if place == last else JOIN, ""))
            else:
                moves.append(Move(tag, OPEN if last else WRAP, parent.label))

    visit(tree, True)
    return moves


def tree_of(words: Sequence[str], moves: Iterable[Move]) -> Tree:
    waiting = iter(words)
    stack: list[tuple[str, list[Tree]]] = [(ROOT, [])]
    node = Tree(ROOT)
    for tag, kind, label in moves:
        if tag:
            node = Tree(tag, (), next(waiting))
        if kind == OPEN:
            stack.append((label, [node]))
        elif kind == JOIN:
            stack[-1][1].append(node)
        elif kind == CLOSE:
            label, children = stack.pop()
            node = Tree(label, (*children, node))
        else:
            node = Tree(label, (node,))
    return node
