"""Where a sequence of moves stands, and which kinds of move the grammar allows there."""

from typing import NamedTuple

from transduce.parsing.moves import CLOSE, JOIN, OPEN, WRAP, Move
from transduce.parsing.tree import ROOT

MAX_WORDS = 256
MAX_DEPTH = 100  # phrases between the root and a word
MAX_CHAIN = 5  # phrases in a row that have one child


class Node(NamedTuple):
    label: str  # "" for a word, whose tag comes with the next move
    start: int  # its first word
    pivot: int  # the last word of its first child, which is mostly its head
    pivot_tag: str
    height: int
    chain: int


class Phrase(NamedTuple):
    """An open phrase, and through `outer` the stack of those around it."""

    node: Node
    first: str  # the labels of its children so far
    last: str
    depth: int
    outer: "Phrase | None"


class State(NamedTuple):
    """It never changes, so the hypotheses of a beam share what they have in common."""

    word: int  # the last that was taken
    words: int
    spare: int  # phrases that the length limit still has room for
    node: Node
    phrase: Phrase | None  # None once the root is closed
    tag: str = ""  # the last that was given
    kind: str = ""  # of the last move

    def allows(self) -> tuple[bool, bool, bool, bool]:
        """For each of KINDS. JOIN or CLOSE is always allowed, and brings the end nearer."""
        assert self.phrase is not None
        more, depth = self.word + 1 < self.words, self.phrase.depth
        room = self.spare > 0 and depth + self.node.height < MAX_DEPTH
        return room and more, more, depth > 0 or not more, room and self.node.chain < MAX_CHAIN

    def after(self, move: Move) -> "State":
        word, words, spare, node, phrase, tag, _ = self
        assert phrase is not None
        label, start, pivot, pivot_tag, height, chain = node
        if move.tag:
            label = pivot_tag = tag = move.tag
        kind = move.kind
        if kind == WRAP:
            node = Node(move.label, start, pivot, pivot_tag, height + 1, chain + 1)
            return State(word, words, spare - 1, node, phrase, tag, kind)
        if kind == OPEN:
            opened = Node(move.label, start, word, tag, height + 1, 0)
            phrase, spare = Phrase(opened, label, label, phrase.depth + 1, phrase), spare - 1
        else:
            grown = phrase.node
            if height >= grown.height:
                grown = grown._replace(height=height + 1)
            if kind == CLOSE:
                return State(word, words, spare, grown, phrase.outer, tag, kind)
            assert kind == JOIN
            phrase = Phrase(grown, phrase.first, label, phrase.depth, phrase.outer)
        return State(word + 1, words, spare, _word(word + 1), phrase, tag, kind)


def first_state(words: int, spare: int) -> State:
    return State(0, words, spare, _word(0), Phrase(Node(ROOT, 0, 0, "", 0, 0), "", "", 0, None))


def _word(place: int) -> Node:
    return Node("", place, place, "", 0, 0)
