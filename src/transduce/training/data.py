"""From a user's files to clean training and validation pairs, and then to ids."""

import hashlib
import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from transduce.corpus.batching import EncodedPairs
from transduce.corpus.cleaning import clean, describe
from transduce.corpus.reading import Pair, open_corpus
from transduce.errors import TransduceError
from transduce.folder import Description
from transduce.vocabulary import Vocabulary

log = logging.getLogger("transduce")

MAX_HELD_OUT = 1000
VOCABULARY_SAMPLE = 500_000  # pairs
CHARACTERS_A_TOKEN = 4.2


@dataclass(frozen=True)
class Data:
    train: list[Pair]
    valid: list[Pair]
    source_language: str | None
    target_language: str | None
    files: dict[str, list[str]]  # under "training" and "validation"

    @property
    def tokens(self) -> float:
        """A guess at the tokens on one side, before there is a vocabulary."""
        characters = sum(len(source) + len(target) for source, target in self.train) / 2
        return characters / CHARACTERS_A_TOKEN + len(self.train)

    def record(self) -> dict[str, dict[str, object]]:
        """What a resumed run must find unchanged."""
        return {
            part: {"files": self.files[part], "pairs": len(pairs), "sha256": _digest(pairs)}
            for part, pairs in (("training", self.train), ("validation", self.valid))
        }

    def vocabulary_sample(self) -> list[str]:
        return [side for pair in sample(self.train, VOCABULARY_SAMPLE) for side in pair]


def load_data(
    corpus: Sequence[Path],
    valid: Sequence[Path],
    languages: tuple[str | None, str | None],
    encoding: str | None,
    max_words: int,
    model: Description | None,
) -> Data:
    """`model` is the one that training goes on from, whose languages are the default."""
    if model is not None:
        languages = languages[0] or model.source_language, languages[1] or model.target_language
    training = open_corpus(corpus, *languages, encoding)
    languages = training.source_language, training.target_language
    given = list(open_corpus(valid, *languages, encoding)) if valid else []
    counts: Counter[str] = Counter()
    pairs = list(clean(training, counts, held_out=given, max_words=max_words))
    log.info(f"Training data: {describe(counts)}")
    if len(pairs) < (1 if valid else 2):
        raise TransduceError(
            f"{_names(corpus)}: too little is left to train on. {describe(counts)}"
        )
    if valid:
        counts = Counter()
        held_out = list(clean(given, counts, max_words=max_words))
        log.info(f"Validation data: {describe(counts)}")
        if not held_out:
            raise TransduceError(
                f"{_names(valid)}: nothing is left to validate on. {describe(counts)}"
            )
    else:
        held_out = sample(pairs, min(MAX_HELD_OUT, max(1, len(pairs) // 20)))
        reserved = set(held_out)
        pairs = [pair for pair in pairs if pair not in reserved]
        log.info(f"Held out {len(held_out):,} of them for validation, since none was given.")
    files = {"training": list(map(str, corpus)), "validation": list(map(str, valid or corpus))}
    return Data(pairs, held_out, *languages, files)


def sample(pairs: list[Pair], size: int) -> list[Pair]:
    """At most `size` pairs, in order, and the same ones whatever the run's seed."""
    if len(pairs) <= size:
        return pairs
    return [pairs[index] for index in sorted(random.Random(0).sample(range(len(pairs)), size))]


def encode_training(pairs: list[Pair], vocabulary: Vocabulary, longest: int) -> EncodedPairs:
    encoded = EncodedPairs(
        (ids for _, ids in _fitting(pairs, vocabulary, longest)), vocabulary.start
    )
    _report("training", len(pairs), len(encoded), longest)
    return encoded


def choose_validation(
    pairs: list[Pair], vocabulary: Vocabulary, longest: int, size: int
) -> list[Pair]:
    kept = [pair for pair, _ in _fitting(pairs, vocabulary, longest)]
    _report("validation", len(pairs), len(kept), longest)
    return sample(kept, size)


def _fitting(
    pairs: list[Pair], vocabulary: Vocabulary, longest: int
) -> Iterator[tuple[Pair, tuple[list[int], list[int]]]]:
    for source, target in pairs:
        ids = vocabulary.encode_source(source), vocabulary.encode_target(target)
        if max(map(len, ids)) <= longest:
            yield (source, target), ids


def _report(part: str, total: int, kept: int, longest: int) -> None:
    if not kept:
        raise TransduceError(
            f"Every {part} pair has over {longest} tokens. "
            "Raise max_length and, if positions are learned, max_positions."
        )
    if kept < total:
        log.info(f"Left out {total - kept:,} {part} pairs of over {longest} tokens (max_length).")


def _digest(pairs: list[Pair]) -> str:
    digest = hashlib.sha256()
    for source, target in pairs:
        digest.update(f"{source}\t{target}\n".encode())
    return digest.hexdigest()


def _names(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths))
