"""Section 3.5 says that sinusoids may extrapolate. So train on short pairs, and test on long."""

import numpy as np
from matplotlib.figure import Figure

from transduce.errors import TransduceError
from transduce.experiments.harness import length_bands, report, significance
from transduce.experiments.harness.context import Experiment, ExperimentOptions
from transduce.experiments.harness.report import Result, cell
from transduce.experiments.harness.row_runs import load_row, perplexity, run_rows
from transduce.experiments.harness.rows import Row

KINDS = ("sinusoidal", "learned", "relative")
EDGES = (1, 1.25, 1.5, 2)  # of the bands, in multiples of the longest training pair


def run(options: ExperimentOptions, longest: int | None) -> str:
    experiment = Experiment(options)
    if longest is None:
        lengths = np.maximum(experiment.pairs.source.lengths, experiment.pairs.target.lengths)
        longest = int(np.median(lengths))
    bands = _bands(experiment, longest)
    rows = [Row("short", kind, {"positions": kind, "max_length": longest}) for kind in KINDS]
    rows.append(Row("all", "sinusoidal, trained on all lengths", {"positions": "sinusoidal"}))
    base = run_rows(experiment, lambda _: rows)
    if options.dry_run:
        return ""
    results = {row.name: load_row(experiment, base, row) for row in rows}
    systems = {name: result["translations"] for name, result in results.items()}
    table, signature = length_bands.score(experiment, systems, bands)
    for line in table:
        result = results[line["name"]]
        line |= {"perplexity": perplexity(result, bands[line["tokens"]]), "model": result["model"]}
    content = experiment.metadata(base) | {"longest": longest}
    content |= {"signature": signature, "rows": table}
    return report.write_report(options.out, "positions", content, _page(content), _plot(content))


def _bands(experiment: Experiment, longest: int) -> length_bands.Bands:
    """The test pairs by the tokens of their longer side. The first band is as in training."""
    lengths = length_bands.token_counts(experiment).max(axis=1)
    if not lengths.min() <= longest < lengths.max():
        raise TransduceError(
            f"The test pairs have {lengths.min()} to {lengths.max()} tokens, and training would "
            f"stop at {longest}. Choose a --longest with test pairs on both sides of it."
        )
    return length_bands.split(lengths, [edge * longest for edge in EDGES])


def _page(content: Result) -> list[str]:
    lines = [
        ([row["tokens"], row["pairs"]] if row["name"] == KINDS[0] else ["", ""])
        + [row["name"], *significance.cells(row), cell(row["length_ratio"], ".0%")]
        for row in content["rows"]
    ]
    return [
        f"{report.describe_training(content)} Three models saw only the pairs of up to "
        f"{content['longest']} tokens a side.",
        report.table(["Tokens", "Pairs", "Positions", *significance.HEADER, "Length"], lines),
        "Tokens are those of a pair's longer side, and Length is the translations' over the "
        f"references'. Within each band, {significance.EXPLANATION} `{content['signature']}`",
    ]


def _plot(content: Result) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    length_bands.plot(left, content["rows"])
    for name in dict.fromkeys(row["name"] for row in content["rows"]):
        rows = [row for row in content["rows"] if row["name"] == name and row["bleu"] is not None]
        right.plot([row["tokens"] for row in rows], [row["perplexity"] for row in rows], "o-")
    for axes, label in ((left, "BLEU"), (right, "Perplexity")):
        axes.axvline(0.5, color="0.5", linestyle=":")
        axes.set(xlabel=f"Tokens (training stopped at {content['longest']})", ylabel=label)
    right.set_yscale("log")
    figure.legend(loc="outside upper center", ncols=4)
    return figure
