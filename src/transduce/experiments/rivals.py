"""Table 2 in small: attention against recurrence and convolution, with all else the same."""

import logging
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from torch import nn

from transduce.backends.plain import PlainBackend
from transduce.config import Settings
from transduce.config.changes import apply
from transduce.engines.torch import TorchEngine, load_weights
from transduce.errors import TransduceError
from transduce.experiments.baselines import models
from transduce.experiments.baselines.adapters import BaselineEngine, BaselineTask
from transduce.experiments.harness import budget, length_bands, report, significance
from transduce.experiments.harness.context import Experiment, ExperimentOptions, ExperimentTask
from transduce.experiments.harness.report import Result, cell
from transduce.experiments.harness.row_runs import average_last
from transduce.modelfolder import Tensors
from transduce.training.schedule import peak_rate
from transduce.training.trainer import Diverged
from transduce.training.validation import TranslationValidator

log = logging.getLogger("transduce")

TASKS: dict[str, Callable[[Experiment], ExperimentTask]] = {
    "Transformer": ExperimentTask,
    "LSTM with attention": partial(BaselineTask, kind=models.Recurrent),
    "Gated convolutions": partial(BaselineTask, kind=models.Convolutional),
}
PAPER = ["base: 27.3 at 3.3e18", "GNMT + RL: 24.6 at 2.3e19", "ConvS2S: 25.16 at 9.6e18"]
FIELDS = "parameters", "rate", "trials", "curve", "seconds", "flops", "perplexity", "translations"
TRIAL_SHARE = 0.25  # of a run's steps, at most
EDGES = (0.25, 0.5, 0.75, 0.9)  # of the bands, as quantiles of the sources' lengths
MAX_TRIALS = 12


def run(options: ExperimentOptions, trials: int) -> str:
    if not 1 <= trials <= MAX_TRIALS:
        raise TransduceError(f"--trials must be from 1 to {MAX_TRIALS}, not {trials}.")
    if options.base_settings().training.freeze:
        raise TransduceError("The rivals all train whole. Leave out freeze.")
    experiment = Experiment(options)
    speeds = {name: budget.seconds_per_token(experiment, TASKS[name](experiment)) for name in TASKS}

    def plan(base: Settings, name: str) -> budget.PlannedRun:
        runs = [base, *[_trial(base)] * (trials if trials > 1 else 0)]
        seconds = sum(budget.run_seconds(experiment, each, speeds[name]) for each in runs)
        path = experiment.path("scores", name, base, trials, experiment.test, "averaged")
        action = partial(_tune_train_and_score, experiment, base, name, trials)
        return budget.PlannedRun(name, seconds, path.with_suffix(".json"), action)

    key = ["rivals", trials]
    what = "models to train" + f", each after up to {trials} short trials" * (trials > 1)
    base = budget.run_all(experiment, lambda base: [plan(base, name) for name in TASKS], key, what)
    if options.dry_run:
        return ""
    results = [report.load_result(plan(base, name).result_path, *FIELDS) for name in TASKS]
    systems, language = [each.pop("translations") for each in results], experiment.data.languages[1]
    scores, signature = significance.compare(systems, experiment.references, language)
    rows = [
        {"name": name, **score, **result, "paper": paper}
        for name, score, result, paper in zip(TASKS, scores, results, PAPER, strict=True)
    ]
    lengths = length_bands.token_counts(experiment)[:, 0]
    bands = length_bands.split(lengths, np.quantile(lengths, EDGES).tolist())
    by_length, _ = length_bands.score(experiment, dict(zip(TASKS, systems, strict=True)), bands)
    content = experiment.metadata(base) | {"signature": signature, "rows": rows}
    content["by_length"] = by_length
    return report.write_report(options.out, "rivals", content, _page(content), _plot(content))


def search_rates(first: float, trials: int, loss: Callable[[float], float]) -> dict[float, float]:
    """The loss at `first`, then at doubled or halved rates until worse ones bracket the best."""
    tried = {first: loss(first)}
    while len(tried) < trials:
        best = min(tried, key=lambda rate: (tried[rate], rate))
        rates = (best / 2,) if math.isinf(tried[best]) else (best * 2, best / 2)
        if not (untried := [rate for rate in rates if rate not in tried]):
            break
        tried[untried[0]] = loss(untried[0])
    return dict(sorted(tried.items()))


def flops_per_token(model: nn.Module) -> int:
    """Six for each weight that multiplies a token: two forward and four backward."""
    matrices = {name: w.numel() for name, w in model.named_parameters() if w.ndim == 2}
    # An embedding is only looked up, but one matrix of its size scores the output.
    looked_up = [n for n in matrices if "positions" in n or n in ("source_embedding", "output")]
    return 6 * sum(size for name, size in matrices.items() if name not in looked_up)


