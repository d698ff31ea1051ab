from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from transduce.corpus.batching import EncodedPairs

START = 2
sequences = st.lists(st.integers(3, 99), min_size=1, max_size=20)
corpora = st.lists(st.tuples(sequences, sequences), min_size=1, max_size=40)
budgets = st.integers(1, 120)


def unpadded(matrix, lengths):
    return [row[:length].tolist() for row, length in zip(matrix, lengths, strict=True)]


def fits(batch, budget):
    return len(batch.source) == 1 or max(batch.source.size, batch.target.size) <= budget


@given(corpora, budgets, st.integers(0, 99))
def test_an_epoch_holds_every_pair_once_and_no_batch_is_over_budget(corpus, budget, seed):
    pairs = EncodedPairs(corpus, START)
    groups = pairs.groups(budget, np.random.default_rng(seed))
    assert sorted(np.concatenate(groups)) == list(range(len(corpus)))
    assert all(fits(pairs.batch(rows), budget) for rows in groups)


@given(corpora, budgets)
def test_passes_hold_their_group_with_the_target_shifted_right(corpus, budget):
    batches = EncodedPairs(corpus, START).passes(np.arange(len(corpus)), budget)
    sources = [ids for b in batches for ids in unpadded(b.source, b.source_lengths)]
    targets = [ids for b in batches for ids in unpadded(b.target, b.target_lengths)]
    fed = [ids for b in batches for ids in unpadded(b.fed, b.target_lengths)]
    assert list(zip(sources, targets, strict=True)) == corpus
    assert fed == [[START, *target[:-1]] for target in targets]
    assert sum(batch.tokens for batch in batches) == sum(map(len, targets))
    assert all(fits(batch, budget) for batch in batches)


@given(corpora, budgets, st.integers(0, 50))
def test_a_stream_takes_up_where_another_stopped(corpus, budget, taken):
    pairs = EncodedPairs(corpus, START)
    whole = [rows.tolist() for rows in islice(pairs.stream(budget, 1), taken + 5)]
    resumed = pairs.stream(budget, 1, seen=sum(map(len, whole[:taken])))
    assert [rows.tolist() for rows in islice(resumed, 5)] == whole[taken:]


def test_batches_waste_little_on_padding_and_differ_by_epoch_and_seed():
    rng = np.random.default_rng(0)
    lengths = rng.integers(5, 40, 5000)
    pairs = EncodedPairs((([4] * n, [4] * (n + rng.integers(-3, 4))) for n in lengths), START)
    batches = [pairs.batch(rows) for rows in pairs.groups(1000, rng)]
    padded = sum(batch.source.size + batch.target.size for batch in batches)
    assert sum(batch.source_lengths.sum() + batch.tokens for batch in batches) > 0.95 * padded
    starts = [(1, 0), (1, len(pairs)), (2, 0)]
    assert len({tuple(next(pairs.stream(1000, seed, seen))) for seed, seen in starts}) == 3
