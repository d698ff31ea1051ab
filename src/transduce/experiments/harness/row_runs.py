"""Training and scoring rows: Transformers that differ from the base in a few settings."""

import logging
import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from transduce import inputs, modelfolder
from transduce.config import Recipe, SearchConfig, Settings
from transduce.config.changes import apply
from transduce.experiments.harness import budget
from transduce.experiments.harness.context import Experiment, ExperimentTask
from transduce.experiments.harness.report import Result, load_result, read_metrics
from transduce.experiments.harness.rows import BASELINE, Row
from transduce.modelfolder.averaging import average_models
from transduce.modelfolder.shapes import count_parameters
from transduce.training.checkpoints import checkpoint_path, checkpoints
from transduce.training.trainer import Diverged
from transduce.translation.translator import Translator

log = logging.getLogger("transduce")

# A row's result. The last three have an item for each test pair. All are None if it diverged.
FIELDS = "model", "parameters", "seconds", "translations", "log_probs", "tokens"


def run_rows(experiment: Experiment, rows_of: Callable[[Settings], Sequence[Row]]) -> Settings:
    """Train and score the rows that are not done. Returns the base, fitted to the budget."""
    per_token = budget.seconds_per_token(experiment, ExperimentTask(experiment))

    def plan(base: Settings) -> Iterator[budget.PlannedRun]:
        base_is_trained = False
        for row in rows_of(base):
            settings = apply(base, row.changes)
            shared = _trains_as(base, settings)
            work = apply(settings, {"steps": 1}) if shared and base_is_trained else settings
            base_is_trained |= shared
            size = count_parameters(settings.model) / count_parameters(base.model)
            seconds = budget.run_seconds(experiment, work, size * per_token)
            action = partial(_train_and_score, experiment, base, row)
            yield budget.PlannedRun(row.name, seconds, _result_path(experiment, base, row), action)

    key = [[row.name, row.changes] for row in rows_of(experiment.base)]
    return budget.run_all(experiment, plan, key, "rows to do")


def load_row(experiment: Experiment, base: Settings, row: Row) -> Result:
    """The row's result, which is empty if it is not done."""
    path = _result_path(experiment, base, row)
    return load_result(path, *FIELDS) if path.exists() else {}


def perplexity(result: Result, pairs: Iterable[int]) -> float | None:
    """For each target token of those test pairs, but for any that is too long to score."""
    log_probs, tokens = result["log_probs"], result["tokens"]
    scored = [i for i in pairs if log_probs and log_probs[i] is not None]
    if not scored:
        return None
    return math.exp(min(700, -sum(log_probs[i] for i in scored) / sum(tokens[i] for i in scored)))


def average_last(run: Path, recipe: Recipe) -> tuple[modelfolder.AnySpec, modelfolder.Tensors]:
    """The mean of the last checkpoints, as in section 6.1. Validation chooses nothing."""
    (*earlier, last), every = checkpoints(run), recipe.validate_every
    regular = {checkpoint_path(run, n) for n in range(every, recipe.steps or 0, every)}
    chosen = [*(path for path in earlier if path in regular), last]
    return average_models(chosen[-recipe.average_last :])


def _result_path(experiment: Experiment, base: Settings, row: Row) -> Path:
    path = experiment.path("scores", row.name, apply(base, row.changes), experiment.test)
    return path.with_suffix(".json")


def _trains_as(base: Settings, settings: Settings) -> bool:
    """Whether they differ only in search, or in averaging fewer of the base's checkpoints."""
    average = max(settings.training.average_last, base.training.average_last)
    return replace(apply(settings, {"average_last": average}), search=base.search) == base


def _train_and_score(experiment: Experiment, base: Settings, row: Row) -> Result:
    settings = apply(base, row.changes)
    shared = _trains_as(base, settings)
    name, trained = (BASELINE.name, base) if shared else (row.name, settings)
    run = experiment.path("runs", name, replace(trained, search=SearchConfig()))
    model = experiment.path("models", row.name, replace(settings, search=SearchConfig()))
    if not model.exists():
        try:
            ExperimentTask(experiment).train(trained, run)
        except Diverged:
            log.warning(f"{row.name}: training diverged, and that is its result.")
            return dict.fromkeys(FIELDS)
        modelfolder.save_model(model, *average_last(run, settings.training))
        if not shared:  # checkpoints take ten times the model's space
            shutil.rmtree(checkpoints(run)[-1].parent)
    spec = modelfolder.read_spec(model)
    with inputs.exempt(model):
        modelfolder.write_spec(model, replace(spec, search=settings.search))
    translator = Translator(model, precision="float32", threads=experiment.hardware.threads)
    scores = translator.score(experiment.test)
    results = translator.translate_in_detail([source for source, _ in experiment.test], raw=True)
    return {
        "model": model.relative_to(experiment.out).as_posix(),
        "parameters": sum(w.size for w in modelfolder.StoredWeights(model, spec.config).values()),
        "seconds": read_metrics(run)[-1]["seconds"],
        "translations": [result.text for result in results],
        "log_probs": [each.log_prob if math.isfinite(each.log_prob) else None for each in scores],
        "tokens": [each.tokens for each in scores],
    }
