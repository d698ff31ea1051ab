"""What a run says as it begins and as it ends."""

import logging
from dataclasses import replace

from transduce.config import ModelConfig
from transduce.config.changes import differences
from transduce.config.presets import BASE
from transduce.training.checkpoints import TrainingState
from transduce.training.device import Hardware
from transduce.training.plan import Plan
from transduce.training.reporting.progress import describe
from transduce.training.step import TrainingStep

log = logging.getLogger("transduce")

# These do not bear on the result, or are said elsewhere.
UNMENTIONED = {"steps", "minutes", "seed", "validate_every", "valid_pairs", "log_every", "backend"}
UNMENTIONED |= {"save_seconds", "device", "threads", "micro_batch_tokens", "max_source_length"}
UNMENTIONED |= {"edit_fingerprint", "precision", "translation"}


def announce(
    plan: Plan, config: ModelConfig, step: TrainingStep, hardware: Hardware, resuming: bool
) -> None:
    recipe, processes = plan.settings.training, step.group.size
    budget = f"{recipe.steps:,} steps" if recipe.steps else f"{recipe.minutes:g} min"
    where = f"{processes} processes, each with {hardware}" if processes > 1 else str(hardware)
    rival = step.model.extra_repr()  # a model that is no Transformer describes itself
    shape = f"{config.encoder_layers} + {config.decoder_layers} layers of width {config.d_model}"
    log.info(
        f"{rival or f'Preset {plan.preset}: {shape}'}, "
        f"{sum(p.numel() for p in step.model.parameters()):,} parameters; "
        f"{budget} on {where} ({step.backend})."
    )
    changed = ", ".join(
        f"{name} {new} ({'equation 3' if name == 'learning_rate' else old})"
        for name, (old, new) in differences(BASE, replace(plan.settings, model=config)).items()
        if name not in UNMENTIONED
    )
    if changed and not (resuming or rival):
        log.info(f"Unlike the paper's base model (in brackets): {changed}.")
    if recipe.steps and recipe.warmup_steps > recipe.steps:
        log.warning(
            f"The warm-up ({recipe.warmup_steps:,} steps) is longer than the run, so the learning "
            "rate never reaches its peak. Lower warmup_steps, or train for longer."
        )


def compare_with_start(state: TrainingState) -> None:
    log.info(f"Before fine-tuning: validation {describe(state.first_metrics)}.")
    if state.best_step == 0:
        log.warning(
            "Fine-tuning did not improve on the starting model, so that one is kept, "
            "with its own languages."
        )


def conclude(state: TrainingState, plan: Plan, epochs: float, where: str) -> None:
    recipe = plan.settings.training
    if (
        recipe.minutes
        and state.step < recipe.warmup_steps
        and plan.preset not in ("auto", "parser")
    ):
        log.warning(
            f"The warm-up ({recipe.warmup_steps:,} steps) was longer than the run, and was "
            "squeezed into its first quarter, with a lower peak. For a budget this short, "
            "--preset auto gives a better model."
        )
    log.info(
        f"After {state.step:,} steps ({epochs:.1f} epochs), {where}: "
        f"validation {describe(state.best_metrics)}."
    )
