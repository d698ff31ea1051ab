"""Batches by token budget, grouped by length (section 5.1)."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


class Sequences:
    """Many lists of ids, end to end in one array."""

    def __init__(self, ids: "array[int]", lengths: "array[int]") -> None:
        self.ids = np.asarray(ids, np.int32)
        self.lengths = np.asarray(lengths, np.int64)
        self.starts = np.cumsum(self.lengths) - self.lengths

    def padded(self, rows: Indices) -> Indices:
        """[rows, longest]. The padding is arbitrary ids: only lengths say where a row ends."""
        places = self.starts[rows, None] + np.arange(self.lengths[rows].max())
        return self.ids.take(places, mode="clip").astype(np.int64)


@dataclass(frozen=True)
class Batch:
    source: Indices  # [batch, m]
    source_lengths: Indices
    fed: Indices  # [batch, n]: the target shifted right, behind the start token
    target: Indices  # [batch, n]
    target_lengths: Indices

    @property
    def tokens(self) -> int:
        return int(self.target_lengths.sum())


class EncodedPairs:
    """Pairs of id lists, each closed by its end token."""

    def __init__(self, pairs: Iterable[tuple[Sequence[int], Sequence[int]]], start: int) -> None:
        sides = [(array("i"), array("i")) for _ in range(2)]
        for pair in pairs:
            for (ids, lengths), sequence in zip(sides, pair, strict=True):
                ids.extend(sequence)
                lengths.append(len(sequence))
        self.source, self.target = (Sequences(*side) for side in sides)
        self.start = start

    def __len__(self) -> int:
        return len(self.source.lengths)

    def batch(self, rows: Indices) -> Batch:
        target = self.target.padded(rows)
        fed = np.roll(target, 1, axis=1)
        fed[:, 0] = self.start
        source = self.source.padded(rows)
        return Batch(source, self.source.lengths[rows], fed, target, self.target.lengths[rows])

    def groups(self, budget: int, rng: np.random.Generator) -> list[Indices]:
        """Every pair once, in shuffled groups of at most `budget` tokens a side, padding included.

        A pair longer than the budget is a group of its own.
        """
        source, target = self.source.lengths, self.target.lengths
        # Sources go up within one target length and down within the next, so that a group which
        # spans two target lengths still has sources of like length.
        order = np.lexsort((rng.random(len(self)), np.where(target % 2, source, -source), target))
        cuts, count, widest = [], 0, 0
        for place, width in enumerate(np.maximum(source, target)[order].tolist()):
            count, widest = count + 1, max(widest, width)
            if count > 1 and count * widest > budget:
                cuts.append(place)
                count, widest = 1, width
        groups = np.split(order, cuts)
        return [groups[index] for index in rng.permutation(len(groups))]

    def passes(self, rows: Indices, budget: int) -> list[Batch]:
        """One group, as the fewest equal batches that fit in `budget`."""
        widest = max(self.source.lengths[rows].max(), self.target.lengths[rows].max())
        count = -(-len(rows) // max(1, budget // widest))
        return [self.batch(part) for part in np.array_split(rows, count)]

    def stream(self, budget: int, seed: int, seen: int = 0) -> Iterator[Indices]:
        """Groups without end, epoch after epoch, taking up after the first `seen` pairs."""
        epoch, skip = divmod(seen, len(self))
        while True:
            for rows in self.groups(budget, np.random.default_rng([seed, epoch])):
                if skip < len(rows):
                    yield rows[skip:]
                skip = max(0, skip - len(rows))
            epoch += 1