def _trial(base: Settings) -> Settings:
    """The run's warm-up, and twice as long again. A shorter warm-up would favour low rates."""
    recipe = base.training
    steps = max(1, min(3 * recipe.warmup_steps, round(TRIAL_SHARE * (recipe.steps or 0))))
    changes = {"steps": steps, "warmup_steps": min(recipe.warmup_steps, -(-steps // 2))}
    return apply(base, changes | {"validate_every": steps, "average_last": 1})


def _train(
    experiment: Experiment, name: str, settings: Settings, rate: float, purpose: str
) -> tuple[Path, list[Result]]:
    """The run's folder and its validations, of which there are none if it diverged."""
    recipe, changes = settings.training, {"learning_rate": rate}
    if recipe.optimizer == "muon":  # whose rate keeps its ratio to Adam's
        changes["muon_rate"] = recipe.muon_rate * rate / peak_rate(recipe, settings.model.d_model)
    settings = apply(settings, changes)
    log.info(f"\n{name}, {purpose}: {recipe.steps:,} steps at a peak rate of {rate:.2g}")
    folder = experiment.path("runs", f"rival {name}", settings)
    try:
        TASKS[name](experiment).train(settings, folder)
    except Diverged:
        log.warning(f"{name}: training diverged at this rate.")
        return folder, []
    return folder, [row for row in report.read_metrics(folder) if "valid_bleu" in row]


def _tune_train_and_score(experiment: Experiment, base: Settings, name: str, trials: int) -> Result:
    def trial_perplexity(rate: float) -> float:
        _, validations = _train(experiment, name, _trial(base), rate, "a trial")
        return validations[-1]["valid_perplexity"] if validations else math.inf

    rate = peak_rate(base.training, base.model.d_model)
    tried = search_rates(rate, trials, trial_perplexity) if trials > 1 else {}
    rate = min(tried, key=tried.__getitem__, default=rate)
    if tried and rate in (min(tried), max(tried)):
        log.warning(f"{name}: its best rate is at the edge of those tried. Raise --trials.")
    folder, validations = _train(experiment, name, base, rate, "the full run")
    model = TASKS[name](experiment).build_model(base.model)
    curve = [
        {key: row[key] for key in ("step", "seconds", "valid_bleu", "valid_perplexity")}
        | {"flops": flops_per_token(model) * row["target_tokens"]}
        for row in validations
        if "averaged" not in row
    ]
    result: Result = dict.fromkeys(FIELDS)
    result |= {"parameters": models.num_parameters(model), "rate": rate, "curve": curve}
    result["trials"] = [
        {"rate": each, "valid_perplexity": value if math.isfinite(value) else None}
        for each, value in tried.items()
    ]
    if curve:
        result |= {"seconds": curve[-1]["seconds"], "flops": curve[-1]["flops"]}
        result |= _score(experiment, model, average_last(folder, base.training)[1])
    return result


def _score(experiment: Experiment, model: nn.Module, weights: Tensors) -> Result:
    """All three are scored alike, in PyTorch."""
    spec, hardware = experiment.spec, experiment.hardware
    load_weights(model.to(hardware.device).eval(), weights)
    engine = (BaselineEngine if isinstance(model, models.Baseline) else TorchEngine)([model])
    backend = PlainBackend(model, ExperimentTask.loss)
    scorer = TranslationValidator(backend, lambda: engine, spec, experiment.test)
    with hardware.in_use():
        translations = scorer.translations(spec.search.beam)
        return {"perplexity": scorer.perplexity(scorer.ids), "translations": translations}


def _page(content: Result) -> list[str]:
    header = ["Model", *significance.HEADER, "Parameters", "Seconds", "FLOPs"]
    lines = []
    for row in content["rows"]:
        rates = [trial["rate"] for trial in row["trials"]] or [row["rate"]]
        tried = ", ".join(f"({r:.2g})" if r == row["rate"] else f"{r:.2g}" for r in rates)
        costs = f"{row['parameters']:,}", cell(row["seconds"], ",.0f"), cell(row["flops"], ".1e")
        lines.append([row["name"], *significance.cells(row), *costs, tried, row["paper"]])
    return [
        report.describe_training(content),
        report.table([*header, "Rates tried (chosen)", "The paper's BLEU and FLOPs"], lines),
        f"{significance.EXPLANATION} Each model is scored on the mean of its last checkpoints, up "
        f"to {content['settings']['average_last']}, while the curves show single checkpoints.",
        "Seconds depend on kernels too. With threads=1 on a CPU, the rivals use the Transformer's "
        "C++ for their linear layers and loss. Otherwise they run wholly in PyTorch. FLOPs are "
        "6 × the weights of matrix products × the target tokens trained on. The paper's figures "
        f"are for WMT. Ours are `{content['signature']}`.",
        _by_length(content["by_length"]),
        "Each cell has BLEU and, in brackets, the translations' length over the references'.",
    ]


def _by_length(rows: list[Result]) -> str:
    lines: dict[str, list[object]] = {}
    for row in rows:
        ratio = "" if row["length_ratio"] is None else f" ({row['length_ratio']:.0%})"
        line = lines.setdefault(row["tokens"], [row["tokens"], row["pairs"]])
        line.append(significance.bleu_cell(row) + ratio)
    return report.table(["Source tokens", "Pairs", *TASKS], lines.values())


def _plot(content: Result) -> Figure:
    figure = Figure((13, 4), layout="constrained")
    *curves, by_length = figure.subplots(1, 3)
    curves[1].sharey(curves[0])
    costs = {"seconds": "Seconds of training", "flops": "FLOPs of training"}
    for axes, key in zip(curves, costs, strict=True):
        for row in content["rows"]:
            spent, bleu = ([point[name] for point in row["curve"]] for name in (key, "valid_bleu"))
            axes.plot(spent, bleu, ".-")
        axes.set(xlabel=costs[key], ylabel="Validation BLEU, greedy")
    length_bands.plot(by_length, content["by_length"])
    by_length.set(xlabel="Source tokens", ylabel="Test BLEU")
    figure.legend(loc="outside upper center", ncols=3)
    return figure
