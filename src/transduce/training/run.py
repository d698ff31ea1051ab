"""One training run, from a task's files to a model folder: setting up, resuming and reporting."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import nn

from transduce import inputs, modelfolder
from transduce.config import ModelConfig, Recipe, Settings
from transduce.config.changes import apply, flat
from transduce.engines.torch import load_weights
from transduce.errors import TransduceError
from transduce.training import plan as planning
from transduce.training.checkpoints import (
    RunFolder,
    TrainingState,
    checkpoints,
    claim,
    damage_explained,
)
from transduce.training.device import Hardware
from transduce.training.distributed import ProcessGroup, process_group
from transduce.training.extension import with_new_rows
from transduce.training.interrupts import deferred_interrupts
from transduce.training.plan import RunRequest
from transduce.training.record import with_record, without_last_record
from transduce.training.reporting import curves, summary
from transduce.training.schedule import peak_rate
from transduce.training.step import TrainingStep
from transduce.training.task import AnyTask
from transduce.training.trainer import Trainer

log = logging.getLogger("transduce")

SECONDS_TO_REPAY_COMPILING = 300


def run(task: AnyTask, request: RunRequest) -> TrainingState | None:
    """Start or resume the run in `request.out`. Only rank 0 returns how it ended."""
    with process_group() as group, memory_explained():
        if group.rank:
            _follow(task, group)
            return None
        with claim(request.out) as prepared, inputs.exempt(request.out):
            return _lead(task, request, group, prepared)


def _lead(task: AnyTask, request: RunRequest, group: ProcessGroup, prepared: Path) -> TrainingState:
    out, changes = request.out, request.changes
    stored = planning.stored_plan(out)
    origin = checkpoints(out)[-1] if stored else request.init
    with damage_explained(origin) if origin and stored else nullcontext():
        start = task.read_spec(origin) if origin else None
    start = without_last_record(start) if start and stored else start
    rules = planning.cleaning_rules(stored, changes)
    data = task.load_data(prepared, rules, start, resuming=stored is not None)
    if stored:
        plan = planning.resumed_plan(stored, request, data, task)
    else:
        plan = planning.new_plan(request, data, task, start, group.size)

    recipe = plan.settings.training
    hardware = Hardware.of(recipe, plan.settings.model)
    if group.size > 1 and hardware.device.type == "mps":
        raise TransduceError(
            "Several processes cannot share Apple's GPU. Train without torchrun, or set device=cpu."
        )
    spec = task.describe(plan.settings, start, resuming=stored is not None)
    longest = min(recipe.max_length, spec.config.length_limit)
    pairs = task.encode(spec, longest, hardware.threads, plan.weights)
    if not stored and (found := task.search_settings(pairs, start)):
        found = {name: changes.get(name, value) for name, value in found.items()}
        plan = replace(plan, settings=apply(plan.settings, found))
        spec = replace(spec, search=plan.settings.search)

    with hardware.in_use():
        torch.manual_seed(recipe.seed)
        model = task.build_model(spec.config)
        if request.init and start and not stored:
            weights = modelfolder.StoredWeights(request.init, start.config)
            load_weights(model, with_new_rows(weights, start, spec))
        else:
            task.initialise(model, spec.config, recipe)
        step = training_step(task, model, spec.config, recipe, hardware, group)
        validator = task.validator(model, step.backend, spec, recipe, hardware.threads)
        summary.announce(plan, spec.config, step, hardware, resuming=stored is not None)
        group.broadcast_bytes(json.dumps(flat(Settings(spec.config, recipe))).encode())
        plan.save(out)
        task.record_data(out, origin)
        if stored and (out / modelfolder.CONFIG).exists():
            # New search defaults must not wait for a better model to be published.
            modelfolder.write_spec(out, replace(task.read_spec(out), search=spec.search))
        folder = RunFolder(out, partial(with_record, spec, plan))
        ranked_by = f"{recipe.metric} on {data['validation']['sha256'][:16]}"
        fine_tuning = bool(plan.init) and not task.pruned
        trainer = Trainer(
            step, pairs, validator, ranked_by, folder, request.started, fine_tuning,
            request.callback, partial(task.is_done, validator),
        )  # fmt: skip
        state = trainer.train()
        curves.plot(out)
        model.eval()
        task.review(validator, state)
    if fine_tuning:
        summary.compare_with_start(state)
    summary.conclude(
        state, plan, state.pairs_seen / pairs.epoch_size, f"{out} holds the best {task.noun}"
    )
    return state


def _follow(task: AnyTask, group: ProcessGroup) -> None:
    """Rank 0 sends the settings, the weights and each batch, so no file is read here."""
    log.setLevel(max(log.level, logging.WARNING))
    settings = apply(Settings(), json.loads(group.broadcast_bytes()))
    config, recipe = settings.model, settings.training
    hardware = Hardware.of(recipe, config)
    with hardware.in_use(), deferred_interrupts() as interrupted:
        model = task.build_model(config)
        training_step(task, model, config, recipe, hardware, group).follow(interrupted)


def training_step(
    task: AnyTask,
    model: nn.Module,
    config: ModelConfig,
    recipe: Recipe,
    hardware: Hardware,
    group: ProcessGroup,
) -> TrainingStep:
    for name, parameter in model.to(hardware.device).named_parameters():
        part = name.partition(".")[0] if "." in name else "embeddings"
        if part in recipe.freeze or (".positions." in name and "positions" in recipe.freeze):
            parameter.requires_grad_(False)
    compiled = hardware.seconds_for(recipe, config) >= SECONDS_TO_REPAY_COMPILING
    backend = task.backend(model, recipe, hardware, compiled)
    if backend.kernels:  # PyTorch's idle threads would spin on the processors that the core uses
        torch.set_num_threads(1)
    peak = peak_rate(recipe, config.d_model)
    optimizer = task.optimizer(model, backend, recipe, peak, hardware)
    return TrainingStep(model, backend, optimizer, recipe, group, task.after_backward)


@contextmanager
def memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU and on MPS, PyTorch has no class for this error.
        said = any(words in str(error) for words in ("can't allocate memory", "out of memory"))
        if not (said or isinstance(error, MemoryError)):
            raise
        raise TransduceError(
            "Training ran out of memory; saved checkpoints are untouched. "
            "Lower micro_batch_tokens, or choose a smaller model."
        ) from error
