"""A parser's settings, from the size of the treebank, the budget and the hardware.

docs/parsing.md gives the rules.
"""

from dataclasses import replace

import numpy as np

from transduce.config import ModelConfig, SearchConfig, Settings
from transduce.modelfolder.shapes import count_parameters
from transduce.training.auto import batch_for, muon_recipe
from transduce.training.task import Budget

# d_model, encoder layers, decoder layers. The decoder runs 1.7 times a word, and is told much.
SHAPES = [(128, 4, 1), (128, 5, 2), (192, 6, 2), (256, 6, 2), (384, 8, 3)]
FEATURES = 12_000
DEFAULT_EPOCHS = 30
SEARCH = SearchConfig(beam=4, alpha=0, extra_length=300)


def choose(corpus: int, budget: Budget) -> Settings:
    """`corpus` is the number of moves in the training trees."""
    minutes, steps = budget.minutes, budget.steps

    def affordable(config: ModelConfig) -> float:
        """The moves that the budget buys with this model."""
        if minutes is not None:
            return budget.tokens(11 * _layers(config), config.d_model)
        return steps * batch_for(DEFAULT_EPOCHS * corpus) if steps else DEFAULT_EPOCHS * corpus

    model, *larger = (
        ModelConfig(
            FEATURES, encoder, decoder, d_model, 2 * d_model, heads=max(4, d_model // 64),
            pre_norm=True, positions="relative",
        )
        for d_model, encoder, decoder in SHAPES
    )  # fmt: skip
    # The largest model that the budget can train, and that the treebank can fill.
    for config in larger:
        size = _layers(config)
        if affordable(config) >= 6 * size and size <= 4000 * corpus**0.5:
            model = config
    moves = affordable(model)
    batch = batch_for(moves if steps is None else DEFAULT_EPOCHS * corpus)
    # Every factor of an input moves at once, and a faster rate drowns the pointers.
    recipe = muon_recipe(budget, corpus, moves, batch, model.d_model, adam_scale=0.7)
    recipe = replace(recipe, label_smoothing=0.03, max_length=512)
    dropout = np.interp(np.log2(moves / corpus), [0.5, 2.5, 5.5], [0, 0.1, 0.3])
    return Settings(replace(model, dropout=round(float(dropout), 2)), recipe, SEARCH)


def _layers(config: ModelConfig) -> int:
    """The parameters that cost arithmetic: a table of factors is only looked into."""
    return count_parameters(replace(config, vocabulary_size=1))
