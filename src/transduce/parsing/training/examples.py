"""From treebanks to training and validation trees, and then to batches of factors."""

import hashlib
import logging
import random
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from transduce.corpus.batching import Batch, EncodedPairs, Indices
from transduce.corpus.cleaning import CleaningRules
from transduce.corpus.readers import file_digest
from transduce.errors import TransduceError
from transduce.parsing.moves import KINDS, Move, moves_of
from transduce.parsing.state import MAX_CHAIN, MAX_DEPTH, MAX_WORDS, first_state
from transduce.parsing.symbols import WORD_FACTORS, Symbols
from transduce.parsing.tree import Tree
from transduce.parsing.treebank import read_trees, treebank_files
from transduce.training.task import DataRecord, data_record

log = logging.getLogger("transduce")

MAX_HELD_OUT = 1000
HIDDEN_SHARE = 0.6  # of the words in a batch, which lose their rarer features
COMMON = 50  # features, which are never hidden

Example = tuple[list[str], list[Move]]


@dataclass(frozen=True)
class Trees:
    train: list[Example]
    valid: list[Tree]
    record: DataRecord

    @cached_property
    def tokens(self) -> int:
        return sum(len(moves) for _, moves in self.train)


def load_trees(
    treebanks: Sequence[Path],
    valid: Sequence[Path],
    encoding: str | None,
    rules: CleaningRules,
    whole_tags: bool = False,
) -> Trees:
    read = _read(treebanks, encoding, whole_tags)
    if valid:
        trees, held_out = read, _read(valid, encoding, whole_tags)
        held_out = held_out if rules.version == 1 else _unseen(held_out, trees)
    else:
        trees, held_out = _hold_out(read, rules)
    if not trees:
        cause = "too few different sentences to hold any out. Add --valid."
        raise TransduceError(f"{_names(treebanks)}: {cause}")
    if not held_out:
        cause = "every sentence is also in the training data. Give another --valid, or none."
        raise TransduceError(f"{_names(valid)}: {cause}")
    source = "" if valid else ", held out since none were given"
    log.info(f"{len(trees):,} training trees, and {len(held_out):,} for validation{source}.")
    train, checked = list(map(example_of, trees)), list(map(example_of, held_out))
    parts = {"training": (treebanks, train), "validation": (valid or treebanks, checked)}
    record = {
        part: data_record(
            [(paths, len(examples))], _inputs(paths, encoding), _digest(examples), rules
        )
        for part, (paths, examples) in parts.items()
    }
    return Trees(train, held_out, record)


def _unseen(valid: list[Tree], train: list[Tree]) -> list[Tree]:
    """Training keeps a sentence that is in both: those are the commonest, such as headings."""
    seen = {tuple(tree.words) for tree in train}
    unseen = [tree for tree in valid if tuple(tree.words) not in seen]
    if shared := len(valid) - len(unseen):
        log.info(f"Left out {shared:,} validation trees whose sentences are trained on.")
    return unseen


def _hold_out(trees: list[Tree], rules: CleaningRules) -> tuple[list[Tree], list[Tree]]:
    """The trees to train on and those to validate on, which are of the rarest sentences."""
    if rules.version == 1:
        held_out = sample(trees, _held_out_size(len(trees)))
        reserved = set(held_out)
        return [tree for tree in trees if tree not in reserved], held_out
    sentences = [tuple(tree.words) for tree in trees]
    copies, by_sentence = Counter(sentences), dict(zip(sentences, trees, strict=True))
    shuffled = random.Random(0).sample(list(copies), len(copies))
    rarest = sorted(shuffled, key=copies.__getitem__)[: _held_out_size(len(copies))]
    held_out = [by_sentence.pop(words) for words in rarest]
    kept = [tree for tree, words in zip(trees, sentences, strict=True) if words in by_sentence]
    return kept, held_out


