"""Scores for the test pairs in each band of lengths."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from transduce.corpus.batching import Indices
from transduce.experiments.harness import significance
from transduce.experiments.harness.context import Experiment
from transduce.experiments.harness.report import Result

MIN_PAIRS = 20  # a band with fewer joins its neighbour, unless it is the first

Bands = dict[str, list[int]]  # a range of lengths, and the test pairs that are in it


def token_counts(experiment: Experiment) -> Indices:
    """Of each test pair's source and target, [pairs, 2]."""
    vocabulary = experiment.spec.vocabulary
    ids = ((vocabulary.encode_source(s), vocabulary.encode_target(t)) for s, t in experiment.test)
    return np.array([(len(source), len(target)) for source, target in ids])


def split(lengths: Indices, edges: Sequence[float]) -> Bands:
    """A band ends at each edge, and the last takes the rest."""
    bands, low = {}, -1.0
    for high in (*edges, math.inf):
        inside, beyond = (low < lengths) & (lengths <= high), (lengths > high).sum()
        enough = high in (edges[0], math.inf) or min(inside.sum(), beyond) >= MIN_PAIRS
        if enough and inside.any():
            name = f"{lengths[inside].min()} to {lengths[inside].max()}"
            bands[name], low = np.flatnonzero(inside).tolist(), high
    return bands


def score(
    experiment: Experiment, systems: Mapping[str, Sequence[str] | None], bands: Bands
) -> tuple[list[Result], str]:
    """A row for each band and system, and the scores' signature. One that diverged is None."""
    rows = []
    for band, pairs in bands.items():
        references = [experiment.references[i] for i in pairs]
        written = [texts and [texts[i] for i in pairs] for texts in systems.values()]
        scores, signature = significance.compare(written, references, experiment.data.languages[1])
        for name, texts, scored in zip(systems, written, scores, strict=True):
            ratio = len("".join(texts)) / max(1, len("".join(references))) if texts else None
            row = {"tokens": band, "pairs": len(pairs), "name": name, **scored}
            rows.append(row | {"length_ratio": ratio})
    return rows, signature


def plot(axes: Axes, rows: Sequence[Result]) -> None:
    """Each system's BLEU against length."""
    for name in dict.fromkeys(row["name"] for row in rows):
        own = [row for row in rows if row["name"] == name and row["bleu"] is not None]
        x, y, intervals = ([row[key] for row in own] for key in ("tokens", "bleu", "interval"))
        axes.errorbar(x, y, intervals, fmt="o-", capsize=3, label=name)
