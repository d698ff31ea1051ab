"""The settings that an experiment starts from."""

from collections.abc import Container
from dataclasses import replace

from transduce.config import ModelConfig, Recipe, Settings
from transduce.config.changes import apply
from transduce.config.presets import PRESETS

# The paper's model and recipe, shrunk until a corpus like Multi30k converges in a quarter of
# an hour. As `tiny` does, it needs small first weights and batches of mixed lengths.
SMALL = Settings(
    ModelConfig(
        vocabulary_size=4000, encoder_layers=3, decoder_layers=3, d_model=128, d_ff=256, heads=4
    ),
    Recipe(
        steps=8000,
        batch_tokens=1024,
        micro_batch_tokens=8192,
        group_by_length=False,
        init_gain=0.6,
        learning_rate=0.003,
        warmup_steps=400,
        validate_every=250,
        valid_pairs=200,
    ),
)

# The same at half the width, for a first look in a minute or two.
QUICK = Settings(
    ModelConfig(
        vocabulary_size=3000, encoder_layers=3, decoder_layers=3, d_model=64, d_ff=256, heads=4
    ),
    replace(
        SMALL.training,
        steps=1400,
        learning_rate=0.005,
        warmup_steps=300,
        validate_every=70,
        valid_pairs=100,
    ),
)

# Every run takes all of its steps, so none may stop early. The paper's arithmetic is float32.
BASES = {"small": SMALL, "quick": QUICK}
BASES |= {
    name: apply(preset, {"patience": 0, "precision": "float32"}) for name, preset in PRESETS.items()
}


def with_steps(settings: Settings, steps: int, fixed: Container[str] = ()) -> Settings:
    """The same run in `steps`. Warm-up and validation are scaled with it, unless `fixed`."""
    ratio = steps / (settings.training.steps or steps)
    names = [name for name in ("warmup_steps", "validate_every") if name not in fixed]
    scaled = {name: max(1, round(ratio * getattr(settings.training, name))) for name in names}
    return apply(settings, {"steps": steps, **scaled})