def _held_out_size(count: int) -> int:
    return min(MAX_HELD_OUT, max(1, count // 20))


def example_of(tree: Tree) -> Example:
    return tree.words, moves_of(tree)


def sample(trees: list[Tree], size: int) -> list[Tree]:
    """At most `size` trees, the same ones whatever the run's seed."""
    return trees if len(trees) <= size else random.Random(0).sample(trees, size)


class EncodedTrees(EncodedPairs):
    """Words and states are rows of factors. A tree that the parser could not write is left out."""

    def __init__(self, examples: Sequence[Example], symbols: Symbols, longest: int) -> None:
        words, states = array("i"), array("i")

        def pairs() -> Iterator[tuple[range, list[int]]]:
            place = 0
            for sentence, moves in examples:
                fits = len(sentence) <= MAX_WORDS and len(moves) < longest
                if fits and (decoder_input := _decoder_input(len(sentence), moves, symbols)):
                    source = symbols.source(sentence)
                    words.frombytes(source.tobytes())
                    states.extend(decoder_input)
                    yield (
                        range(place, place := place + len(source)),
                        [symbols.ids[m] for m in moves],
                    )

        super().__init__(pairs(), start=0)
        self.unknown = len(symbols.features)
        self.words = np.asarray(words).reshape(max(1, len(self.source.ids)), -1)
        self.states = np.asarray(states).reshape(max(1, len(self.target.ids)), -1)

    def batch(self, rows: Indices) -> Batch:
        batch = super().batch(rows)
        places = self.target.starts[rows, None] + np.arange(batch.target.shape[1])
        words = self.words[batch.source].astype(np.int64)
        self._hide(words[..., :WORD_FACTORS], np.random.default_rng(rows))
        states = self.states.take(places, axis=0, mode="clip").astype(np.int64)
        return replace(batch, source=words, decoder_input=states)

    def _hide(self, features: Indices, rng: np.random.Generator) -> None:
        """Word dropout. A word's prefix and suffixes would give its spelling away, so it loses all
        the features that are rarer than a rank, which is drawn evenly on a logarithmic scale.
        """
        chosen, depth = rng.random((2, *features.shape[:-1], 1))
        rank = COMMON * max(1, self.unknown / COMMON) ** depth
        hidden = (chosen < HIDDEN_SHARE) & (rank <= features) & (features < self.unknown)
        np.copyto(features, self.unknown + np.arange(WORD_FACTORS), where=hidden)


def encode_training(trees: Trees, symbols: Symbols, longest: int) -> EncodedTrees:
    encoded = EncodedTrees(trees.train, symbols, longest)
    limits = (
        f"{longest} moves (max_length) or {MAX_WORDS} words, are over {MAX_DEPTH} deep, or have "
        f"over {MAX_CHAIN} only children in a row"
    )
    if not len(encoded):
        raise TransduceError(f"All the training trees take over {limits}.")
    if left_out := len(trees.train) - len(encoded):
        log.info(f"Left out {left_out:,} training trees that take over {limits}.")
    return encoded


def _decoder_input(words: int, moves: Sequence[Move], symbols: Symbols) -> list[int] | None:
    state, decoder_input = first_state(words, len(moves)), []
    for move in moves:
        if move not in symbols.ids or not state.allows()[KINDS.index(move.kind)]:
            return None
        decoder_input += symbols.decoder_input(state)
        state = state.after(move)
    return decoder_input


def _read(paths: Sequence[Path], encoding: str | None, whole_tags: bool) -> list[Tree]:
    found: list[Tree] = []
    for path in paths:
        trees = read_trees(path, encoding, whole_tags=whole_tags)
        if not (with_words := [tree for tree in trees if tree.children]):
            raise TransduceError(f"{path} has no tree with a word in it.")
        if empty := len(trees) - len(with_words):
            log.info(f"Left out {empty:,} trees of {path} that have no words.")
        found += with_words
    return found


def _inputs(paths: Sequence[Path], encoding: str | None) -> object:
    files = [file for path in paths for file in treebank_files(path)]
    if not all(file.is_file() for file in files):  # a pipe cannot be read again
        return None
    return {"sha256": list(map(file_digest, files)), "encoding": encoding}


def _digest(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for words, moves in examples:
        digest.update(" ".join([*words, *map(",".join, moves), "\n"]).encode())
    return digest.hexdigest()


def _names(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths))
