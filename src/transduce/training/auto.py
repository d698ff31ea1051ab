"""The `auto` preset: settings from the size of the data, the budget and the hardware.

docs/training.md gives the rules.
"""

from dataclasses import replace

import numpy as np

from transduce.config import ModelConfig, Recipe, Settings
from transduce.modelfolder import ModelSpec
from transduce.modelfolder.shapes import count_parameters
from transduce.training.task import BATCH_FACTOR, MAX_BATCH, Budget

# d_model, encoder layers, decoder layers. A shallow decoder translates faster and loses little.
SHAPES = [(64, 2, 2), (128, 3, 2), (192, 3, 2), (256, 4, 2), (384, 6, 3), (512, 6, 6), (1024, 6, 6)]
DEFAULT_EPOCHS = 25
FINE_TUNING_EPOCHS = 3
VALIDATIONS = 6
FEWEST_PIECES, MOST_PIECES = 500, 32_000
RANDOM_BATCHES_UP_TO = 4096  # tokens


def from_scratch(corpus: float, budget: Budget, most_pieces: int = MOST_PIECES) -> Settings:
    """`corpus` is about how many tokens one side of the training data has."""
    minutes, steps = budget.minutes, budget.steps

    def affordable(config: ModelConfig) -> float:
        """The target tokens that the budget buys with this model."""
        if minutes is not None:
            return _tokens_in(budget, config)
        if steps is not None:
            return steps * batch_for(DEFAULT_EPOCHS * corpus)
        return DEFAULT_EPOCHS * corpus

    def candidate(d_model: int, encoder_layers: int, decoder_layers: int) -> ModelConfig:
        config = ModelConfig(
            32 * d_model, encoder_layers, decoder_layers, d_model, 4 * d_model,
            heads=max(4, d_model // 64), pre_norm=True,
        )  # fmt: skip
        # Rare pieces are never learnt, so the vocabulary grows with the text that will be seen.
        pieces = 7 * min(corpus, affordable(config)) ** 0.5
        size = int(np.clip(round(pieces, -2), FEWEST_PIECES, most_pieces))
        return replace(config, vocabulary_size=size)

    # The largest model that the budget can train, and that the corpus can fill.
    model, *larger = (candidate(*shape) for shape in SHAPES)
    for config in larger:
        size = count_parameters(config)
        needed = size * np.interp(config.d_model, [128, 192, 384], [1, 2.5, 4])  # tokens
        if affordable(config) >= needed and size <= 8000 * corpus**0.5:
            model = config
    tokens = affordable(model)
    batch = batch_for(tokens if steps is None else DEFAULT_EPOCHS * corpus)
    recipe = replace(muon_recipe(budget, corpus, tokens, batch, model.d_model), silent_start=True)
    dropout = np.interp(np.log2(tokens / corpus), [1, 3, 5.5], [0, 0.1, 0.3])
    return Settings(replace(model, dropout=round(float(dropout), 2)), recipe)


def muon_recipe(
    budget: Budget, corpus: float, tokens: float, batch: int, d_model: int, adam_scale: float = 7.5
) -> Recipe:
    """For a new model that will train on `tokens` in all."""
    # A longer run takes smaller steps, and so does a wider embedding, whose values are smaller.
    updates = budget.steps or max(200, tokens / batch)
    rate = 0.02 * min(1, 500 / updates) ** 0.25
    adam_rate = adam_scale * rate / max(128, d_model) ** 0.5
    # The more often the corpus comes round, the more weight decay it takes not to learn it by
    # heart. This is the number of times that the run forgets a factor of e, over its updates.
    forgetting = np.interp(np.log2(tokens / corpus), [1, 5], [1, 4.5]) / updates
    return replace(
        common_recipe(budget, tokens, batch),
        optimizer="muon",
        muon_rate=_rounded(rate),
        muon_decay=_rounded(min(0.5, forgetting / rate)),
        learning_rate=_rounded(adam_rate),
        adam_decay=_rounded(min(0.5, forgetting / 2 / adam_rate)),
        # Sentences of one length are a poor sample. Only attention on a GPU pays for mixing them.
        group_by_length=batch > RANDOM_BATCHES_UP_TO,
        micro_batch_tokens=2048 if batch > RANDOM_BATCHES_UP_TO else 32_768,
    )


def fine_tuning(corpus: float, budget: Budget, init: ModelSpec, spread: float = 0) -> Settings:
    """Small steps with Adam, smaller for a wider model, to keep what the model knows.

    The rows of a new script have to move by about the `spread` of the embedding's values.
    """
    tokens = FINE_TUNING_EPOCHS * corpus
    if budget.minutes is not None:
        tokens = _tokens_in(budget, init.config)
    recipe = common_recipe(budget, tokens, batch_for(tokens))
    rate = max(round(0.1 / init.config.d_model, 6), _rounded(0.01 * spread))
    recipe = replace(recipe, learning_rate=rate)
    if init.origin.get("architecture") == "M2M-100":  # whose table of positions holds sinusoids
        recipe = replace(recipe, freeze=("positions",))
    return Settings(replace(init.config, dropout=0.1), recipe, init.search)


def after_pruning(corpus: float, budget: Budget, init: ModelSpec) -> Settings:
    """Far larger steps than in fine-tuning, since the model has to do without some of its layers.

    The rate is relative, because T5's weights are ten times the size of Marian's. The embeddings
    are frozen, because Adam would wear away what the teacher knew of rare words.
    """
    settings = fine_tuning(corpus, budget, init)
    recipe, tokens = settings.training, tokens_seen(settings, budget)
    recipe = replace(
        recipe,
        learning_rate=_rounded(0.005 * min(1, 200 * recipe.batch_tokens / tokens) ** 0.2),
        relative_rate=True,
        group_by_length=False,
        freeze=(*recipe.freeze, "embeddings"),
    )
    dropout = 0.1 if tokens > 2 * corpus else 0
    return Settings(replace(init.config, dropout=dropout), recipe, init.search)


def tokens_seen(settings: Settings, budget: Budget) -> float:
    """About how many a run will train on."""
    steps = settings.training.steps
    return steps * settings.training.batch_tokens if steps else _tokens_in(budget, settings.model)


def common_recipe(budget: Budget, tokens: float, batch: int) -> Recipe:
    expected = budget.steps or max(200, round(tokens / batch))
    return Recipe(
        steps=expected if budget.minutes is None else None,
        minutes=budget.minutes,
        batch_tokens=batch,
        schedule="trapezoid",
        warmup_steps=int(np.clip(expected // 25, 1, 1000)),
        validate_every=int(np.clip(round(expected / VALIDATIONS, -1), 50, 5000)),
        valid_pairs=500,
        average_last=2,
        patience=5,
    )


def _tokens_in(budget: Budget, config: ModelConfig) -> float:
    """A token costs six operations a parameter."""
    return budget.tokens(6 * count_parameters(config), config.d_model)


def batch_for(tokens: float) -> int:
    """Batches grow with the square root of the run, in multiples of 256."""
    return 256 * int(np.clip(round(BATCH_FACTOR * tokens**0.5 / 256), 2, MAX_BATCH // 256))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
