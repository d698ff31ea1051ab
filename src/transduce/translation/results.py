"""What a translation comes back as."""

from dataclasses import dataclass

from transduce.translation.alignment import WordPair


@dataclass(frozen=True)
class Alternative:
    text: str
    score: float


@dataclass(frozen=True)
class Translation:
    """A translation, with its score (log P over the length penalty, summed over its sentences).

    `alternatives` holds the n best, starting with this one. Each warning starts with its kind
    and a colon. `alignment`, if it was asked for, pairs each word of `text` with a source word.
    """

    text: str
    score: float
    warnings: tuple[str, ...]
    alternatives: tuple[Alternative, ...]
    alignment: tuple[WordPair, ...] | None = None


@dataclass(frozen=True)
class PairScore:
    """How likely a model finds a given translation. `tokens` counts the end token."""

    score: float  # log P over the length penalty, as for a translation of its own
    log_prob: float
    tokens: int
    warnings: tuple[str, ...]
