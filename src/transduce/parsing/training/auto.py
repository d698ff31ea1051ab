"""A parser's settings, from the size of the treebank, the budget and the hardware."""

from transduce.config import ModelConfig, Recipe, SearchConfig, Settings

# d_model, encoder layers, decoder layers.
SHAPES = [(128, 3, 1), (192, 4, 2), (256, 6, 2)]
DEFAULT_EPOCHS = 30
VALIDATIONS = 6
SEARCH = SearchConfig(beam=4, alpha=0, extra_length=300)


def choose(corpus: int, minutes: float | None, steps: int | None, flops: float) -> Settings:
    """`corpus` is the number of moves in the training trees."""
    model = ModelConfig(
        12_000,
        3,
        1,
        128,
        384,
        heads=4,
        pre_norm=True,
        positions="relative",
        max_positions=640,
        dropout=0,
    )
    recipe = Recipe(
        steps=steps or 1000,
        batch_tokens=1024,
        max_length=512,
        optimizer="muon",
        schedule="trapezoid",
        learning_rate=0.0015,
        warmup_steps=10,
        label_smoothing=0,
        validate_every=1000,
        valid_pairs=500,
        average_last=1,
        precision="auto",
    )
    return Settings(model, recipe, SEARCH)
